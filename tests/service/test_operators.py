"""Operators' work on the page, which nothing may misdirect or undo. Set SCREENSHOTS to a folder to keep pictures."""

import os
import shutil
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright
from service.rig import PATIENCE_S, Hook, free_port, until

from irdrone.service.service import Service
from irdrone.service.site import Zone
from irdrone.service.site_file import make_site
from irdrone.service.web.server import listen, serving

TRIANGLE = [(0.1, 0.1), (0.4, 0.1), (0.1, 0.4)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A service whose camera is down and whose database was damaged. The tests raise its alerts."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "alerts.sqlite").write_text("something else entirely")
    with ExitStack() as parts:
        hook = parts.enter_context(Hook())
        tables = {"camera": [{"name": "Gate", "source": f"rtsp://127.0.0.1:{free_port()}/a"}]}
        tables |= {"storage": {"folder": folder}, "webhook": [{"url": hook.url}], "web": {"port": 0, "token": None}}
        settings = make_site(tables)
        listener = parts.enter_context(listen(settings.web))
        service = parts.enter_context(Service(settings, None, None))
        parts.enter_context(serving(service, settings.web, listener))

        def alert(track_id):
            record = service.journal.publish("alert", "Gate", label="drone", track_id=track_id, confidence=0.9)
            until(lambda: service.store.has_alert(record["id"]))
            return record["id"]

        yield SimpleNamespace(
            service=service, hook=hook, alert=alert, url=f"http://127.0.0.1:{listener.getsockname()[1]}/"
        )


@pytest.fixture(scope="module")
def browser(need):
    expect.set_options(timeout=1000 * PATIENCE_S)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=need("chromium")) as browser:
        yield browser


@pytest.fixture
def page(site, browser):
    errors = []
    with browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(site.url)
        yield page
    assert not errors


def photograph(page, name):
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"))


def marked(site):
    return [it["id"] for it in site.service.store.alerts(99) if it["not_a_drone"]]


def test_an_arriving_alert_does_not_take_a_click_that_was_meant_for_another(site, page):
    first = site.alert(1)
    expect(page.locator(".alert h3").first).to_contain_text("#1")
    box = page.locator(".mark").first.bounding_box()
    place = box["x"] + 20, box["y"] + 10
    page.mouse.move(*place)
    site.alert(2)
    expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
    page.mouse.dblclick(*place, delay=100)
    expect(page.locator(".note").first).to_contain_text("Frames saved")
    assert marked(site) == [first]
    photograph(page, "held")

    # A finger gives no warning, and may land just after the rows have moved.
    page.evaluate("""new MutationObserver(() => setTimeout(() => document.querySelector(".mark").click()))
        .observe(document.querySelector("#alerts"), { childList: true })""")
    page.mouse.move(0, 0)
    expect(page.locator(".note").first).to_have_text("The list moved. Click again.")
    expect(page.locator("#arrived")).to_be_hidden()
    assert marked(site) == [first]


def test_saving_zones_keeps_what_another_operator_saved_meanwhile(site, page):
    service, camera = site.service, site.service.cameras["Gate"]
    kept, mine_to_go, theirs_to_go, theirs = (Zone(kind="ignore", name=it, points=TRIANGLE) for it in "abcd")
    service.set_zones(camera, (kept, mine_to_go, theirs_to_go))
    page.get_by_role("button", name="Zones", exact=True).click()
    page.get_by_role("button", name="Remove").nth(1).click()
    page.get_by_role("button", name="Add watch zone").click()
    for x, y in ((300, 100), (400, 100), (400, 300)):
        page.locator("#canvas svg").click(position={"x": x, "y": y})
    service.set_zones(camera, (kept, mine_to_go, theirs))
    page.locator("#save").click()
    expect(page.locator("#editor-error")).to_contain_text("someone else changed")
    assert camera.zones == (kept, mine_to_go, theirs)
    photograph(page, "merged")
    page.locator("#save").click()
    expect(page.locator("#editor")).to_be_hidden()
    assert camera.zones[:2] == (kept, theirs) and [it.kind for it in camera.zones[2:]] == ["watch"]


def test_refused_events_and_a_damaged_database_are_shown(site, page):
    expect(page.locator("#faults")).to_contain_text("kept as alerts-damaged.sqlite")
    page.on("dialog", lambda dialog: dialog.accept())
    for button, track_id in (("Send again", 3), ("Discard", 4)):
        site.hook.status = 400
        alert_id = site.alert(track_id)
        expect(page.locator(".refusal h2")).to_have_text("webhook refused 1 event")
        expect(page.locator(".refusal li")).to_contain_text("alert · Gate · it answered with HTTP status 400")
        photograph(page, "refused")
        site.hook.status = 200
        page.get_by_role("button", name=button).click()
        expect(page.locator(".refusal h2")).to_have_text("webhook refused 0 events")
        expect(page.locator(".refusal")).to_be_hidden()
        until(lambda: ("delivery", "webhook") not in site.service.journal.faults)
        assert (alert_id in [it["id"] for it in site.hook.accepted]) == (button == "Send again")


def test_undo_keeps_the_only_copy_of_negatives_however_often_it_is_asked(site, monkeypatch):
    alert_id, archive = site.alert(5), site.service.archive
    (folder := archive.alerts / alert_id).mkdir()
    (folder / "frame-1.png").write_bytes(b"frame")

    def ask(method):
        request = urllib.request.Request(f"{site.url}api/alerts/{alert_id}/not-a-drone", method=method)
        with urllib.request.urlopen(request, timeout=PATIENCE_S) as answer:
            return answer.status

    negatives_of = archive.negatives_of
    monkeypatch.setattr(archive, "negatives_of", lambda it: (negatives_of(it), time.sleep(0.05))[0])  # Widens a race.
    for quota_has_taken_it in (False, True):
        ask("PUT")
        if quota_has_taken_it:
            shutil.rmtree(folder)
        with ThreadPoolExecutor() as pool:
            assert list(pool.map(ask, ["DELETE"] * 2)) == [200, 200]
        assert not negatives_of(alert_id) and alert_id not in marked(site)
    ask("PUT")
    assert [path.read_bytes() for path in negatives_of(alert_id)] == [b"frame"]
    ask("DELETE")
