"""The page calls the operator, and shows what the site sees now."""

import math
import re
import time
import urllib.request
from types import SimpleNamespace
from urllib.error import HTTPError

import numpy as np
import pytest
from playwright.sync_api import expect
from service.rig import PATIENCE_S, until

from irdrone.service.camera import Camera

REACTION_MS = 1100  # A click that comes sooner is for the alarm that was shown before.
# Counts the tones, and stands in for notifications, which a browser without a screen does not show.
LISTENER = """
    window.heard = { tones: 0, notes: [], open: 0 };
    const start = OscillatorNode.prototype.start;
    OscillatorNode.prototype.start = function (...when) { heard.tones++; start.apply(this, when); };
    window.Notification = class {
        static permission = "default";
        static async requestPermission() { return (this.permission = "granted"); }
        constructor(title) { heard.notes.push(title); heard.open++; window.note = this; }
        close() { if (!this.closed) heard.open--; this.closed = true; }
    };
    Object.defineProperty(document, "hidden", { get: () => window.inBackground });"""


@pytest.fixture(autouse=True)
def calm(site):
    site.service.store.acknowledge(site.publish("camera_restored"), earlier=True)


def waiting(site):
    return [it["id"] for it in site.service.store.alarms(9)[1]]


def test_an_alarm_calls_each_operator_until_one_acknowledges_it(site, visit, photograph):
    away, phone = visit(site.url, script=LISTENER), visit(site.url, phone=True)
    away.locator("#enable").click()
    site.alert(1, "caution")
    expect(phone.locator(".caution")).to_contain_text("Caution #1 · Gate")
    assert (phone.title(), away.evaluate("heard")) == ("irdrone watch", {"tones": 0, "notes": [], "open": 0})

    away.evaluate("window.inBackground = true")
    lost = site.publish("camera_lost", "<b>Yard", reason="it hung up")
    expect(away).to_have_title("(1) Camera lost: <b>Yard · irdrone watch")
    alert_id = site.alert(2)
    expect(away).to_have_title("(2) Alert: drone at Gate · irdrone watch")
    expect(away.locator("link[rel=icon]")).to_have_attribute("href", re.compile("^data:image/svg"))
    away.wait_for_function("() => heard.tones > 1")
    assert away.evaluate("heard.notes") == ["Camera lost: <b>Yard", "Alert: drone at Gate"]

    expect(phone.locator(".alert.unacknowledged")).to_have_count(1)
    phone.locator("#older").scroll_into_view_if_needed()
    for part in ("#health", "#alarm-text", "#acknowledge"):
        expect(phone.locator(part)).to_be_in_viewport(ratio=1)
    assert phone.evaluate("scrollY > 0 && document.documentElement.scrollWidth <= innerWidth")
    photograph(phone, "alarm-phone")

    away.evaluate("note.onclick()")
    expect(away).to_have_url(f"{site.url}?alert={alert_id}")
    away.get_by_role("button", name="Acknowledge this alert").click()
    expect(phone).to_have_title("(1) Camera lost: <b>Yard · irdrone watch")
    assert waiting(site) == [lost]
    expect(away.locator("#alarm-count")).to_have_text("1")
    away.locator("#acknowledge").click(delay=REACTION_MS)  # The bar stays in reach above a dialog.
    for page in (away, phone):
        expect(page).to_have_title("irdrone watch")
        expect(page.locator("link[rel=icon]")).to_have_attribute("href", "icon.svg")
    assert (waiting(site), away.evaluate("heard.open"), len(away.evaluate("heard.notes"))) == ([], 0, 2)


def test_acknowledging_all_spares_an_alarm_that_came_too_late_to_be_seen(site, page):
    site.alert(3), site.alert(4)
    expect(page.locator("#alarm-count")).to_have_text("2")
    page.wait_for_timeout(REACTION_MS)
    page.evaluate("""new MutationObserver((_, observer) => {
        observer.disconnect();
        document.querySelector("#acknowledge-all").click();
    }).observe(document.querySelector("#alarm-count"), { childList: true })""")
    late = site.alert(5)
    until(lambda: waiting(site) == [late])
    expect(page.locator("#alarm-count")).to_have_text("1")


def test_only_cameras_that_watch_are_healthy(site, page, monkeypatch, photograph):
    def ask(path):
        try:
            answer = urllib.request.urlopen(site.url + path, timeout=PATIENCE_S)
        except HTTPError as error:
            answer = error
        with answer:
            return answer.status, answer.read().decode()

    monkeypatch.setattr(site.service.journal, "faults", {})
    for state, health, status in (
        ("ok", "healthy", 200),
        ("ended", "ended", 200),
        ("degraded", "needs attention", 503),
    ):
        monkeypatch.setattr(Camera, "state", state)
        expect(page.locator("#health")).to_have_text(health)
        expect(page.locator("#watching")).to_have_text(f"{2 * (state == 'ok')} of 2 watching")
        assert (page.locator("#health").get_attribute("data-state") == "ok") == (state == "ok")
        assert ask("healthz")[0] == status
        assert f'irdrone_camera_degraded{{camera="Gate"}} {state == "degraded":.1f}' in ask("metrics")[1]
    expect(page.locator("#faults")).to_contain_text("Camera degraded: Gate")
    site.publish("camera_degraded", reason="the lens is covered")
    expect(page.locator("#alarm")).to_contain_text(re.compile("Camera degraded: Gate.*the lens is covered"))
    assert "irdrone_unacknowledged_alarms 1.0" in ask("metrics")[1]
    photograph(page, "degraded")


def test_a_picture_is_as_old_as_its_frame_however_fresh_the_answer(site, page, monkeypatch):
    picture = np.zeros((8, 8), np.uint8)
    shot = SimpleNamespace(time_s=time.monotonic() - 600, draw=lambda: picture)
    monkeypatch.setattr(Camera, "state", "ok")
    monkeypatch.setattr(Camera, "shot", property(lambda _: shot, lambda *_: None), raising=False)
    expect(page.locator(".camera.old .age")).to_have_text(["This picture is 10 min old"] * 2)
    shot.time_s = math.inf
    expect(page.locator(".camera.old")).to_have_count(0)


def test_the_plan_draws_a_drone_once_where_its_bearings_meet(site, visit, monkeypatch, photograph):
    seen = {"label": "drone", "track_id": 1, "confidence": 0.9, "elevation_deg": 20, "target_id": "one"}
    seen |= {"latitude": 52.001231, "longitude": 4.002, "altitude_m": 80, "error_m": 12}
    tracks = [seen | {"source": "Gate", "bearing_deg": 45}, seen | {"source": "<b>Yard", "bearing_deg": 315}]
    monkeypatch.setattr(site.service, "live_tracks", lambda: [{"time": time.time()} | it for it in tracks])
    page = visit(site.url, phone=True)
    expect(page.locator("#tracks li").last).to_have_text(
        "drone #1 · 90% · <b>Yard · bearing 315.0°, elevation 20.0° · 52.00123, 4.00200 ± 12 m, altitude 80 m"
    )
    expect(page.locator("#plan .site text")).to_have_text(["Gate", "<b>Yard"])
    drawn = page.evaluate("""() => [".error", ".bearing"].map((kind) => [...document.querySelectorAll(`#plan ${kind}`)]
        .map((it) => Object.fromEntries([...it.attributes].map(({ name, value }) => [name, +value]))))""")
    (target,), (west, east) = drawn
    assert west["x1"] < target["cx"] < east["x1"] and target["cy"] < west["y1"]
    for ray in (west, east):
        along = (target["cx"] - ray["x1"]) / (ray["x2"] - ray["x1"])
        assert 0 < along < 1 and ray["y1"] + along * (ray["y2"] - ray["y1"]) == pytest.approx(target["cy"], abs=0.5)
    assert target["r"] / (east["x1"] - west["x1"]) == pytest.approx(12 / 274, rel=0.01)
    page.locator("#plan").scroll_into_view_if_needed()
    photograph(page, "plan-phone")
    tracks[1] |= {"time": time.time() - 600, "altitude_m": 50}  # This camera has lost sight of it.
    expect(page.locator("#plan .bearing.old")).to_have_count(1)
    expect(page.locator("#plan .target:not(.old) text")).to_have_text("drone, 80 m")
    tracks.clear()
    expect(page.locator("#plan .bearing, #plan .target, #tracks li")).to_have_count(0)


def test_the_button_tests_cameras_and_receivers_and_raises_no_alarm(site, page, photograph):
    page.get_by_role("button", name="Test cameras and receivers").click()
    expect(page.locator("#check-verdict")).to_have_text("2 of 3 failed.")
    expect(page.locator("#check th")).to_have_text(["Camera Gate", "Camera <b>Yard", "Receiver webhook"])
    expect(page.locator("#check td .badge")).to_have_text(["failed", "failed", "ok"])
    assert [it["event"] for it in site.hook.accepted].count("test") == 1 and not waiting(site)
    photograph(page, "check")
