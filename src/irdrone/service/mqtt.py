"""Delivery to an MQTT broker, and the topics that say whether the service runs."""

import hashlib
import json
import queue
import re
import socket
import time
import uuid
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from irdrone.service.receiver import TIMEOUT_S, DeliveryError, UnavailableError, tls_context
from irdrone.service.site import MqttSettings
from irdrone.service.store import Record

_KEEP_ALIVE_S = 15
_REPEAT_ONLINE_S = 30.0


def topic_level(name: str) -> str:
    """A name as one level of a topic, with no separator or wildcard."""
    return re.sub(r"[%/+#]", lambda match: quote(match[0], safe=""), name)


def event_topic(topic: str, source: str, event: str) -> str:
    return f"{topic}/{topic_level(source)}/{event}"


def status_topic(topic: str, service: str) -> str:
    return f"{topic}/service/{topic_level(service)}/status"


def service_name(folder: Path) -> str:
    """The same after a restart, and different for each machine and each storage folder."""
    host, machine = socket.gethostname(), b""
    with suppress(OSError):
        machine = Path("/etc/machine-id").read_bytes()
    return f"{host}-{hashlib.sha256(machine + bytes(folder.resolve())).hexdigest()[:6]}"


class _DirectClient(Client):
    def _get_proxy(self) -> None:
        """Where PySocks is installed, paho would take one from the environment. It has no setting against that."""


class Login:
    """Makes the clients of one broker."""

    def __init__(self, settings: MqttSettings) -> None:
        url = urlsplit(settings.url.get_secret_value().strip())
        self.place = url.hostname or "", url.port or (8883 if url.scheme == "mqtts" else 1883)
        self._login = [it.get_secret_value() for it in (settings.username, settings.password) if it is not None]
        self._login = self._login or [unquote(part) for part in (url.username, url.password) if part is not None]
        self._tls = tls_context(settings.ca_file) if url.scheme == "mqtts" else None

    def client(self, client_id: str, will: tuple[str, str] | None, *, reconnect: bool) -> Client:
        client = _DirectClient(CallbackAPIVersion.VERSION2, client_id, reconnect_on_failure=reconnect)
        if will:
            client.will_set(*will, qos=1, retain=True)
        if self._login:
            client.username_pw_set(*self._login)
        if self._tls:
            client.tls_set_context(self._tls)
        return client

    def stay_connected(self, client: Client) -> None:
        """Connect in the background, and again whenever the connection is lost."""
        client.reconnect_delay_set(5, 30)
        client.connect_async(*self.place, _KEEP_ALIVE_S)
        client.loop_start()


class _Presence:
    """A second connection, since each has only one will, for the status topic of this service alone.

    It also listens to that topic and the shared one, and corrects an "offline" that an earlier run's will or another
    service put there. Some brokers hang up on a client that may not subscribe, which thus costs no event.

    Attributes:
        listening: whether the broker lets it hear those topics.
    """

    def __init__(self, login: Login, topic: str, service: str) -> None:
        own = status_topic(topic, service)
        # JSON with an event's first keys, for programs that parse all under the topic but its shared status.
        online, offline = (json.dumps({"event": it, "source": service}) for it in ("online", "offline"))
        self._online, self._will = {own: online, f"{topic}/status": "online"}, (own, offline)
        self.listening = self._closing = False
        self._client = login.client(new_id(), self._will, reconnect=True)
        self._client.on_connect = lambda *_: self._greet()
        self._client.on_message = lambda _client, _data, message: self._hear(message)
        login.stay_connected(self._client)

    def announce(self) -> None:
        self._say_online(self._will[0])

    def close(self) -> None:
        self._closing = True
        if self._client.is_connected():
            with suppress(RuntimeError):
                self._client.publish(*self._will, qos=1, retain=True).wait_for_publish(1)
        self._client.disconnect()
        self._client.loop_stop()

    def _greet(self) -> None:
        self.listening = False
        self.announce()
        self._client.subscribe([(topic, 1) for topic in self._online])

    def _hear(self, message: MQTTMessage) -> None:
        self.listening = True
        if (message.topic, message.payload.decode(errors="replace")) == self._will or message.payload == b"offline":
            self._say_online(message.topic)

    def _say_online(self, topic: str) -> None:
        if self._client.is_connected() and not self._closing:
            self._client.publish(topic, self._online[topic], qos=1, retain=True)


class Broker:
    """Each connection has a client of its own, so only the outbox decides what is sent again, and in what order.

    Args:
        service: the name in this service's own status topic, or None to have only the shared one.
        status: False leaves every status topic alone, as a test must.
    """

    parallel = 1

    def __init__(self, settings: MqttSettings, service: str | None = None, *, status: bool = True) -> None:
        self._topic, self._home_assistant = settings.topic, settings.home_assistant
        self._will = (f"{settings.topic}/status", "offline") if status else None
        self._login, self._service = Login(settings), service
        # With one id, a new connection replaces a half-dead one, whose will cannot then come after our "online".
        self._id = new_id()
        self._client: Client | None = None
        self._presence: _Presence | None = None
        self._repeat_s = 0.0

    def connect(self) -> None:
        if not (self._client and self._client.is_connected()):
            self._reconnect()
        elif time.monotonic() < self._repeat_s or (self._presence and self._presence.listening):
            return
        if not self._will:
            return
        self._repeat_s = time.monotonic() + _REPEAT_ONLINE_S  # For want of hearing a stray "offline".
        self._publish(self._will[0], "online", retain=True)
        if self._presence:
            self._presence.announce()
        elif self._service:
            self._presence = _Presence(self._login, self._topic, self._service)

    def send(self, record: Record) -> None:
        self.connect()
        if self._home_assistant and record["event"] == "alert":
            record = record | {"event_type": "alert"}
        self._publish(event_topic(self._topic, record["source"], record["event"]), json.dumps(record))

    def close(self) -> None:
        if self._presence:
            self._presence.close()
        if self._will and self._client and self._client.is_connected():
            with suppress(DeliveryError):
                self._publish(*self._will, retain=True)
        self._drop()

    def _reconnect(self) -> None:
        self._drop()
        answers: queue.SimpleQueue[ReasonCode] = queue.SimpleQueue()
        client = self._login.client(self._id, self._will, reconnect=False)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: answers.put(reason)
        client.connect(*self._login.place, _KEEP_ALIVE_S)
        self._client = client
        client.loop_start()
        try:
            answer = answers.get(timeout=TIMEOUT_S)
        except queue.Empty:
            raise TimeoutError from None
        if answer.is_failure:
            raise UnavailableError(f"the broker refused the connection: {answer}")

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


def new_id() -> str:
    return f"irdrone{uuid.uuid4().hex[:16]}"
