"""Delivery by HTTP POST. Unlike urllib, http.client follows no redirect and takes no proxy from the environment."""

import json
import ssl
import time
from base64 import b64encode
from contextlib import closing
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from irdrone.service.journal import summary
from irdrone.service.receiver import TIMEOUT_S, DeliveryError, RefusedError, UnavailableError
from irdrone.service.site import WebhookSettings
from irdrone.service.store import Record
from irdrone.service.template import JSON

_ANSWER_S, _LONGEST_WAIT_S = 30.0, 3600.0
# These find fault with the body. Others, such as 401 and 404, end when the site file or the receiver is put right.
_REFUSALS = (400, 413, 415, 422)
_OUTAGES = (429, 502, 503)


class Webhook:
    parallel = 16

    def __init__(self, settings: WebhookSettings) -> None:
        self._url = url = urlsplit(settings.url.get_secret_value().strip())
        self._proxy = urlsplit(settings.proxy.get_secret_value().strip()) if settings.proxy else None
        self._tls = ssl.create_default_context() if url.scheme == "https" else None
        self._template = settings.template
        self._target = (url.path or "/") + (f"?{url.query}" if url.query else "")
        self._headers = {"Content-Type": JSON, "User-Agent": "irdrone", "Connection": "close"}
        self._headers |= _login("Authorization", url)
        self._headers |= {name.title(): value.get_secret_value() for name, value in settings.headers.items()}
        if self._proxy and not self._tls:
            self._target = f"http://{url.netloc.rpartition('@')[2]}{self._target}"
            self._headers |= _login("Proxy-Authorization", self._proxy)

    def connect(self) -> None:
        pass

    def send(self, record: Record) -> None:
        headers = self._headers | {"Idempotency-Key": record["id"]}
        body = self._template.render(record | {"summary": summary(record)}) if self._template else json.dumps(record)
        with closing(self._connection()) as connection:
            try:
                connection.connect()
            except HTTPException:
                raise UnavailableError("the proxy gave no HTTP answer") from None
            connection.sock.settimeout(_ANSWER_S)
            try:
                connection.request("POST", self._target, body.encode(errors="replace"), headers)
                with connection.getresponse() as response:
                    _check(response)
            except TimeoutError:
                raise DeliveryError("it did not answer in time") from None
            except (HTTPException, OSError):
                raise DeliveryError("it gave no HTTP answer") from None

    def close(self) -> None:
        pass

    def _connection(self) -> HTTPConnection:
        place = _place(self._proxy or self._url)
        if not self._tls:
            return HTTPConnection(*place, timeout=TIMEOUT_S)
        connection = HTTPSConnection(*place, timeout=TIMEOUT_S, context=self._tls)
        if self._proxy:
            connection.set_tunnel(*_place(self._url), _login("Proxy-Authorization", self._proxy))
        return connection


def _place(url: SplitResult) -> tuple[str, int]:
    return url.hostname or "", url.port or (443 if url.scheme == "https" else 80)


def _login(header: str, url: SplitResult) -> dict[str, str]:
    if url.username is None:
        return {}
    login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
    return {header: f"Basic {b64encode(login).decode()}"}


def _check(response: HTTPResponse) -> None:
    if 200 <= response.status < 300:
        return
    reason = f"it answered with HTTP status {response.status}"
    if (wait_s := _retry_after_s(response)) or response.status in _OUTAGES:
        raise UnavailableError(reason, wait_s)
    raise (RefusedError if response.status in _REFUSALS else DeliveryError)(reason)


def _retry_after_s(response: HTTPResponse) -> float:
    """The header holds seconds or a date (RFC 9110, 10.2.3). A date is read by the receiver's clock, if it shows it."""
    text = response.getheader("Retry-After", "").strip()
    if text.isdecimal():
        return min(float(text), _LONGEST_WAIT_S)
    now = _unix_time(response.getheader("Date", "")) or time.time()
    return min(max(_unix_time(text) - now, 0), _LONGEST_WAIT_S)


def _unix_time(date: str) -> float:
    """0 for what is no date."""
    try:
        return mktime_tz(parts) if (parts := parsedate_tz(date)) else 0
    except (ValueError, OverflowError):
        return 0
