"""What every request must pass, and the headers that every answer gets."""

import hmac
import ipaddress
import socket
from base64 import b64decode
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from irdrone.service.site import WebSettings, is_loopback
from irdrone.service.web.errors import failure

MAX_UPLOAD_BYTES, _MAX_OTHER_BYTES = 20_000_000, 1_000_000
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-cache, private",
}


class Guard:
    def __init__(self, app: ASGIApp, settings: WebSettings) -> None:
        self._app = app
        self._token = settings.token.get_secret_value().encode() if settings.token else None
        own = [socket.gethostname()] if self._token else []
        self._names = {name.lower() for name in (settings.host, *settings.hostnames, *own)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app, headers = self._app, Headers(scope=scope)
        if refusal := self._refusal(scope["path"], headers):
            status, reason = refusal
            # The page asks for a token itself. Basic would make the browser ask too, for each of its requests.
            scheme = "Bearer" if "x-requested-with" in headers else "Basic"
            challenge = {"WWW-Authenticate": f'{scheme} realm="irdrone"'} if status == 401 else None
            app = failure(headers, status, reason, challenge)
        await app(scope, receive, send_with_headers)

    def _refusal(self, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return 400, "this host name is not among the site file's [web] hostnames"
        if "origin" in headers and headers["origin"].lower() not in (f"http://{host}", f"https://{host}"):
            return 403, "requests from other sites' pages are refused"
        if self._token and path != "/healthz" and not hmac.compare_digest(_token_in(headers), self._token):
            return 401, "give the token as a bearer token, or reload the page and give it as the password"
        if "transfer-encoding" in headers:
            return 411, "a body needs a Content-Length"
        limit = MAX_UPLOAD_BYTES if path == "/detect" else _MAX_OTHER_BYTES
        if int(headers.get("content-length", 0)) > limit:
            return 413, f"a body holds at most {limit // 1_000_000} MB"
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but its pages cannot have our address as theirs."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if is_loopback(name) or name in self._names:
                return True
            ipaddress.ip_address(name)  # Any other name is refused.
        except ValueError:
            return False
        return self._token is not None


def _token_in(headers: Headers) -> bytes:
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    try:
        if scheme.lower() == "basic":
            return b64decode(credentials).partition(b":")[2]
    except ValueError:
        return b""
    return credentials.encode() if scheme.lower() == "bearer" else b""
