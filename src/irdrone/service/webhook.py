"""Delivery by HTTP POST."""

import json
import urllib.request
from base64 import b64encode
from http.client import HTTPException
from urllib.error import HTTPError, URLError
from urllib.parse import unquote_to_bytes, urlsplit

from irdrone.service.delivery import TIMEOUT_S, DeliveryError
from irdrone.service.site import WebhookSettings
from irdrone.service.store import Record


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would drop the body, count as a delivery, and show the headers to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


class Webhook:
    def __init__(self, settings: WebhookSettings) -> None:
        url = urlsplit(settings.url.get_secret_value().strip())
        self._url = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        self._headers = {"Content-Type": "application/json", "User-Agent": "irdrone"}
        if url.username is not None:
            login = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {b64encode(login).decode()}"
        self._headers |= {name: value.get_secret_value() for name, value in settings.headers.items()}
        self._opener = urllib.request.build_opener(_NoRedirects)

    def connect(self) -> bool:
        return False

    def send(self, record: Record) -> None:
        headers = self._headers | {"Idempotency-Key": record["id"]}
        request = urllib.request.Request(self._url, json.dumps(record).encode(), headers)
        try:
            self._opener.open(request, timeout=TIMEOUT_S).close()
        except HTTPError as error:
            error.close()
            raise DeliveryError(f"it answered with HTTP status {error.code}") from None
        except URLError as error:
            raise (error.reason if isinstance(error.reason, OSError) else error) from None
        except HTTPException:
            raise DeliveryError("it gave no HTTP answer") from None

    def close(self) -> None:
        pass
