"""Track updates, Cursor-on-Target, webhooks' own bodies, Home Assistant, and the check of them all."""

import json
import socket
import time
from contextlib import closing, suppress
from datetime import datetime
from types import SimpleNamespace
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from jinja2 import Template
from service.rig import (
    Hook,
    MjpegCamera,
    Mosquitto,
    SnapshotCamera,
    Taky,
    Watch,
    cot_events,
    flight,
    free_port,
    outbox,
    self_signed,
    until,
)

import irdrone
from irdrone.service import delivery
from irdrone.service.cot import TakServer, cot_event
from irdrone.service.home_assistant import HomeAssistant
from irdrone.service.journal import make_record
from irdrone.service.site import CameraSettings, CotSettings, MqttSettings, WebhookSettings
from irdrone.service.store import Store
from irdrone.service.webhook import Webhook

NASTY = 'Tür "3" <b>&amp;</b> \\ {id} 100% a=b&c'
GATE = CameraSettings(source="0", latitude=52, longitude=-0.00001, altitude_m=40, fov_deg=30, heading_deg=0)
UPDATE = {"track_id": 1, "label": "drone", "alert_id": "a", "bearing_deg": 350.25, "elevation_deg": 5.5}


def test_two_cameras_place_a_drone_for_tak_and_flood_no_other_receiver(tmp_path, start, need):
    """The drone is in the middle of both pictures: 222.5 m north of the cameras, halfway between them, 10° up."""
    need("mosquitto")
    camera, tak = start(MjpegCamera(flight([[(0.5, 0.5)]] * 10))), start(Taky(tmp_path))
    plain, eager, broker = start(Hook()), start(Hook()), start(Mosquitto(tmp_path))
    relayed, messages = tak.subscribe(), broker.subscribe()
    shared = f"source = '{camera.url}', timeout_s = 60, fov_deg = 20, tilt_deg = 10, latitude = 52, altitude_m = 40"
    site = f"""
        camera = [
            {{name = 'west', longitude = 4.99676, heading_deg = 45, {shared}}},
            {{name = 'east', longitude = 5.00324, heading_deg = 315, {shared}}},
        ]
        webhook = [{{url = '{plain.url}'}}, {{name = 'eager', url = '{eager.url}', events = ['track_update']}}]
        cot = [{{url = '{tak.url}'}}]
        mqtt = {{url = '{broker.url}', home_assistant = true}}
        web = {{port = 0, token = 'a-long-enough-token'}}"""
    watch = start(Watch(tmp_path, site=site))
    track = until(lambda: [it for it in relayed() if it.get("type") == "a-u-A"])[0]
    update = until(lambda: [it for it in eager.accepted if "latitude" in it and it["source"] == "west"])[0]
    until(lambda: [it for it, _ in messages if it.endswith("/snapshot")])
    assert watch.terminate() == 0

    alert = watch.wait_for("alert", "west")
    assert alert["link"] == update["link"] == f"{watch.url}?alert={alert['id']}"
    assert update.keys() > alert.keys() and update["alert_id"] == alert["id"]
    assert (update["bearing_deg"], update["elevation_deg"]) == pytest.approx((45, 10), abs=0.4)
    for place in ([update["latitude"], update["longitude"]], [float(track[0].get(key)) for key in ("lat", "lon")]):
        assert place == pytest.approx([52.002, 5], abs=1e-4)
    assert (update["altitude_m"], float(track[0].get("hae"))) == pytest.approx((95.5, 95.5), abs=4)
    assert 5 < update["error_m"] < 20 and update["seen_by"] == ["east", "west"]
    assert track.get("uid") == f"irdrone-{update['target_id']}"

    times_s = [it["time"] for it in watch.events("track_update", "west") if it["alert_id"] == alert["id"]]
    assert len(times_s) - 1 <= times_s[-1] - times_s[0] + 0.1
    assert alert in plain.accepted and "track_update" not in str([plain.accepted, messages, watch.log])
    assert json.loads(dict(messages)["irdrone/west/alert"])["event_type"] == "alert"
    assert b"track_update" not in (watch.store / "alerts.sqlite").read_bytes()


def test_a_bearing_as_cot():
    record = make_record("track_update", NASTY, **UPDATE)
    event = ElementTree.fromstring(cot_event(record, GATE, 800))
    assert (event.get("type"), event.get("time"), event.get("start")) == ("b-m-p-s-p-loc", record["utc"], record["utc"])
    assert datetime.fromisoformat(event.get("stale")).timestamp() == pytest.approx(record["time"] + 10, abs=0.01)
    assert [event.find("point").get(key) for key in ("lat", "lon", "hae")] == ["52.0000000", "-0.0000100", "40.0"]
    assert event.find("detail/sensor").attrib == {"azimuth": "350.25", "elevation": "5.5", "fov": "2", "range": "800"}
    assert event.find("detail/contact").get("callsign") == f"{NASTY}: drone #1"


def test_cot_is_not_replayed_after_an_outage(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery, "_SLOWEST_RETRY_S", 0.25)
    port, data = free_port(), bytearray()
    server = TakServer(CotSettings(url=f"tcp://127.0.0.1:{port}"), {"gate": GATE})

    def update(alert_id, track_id, age_s):
        details = UPDATE | {"alert_id": alert_id, "track_id": track_id, "time": time.time() - age_s}
        journal.publish("track_update", "gate", **details)

    def received(connection):
        with suppress(BlockingIOError):
            data.extend(connection.recv(65_536, socket.MSG_DONTWAIT))
        return [it.get("uid") for it in cot_events(data)]

    with outbox(tmp_path, ["track_update"], cot=server) as (journal, _):
        until(lambda: journal.faults)
        update("old", 1, 5)
        update("superseded", 2, -600)  # Times in the future stay fresh, however slow this machine is.
        update("newest", 2, -600)
        update("ended", 3, -600)
        journal.publish("track_ended", "gate", track_id=3, keep=False)
        journal.settle(time.monotonic() + 30)
        with socket.create_server(("127.0.0.1", port)) as listener:
            listener.settimeout(60)
            with listener.accept()[0] as first:
                until(lambda: received(first) and not journal.newest["cot"] and not journal.faults)
            with listener.accept()[0] as second:  # It notices the hang-up without an event to send.
                update("later", 2, -600)
                until(lambda: len(received(second)) > 1)
    assert [it.get("uid") for it in cot_events(data)] == ["irdrone-newest-bearing", "irdrone-later-bearing"]
    with Store(tmp_path) as store:
        assert store.awaited() == []


def test_a_failed_update_is_no_lasting_fault(tmp_path, start, monkeypatch):
    monkeypatch.setattr(delivery, "_SLOWEST_RETRY_S", 0.25)
    monkeypatch.setattr(delivery, "_STALE_S", 600)
    hook = start(Hook(500))
    with outbox(tmp_path, ["track_update"], hook=Webhook(WebhookSettings(url=hook.url))) as (journal, _):
        journal.publish("track_update", "gate", **UPDATE)
        until(lambda: journal.faults)
        monkeypatch.setattr(delivery, "_STALE_S", 0)
        until(lambda: not journal.faults)
    assert len(hook.tries) == 1


def test_cot_over_tls_with_a_client_certificate(tmp_path, start, need, sky):
    need("openssl")
    certificate, key = self_signed(tmp_path)
    tak = start(Taky(tmp_path, (certificate, key)))
    relayed, login = tak.subscribe(), {"url": tak.url, "cert_file": certificate, "key_file": key}
    cots = [
        login | {"name": "good", "ca_file": certificate, "server_name": "tak.test"},
        login | {"name": "misnamed", "ca_file": certificate, "server_name": "other.test"},
        login | {"name": "untrusted"},
    ]
    camera = {"source": start(MjpegCamera(sky)).url, "latitude": 1, "longitude": 2, "timeout_s": 60}
    _, good, misnamed, untrusted = irdrone.check_site(settings={"camera": [camera], "cot": cots})
    assert (good.ok, misnamed.ok, untrusted.ok) == (True, False, False)
    assert "Hostname mismatch" in misnamed.detail and "certificate verify failed" in untrusted.detail
    (event,) = until(relayed)
    assert (event.find("detail/contact").get("callsign"), float(event[0].get("hae"))) == ("irdrone TEST", 9_999_999)

    with closing(TakServer(CotSettings(**cots[0]), {NASTY: GATE})) as server:
        server.connect()
        server.send(make_record("track_update", NASTY, **UPDATE))
        (event,) = until(lambda: relayed()[1:])
    assert event.find("detail/sensor").get("azimuth") == "350.25" and NASTY in event.findtext("detail/remarks")


def test_a_json_body_keeps_text_as_text_and_numbers_as_numbers(start, monkeypatch):
    monkeypatch.setenv("CHAT", 'a "room"')
    hook = start(Hook())
    body = {"chat": "${CHAT}", "text": "{summary} {zone}", "more": [{"at": "{source}", "sure": "{confidence}"}, True]}
    for written in (body, json.dumps(body)):
        record = make_record("alert", NASTY, **UPDATE, confidence=0.9, zone=None)
        Webhook(WebhookSettings(url=hook.url, body=written)).send(record)
    text = f"alert: {NASTY}: drone #1, bearing 350° "
    assert hook.accepted == [{"chat": 'a "room"', "text": text, "more": [{"at": NASTY, "sure": 0.9}, True]}] * 2


@pytest.mark.parametrize(
    ("content_type", "body", "read"),
    [
        ("application/x-www-form-urlencoded", {"at": "{source}", "n": 1}, lambda text: parse_qs(text)["at"][0]),
        ("application/x-www-form-urlencoded", "at={source}&n=1", lambda text: parse_qs(text)["at"][0]),
        ("application/xml; charset=utf-8", '<a at="{source}"/>', lambda text: ElementTree.fromstring(text).get("at")),
        ("text/plain", "{source}{link}", str),
    ],
)
def test_other_bodies_keep_text_as_text(content_type, body, read):
    settings = WebhookSettings(url="http://127.0.0.1", headers={"content-type": content_type}, body=body)
    assert read(settings.template.render({"source": NASTY})) == NASTY


def test_a_body_can_mark_the_checks_event(start, sky):
    hook = start(Hook())
    webhook = {"url": hook.url, "body": {"drill": "{test}", "text": "{summary}"}}
    irdrone.check_site(start(MjpegCamera(sky)).url, settings={"webhook": [webhook]})
    assert hook.accepted == [{"drill": True, "text": "test: irdrone: this is a test, and no drone was seen"}]


def test_a_name_cannot_be_a_chats_markup():
    settings = WebhookSettings(url="http://127.0.0.1", body={"text": "<b>{zone}</b>"}, escape="html")
    assert json.loads(settings.template.render({"zone": "<!channel>"})) == {"text": "<b>&lt;!channel&gt;</b>"}


def test_home_assistant_finds_a_cameras_alert_snapshot_and_health(tmp_path, start, need):
    need("mosquitto")
    broker = start(Mosquitto(tmp_path))
    camera = SimpleNamespace(healthy=True, state="ok", reason=None, last_alert_id="a")
    settings, name = MqttSettings(url=broker.url, home_assistant=True), "Tür/+ 1"
    messages = broker.subscribe()
    assistant = start(closing(HomeAssistant(settings, "site", {name: camera}, tmp_path, "http://127.0.0.1:8080/")))

    def retained(topic):
        return assistant.tend() or dict(messages).get(topic)

    def problem():
        text = retained(health["state_topic"])
        return text and Template(health["value_template"]).render(value_json=json.loads(text))

    until(lambda: assistant.tend() or len(messages) >= 3)
    topics, configs = zip(*((topic.split("/"), json.loads(text)) for topic, text in messages[:3]), strict=True)
    assert [(it[0], it[1], it[4]) for it in topics] == [
        ("homeassistant", component, "config") for component in ("event", "image", "binary_sensor")
    ]
    assert all((it[2] + it[3]).isascii() and (it[2] + it[3]).isidentifier() for it in topics)
    alert, snapshot, health = configs
    assert len({it["unique_id"] for it in configs}) == 3 and all(it["device"]["name"] == name for it in configs)
    assert (alert["state_topic"], alert["event_types"]) == ("irdrone/Tür%2F%2B 1/alert", ["alert"])
    assert alert["availability_topic"] == "irdrone/service/site/status"

    assert until(problem) == "OFF" and not retained(snapshot["image_topic"])
    camera.healthy = False
    (tmp_path / "a").mkdir()
    (tmp_path / "written").write_text("picture")
    (tmp_path / "written").rename(tmp_path / "a/snapshot.jpg")
    until(lambda: problem() == "ON" and retained(snapshot["image_topic"]) == "picture")
    assert len(messages) == 6


def test_the_check_passes_and_leaves_no_trace(tmp_path, start, need, cli, sky, monkeypatch):
    need("mosquitto")
    camera, hook, broker = start(MjpegCamera(sky)), start(Hook()), start(Mosquitto(tmp_path))
    messages = broker.subscribe()
    monkeypatch.chdir(tmp_path)
    status, out, _ = cli("watch", camera.url, "--webhook", hook.url, "--mqtt", broker.url, "--check")
    assert (status, [line.split()[:3] for line in out.splitlines()[1:]]) == (
        0,
        [["camera", camera.url, "ok"], ["receiver", "webhook", "ok"], ["receiver", "mqtt", "ok"]],
    )
    assert "256×192" in out and [(it["event"], it["test"]) for it in hook.accepted] == [("test", True)]
    assert [topic for topic, _ in until(lambda: messages)] == ["irdrone/irdrone/test"]
    assert not (tmp_path / "irdrone-watch").exists()


def test_the_check_names_each_failure_and_no_secret(tmp_path, start, cli, sky):
    locked, still = start(MjpegCamera(sky, authorization="other")), start(SnapshotCamera(sky[0]))
    good, bad = start(Hook()), start(Hook(401))
    (tmp_path / "site.toml").write_text(f"""
        camera = [
            {{name = 'locked', source = 'http://me:hunter2@{locked.host}/', latitude = 1, longitude = 2}},
            {{name = 'still', source = '{still.url}'}},
        ]
        webhook = [{{name = 'good', url = '{good.url}'}}, {{name = 'bad', url = 'http://me:hunter2@{bad.host}/path'}}]
        cot = [{{url = 'tcp://127.0.0.1:{free_port()}'}}]""")
    status, out, err = cli("watch", "--config", tmp_path / "site.toml", "--check")
    verdicts = dict(line.split()[1:3] for line in out.splitlines()[1:])
    assert (status, verdicts) == (1, dict.fromkeys(("locked", "still", "bad", "cot"), "FAILED") | {"good": "ok"})
    assert "HTTP status 401" in out and "hunter2" not in out + err
