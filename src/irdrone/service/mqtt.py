"""Delivery to an MQTT broker."""

import json
import queue
import re
import ssl
import uuid
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from irdrone.core.errors import UsageError
from irdrone.service.delivery import TIMEOUT_S, DeliveryError
from irdrone.service.site import MqttSettings
from irdrone.service.store import Record

_KEEP_ALIVE_S = 15


def topic_level(name: str) -> str:
    """A name as one level of a topic, with no separator or wildcard."""
    return re.sub(r"[%/+#]", lambda match: quote(match[0], safe=""), name)


class Broker:
    """Each connection has a client of its own, so only the outbox decides what is sent again, and in what order."""

    def __init__(self, settings: MqttSettings) -> None:
        url = urlsplit(settings.url.get_secret_value().strip())
        self._topic, self._status = settings.topic, f"{settings.topic}/status"
        self._place = url.hostname or "", url.port or (8883 if url.scheme == "mqtts" else 1883)
        self._login = [it.get_secret_value() for it in (settings.username, settings.password) if it is not None]
        self._login = self._login or [unquote(part) for part in (url.username, url.password) if part is not None]
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file) if url.scheme == "mqtts" else None
        except OSError:
            raise UsageError(f"{settings.ca_file}: is not a readable file of PEM certificates") from None
        # With one id, a new connection replaces a half-dead one, whose will cannot then come after our "online".
        self._id = f"irdrone{uuid.uuid4().hex[:16]}"
        self._client: Client | None = None

    def connect(self) -> bool:
        if self._client and self._client.is_connected():
            return True
        self._drop()
        answers: queue.SimpleQueue[ReasonCode] = queue.SimpleQueue()
        client = Client(CallbackAPIVersion.VERSION2, self._id, reconnect_on_failure=False)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
        client.will_set(self._status, "offline", qos=1, retain=True)
        if self._login:
            client.username_pw_set(*self._login)
        if self._tls:
            client.tls_set_context(self._tls)
        client.connect(*self._place, _KEEP_ALIVE_S)
        self._client = client
        client.loop_start()
        try:
            answer = answers.get(timeout=TIMEOUT_S)
        except queue.Empty:
            raise TimeoutError from None
        if answer.is_failure:
            raise DeliveryError(f"the broker refused the connection: {answer}")
        self._publish(self._status, "online", retain=True)
        return True

    def send(self, record: Record) -> None:
        self._publish(f"{self._topic}/{topic_level(record['source'])}/{record['event']}", json.dumps(record))

    def close(self) -> None:
        if self._client and self._client.is_connected():
            with suppress(DeliveryError):
                self._publish(self._status, "offline", retain=True)
        self._drop()

    def _publish(self, topic: str, payload: str, retain: bool = False) -> None:
        assert self._client
        message = self._client.publish(topic, payload, qos=1, retain=retain)
        with suppress(RuntimeError):  # Paho's word for a lost connection.
            for _ in range(round(TIMEOUT_S / 0.25)):
                message.wait_for_publish(0.25)
                if message.is_published():
                    return
                if not self._client.is_connected():
                    break
        self._drop()
        raise DeliveryError("the broker did not acknowledge a message")

    def _drop(self) -> None:
        if self._client:
            self._client.disconnect()
            self._client.loop_stop()
            self._client = None
