"""A site's settings: its cameras, and where their alerts go. docs/watch.md describes each key."""

import ipaddress
import os
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StrictBool,
    ValidationInfo,
    field_validator,
    model_validator,
)

from irdrone.inference.runtimes import SHIPPED
from irdrone.media.addresses import Address, locate, split_url
from irdrone.service.receiver import tls_context
from irdrone.service.template import JSON, BodyTemplate

SITE_VERSION = 1
MAX_CAMERAS, MAX_ZONES = 64, 64
BACKSLASH_HINT = "put text that has a backslash in 'single quotes'"

EventName = Literal[
    "alert", "caution", "track_update", "track_ended", "heartbeat", "camera_connected",
    "camera_lost", "camera_frozen", "camera_degraded", "camera_restored", "camera_resized", "camera_ended",
    "storage_failed", "storage_restored", "delivery_failed", "delivery_restored", "delivery_refused",
]  # fmt: skip
_MQTT_EVENTS = tuple(name for name in get_args(EventName) if name != "track_update")
_URGENT_EVENTS: tuple[EventName, ...] = (
    "alert", "camera_lost", "camera_frozen", "camera_degraded", "camera_restored", "storage_failed", "storage_restored",
    "camera_connected",  # After a restart it is the only word that a lost camera is back. It also tests the receiver.
)  # fmt: skip


# Control characters and non-characters. A broker hangs up on a topic that holds one.
_PLANE_ENDS = "".join(chr((plane << 16) + end) for plane in range(17) for end in (0xFFFE, 0xFFFF))
_NOT_TEXT = re.compile(rf"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufdd0-\ufdef{_PLANE_ENDS}]")


def _printable(text: str) -> str:
    if not text.strip() or _NOT_TEXT.search(text):
        raise ValueError("must not be blank or hold control characters")
    return text


def _from_environment(text: Any) -> Any:
    def value(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise ValueError(f"the environment variable {match[1]} is not set")
        return os.environ[match[1]]

    return re.sub(r"\$\{([A-Z_][A-Z0-9_]*)\}", value, text) if isinstance(text, str) else text


def _folder(info: ValidationInfo) -> Path:
    """Paths in a site file are relative to that file."""
    return info.context["folder"] if info.context else Path()


def _beside_site(path: Path, info: ValidationInfo) -> Path:
    if _NOT_TEXT.search(str(path)):
        raise ValueError(f"must not hold control characters; {BACKSLASH_HINT}")
    if "${" in str(path):
        raise ValueError("takes no environment variable")
    return _folder(info) / os.path.expanduser(_printable(str(path)))  # noqa: PTH111 (Path raises for an unknown user.)


Name = Annotated[str, Field(max_length=300), AfterValidator(_printable)]
HostName = Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]+$")]
Secret = Annotated[SecretStr, BeforeValidator(_from_environment)]
Number = Annotated[float, Field(strict=True)]
Share = Annotated[Number, Field(ge=0, le=1)]
Place = Annotated[Path, AfterValidator(_beside_site)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class Zone(Table):
    """A polygon whose points are shares of the frame's width and height, so that it outlasts a change of resolution."""

    kind: Literal["watch", "ignore"]
    name: Name | None = None
    points: tuple[tuple[Share, Share], ...] = Field(min_length=3, max_length=256)

    @field_validator("points")
    @classmethod
    def _has_area(cls, points: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
        offsets = [complex(*point) - complex(*points[0]) for point in points]
        longest = max(offsets, key=abs)
        if all(abs((offset * longest.conjugate()).imag) < 1e-9 for offset in offsets):
            raise ValueError("lie on one line, and enclose nothing")
        return points


Zones = Annotated[tuple[Zone, ...], Field(max_length=MAX_ZONES)]


class CameraSettings(Table):
    source: Secret
    name: Name | None = None
    username: Secret | None = None
    password: Secret | None = None
    ca_file: Place | None = None
    server_name: HostName | None = None
    timeout_s: Number = Field(5, ge=0.5, le=600)
    freeze_s: Number = Field(10, ge=0, le=86_400)
    degraded_s: Number = Field(10, ge=0, le=86_400)
    loop: StrictBool = False
    alert_conf: Number | None = Field(None, gt=0, le=1)
    motion: StrictBool | None = None
    fov_deg: Number | None = Field(None, gt=0, lt=180)
    heading_deg: Number | None = Field(None, ge=0, le=360)
    tilt_deg: Number = Field(0, ge=-90, le=90)
    pointing_error_deg: Number = Field(0.5, ge=0.01, le=10)
    latitude: Number | None = Field(None, ge=-90, le=90)
    longitude: Number | None = Field(None, ge=-180, le=180)
    altitude_m: Number | None = Field(None, ge=-1000, le=20_000)
    zones: Zones = Field((), alias="zone")
    _address: Address

    @property
    def address(self) -> Address:
        return self._address

    @field_validator("source", mode="before")
    @classmethod
    def _number_as_text(cls, source: object) -> object:
        return str(source) if type(source) is int else source

    @model_validator(mode="after")
    def _check(self, info: ValidationInfo) -> Self:
        if (self.fov_deg is None) != (self.heading_deg is None) or (self.tilt_deg and self.fov_deg is None):
            raise ValueError("a bearing needs both fov_deg and heading_deg")
        if (self.latitude is None) != (self.longitude is None) or (self.altitude_m and self.latitude is None):
            raise ValueError("a position needs both latitude and longitude")
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        login = [secret.get_secret_value() for secret in (self.username, self.password) if secret is not None]
        self._address = locate(self.source.get_secret_value(), _folder(info), *login)
        if self.ca_file or self.server_name:
            if not self._address.target.startswith(("rtsps://", "https://")):
                raise ValueError("ca_file and server_name need a source that starts with rtsps:// or https://")
            tls_context(self.ca_file)  # FFmpeg would take a bad file for a lost camera.
            ca_file = str(self.ca_file.absolute()) if self.ca_file else None
            self._address = replace(self._address, ca_file=ca_file, server_name=self.server_name)
        return self


class StorageSettings(Table):
    folder: Place = Field(Path("irdrone-watch"), validate_default=True)
    quota_gb: Number = Field(5, gt=0)
    before_s: Number = Field(5, ge=0, le=60)
    after_s: Number = Field(5, ge=0, le=60)
    clip_fps: Number = Field(10, ge=1, le=60)


class WebhookSettings(Table):
    url: Secret
    name: Name = "webhook"
    headers: dict[str, Secret] = {}
    proxy: Secret | None = None
    events: tuple[EventName, ...] = Field(_URGENT_EVENTS, min_length=1)
    body: Any = Field(None, repr=False)
    escape: Literal["html"] | None = None
    _template: BodyTemplate | None = None

    @property
    def template(self) -> BodyTemplate | None:
        return self._template

    @field_validator("headers", mode="before")
    @classmethod
    def _names(cls, headers: object) -> object:
        """Pydantic's own error would quote the key, which may be a whole header with its token."""
        if isinstance(headers, dict) and not all(re.fullmatch(r"[A-Za-z0-9_-]+", str(name)) for name in headers):
            raise ValueError("a header's name holds only letters, digits, - and _")
        return headers

    @field_validator("proxy")
    @classmethod
    def _plain_http(cls, proxy: SecretStr | None) -> SecretStr | None:
        if proxy is not None:
            split_url(proxy.get_secret_value(), ("http",))
        return proxy

    @model_validator(mode="after")
    def _check(self) -> Self:
        split_url(self.url.get_secret_value(), ("http", "https"))
        texts = [secret.get_secret_value() for secret in (self.url, *self.headers.values())]
        if not all(text.isascii() and text.isprintable() for text in texts):
            raise ValueError("the URL and each header must be one line of ASCII")
        if self.body is not None:
            kinds = [value.get_secret_value() for name, value in self.headers.items() if name.lower() == "content-type"]
            self._template = BodyTemplate(self.body, kinds[-1] if kinds else JSON, self.escape, _from_environment)
        elif self.escape:
            raise ValueError("escape needs a body")
        return self


class MqttSettings(Table):
    url: Secret
    name: Name = "mqtt"
    username: Secret | None = None
    password: Secret | None = None
    topic: Name = "irdrone"
    service: Name | None = None
    own_status: StrictBool = True
    home_assistant: StrictBool = False
    discovery_prefix: Name = "homeassistant"
    ca_file: Place | None = None
    events: tuple[EventName, ...] = Field(_MQTT_EVENTS, min_length=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        url = split_url(self.url.get_secret_value(), ("mqtt", "mqtts"))
        if url.path.strip("/"):
            raise ValueError("the URL takes no path; give the topic as topic")
        for key in ("topic", "discovery_prefix"):
            if re.search(r"[+#]|^\$|/$", getattr(self, key)):
                raise ValueError(f"{key} must not hold + or #, start with $ or end with /")
        if self.home_assistant and not (self.own_status and "alert" in self.events):
            raise ValueError("home_assistant needs own_status, and alert among the events")
        if self.password is not None and self.username is None:
            raise ValueError("a password needs a username")
        if self.ca_file and url.scheme != "mqtts":
            raise ValueError("ca_file needs a URL that starts with mqtts://")
        return self


class CotSettings(Table):
    url: Secret
    name: Name = "cot"
    range_m: Number = Field(1000, ge=1, le=15_000)
    ca_file: Place | None = None
    cert_file: Place | None = None
    key_file: Place | None = None
    password: Secret | None = None
    server_name: HostName | None = None

    @property
    def events(self) -> tuple[EventName, ...]:
        """None that is stored, so that none can be replayed."""
        return ("track_update",)

    @model_validator(mode="after")
    def _check(self) -> Self:
        url = split_url(self.url.get_secret_value(), ("tcp", "tls", "ssl"))
        if url.path.strip("/") or url.query or url.username is not None:
            raise ValueError("the URL takes only a host and a port")
        if url.scheme == "tcp" and (self.ca_file or self.cert_file or self.server_name):
            raise ValueError("ca_file, cert_file and server_name need a URL that starts with tls://")
        if (self.key_file or self.password) and not self.cert_file:
            raise ValueError("key_file and password need a cert_file")
        return self


ReceiverSettings = WebhookSettings | MqttSettings | CotSettings


class WebSettings(Table):
    host: Name = "127.0.0.1"
    port: int = Field(8080, ge=0, le=65_535, strict=True)
    token: Secret | None = Field(default_factory=lambda: os.environ.get("IRDRONE_TOKEN") or None, validate_default=True)
    url: str | None = None
    hostnames: tuple[HostName, ...] = Field((), validate_default=True)

    @field_validator("url")
    @classmethod
    def _bare(cls, text: str | None) -> str | None:
        if text is None:
            return None
        url = split_url(text, ("http", "https"))
        if url.username is not None or url.query or url.fragment:
            raise ValueError("goes into every alert's link, so it takes no login and no query")
        if url.path.strip("/"):
            raise ValueError("the page can only be at the root of its host, so this takes no path")
        return url._replace(path="/").geturl()

    @field_validator("hostnames")
    @classmethod
    def _with_the_urls(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        host = urlsplit(info.data.get("url") or "").hostname
        return (*names, host) if host and not is_loopback(host) else names

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.token is None and (self.hostnames or not is_loopback(self.host)):
            raise ValueError("a page that other machines can reach needs a token; set token, or IRDRONE_TOKEN")
        if self.token is not None and not re.fullmatch(r"[!-~]{16,}", self.token.get_secret_value()):
            raise ValueError("the token must be 16 or more ASCII characters, with no space")
        return self


class Site(Table):
    version: Literal[1] = 1
    model: Place | None = None
    runtime: Literal["openvino", "onnxruntime", "torch"] | None = None
    threads: int = Field(1, ge=1, le=256, strict=True)
    conf: Share | None = None
    alert_conf: Number | None = Field(None, gt=0, le=1)
    motion: StrictBool = True
    heartbeat_s: Number = Field(30, ge=0.1, le=86_400)
    cameras: tuple[CameraSettings, ...] = Field(alias="camera", min_length=1, max_length=MAX_CAMERAS)
    storage: StorageSettings = Field({}, validate_default=True)
    webhooks: tuple[WebhookSettings, ...] = Field((), alias="webhook", max_length=16)
    mqtt: MqttSettings | None = None
    cots: tuple[CotSettings, ...] = Field((), alias="cot", max_length=16)
    web: WebSettings | None = None

    @property
    def camera_names(self) -> list[str]:
        """Each camera's own name, or else its address without secrets, numbered if that is taken."""
        taken, names = {camera.name for camera in self.cameras}, []
        for camera in self.cameras:
            label = _NOT_TEXT.sub("?", camera.address.label)
            free = (label if number == 1 else f"{label} ({number})" for number in range(1, MAX_CAMERAS + 2))
            names.append(camera.name or next(name for name in free if name not in taken))
            taken.add(names[-1])
        return names

    @property
    def named_cameras(self) -> dict[str, CameraSettings]:
        return dict(zip(self.camera_names, self.cameras, strict=True))

    @property
    def receivers(self) -> tuple[ReceiverSettings, ...]:
        return (*self.webhooks, *([self.mqtt] if self.mqtt else []), *self.cots)

    @field_validator("model", mode="before")
    @classmethod
    def _bundled(cls, model: object) -> object:
        return SHIPPED.get(model, model) if isinstance(model, str) else model

    @model_validator(mode="after")
    def _check(self) -> Self:
        for kind, names in (("cameras", self.camera_names), ("receivers", [it.name for it in self.receivers])):
            for name, count in Counter(names).items():
                if count > 1:
                    raise ValueError(f"two {kind} are named {name!r}; give each a name of its own")
        placed = [camera for camera in self.cameras if camera.latitude is not None]
        if len({camera.altitude_m is None for camera in placed}) > 1:
            raise ValueError("give altitude_m for every camera that has a position, or for none")
        if self.cots and not placed:
            raise ValueError("cot needs a camera with a latitude and a longitude")
        return self


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
