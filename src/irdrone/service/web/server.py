"""Running the web server beside the cameras."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import uvicorn

from irdrone.core.console import say
from irdrone.core.errors import UsageError
from irdrone.service.service import Service
from irdrone.service.site import WebSettings
from irdrone.service.web.app import make_app
from irdrone.service.web.guard import Guard

_MOST_CONNECTIONS = 100


def listen(settings: WebSettings) -> socket.socket:
    """Take the port before anything else starts, so that a taken one is a plain error."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UsageError(f"cannot serve on {settings.host} port {settings.port}: {cause}") from None


@contextmanager
def serving(service: Service, settings: WebSettings, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(
        Guard(make_app(service), settings),
        log_config=None,
        access_log=False,
        lifespan="off",
        ws="none",
        server_header=False,
        limit_concurrency=_MOST_CONNECTIONS,
        timeout_graceful_shutdown=2,
    )
    server = uvicorn.Server(config)
    host = f"[{settings.host}]" if ":" in settings.host else settings.host
    with suppress(OSError):  # The log may be on a full disk.
        say(f"the page is at http://{host}:{listener.getsockname()[1]}/")
    thread = threading.Thread(target=server.run, args=[[listener]], name="web", daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(3)
