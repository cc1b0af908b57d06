"""One shift on the page, with the service as a process and a camera that sends pictures."""

import re
import signal
from base64 import b64encode
from datetime import datetime
from urllib.parse import quote

import pytest
from playwright.sync_api import expect
from service.rig import MjpegCamera, Watch, flight, free_port, until

from irdrone.media.images import read_image
from irdrone.media.sources import find_sources

TOKEN, NEW_TOKEN = "sixteen-or-more-characters", "another:token/%41@#?&+\\"
NAME = '<img src=x> "north" ../&#\\ Süd'


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def click(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def loaded(picture):
    return until(lambda: picture.evaluate("image => image.naturalWidth"))


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    with MjpegCamera(flight([[(0.75, 0.5)]] * 10, 320, 256)) as camera:
        site = f"""
            storage.after_s = 1
            web = {{ port = {free_port()}, token = '{TOKEN}' }}
            camera = [
                {{ name = '{NAME}', source = '{camera.url}', fov_deg = 40, heading_deg = 90 }},
                {{ name = 'Yard', source = 'rtsp://127.0.0.1:{free_port()}/yard' }},
            ]"""
        with Watch(tmp_path_factory.mktemp("live"), site=site) as watch:
            yield watch


@pytest.fixture
def page(watch, visit):
    return visit(watch.url.replace("//", f"//me:{TOKEN}@"), timezone_id="Asia/Tokyo", locale="en-GB")


def test_the_token_is_needed(watch):
    wrong = {"Authorization": f"Basic {b64encode(b'me:wrong').decode()}"}
    paths = ("", "metrics", "api/alerts", "api/alarms", "api/tracks", "openapi.json")
    assert {watch.ask(path, headers=headers)[0] for path in paths for headers in ({}, wrong)} == {401}
    assert (watch.ask("metrics", headers=bearer(TOKEN))[0], watch.ask("healthz")[0]) == (200, 503)
    hosts = ("192.0.2.1", "rebound.example")
    assert [watch.ask("", headers=bearer(TOKEN) | {"Host": it})[0] for it in hosts] == [200, 400]


def test_an_alert_is_seen_played_downloaded_and_marked(watch, page, photograph):
    alert = watch.wait_for("alert")
    expect(page.locator(".camera h2")).to_have_text([NAME, "Yard"])
    expect(page.locator(".camera .badge")).to_have_text(["ok", "lost"])
    where = re.compile(rf"{re.escape(NAME)} · bearing 100\.\d°")
    expect(page.locator(".alert .where")).to_have_text(where)
    expect(page.locator("#tracks li")).to_have_text(where)
    expect(page.locator("#plan .bearing")).to_have_count(1)
    loaded(page.locator(".camera img").first)
    click(page, "Play")
    until(lambda: page.locator("video").evaluate("video => video.currentTime > 0.2 && video.videoWidth"))
    photograph(page, "clip")
    when = datetime.fromisoformat(alert["utc"])
    local = f"{(when.hour + 9) % 24:02}:{when:%M:%S} GMT\\+9"
    expect(page.locator("#viewer-time")).to_have_text(re.compile(f"^{when:%Y-%m-%d %H:%M:%S} UTC .*{local}"))

    click(page, "Snapshot")
    snapshot = watch.store / "alerts" / alert["id"] / "snapshot.jpg"
    assert loaded(page.locator("#viewer img")) == read_image(snapshot).shape[1]
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.suggested_filename.startswith(f"img-src-x-north-Süd_{when:%Y-%m-%d_%H-%M}-")
    assert download.value.path().read_bytes() == snapshot.read_bytes()
    photograph(page, "snapshot")
    click(page, "Close")

    click(page, "Not a drone")
    expect(page.locator(".note")).to_have_text(re.compile("negatives: [1-5]"))
    negatives = find_sources([watch.store / "negatives"])  # As `irdrone train --negatives` finds them.
    assert {read_image(path).shape for path in negatives} == {(256, 320)}
    expect(page).to_have_title("(1) Camera lost: Yard · irdrone watch")
    photograph(page, "overview")
    click(page, "Undo “not a drone”")
    until(lambda: not any(path.exists() for path in negatives))


def test_a_hang_a_stop_and_a_new_token(watch, page, photograph):
    loaded(page.locator(".camera img").first)
    click(page, "Zones")
    loaded(page.locator("#canvas img"))
    click(page, "Add ignore zone")
    canvas, corners = page.locator("#canvas svg"), [[0.6, 0.2], [0.9, 0.2], [0.9, 0.8], [0.6, 0.8]]
    size = canvas.bounding_box()
    for x, y in corners:
        canvas.click(position={"x": x * size["width"], "y": y * size["height"]})
    photograph(page, "zones")
    click(page, "Save")
    expect(page.locator("#editor")).to_be_hidden()

    watch.process.send_signal(signal.SIGSTOP)
    expect(page.locator(".camera.old .age")).to_have_text(re.compile(r"This picture is \d+ s old"))
    expect(page.locator("#health")).to_have_text("no connection")
    expect(page.locator("#watching")).to_be_empty()
    photograph(page, "hung")
    watch.process.send_signal(signal.SIGCONT)
    assert watch.terminate() == 0
    expect(page).to_have_title(re.compile(r"^\(\d\) The service does not answer"))
    page.locator("#acknowledge").click(delay=1100)  # A quicker click is for the alarm that was shown before.
    expect(page).not_to_have_title(re.compile("does not answer"))
    page.set_viewport_size({"width": 360, "height": 740})
    photograph(page, "stopped-phone")
    click(page, "Zones")
    expect(page.locator("#editor-error")).to_have_text("The service does not answer.")
    click(page, "Cancel")

    site = watch.folder / "site.toml"
    site.write_text(site.read_text(encoding="utf-8").replace(TOKEN, NEW_TOKEN), encoding="utf-8")
    watch.start()
    page.get_by_label("New token").fill("a-wrong-one")
    click(page, "Use it")
    expect(page.locator("#login .bad")).to_have_text("The service refuses this token too.")
    photograph(page, "token-phone")
    page.get_by_label("New token").fill(NEW_TOKEN)
    click(page, "Use it")
    expect(page.locator("#health")).to_have_text("needs attention")
    click(page, "Play")  # A video cannot send a header, so the browser itself must know the new token.
    until(lambda: page.locator("video").evaluate("video => video.videoWidth"))
    photograph(page, "clip-phone")

    (zone,) = watch.ask(f"api/zones?camera={quote(NAME)}", headers=bearer(NEW_TOKEN))[1]
    assert zone["kind"] == "ignore" and zone["points"] == [pytest.approx(it, abs=0.01) for it in corners]
    until(lambda: watch.ask("api/status", headers=bearer(NEW_TOKEN))[1]["cameras"][0]["frames_analysed"] > 25)
    assert len(watch.events("alert")) == 1  # The drone is still there, but now in the ignore zone.
