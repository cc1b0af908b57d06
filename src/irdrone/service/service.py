"""A running site: its parts, wired together, and stopped in the right order."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from irdrone.core.console import say
from irdrone.core.errors import IrdroneError, UsageError
from irdrone.inference.detector import Detector
from irdrone.pipeline.tracker import Tracker
from irdrone.service.archive import Archive
from irdrone.service.camera import Camera
from irdrone.service.cot import TakServer
from irdrone.service.delivery import DeliveryWorker
from irdrone.service.journal import EventsFile, Journal
from irdrone.service.receiver import Receiver
from irdrone.service.site import (
    CameraSettings,
    CotSettings,
    MqttSettings,
    ReceiverSettings,
    Site,
    WebhookSettings,
    Zone,
    Zones,
)
from irdrone.service.store import Record, Store
from irdrone.service.triangulation import Locator
from irdrone.service.webhook import Webhook

_ZONES: TypeAdapter[tuple[Zone, ...]] = TypeAdapter(Zones)
_POSE = {"latitude", "longitude", "altitude_m", "heading_deg", "tilt_deg", "fov_deg"}
_CAMERAS_STOP_S, _CLIPS_STOP_S, _DELIVERY_STOP_S, _JOURNAL_STOP_S = 5, 15, 5, 3


class Service(ExitStack):
    """Starts watching when it is made, and stops when its `with` block ends."""

    def __init__(
        self,
        site: Site,
        events: str | Path | None,
        on_event: Callable[[Record], None] | None,
        page_url: str | None = None,
    ) -> None:
        super().__init__()
        self.site = site
        # All that can refuse the settings comes before anything is written or started.
        receivers = {settings.name: make_receiver(settings, site) for settings in site.receivers}
        trackers = [self._tracker(settings) for settings in site.cameras]
        inputs = [Path(it.address.target) for it in site.cameras if it.address.kind == "file"]
        file = EventsFile(events, inputs) if events else None

        with ExitStack() as parts:
            self.store = parts.enter_context(Store(site.storage.folder))
            for name in set(self.store.awaited()) - set(receivers):
                with suppress(OSError):  # The log may be on a full disk.
                    say(f"warning: events are waiting for {name!r}, which is no longer a receiver")
            self.journal = Journal(self.store, {it.name: it.events for it in site.receivers}, file, on_event, page_url)
            parts.callback(lambda: self.journal.finish(time.monotonic() + _JOURNAL_STOP_S))
            self.archive = Archive(site.storage, self.store.path, self.journal)
            parts.callback(lambda: self.archive.finish(time.monotonic() + _CLIPS_STOP_S))
            self.deliveries = {
                name: DeliveryWorker(name, receiver, self.store, self.journal) for name, receiver in receivers.items()
            }
            parts.callback(self._stop_deliveries)
            self.cameras: dict[str, Camera] = {}
            parts.callback(self._stop_cameras)
            locator = Locator(site.named_cameras)
            for (name, settings), tracker in zip(site.named_cameras.items(), trackers, strict=True):
                camera = Camera(name, settings, tracker, site.storage, self.journal, self.archive, locator)
                if edited := self.store.edited_zones(name, _ZONES.dump_json(settings.zones).decode()):
                    camera.zones = _ZONES.validate_json(edited)
                camera.start()
                self.cameras[name] = camera
            self._home_assistant = None
            if site.mqtt and site.mqtt.home_assistant:
                from irdrone.service.home_assistant import HomeAssistant

                name = _service_name(site.mqtt, site)
                self._home_assistant = HomeAssistant(site.mqtt, name, self.cameras, self.archive.alerts, page_url)
                parts.callback(self._home_assistant.close)
            self.push(parts.pop_all())
        self._heartbeat_s = time.monotonic() + site.heartbeat_s

    def new_detector(self) -> Detector:
        return make_detector(self.site)

    def live_tracks(self) -> list[Record]:
        """The newest `track_update` of each track that has alerted and has not ended."""
        return [record for camera in self.cameras.values() for record in camera.updates.copy().values()]

    def tend(self) -> None:
        """To be called a few times a second. Raises if a part has died, so that a service manager starts it anew."""
        self.journal.save_soon()
        self.archive.check()
        for camera in self.cameras.values():
            camera.check()
        if self._home_assistant:
            self._home_assistant.tend()
        if time.monotonic() >= self._heartbeat_s:
            self._heartbeat_s = time.monotonic() + self.site.heartbeat_s
            self._beat()
        dead = [it.thread for it in self.deliveries.values() if not it.thread.is_alive()]
        dead += [it.thread for it in self.cameras.values() if not it.thread.is_alive() and it.state != "ended"]
        if dead:
            raise IrdroneError(f"{dead[0].name}: stopped by an internal error")

    def set_zones(self, camera: Camera, zones: tuple[Zone, ...]) -> None:
        """Use these zones from now on, in place of the site file's."""
        if zones == camera.settings.zones:
            self.store.forget_zones(camera.name)
        else:
            texts = (_ZONES.dump_json(it).decode() for it in (zones, camera.settings.zones))
            self.store.keep_zones(camera.name, *texts)
        camera.zones = zones

    @property
    def healthy(self) -> bool:
        return all(camera.healthy for camera in self.cameras.values()) and not self.journal.faults

    def status(self) -> dict[str, Any]:
        faults = self.journal.faults
        return {
            "healthy": self.healthy,
            "cameras": [
                {"name": name} | camera.status() | camera.settings.model_dump(include=_POSE)
                for name, camera in self.cameras.items()
            ],
            "receivers": [
                {
                    "name": it.name,
                    "waiting": self.store.waiting_for(it.name),
                    "refused": self.store.refused_count(it.name),
                    "fault": faults.get(("delivery", it.name)),
                }
                for it in self.deliveries.values()
            ],
            "storage": {
                "used_bytes": self.archive.used_bytes,
                "quota_bytes": round(self.site.storage.quota_gb * 1e9),
                "faults": {part: reason for (kind, part), reason in faults.items() if kind == "storage"},
                "damaged": self.store.database.damaged_files(),
            },
        }

    def _tracker(self, camera: CameraSettings) -> Tracker:
        """A detector runs one frame at a time, so each camera has its own."""
        motion = self.site.motion if camera.motion is None else camera.motion
        return Tracker(self.new_detector(), alert_conf=camera.alert_conf or self.site.alert_conf, motion=motion)

    def _beat(self) -> None:
        for name, camera in self.cameras.items():
            self.journal.publish("heartbeat", name, **camera.status())

    def _stop_cameras(self) -> None:
        deadline_s = time.monotonic() + _CAMERAS_STOP_S
        for camera in self.cameras.values():
            camera.stop()
        for camera in self.cameras.values():
            camera.thread.join(max(deadline_s - time.monotonic(), 0))
        self._beat()

    def _stop_deliveries(self) -> None:
        deadline_s = time.monotonic() + _DELIVERY_STOP_S
        self.journal.settle(deadline_s)
        for worker in self.deliveries.values():
            worker.stop(deadline_s)
        for worker in self.deliveries.values():
            worker.thread.join(max(deadline_s - time.monotonic(), 0))


def make_detector(site: Site) -> Detector:
    detector = Detector(site.model, conf=site.conf, runtime=site.runtime, threads=site.threads)
    if not detector.card.alert_classes:
        raise UsageError(f"{site.model}: none of this model's classes raises alerts")
    return detector


def make_receiver(settings: ReceiverSettings, site: Site, *, for_test: bool = False) -> Receiver:
    """It connects only when it is used. One `for_test` does not say whether the service runs."""
    if isinstance(settings, WebhookSettings):
        return Webhook(settings)
    if isinstance(settings, CotSettings):
        return TakServer(settings, site.named_cameras)
    from irdrone.service.mqtt import Broker

    return Broker(settings, _service_name(settings, site) if settings.own_status else None, status=not for_test)


def _service_name(settings: MqttSettings, site: Site) -> str:
    from irdrone.service.mqtt import service_name

    return settings.service or service_name(site.storage.folder)
