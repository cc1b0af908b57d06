"""Watching cameras until told to stop."""

import signal
import socket
import sqlite3
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from irdrone.core.errors import InputError, UsageError
from irdrone.inference.pool import one_opencv_thread
from irdrone.service.service import Service
from irdrone.service.site import Site, WebSettings
from irdrone.service.site_file import make_site, read_site
from irdrone.service.store import Record

_TICK_S = 0.2
_WEB_MODULES = ("fastapi", "uvicorn", "prometheus_client", "python_multipart")


def watch(
    sources: str | Path | Sequence[str | Path] = (),
    *,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    events: str | Path | None = None,
    on_event: Callable[[Record], None] | None = None,
    stop: threading.Event | None = None,
    resend: bool = False,
) -> None:
    """Watch cameras, and store and deliver their alerts. A camera that fails is an event, and is tried for ever.

    Returns when `stop` is set, on SIGTERM or Ctrl-C if it runs in the main thread, or when every source is a file
    that has ended and no page is served.

    Args:
        sources: RTSP or HTTP URLs, local cameras' numbers or devices, or video files, which play in real time.
        config: a site file, in place of `sources`.
        settings: the same keys as a site file's, which they override, such as `{"storage": {"folder": "alerts"}}`.
        events: a file that gets one more line per event, or `-` for standard output.
        on_event: called with each event's dict, in order, on a thread that detection does not wait for.
        resend: whether to send again the events that receivers have refused.

    Raises:
        UsageError: at the start, for a wrong setting.
        InputError: at the start for an unusable model or database, or at the end for a damaged video file.
    """
    site, page_url = load_site(sources, config, settings), None
    with ExitStack() as stack:
        signalled = stack.enter_context(_catching_signals())
        stack.enter_context(one_opencv_thread())
        if site.web:
            from irdrone.service.web.server import listen, serving

            listener = stack.enter_context(listen(site.web))
            page_url = _page_url(site.web, listener.getsockname()[1])
        service = stack.enter_context(Service(site, events, on_event, page_url))
        for worker in service.deliveries.values() if resend else ():
            with suppress(sqlite3.Error):  # They stay set aside, and the journal reports a failing database.
                worker.resend()
        if site.web:
            stack.enter_context(serving(service, site.web, listener))
        cameras, stop = service.cameras.values(), stop or threading.Event()
        while not (stop.wait(_TICK_S) or signalled) and (site.web or any(it.state != "ended" for it in cameras)):
            service.tend()
    if errors := [camera.error for camera in cameras if camera.error]:
        raise InputError("; ".join(errors))


def load_site(
    sources: str | Path | Sequence[str | Path], config: str | Path | None, settings: Mapping[str, Any] | None
) -> Site:
    """The site that `watch`'s arguments of these names describe."""
    sources, settings = [sources] if isinstance(sources, str | Path) else sources, settings or {}
    if bool(sources) + bool(config or "camera" in settings) != 1:
        raise UsageError("give either cameras' URLs or a site file (--config)")
    cameras = {"camera": [{"source": str(source)} for source in sources]}
    site = read_site(config, settings) if config else make_site(cameras | dict(settings))
    for module in (_WEB_MODULES if site.web else ()) + (("paho",) if site.mqtt else ()):
        if not find_spec(module):
            raise UsageError(f"this needs {module}; install irdrone with its serve extra: pip install '.[serve]'")
    return site


def _page_url(web: WebSettings, port: int) -> str:
    host = socket.gethostname() if web.host in ("0.0.0.0", "::") else web.host
    return web.url or f"http://{f'[{host}]' if ':' in host else host}:{port}/"


@contextmanager
def _catching_signals() -> Iterator[list[int]]:
    """Yield the list of signals so far. A handler may not set an Event, whose lock its own thread could be holding."""
    caught: list[int] = []
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                handlers.callback(signal.signal, number, signal.signal(number, lambda number, _: caught.append(number)))
        yield caught
