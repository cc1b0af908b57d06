"""Cursor-on-Target (CoT) to a TAK server, as a stream of XML events over TCP or TLS."""

import socket
import ssl
from collections.abc import Mapping
from urllib.parse import urlsplit
from xml.etree.ElementTree import Element, SubElement, tostring

from irdrone.core.errors import UsageError
from irdrone.service.journal import summary, utc_text
from irdrone.service.receiver import TIMEOUT_S, UnavailableError, tls_context
from irdrone.service.site import CameraSettings, CotSettings
from irdrone.service.store import Record

_SENSOR, _UNKNOWN_AIR_TRACK = "b-m-p-s-p-loc", "a-u-A"
_UNKNOWN = 9_999_999  # CoT's height or error where there is none.
_VALID_S, _TEST_VALID_S = 10, 60
_REFUSAL_S = 0.3  # Under TLS 1.3, a server refuses a client's certificate only after the handshake.
_UNACKNOWLEDGED_MS = 5000


class TakServer:
    """Takes track updates, and the test event. CoT has no acknowledgement, so an event that is written is accepted."""

    parallel = 1

    def __init__(self, settings: CotSettings, cameras: Mapping[str, CameraSettings]) -> None:
        url = urlsplit(settings.url.get_secret_value().strip())
        self._settings, self._tls = settings, None if url.scheme == "tcp" else _tls(settings)
        self._place = url.hostname or "", url.port or (8089 if self._tls else 8087)
        self._cameras = {name: camera for name, camera in cameras.items() if camera.latitude is not None}
        self._socket: socket.socket | None = None

    def connect(self) -> None:
        if self._socket:
            try:
                _drain(self._socket, 0)
                return
            except (OSError, UnavailableError):
                self.close()
        connection = socket.create_connection(self._place, TIMEOUT_S)
        try:
            _notice_breaks(connection)
            if self._tls:
                name = self._settings.server_name or self._place[0]
                connection = self._tls.wrap_socket(connection, server_hostname=name)
            _drain(connection, _REFUSAL_S)
        except BaseException:
            connection.close()
            raise
        self._socket = connection

    def send(self, record: Record) -> None:
        camera = (
            next(iter(self._cameras.values())) if record["event"] == "test" else self._cameras.get(record["source"])
        )
        if not camera:
            return
        if not self._socket:
            raise UnavailableError("it is not connected")
        try:
            self._socket.settimeout(TIMEOUT_S)
            self._socket.sendall(cot_event(record, camera, self._settings.range_m))
            if record["event"] == "test":  # Closing with unread data would reset the connection, and could lose it.
                _drain(self._socket, _REFUSAL_S)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None


def cot_event(record: Record, camera: CameraSettings, range_m: float) -> bytes:
    """An unknown air track where `record` has a position, and otherwise a sensor's point at the camera."""
    is_test = record["event"] == "test"
    if located := "latitude" in record:
        uid, callsign = record["target_id"], f"{record['label']} {record['target_id'][:4]}"
        place = record["latitude"], record["longitude"], record["altitude_m"]
        errors_m = record["error_m"], record["altitude_error_m"]
    else:
        uid = f"{record.get('alert_id', record['id'])}-bearing"
        callsign = "irdrone TEST" if is_test else f"{record['source']}: {record['label']} #{record['track_id']}"
        place, errors_m = (camera.latitude, camera.longitude, camera.altitude_m), (_UNKNOWN, _UNKNOWN)
    hae_m, le_m = (_UNKNOWN, _UNKNOWN) if camera.altitude_m is None else (place[2], errors_m[1])

    kind, how = (_UNKNOWN_AIR_TRACK, "m-f") if located else (_SENSOR, "m-c")
    now, stale = (utc_text(record["time"] + it) for it in (0, _TEST_VALID_S if is_test else _VALID_S))
    event = Element("event", version="2.0", uid=f"irdrone-{uid}", type=kind, how=how, time=now, start=now, stale=stale)
    point = {"lat": f"{place[0]:.7f}", "lon": f"{place[1]:.7f}"}
    SubElement(event, "point", point, hae=f"{hae_m:.1f}", ce=f"{errors_m[0]:.1f}", le=f"{le_m:.1f}")
    detail = SubElement(event, "detail")
    SubElement(detail, "contact", callsign=callsign)
    if not located and "bearing_deg" in record:
        # ATAK draws no wedge without a range, and rounds its width to whole degrees.
        wedge = {"azimuth": record["bearing_deg"], "elevation": record["elevation_deg"]}
        wedge |= {"fov": max(4 * camera.pointing_error_deg, 1), "range": range_m}
        SubElement(detail, "sensor", {key: f"{value:g}" for key, value in wedge.items()})
    SubElement(detail, "remarks").text = f"{summary(record)} {record.get('link', '')}".strip()
    return b'<?xml version="1.0" encoding="UTF-8"?>\n' + tostring(event)


def _tls(settings: CotSettings) -> ssl.SSLContext:
    context = tls_context(settings.ca_file)
    if settings.cert_file:
        password = settings.password.get_secret_value() if settings.password else ""  # None would prompt for one.
        try:
            context.load_cert_chain(settings.cert_file, settings.key_file, password)
        except OSError:
            problem = "is not a readable PEM certificate, or its key is missing or has another password"
            raise UsageError(f"{settings.cert_file}: {problem}") from None
    return context


def _notice_breaks(connection: socket.socket) -> None:
    """Otherwise TCP would keep events through a break of many minutes, and then deliver them."""
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in (("TCP_USER_TIMEOUT", _UNACKNOWLEDGED_MS), ("TCP_KEEPIDLE", 15), ("TCP_KEEPINTVL", 5)):
        if hasattr(socket, name):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)


def _drain(connection: socket.socket, wait_s: float) -> None:
    """Discard what the server relays from its other clients, and raise if it has hung up."""
    connection.settimeout(wait_s)
    try:
        for _ in range(1000):  # A busy server may never pause.
            if not connection.recv(65_536):
                raise UnavailableError("it hung up")
            connection.settimeout(0)
    except (BlockingIOError, ssl.SSLWantReadError):
        pass
    except TimeoutError as error:
        if error.errno:  # The connection's own time-out, and not this wait's.
            raise
