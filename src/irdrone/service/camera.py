"""One camera's watch: its frames through a tracker, its alerts, and its health."""

import math
import threading
import time
from collections import deque
from typing import Any

import numpy as np

from irdrone.core import boxes
from irdrone.media.live import End, LiveFrame, LiveSource, Outage
from irdrone.media.trails import Trails
from irdrone.pipeline.lens import LensMonitor
from irdrone.pipeline.tracker import Tracker, Update
from irdrone.service.archive import Archive
from irdrone.service.footage import Footage, Shot
from irdrone.service.geometry import direction_deg, watched
from irdrone.service.journal import Journal
from irdrone.service.site import CameraSettings, StorageSettings, Zone
from irdrone.service.store import Record
from irdrone.service.triangulation import Locator
from irdrone.tracking.alerts import Event

_RECENT_FRAMES = 1000
_RATE_OVER_S = 5.0
_STALLED_S = 30.0
_UPDATE_EVERY_S = 1.0
_REPEATED_S = 1.0


class Camera:
    """Runs on a thread of its own from `start` to `stop`. Other threads may use `status`, `check` and these.

    Attributes:
        zones: may be replaced at any time.
        shot: the last frame that was analysed; None while the camera is lost.
        updates: the newest `track_update` of each track that has alerted and has not ended.
        last_alert_id: of its newest alert since the start.
        error: why a file could not be played to its end.
    """

    def __init__(
        self,
        name: str,
        settings: CameraSettings,
        tracker: Tracker,
        storage: StorageSettings,
        journal: Journal,
        archive: Archive,
        locator: Locator,
    ) -> None:
        self.name, self.settings, self._tracker = name, settings, tracker
        self._journal, self._archive, self._locator = journal, archive, locator
        self.zones: tuple[Zone, ...] = settings.zones
        self._zones_in_use = self.zones
        self.shot: Shot | None = None
        self.updates: dict[int, Record] = {}
        self.last_alert_id: str | None = None
        self.error: str | None = None
        self._footage, self._trails = Footage(storage, archive.add_clip), Trails()
        tracker.watched = lambda x, y: watched(self._zones_in_use, x, y)[0]
        self._alerted: dict[int, str] = {}
        self._update_due_s: dict[int, float] = {}
        self._lens = LensMonitor()
        self._state, self._reason, self._since_s = "connecting", "", time.monotonic()
        self._size, self._index = (0, 0), 0
        self._analysed = self._alerts = 0
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_FRAMES)
        self._active_s = time.monotonic()
        self._stopping, self._health_lock = threading.Event(), threading.Lock()
        self.thread = threading.Thread(target=self._run, name=f"camera {name}", daemon=True)

    def start(self) -> None:
        settings, colour = self.settings, self._tracker.detector.card.input_rule.colour
        self._source = LiveSource(settings.address, settings.timeout_s, loop=settings.loop, colour=colour)
        self.thread.start()

    def stop(self) -> None:
        self._stopping.set()

    @property
    def state(self) -> str:
        """`connecting`, `ok`, `frozen`, `degraded`, `lost`, `ended`, or `stalled` if the analysis itself is stuck."""
        return "stalled" if self._state != "ended" and time.monotonic() - self._active_s > _STALLED_S else self._state

    @property
    def reason(self) -> str | None:
        """Why it is not watching."""
        return self._reason or None

    @property
    def healthy(self) -> bool:
        return self.state in ("ok", "ended") and not self.error

    def check(self) -> None:
        """Announce a stall, which the camera's own thread cannot do."""
        with self._health_lock:
            if self.state == "stalled":
                self._mark_lost(f"its analysis has been stuck for {_STALLED_S:g} s")

    def status(self) -> dict[str, Any]:
        times_s, latencies_s = np.array(self._recent.copy()).reshape(-1, 2).T
        times_s = times_s[times_s > time.monotonic() - _RATE_OVER_S]
        return {
            "state": self.state,
            "reason": self.reason,
            "width": self._size[0],
            "height": self._size[1],
            "fps": round((len(times_s) - 1) / max(float(np.ptp(times_s)), 1e-3), 1) if len(times_s) else 0.0,
            "frames_received": self._source.received,
            "frames_analysed": self._analysed,
            "frames_skipped": self._source.skipped,
            "alerts": self._alerts,
            "latency_p99_s": round(float(np.percentile(latencies_s, 99)), 4) if len(latencies_s) else None,
        }

    def _run(self) -> None:
        try:
            while not self._stopping.is_set() and self._state != "ended":
                item = self._source.take(0.2)
                self._active_s = time.monotonic()
                if isinstance(item, Outage):
                    self._lose(item.reason)
                elif isinstance(item, End):
                    self._end(item.error)
                elif item:
                    try:
                        self._analyse(item)
                    except Exception as error:  # One bad frame must not end the watch, nor pass unnoticed.
                        self._lose(f"a frame could not be analysed: {error!r}")
            self._break_off()
        finally:
            self._source.close()

    def _analyse(self, frame: LiveFrame) -> None:
        prepared = self._tracker.detector.card.input_rule.prepare(frame.pixels)
        levels, self._zones_in_use = prepared.levels, self.zones
        (height, width), (old_width, old_height) = levels.shape[:2], self._size
        if old_width and (width, height) != self._size:
            self._break_off()
            self._lens = LensMonitor()
            self._tell("camera_resized", width=width, height=height, old_width=old_width, old_height=old_height)
        self._size, self._index = (width, height), frame.index
        time_s = max(frame.time_s, self.shot.time_s) if self.shot else frame.time_s
        update = self._tracker.update(prepared, time_s)
        found = update.found
        shot = Shot(self.name, levels, time_s, _unix(time_s), found, self._trails.extend(found), self._zones_in_use)
        self.shot = shot
        if self.settings.degraded_s:
            self._lens.update(prepared.grey, time_s, sees_target=len(found) > 0)
        with self._health_lock:
            self._mark_seen(time_s, update.frozen_s)
        self._end_tracks(update.events)
        self._footage.add(shot)
        # A repeated picture shows where a drone was, and not where it is.
        repeated = 0 < min(self.settings.freeze_s, _REPEATED_S) <= update.frozen_s
        tracks = [] if repeated else self._tracks_in(update, time_s)
        for track in tracks:
            if direction := self._direction(track):
                self._locator.observe(self.name, track.track_id, time_s, *direction.values())
        for event in update.events:
            if event.event != "track_ended":
                self._raise(event, shot)
        for track in tracks:
            if time_s >= self._update_due_s.get(track.track_id, math.inf):
                self._announce_update(track, shot)
        self._analysed += 1
        self._recent.append((time_s, time.monotonic() - frame.decoded_s))

    def _raise(self, event: Event, shot: Shot) -> None:
        """Announce an alert or a caution. Only an alert is recorded."""
        track_id, record = event.track_id, self._journal.publish(**self._describe(event, shot))
        if event.event == "alert":
            alert_id = self._alerted[track_id] = self.last_alert_id = record["id"]
            self._update_due_s[track_id] = shot.time_s
            self._alerts += 1
            self._archive.add_snapshot(alert_id, track_id, shot)
            self._footage.start_clip(alert_id, track_id, shot)
        self._locator.suspect(self.name, track_id, self._alerted.get(track_id))

    def _tracks_in(self, update: Update, time_s: float) -> list[Event]:
        """Each track that was seen in this frame, as a `track_update`."""
        found = update.found
        assert found.track_id is not None
        rows = zip(found.track_id.tolist(), found.class_id, update.threat.tolist(), found.xyxy.tolist(), strict=True)
        return [
            Event("track_update", time_s, track_id, self._index, found.classes[label], round(threat, 4), _rounded(xyxy))
            for track_id, label, threat, xyxy in rows
        ]

    def _announce_update(self, track: Event, shot: Shot) -> None:
        track_id = track.track_id
        details: dict[str, Any] = self._describe(track, shot) | {"alert_id": self._alerted[track_id]}
        if position := self._locator.locate(self.name, track_id):
            details |= position._asdict()
        self._update_due_s[track_id] = shot.time_s + _UPDATE_EVERY_S
        self.updates[track_id] = self._journal.publish(**details)

    def _describe(self, event: Event, shot: Shot) -> dict[str, Any]:
        (width, height), zone = self._size, watched(shot.zones, *self._centre(event))[1]
        details = event.to_record(self.name) | {"time": shot.unix_time, "frame": self._index}
        return details | {"width": width, "height": height, "zone": zone} | self._direction(event)

    def _centre(self, event: Event) -> tuple[float, float]:
        """In shares of the frame."""
        x, y = (boxes.centres(np.array(event.xyxy)) / self._size).tolist()
        return x, y

    def _direction(self, event: Event) -> dict[str, float]:
        settings, (width, height) = self.settings, self._size
        if settings.fov_deg is None or settings.heading_deg is None:
            return {}
        view = settings.fov_deg, settings.heading_deg, settings.tilt_deg
        bearing_deg, elevation_deg = direction_deg(*self._centre(event), height / width, *view)
        return {"bearing_deg": bearing_deg, "elevation_deg": elevation_deg}

    def _end_tracks(self, events: tuple[Event, ...]) -> None:
        for event in events:
            if event.event == "track_ended":
                alert_id = self._alerted.pop(event.track_id, None)
                self._update_due_s.pop(event.track_id, None)
                self.updates.pop(event.track_id, None)
                self._locator.forget(self.name, event.track_id)
                details: dict[str, Any] = event.to_record(self.name) | {"time": _unix(event.time), "frame": self._index}
                self._journal.publish(**details, alert_id=alert_id, keep=alert_id is not None)

    def _mark_seen(self, time_s: float, frozen_s: float) -> None:
        before, self._active_s = self._state, time.monotonic()
        settings, fault = self.settings, self._lens.fault
        state, reason, since_s = "ok", "", time_s
        # A covered lens can look frozen too, and its own reason is the more useful.
        if fault and time_s - fault.since_s >= settings.degraded_s:
            state, reason, since_s = "degraded", fault.reason, fault.since_s
        elif 0 < settings.freeze_s <= frozen_s:
            reason = f"the picture has not changed for {settings.freeze_s:g} s"
            state, since_s = "frozen", time_s - settings.freeze_s
        if state == before:
            return
        self._state, self._reason = state, reason
        if state != "ok":
            self._since_s = since_s if before in ("ok", "connecting") else min(since_s, self._since_s)
            self._tell(f"camera_{state}", reason=reason)
            return
        size = {"width": self._size[0], "height": self._size[1]}
        if before == "connecting":
            self._tell("camera_connected", **size)
        else:
            self._tell("camera_restored", **size, was=before, blind_s=round(time.monotonic() - self._since_s, 1))

    def _mark_lost(self, reason: str) -> None:
        self._reason = reason
        if self._state != "lost":
            if self._state == "ok" and self.shot:
                self._since_s = self.shot.time_s
            self._state = "lost"
            self._tell("camera_lost", reason=reason)

    def _lose(self, reason: str) -> None:
        with self._health_lock:
            self._mark_lost(reason)
        self._break_off()
        self.shot = None

    def _end(self, error: str | None) -> None:
        if error:
            self._lose(error)
        self._break_off()
        self._tell("camera_ended")
        self.error, self._state = error, "ended"

    def _break_off(self) -> None:
        self._end_tracks(self._tracker.finish())
        self._footage.cut()

    def _tell(self, event: str, **details: Any) -> None:
        self._journal.publish(event, self.name, **details)


def _rounded(xyxy: list[float]) -> tuple[float, ...]:
    return tuple(round(value, 2) for value in xyxy)


def _unix(monotonic_s: float) -> float:
    """Converted afresh each time, since the wall clock may be set while the service runs."""
    return monotonic_s + time.time() - time.monotonic()
