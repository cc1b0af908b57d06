"""Operators' work on the page, which nothing may misdirect or undo."""

import re
import shutil
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from playwright.sync_api import expect
from service.rig import PATIENCE_S, until

from irdrone.service.site import Zone

TRIANGLE = [(0.1, 0.1), (0.4, 0.1), (0.1, 0.4)]


def is_firefox(page):
    """There Playwright cannot tap, and its double click is two single ones."""
    return page.context.browser.browser_type.name == "firefox"


def marked(site):
    return [it["id"] for it in site.service.store.alerts(99) if it["not_a_drone"]]


def test_an_arriving_alert_does_not_take_a_click_that_was_meant_for_another(site, page, photograph):
    first = site.alert(1)
    expect(page.locator(".alert h3").first).to_contain_text("#1")
    box = page.locator(".mark").first.bounding_box()
    place = box["x"] + 20, box["y"] + 10
    page.mouse.move(*place)
    site.alert(2)
    expect(page.get_by_role("button", name="Show 1 new")).to_be_visible()
    page.mouse.click(*place, delay=100, click_count=1 if is_firefox(page) else 2)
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


def test_saving_zones_keeps_what_another_operator_saved_meanwhile(site, page, photograph):
    service, camera = site.service, site.service.cameras["Gate"]
    kept, mine_to_go, theirs_to_go, theirs = (Zone(kind="ignore", name=it, points=TRIANGLE) for it in "abcd")
    service.set_zones(camera, (kept, mine_to_go, theirs_to_go))
    page.get_by_role("button", name="Zones", exact=True).first.click()
    page.get_by_role("button", name="Remove", exact=True).nth(1).click()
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


def test_refused_events_and_a_damaged_database_are_shown(site, page, photograph):
    expect(page.locator("#faults")).to_contain_text("kept as alerts-damaged.sqlite")
    page.on("dialog", lambda dialog: dialog.accept())
    for button, track_id in (("Send again", 3), ("Discard", 4)):
        site.hook.status = 400
        alert_id = site.alert(track_id)
        expect(page.locator(".refusal h2")).to_have_text("webhook refused 1 event")
        expect(page.locator(".refusal li")).to_contain_text("UTC · alert · Gate · it answered with HTTP status 400")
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


def test_alerts_are_found_by_time_and_the_place_is_kept(site, visit, photograph):
    noon = datetime(2020, 2, 3, 12, tzinfo=UTC).timestamp()
    ids = {n: site.alert(n, source="<b>Yard", time=noon + 60 * (n - 100) + 0.5) for n in range(100, 145)}
    page = visit(site.url, phone=True, timezone_id="America/New_York")
    first = page.locator(".alert h3").first

    def press(name, number):
        page.get_by_role("button", name=name, exact=True).click()
        expect(first).to_contain_text(f"#{number}")
        expect(first).to_be_in_viewport()

    page.get_by_label("Show the alerts of").select_option("<b>Yard")
    expect(first).to_contain_text("#144")
    for name, number in (("Older", 124), ("Older", 104), ("Newer", 124), ("Newer", 144)):
        press(name, number)
    expect(page.locator("#newer")).to_be_disabled()
    page.get_by_label("Date and time").fill("2020-02-03T12:30")
    press("Find", 130)
    expect(page.locator(".alert time").first).to_have_text("2020-02-03 12:30:00 UTC")
    photograph(page, "found-phone")

    link = page.get_by_role("link", name="#120")
    expect(link).to_have_attribute("href", f"{site.url}?alert={ids[120]}")
    link.click()
    expect(page.locator("#viewer-note")).to_have_text("No snapshot was kept.")
    top = page.evaluate("scrollY")
    page.reload()
    expect(page.locator("#viewer-title")).to_contain_text("#120")
    page.get_by_role("button", name="Close").click()
    expect(page).not_to_have_url(re.compile("alert="))
    page.wait_for_function("top => Math.abs(scrollY - top) < 2", arg=top)
    expect(link).to_be_in_viewport()
    expect(page.get_by_label("Show the alerts of")).to_have_value("<b>Yard")

    press("Older", 110)
    site.alert(145)  # It is on neither this page nor this camera.
    expect(page.locator("#alarm-text")).to_have_text("Alert: drone at Gate")
    page.go_back()
    expect(first).to_contain_text("#130")
    expect(page.locator("#older")).to_be_in_viewport()
    page.goto(f"{site.url}?alert=%3Cb%3E&until=nonsense")
    expect(page.locator("#viewer-note")).to_have_text(re.compile("^No alert has this id"))
    expect(first).to_contain_text("#145")


def edit_zones(site, page):
    """Opens the editor on no zones. Gives a function from shares of the picture to the screen, and one that saves."""
    camera = site.service.cameras["Gate"]
    site.service.set_zones(camera, ())
    page.get_by_role("button", name="Zones", exact=True).first.click()
    expect(page.locator("#editor-error")).to_have_text("The camera gives no picture.")
    page.get_by_role("button", name="Add watch zone").click()

    def at(x, y):
        box = page.locator("#canvas svg").bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def save():
        page.locator("#save").click()
        expect(page.locator("#editor")).to_be_hidden()
        return [(zone.name, [tuple(round(it, 1) for it in point) for point in zone.points]) for zone in camera.zones]

    return at, save


def test_a_zone_is_drawn_finished_changed_and_undone(site, page):
    at, save = edit_zones(site, page)
    handles = page.locator("#canvas .handle")

    def double_click(x, y):
        page.mouse.dblclick(*at(x, y))
        if is_firefox(page):
            page.locator("#canvas svg").dispatch_event("dblclick")

    page.locator("#save").click()
    expect(page.locator("#editor-error")).to_contain_text("three corners")
    for corner in ((0.2, 0.2), (0.5, 0.2), (0.8, 0.2)):
        page.mouse.click(*at(*corner))
    page.locator("#save").click()
    expect(page.locator("#editor-error")).to_have_text("Not saved: the corners of this zone lie on one line.")
    double_click(0.8, 0.8)
    page.mouse.click(*at(0.1, 0.9))  # The shape is finished, so this adds nothing.
    expect(handles).to_have_count(4)
    double_click(0.5, 0.2)
    page.mouse.click(*at(0.5, 0.5))
    page.mouse.down()
    page.mouse.move(*at(0.2, 0.8), steps=3)
    page.mouse.up()
    page.mouse.move(*at(0.8, 0.2))
    page.mouse.down()
    page.mouse.move(*at(0.9, 0.1), steps=3)
    page.mouse.up()
    page.keyboard.press("Control+z")
    page.get_by_role("button", name="Remove", exact=True).click()
    expect(handles).to_have_count(0)
    page.locator("#undo").click()
    page.get_by_label("The zone's name").fill("Mast")
    assert save() == [("Mast", [(0.2, 0.2), (0.8, 0.2), (0.8, 0.8), (0.2, 0.8)])]


def test_a_zone_is_drawn_with_a_finger(site, visit, photograph):
    page = visit(site.url, phone=True)
    at, save = edit_zones(site, page)
    tap = page.mouse.click if is_firefox(page) else page.touchscreen.tap
    for corner in ((0.1, 0.1), (0.9, 0.1), (0.9, 0.9)):
        tap(*at(*corner))
    page.get_by_role("button", name="Finish shape").click()
    tap(*at(0.9, 0.5))
    assert page.locator("#canvas .handle").first.bounding_box()["width"] >= 44
    x, y = at(0.9, 0.1)
    tap(x - 13, y + 13)
    photograph(page, "zones-phone")
    page.get_by_role("button", name="Remove corner").click()
    assert save() == [(None, [(0.1, 0.1), (0.9, 0.5), (0.9, 0.9)])]
