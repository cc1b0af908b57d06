"""The API over HTTP, and the page in Chromium. Set SCREENSHOTS to a folder to keep pictures of the page."""

import http.client
import os
import re
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from urllib.parse import quote, urlsplit

import cv2
import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client.parser import text_string_to_metric_families
from service.rig import PATIENCE_S, MjpegCamera, Watch, flight, free_port, until

from irdrone.media.images import read_image
from irdrone.media.sources import find_sources

TOKEN = "sixteen-or-more-characters"
NAME = '<img src=x> "north" ../&#\\'
BEARER = {"Authorization": f"Bearer {TOKEN}"}


@pytest.fixture(scope="module")
def served(tmp_path_factory, hovering):
    """A service without a token, which has raised one alert."""
    with MjpegCamera(hovering) as camera:
        site = f"[[camera]]\nname = '{NAME}'\nsource = '{camera.url}'\n[web]\nport = 0\n[storage]\nafter_s = 0.5"
        with Watch(tmp_path_factory.mktemp("served"), site=site, env={"IRDRONE_TOKEN": ""}) as watch:
            watch.wait_for("alert")
            yield watch


def test_health_metrics_and_openapi(served):
    assert served.url.startswith("http://127.0.0.1:")
    assert served.ask("healthz") == (200, {"healthy": True})
    families = text_string_to_metric_families(served.ask("metrics")[1].decode())
    values = {it.name: it.value for family in families for it in family.samples if it.labels == {"camera": NAME}}
    assert values["irdrone_alerts_total"] == values["irdrone_camera_up"] == 1
    assert values["irdrone_frames_received_total"] >= values["irdrone_frames_analysed_total"] >= 2
    assert {"/detect", "/healthz", "/metrics", "/api/zones"} <= set(served.ask("openapi.json")[1]["paths"])
    assert served.ask("docs")[0] == 404


def test_detect_agrees_with_the_library(served, detector, hovering):
    png = cv2.imencode(".png", hovering[0])[1].tobytes()
    form = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.png"\r\n\r\n' + png + b"\r\n--b--\r\n"
    for body, headers in ((png, {}), (form, {"Content-Type": "multipart/form-data; boundary=b"})):
        status, line = served.ask("detect", "POST", body, headers)
        assert (status, line["width"], len(line["detections"])) == (200, 256, 1)
        assert line["detections"][0]["xyxy"] == pytest.approx(detector(hovering[0]).xyxy[0].tolist(), abs=1)
    for body, reason in ((png[:999], "the file is cut off"), (b"", "the file is empty"), (b"text", "not a PNG")):
        status, answer = served.ask("detect", "POST", body)
        assert status == 422 and answer["detail"].startswith(reason)


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/detect", {"Host": "rebound.example"}, 400),
        ("/detect", {"Host": "192.0.2.1"}, 400),
        ("/detect", {"Origin": "http://other.example"}, 403),
        ("/detect", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/detect", {"Origin": "null"}, 403),
        ("/detect", {"Content-Length": "20000001"}, 413),
        ("/api/zones", {"Content-Length": "1000001"}, 413),
        ("/detect", {"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_requests_that_are_refused_before_their_body(served, path, headers, status):
    with closing(http.client.HTTPConnection(urlsplit(served.url).netloc, timeout=PATIENCE_S)) as connection:
        connection.request("POST", path, headers=headers)
        assert connection.getresponse().status == status


def test_bad_ids_names_and_zones(served):
    alert_id, zones = served.events("alert")[0]["id"], f"api/zones?camera={quote(NAME)}"
    assert served.ask(f"api/alerts/{'0' * 32}/clip.webm")[0] == served.ask("api/frame?camera=other")[0] == 404
    assert served.ask("api/alerts/%2E%2E/snapshot.jpg")[0] == 404
    assert served.ask(f"api/alerts/{alert_id}/frame-1.png")[0] == 422
    for corner in ([1, 2], [1, float("nan")], [0.5, 0]):
        assert served.ask(zones, "PUT", [{"kind": "watch", "points": [[0, 0], [1, 0], corner]}])[0] == 422
    assert served.ask(zones) == (200, [])


def test_the_page(tmp_path, start, need):
    chromium, camera = need("chromium"), start(MjpegCamera(flight([[(0.75, 0.5)]] * 10, 320, 256)))
    site = f"""
        storage.after_s = 1
        web = {{ port = {free_port()}, token = '{TOKEN}' }}
        camera = [
            {{ name = '{NAME}', source = '{camera.url}', fov_deg = 40, heading_deg = 90 }},
            {{ name = 'Yard', source = 'rtsp://127.0.0.1:{free_port()}/yard' }},
        ]"""
    watch = start(Watch(tmp_path, site=site))
    wrong = {"Authorization": f"Basic {b64encode(b'me:wrong').decode()}"}
    paths = ("", "metrics", "api/alerts", "openapi.json")
    assert {watch.ask(path, headers=headers)[0] for path in paths for headers in ({}, wrong)} == {401}
    assert (watch.ask("metrics", headers=BEARER)[0], watch.ask("healthz")[0]) == (200, 503)
    assert [watch.ask("", headers=BEARER | {"Host": it})[0] for it in ("192.0.2.1", "rebound.example")] == [200, 400]

    browser = start(sync_playwright()).chromium.launch(executable_path=chromium)
    page = start(browser).new_page(http_credentials={"username": "me", "password": TOKEN})
    expect.set_options(timeout=1000 * PATIENCE_S)
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))

    def photograph(name):
        if folder := os.environ.get("SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}.png"))

    def click(name):
        page.get_by_role("button", name=name, exact=True).first.click(timeout=1000 * PATIENCE_S)

    page.goto(watch.url)
    expect(page.locator(".camera h2")).to_have_text([NAME, "Yard"])
    expect(page.locator(".camera .badge")).to_have_text(["ok", "lost"])
    expect(page.locator(".alert .where")).to_have_text(re.compile(rf"{re.escape(NAME)} · bearing 100\.\d°"))
    until(lambda: page.locator(".camera img").first.evaluate("image => image.naturalWidth"))
    click("Play")
    until(lambda: page.locator("video").evaluate("video => video.currentTime > 0.2 && video.videoWidth"))
    photograph("clip")
    click("Close")

    click("Not a drone")
    expect(page.locator(".note")).to_have_text(re.compile("negatives: [1-5]"))
    negatives = find_sources([watch.store / "negatives"])  # As `irdrone train --negatives` finds them.
    assert {read_image(path).shape for path in negatives} == {(256, 320)}
    photograph("overview")
    click("Undo “not a drone”")
    until(lambda: not any(path.exists() for path in negatives))

    click("Zones")
    until(lambda: page.locator("#canvas img").evaluate("image => image.naturalWidth"))
    click("Add ignore zone")
    click("Save")
    expect(page.locator("#editor-error")).to_contain_text("three corners")
    frame = page.locator("#canvas svg").bounding_box()

    def on_screen(x, y):
        return frame["x"] + x * frame["width"], frame["y"] + y * frame["height"]

    for corner in ((0.6, 0.2), (0.9, 0.2), (0.9, 0.8), (0.5, 0.5), (0.2, 0.2)):
        page.mouse.click(*on_screen(*corner))
    page.mouse.dblclick(*on_screen(0.2, 0.2))
    page.mouse.move(*on_screen(0.5, 0.5))
    page.mouse.down()
    page.mouse.move(*on_screen(0.6, 0.8))
    page.mouse.up()
    page.get_by_label("The zone's name").fill("Mast")
    photograph("zones")
    click("Save")
    expect(page.locator("#editor")).to_be_hidden()

    assert watch.terminate() == 0
    expect(page.locator("#health")).to_have_text("no connection")
    page.set_viewport_size({"width": 390, "height": 1000})
    photograph("phone")
    watch.start()
    expect(page.locator("#health")).to_have_text("needs attention")
    (zone,) = watch.ask(f"api/zones?camera={quote(NAME)}", headers=BEARER)[1]
    assert (zone["kind"], zone["name"]) == ("ignore", "Mast")
    assert zone["points"] == [pytest.approx(it, abs=0.01) for it in ([0.6, 0.2], [0.9, 0.2], [0.9, 0.8], [0.6, 0.8])]
    until(lambda: watch.ask("api/status", headers=BEARER)[1]["cameras"][0]["frames_analysed"] > 25)
    assert len(watch.events("alert")) == 1  # The drone is still there, but now in the ignore zone.
    assert not errors and all(url.removeprefix("blob:").startswith(watch.url) for url in requested)
