"""The API over HTTP."""

import http.client
from contextlib import closing
from urllib.parse import quote, urlsplit

import cv2
import pytest
from prometheus_client.parser import text_string_to_metric_families
from service.rig import PATIENCE_S, MjpegCamera, Watch, until

NAME = '<img src=x> "north" ../&#\\'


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


def test_a_browser_gets_a_sentence_where_a_program_gets_json(served):
    browser = {"Accept": "text/html,*/*;q=0.8"}
    assert served.ask("nothing") == (404, {"detail": "there is nothing at this address"})
    assert served.ask("nothing", headers=browser) == (404, b"There is nothing at this address.\n")
    assert served.ask("api/alerts?until=nan", headers=browser)[1].startswith(b"This address is wrong: ")
    assert served.ask("", headers=browser | {"Host": "rebound.example"})[1].startswith(b"This host name is not")


def test_an_alert_is_live_and_is_acknowledged_once(served):
    alert_id = served.events("alert")[0]["id"]
    (track,) = until(lambda: served.ask("api/tracks")[1])
    assert (track["alert_id"], track["source"]) == (alert_id, NAME) and track["age_s"] >= 0
    assert served.ask(f"api/alerts/{alert_id}")[1]["alarm"]
    answers = [served.ask(f"api/alarms/{alert_id}/acknowledge", "POST") for _ in range(2)]
    assert answers == [(200, {"acknowledged": 1}), (200, {"acknowledged": 0})]
    assert not served.ask(f"api/alerts/{alert_id}")[1]["alarm"]
