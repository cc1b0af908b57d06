"""The page in a browser. docs/page.md says how to choose Firefox, and how to keep pictures of the screens."""

import os
import time
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright
from service.rig import PATIENCE_S, Hook, free_port, until

from irdrone.service.service import Service
from irdrone.service.site_file import make_site
from irdrone.service.web.server import listen, serving


@pytest.fixture(scope="module")
def browser(need):
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright:
        if firefox := os.environ.get("FIREFOX"):
            no_speaker = {"media.cubeb.force_mock_context": True}
            launched = playwright.firefox.launch(
                channel="moz-firefox", executable_path=firefox, firefox_user_prefs=no_speaker
            )
        else:
            launched = playwright.chromium.launch(executable_path=need("chromium"))
        with launched:
            yield launched


def origin(url):
    parts = urlsplit(url.removeprefix("blob:"))
    return parts.scheme, parts.hostname, parts.port


@pytest.fixture
def visit(browser, start):
    """Opens an address as another operator. A script's error or a request to elsewhere fails the test."""
    errors = []

    def open_page(url, phone=False, script="", **options):
        if phone:
            options |= {"viewport": {"width": 360, "height": 740}, "has_touch": True}
        page = start(browser.new_context(**options)).new_page()
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda it: origin(it.url) in (origin(url), origin("data:")) or errors.append(it.url))
        if script:
            page.add_init_script(script)
        page.goto(url)
        return page

    yield open_page
    if os.environ.get("SCREENSHOTS"):  # Playwright adds a style of its own to take one.
        errors = [it for it in errors if "blocked an inline style" not in str(it)]
    assert not errors


@pytest.fixture
def page(site, visit):
    return visit(site.url)


@pytest.fixture
def photograph():
    folder = os.environ.get("SCREENSHOTS")
    return lambda page, name: folder and page.screenshot(path=Path(folder, f"{name}.png"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A service whose two cameras are down and whose database was damaged. The tests raise its events."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "alerts.sqlite").write_text("something else entirely")
    with ExitStack() as parts:
        hook = parts.enter_context(Hook())
        down = {"source": f"rtsp://127.0.0.1:{free_port()}/a", "latitude": 52.0, "altitude_m": 10, "fov_deg": 40}
        cameras = [
            down | {"name": "Gate", "longitude": 4.0, "heading_deg": 45},
            down | {"name": "<b>Yard", "longitude": 4.004, "heading_deg": 315},
        ]
        tables = {"camera": cameras, "storage": {"folder": folder}, "webhook": [{"url": hook.url}]}
        settings = make_site(tables | {"web": {"port": 0, "token": None}})
        listener = parts.enter_context(listen(settings.web))
        service = parts.enter_context(Service(settings, None, None))
        parts.enter_context(serving(service, settings.web, listener))
        until(lambda: service.store.alarms(0)[0] == len(cameras))

        def publish(event, source="Gate", **details):
            record = service.journal.publish(event, source, **details)
            service.journal.settle(time.monotonic() + PATIENCE_S)
            return record["id"]

        def alert(track_id, event="alert", **details):
            return publish(event, label="drone", track_id=track_id, confidence=0.9, **details)

        url = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        yield SimpleNamespace(service=service, hook=hook, publish=publish, alert=alert, url=url)
