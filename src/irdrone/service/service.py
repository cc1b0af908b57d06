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
from irdrone.service.delivery import DeliveryWorker
from irdrone.service.journal import EventsFile, Journal
from irdrone.service.receiver import Receiver
from irdrone.service.site import CameraSettings, MqttSettings, Site, WebhookSettings, Zone, Zones
from irdrone.service.store import Record, Store
from irdrone.service.webhook import Webhook

_ZONES: TypeAdapter[tuple[Zone, ...]] = TypeAdapter(Zones)
_CAMERAS_STOP_S, _CLIPS_STOP_S, _DELIVERY_STOP_S, _JOURNAL_STOP_S = 5, 15, 5, 3


class Service(ExitStack):
    """Starts watching when it is made, and stops when its `with` block ends."""

    def __init__(self, site: Site, events: str | Path | None, on_event: Callable[[Record], None] | None) -> None:
        super().__init__()
        self.site = site
        # All that can refuse the settings comes before anything is written or started.
        receivers = {settings.name: _receiver(settings, site.storage.folder) for settings in site.receivers}
        trackers = [self._tracker(settings) for settings in site.cameras]
        if not trackers[0].detector.card.alert_classes:
            raise UsageError(f"{site.model}: none of this model's classes raises alerts")
        inputs = [Path(it.address.target) for it in site.cameras if it.address.kind == "file"]
        file = EventsFile(events, inputs) if events else None

        with ExitStack() as parts:
            self.store = parts.enter_context(Store(site.storage.folder))
            for name in set(self.store.awaited()) - set(receivers):
                with suppress(OSError):  # The log may be on a full disk.
                    say(f"warning: events are waiting for {name!r}, which is no longer a receiver")
            self.journal = Journal(self.store, {it.name: it.events for it in site.receivers}, file, on_event)
            parts.callback(lambda: self.journal.finish(time.monotonic() + _JOURNAL_STOP_S))
            self.archive = Archive(site.storage, self.store.path, self.journal)
            parts.callback(lambda: self.archive.finish(time.monotonic() + _CLIPS_STOP_S))
            self.deliveries = {
                name: DeliveryWorker(name, receiver, self.store, self.journal) for name, receiver in receivers.items()
            }
            parts.callback(self._stop_deliveries)
            self.cameras: dict[str, Camera] = {}
            parts.callback(self._stop_cameras)
            for name, settings, tracker in zip(site.camera_names, site.cameras, trackers, strict=True):
                camera = Camera(name, settings, tracker, site.storage, self.journal, self.archive)
                if edited := self.store.edited_zones(name, _ZONES.dump_json(settings.zones).decode()):
                    camera.zones = _ZONES.validate_json(edited)
                camera.start()
                self.cameras[name] = camera
            self.push(parts.pop_all())
        self._heartbeat_s = time.monotonic() + site.heartbeat_s

    def new_detector(self) -> Detector:
        return Detector(self.site.model, conf=self.site.conf, runtime=self.site.runtime, threads=self.site.threads)

    def tend(self) -> None:
        """To be called a few times a second. Raises if a part has died, so that a service manager starts it anew."""
        self.journal.save_soon()
        self.archive.check()
        for camera in self.cameras.values():
            camera.check()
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
        watching = all(it.state in ("ok", "ended") and not it.error for it in self.cameras.values())
        return watching and not self.journal.faults

    def status(self) -> dict[str, Any]:
        faults = self.journal.faults
        return {
            "healthy": self.healthy,
            "cameras": [{"name": name} | camera.status() for name, camera in self.cameras.items()],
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


def _receiver(settings: WebhookSettings | MqttSettings, folder: Path) -> Receiver:
    if isinstance(settings, WebhookSettings):
        return Webhook(settings)
    from irdrone.service.mqtt import Broker, service_name

    return Broker(settings, (settings.service or service_name(folder)) if settings.own_status else None)
