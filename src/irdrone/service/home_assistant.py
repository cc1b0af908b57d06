"""Home Assistant's MQTT discovery: a device for each camera, with its alerts, its last snapshot and its health."""

import hashlib
import json
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from irdrone.service.archive import SNAPSHOT
from irdrone.service.camera import Camera
from irdrone.service.mqtt import Login, event_topic, new_id, status_topic
from irdrone.service.site import MqttSettings
from irdrone.service.worker import Worker


class HomeAssistant:
    """Keeps retained topics up to date. The alerts themselves come through the outbox, on their usual topic.

    It has a connection of its own, so that a broker that hangs up on a picture or a topic holds up no alert.

    Args:
        service: this service's name in its status topic.
        alerts: the folder of the alerts' recordings.
    """

    def __init__(
        self, settings: MqttSettings, service: str, cameras: Mapping[str, Camera], alerts: Path, page_url: str | None
    ) -> None:
        self._settings, self._service, self._cameras = settings, service, cameras
        self._alerts, self._page_url = alerts, page_url
        self._sent: dict[str, str] = {}
        self._connected = threading.Event()
        self._worker, login = Worker("telling Home Assistant", 1), Login(settings)
        self._client = login.client(new_id(), None, reconnect=True)
        self._client.on_connect = lambda *_: self._connected.set()
        login.stay_connected(self._client)

    def tend(self) -> None:
        self._worker.submit_if_idle(self._update)

    def close(self) -> None:
        self._worker.finish(time.monotonic() + 1)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self) -> None:
        """On each connection, since the broker may have lost what it retained."""
        self._sent.clear()
        for name in self._cameras:
            for (component, entity), config in self._entities(name).items():
                topic = f"{self._settings.discovery_prefix}/{component}/{self._id(name)}/{entity}/config"
                self._client.publish(topic, json.dumps(config), retain=True)

    def _update(self) -> None:
        if not self._client.is_connected():
            return
        if self._connected.is_set():
            self._connected.clear()
            self._announce()
        for name, camera in self._cameras.items():
            health = json.dumps({"problem": not camera.healthy, "camera_state": camera.state, "reason": camera.reason})
            if self._sent.get(topic := self._topic(name, "health")) != health:
                self._publish(topic, health, health)
            if (alert_id := camera.last_alert_id) and self._sent.get(
                topic := self._topic(name, "snapshot")
            ) != alert_id:
                with suppress(OSError):  # It is not written yet.
                    self._publish(topic, (self._alerts / alert_id / SNAPSHOT).read_bytes(), alert_id)

    def _publish(self, topic: str, payload: str | bytes, key: str) -> None:
        self._client.publish(topic, payload, retain=True)
        self._sent[topic] = key

    def _entities(self, name: str) -> dict[tuple[str, str], dict[str, Any]]:
        topic, release = self._settings.topic, version("irdrone")
        device = {"identifiers": [self._id(name)], "name": name, "manufacturer": "irdrone", "sw_version": release}
        shared = {
            "device": device | ({"configuration_url": self._page_url} if self._page_url else {}),
            "origin": {"name": "irdrone", "sw_version": release},
            "availability_topic": status_topic(topic, self._service),
            "availability_template": "{{ value_json.event }}",
        }
        alert = {"state_topic": event_topic(topic, name, "alert"), "event_types": ["alert"], "qos": 1}
        snapshot = {"image_topic": self._topic(name, "snapshot"), "content_type": "image/jpeg"}
        health = dict.fromkeys(("state_topic", "json_attributes_topic"), self._topic(name, "health"))
        health |= {"device_class": "problem", "value_template": "{{ 'ON' if value_json.problem else 'OFF' }}"}
        entities: dict[tuple[str, str], dict[str, Any]] = {
            ("event", "alert"): alert,
            ("image", "snapshot"): snapshot,
            ("binary_sensor", "health"): health,
        }
        return {
            (component, entity): shared | own | {"name": entity.title(), "unique_id": f"{self._id(name)}_{entity}"}
            for (component, entity), own in entities.items()
        }

    def _id(self, name: str) -> str:
        """Discovery topics take only ASCII letters, digits, - and _."""
        return f"irdrone_{hashlib.sha256(event_topic(self._settings.topic, name, '').encode()).hexdigest()[:12]}"

    def _topic(self, name: str, entity: str) -> str:
        """Not under `topic`, whose subscribers expect events in JSON."""
        return f"{self._settings.discovery_prefix}/irdrone/{self._id(name)}/{entity}"
