"""The outbox, with a real broker and real HTTP receivers."""

import json
import resource
import sqlite3
import subprocess
import threading
import time
from base64 import b64encode
from contextlib import closing

import pytest
from service.rig import Hook, MjpegCamera, Mosquitto, Watch, flight, outbox, self_signed, until

from irdrone.service import journal as journal_module
from irdrone.service import store as store_module
from irdrone.service.journal import Journal
from irdrone.service.mqtt import Broker
from irdrone.service.site import MqttSettings, WebhookSettings
from irdrone.service.store import Store
from irdrone.service.webhook import Webhook


def ids(records):
    """In the order of first arrival."""
    return list(dict.fromkeys(record["id"] for record in records if record["event"] == "alert"))


def published(messages):
    return [json.loads(text) for topic, text in messages if topic != "irdrone/status"]


@pytest.mark.parametrize("status", [500, 404, 302])
def test_a_failing_webhook_gets_everything_later_and_holds_up_no_other(tmp_path, start, status):
    failing, sound = start(Hook(status)), start(Hook())
    hooks = {
        "failing": Webhook(WebhookSettings(url=f"http://me:p%40ss@{failing.host}/path", headers={"X-Key": "k"})),
        "sound": Webhook(WebhookSettings(url=sound.url)),
    }
    with outbox(tmp_path, **hooks) as (journal, events):
        sent = [journal.publish("alert", "gate") for _ in range(5)]
        until(lambda: len(sound.accepted) == 5 and len(failing.tries) > 1)
        assert {headers["Idempotency-Key"] for headers in failing.tries} == {sent[0]["id"]}
        failing.status = 200
        until(lambda: len(failing.accepted) == 5)
    assert failing.accepted == sound.accepted == sent
    assert failing.tries[-1]["Authorization"] == f"Basic {b64encode(b'me:p@ss').decode()}"
    assert failing.tries[-1]["X-Key"] == "k"
    assert [(it["event"], it["source"], it.get("reason")) for it in events if it["event"] != "alert"] == [
        ("delivery_failed", "failing", f"it answered with HTTP status {status}"),
        ("delivery_restored", "failing", None),
    ]


def test_mqtt_outlasts_its_broker_and_keeps_names_in_one_level(tmp_path, start, need):
    need("mosquitto")
    broker = start(Mosquitto(tmp_path))
    messages = broker.subscribe()
    with outbox(tmp_path, mqtt=Broker(MqttSettings(url=broker.url))) as (journal, _):
        sent = [journal.publish("alert", "a/+/# 5% Tür")]
        until(lambda: published(messages))
        broker.terminate()
        sent += [journal.publish("alert", "gate") for _ in range(5)]
        until(lambda: journal.faults)
        broker.start()
        until(lambda: ids(published(messages)) == ids(sent) and not journal.faults)
    until(lambda: messages[-1] == ("irdrone/status", "offline"))
    assert messages[:2] == [("irdrone/status", "online"), ("irdrone/a%2F%2B%2F%23 5%25 Tür/alert", json.dumps(sent[0]))]


def test_mqtt_with_tls_and_a_login(tmp_path, start, need):
    need("mosquitto")
    need("openssl")
    (certificate, key), logins = self_signed(tmp_path), tmp_path / "logins"
    subprocess.run([need("mosquitto_passwd"), "-b", "-c", logins, "me", "right"], check=True)
    broker = start(Mosquitto(tmp_path, f"keyfile {key}\ncertfile {certificate}\npassword_file {logins}"))
    place = f"127.0.0.1:{broker.port}"
    receivers = {
        "good": Broker(MqttSettings(url=f"mqtts://{place}", username="me", password="right", ca_file=certificate)),
        "wrong": Broker(MqttSettings(url=f"mqtts://me:wrong@{place}", ca_file=certificate)),
        "untrusted": Broker(MqttSettings(url=f"mqtts://me:right@{place}")),
    }
    with outbox(tmp_path, **receivers) as (journal, events):
        journal.publish("alert", "gate")
        until(lambda: len(journal.faults) == 2)
        until(lambda: ids(events))
        until(lambda: journal._store.waiting_for("good") == 0)
    assert "Not authorized" in journal.faults["delivery", "wrong"]
    assert "certificate verify failed" in journal.faults["delivery", "untrusted"]
    with Store(tmp_path) as store:
        assert store.awaited() == ["untrusted", "wrong"]


def test_alerts_outlast_kills_while_both_receivers_are_down(tmp_path, start, need, hovering):
    need("mosquitto")
    camera, hook, broker = start(MjpegCamera(hovering)), start(Hook(503)), start(Mosquitto(tmp_path))
    messages = broker.subscribe()
    broker.terminate()
    watch = start(Watch(tmp_path, camera.url, "--webhook", hook.url, "--mqtt", broker.url))
    for number in (1, 2):
        watch.wait_for("alert", number=number)
        watch.kill()
        watch.start()
    watch.wait_for("alert", number=3)
    hook.status = 200
    broker.start()
    until(lambda: ids(hook.accepted) == ids(published(messages)) == ids(watch.events()))
    watch.kill()
    until(lambda: dict(messages)["irdrone/status"] == "offline")
    until(lambda: [json.loads(text)["event"] for topic, text in messages if "/service/" in topic][-1:] == ["offline"])


def test_on_a_full_disk_alerts_are_delivered_and_saved_later(tmp_path, start, sky):
    """A limit on the size of files stands in for a full disk, which a test cannot make without privileges."""
    camera, hook = start(MjpegCamera(sky)), start(Hook())
    site = f"camera = [{{source = '{camera.url}', timeout_s = 60}}]"
    watch = start(
        Watch(tmp_path, "--webhook", hook.url, "--port", 0, site=f"heartbeat_s = 600\nstorage.after_s = 0\n{site}")
    )
    watch.wait_for("camera_connected")
    half_a_line = (tmp_path / "events.jsonl").stat().st_size + 20
    limits = resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, (half_a_line, limits[1]))
    camera.frames = flight([[(0.5, 0.5)]] * 10)

    (alert_id,) = until(lambda: ids(hook.accepted))
    failed = {"database", "events", "snapshots"}
    until(lambda: failed <= {it["source"] for it in hook.accepted if it["event"] == "storage_failed"})
    assert watch.ask("healthz")[0] == 503

    resource.prlimit(watch.process.pid, resource.RLIMIT_FSIZE, limits)
    assert until(lambda: watch.ask("api/alerts")[1])[0]["id"] == alert_id
    until(lambda: watch.ask("healthz")[0] == 200)
    assert watch.terminate() == 0
    _, _, *later = (tmp_path / "events.jsonl").read_text().splitlines()
    assert ("storage_restored", "database") in [(it["event"], it["source"]) for it in map(json.loads, later)]


def test_a_reader_that_locks_the_database_does_not_stop_delivery(tmp_path, start):
    hook = start(Hook())
    with (
        outbox(tmp_path, hook=Webhook(WebhookSettings(url=hook.url))) as (journal, _),
        closing(sqlite3.connect(tmp_path / "alerts.sqlite")) as reader,
    ):
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        sent = [journal.publish("alert", "gate")]
        for _ in range(1000):  # The service's ticks, which must not queue up before the next alert.
            journal.save_soon()
        sent.append(journal.publish("alert", "gate"))
        until(lambda: hook.accepted == sent)
        assert journal.faults == {("storage", "database"): "database is locked"}
    with Store(tmp_path) as store:
        assert (ids(store.alerts(9)), store.awaited()) == (ids(sent[::-1]), [])


def test_a_webhook_hears_that_a_lost_camera_is_back_after_a_restart(tmp_path, start, sky):
    camera, hook = start(MjpegCamera([])), start(Hook())
    watch = start(Watch(tmp_path, "--webhook", hook.url, site=f"[[camera]]\nsource = '{camera.url}'\ntimeout_s = 2"))
    watch.wait_for("camera_lost")
    assert watch.terminate() == 0
    camera.frames = sky
    watch.start()
    watch.wait_for("camera_connected")
    assert watch.terminate() == 0
    assert [it["event"] for it in hook.accepted] == ["camera_lost", "camera_connected"]


def test_alerts_that_cannot_be_saved_yet_are_listed(tmp_path):
    records = [{"event": "alert", "source": source, "time": 0, "id": str(n)} for n, source in enumerate("abab", 1)]
    with Store(tmp_path) as store, closing(sqlite3.connect(store.path)) as reader:
        for record in records[:2]:
            store.add(record, [])
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        for record in records[2:]:
            with pytest.raises(sqlite3.OperationalError):
                store.add(record, [])
        pages = [store.alerts(3), store.alerts(9, "4"), store.alerts(9, "2"), store.alerts(9, camera="a")]
        assert ["".join(it["id"] for it in page) for page in pages] == ["432", "321", "1", "31"]
        assert (store.has_alert("4"), store.has_alert("5")) == (True, False)
        reader.rollback()
        store.mark("4", True)
        assert [it["not_a_drone"] for it in store.alerts(9)] == [True, False, False, False]


def test_a_disk_that_hangs_is_a_fault_and_full_queues_hold_up_no_camera(tmp_path, monkeypatch):
    monkeypatch.setattr(journal_module, "_HUNG_S", 0.1)
    monkeypatch.setattr(journal_module, "MOST_UNSAVED", 2)
    answering = threading.Event()
    with Store(tmp_path) as store:
        monkeypatch.setattr(store, "save", answering.wait)
        journal = Journal(store, {}, None, lambda _: answering.wait())
        journal.publish("alert", "gate")
        until(lambda: journal.save_soon() or ("storage", "database") in journal.faults, 10)
        camera = threading.Thread(target=lambda: [journal.publish("alert", "gate") for _ in range(9)], daemon=True)
        camera.start()
        camera.join(10)
        assert not camera.is_alive()
        answering.set()
        until(lambda: journal.save_soon() or ("storage", "database") not in journal.faults)
        journal.finish(time.monotonic() + 30)


def test_a_password_is_never_sent_as_the_user_name(tmp_path, start, need):
    need("mosquitto")
    broker = start(Mosquitto(tmp_path, f"allow_anonymous true\nlog_dest file {tmp_path}/broker.log"))
    for settings in (
        {"url": broker.url, "username": "", "password": "hunter2"},
        {"url": broker.url.replace("//", "//:hunter2@")},
    ):
        with closing(Broker(MqttSettings(**settings))) as client:
            client.connect()
    broker.terminate()
    log = (tmp_path / "broker.log").read_text()
    assert log.count("New client connected") == 2 and "hunter2" not in log


def test_old_events_are_dropped_unless_a_receiver_still_needs_them(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "KEPT_EVENTS", 2)
    with Store(tmp_path) as store:
        for number in range(1, 7):
            store.add({"event": "alert", "source": "a", "time": 0, "id": str(number)}, ["hook"] * (number < 3))
        store.delivered("hook", 1)
        store.save()
        assert ids(store.alerts(9)) == ["6", "5", "2"]
        assert ids(store.alerts(9, before="5")) == ["2"]


def test_a_database_of_version_1_opens(tmp_path):
    record = {"event": "alert", "source": "gate", "time": 1.5, "id": "a"}
    with closing(sqlite3.connect(tmp_path / "alerts.sqlite")) as database:
        database.executescript(f"""
            CREATE TABLE events (seq INTEGER PRIMARY KEY, id UNIQUE, event, source, time, record, not_a_drone);
            CREATE TABLE outbox (receiver, seq, PRIMARY KEY (receiver, seq));
            CREATE TABLE zones (camera PRIMARY KEY, zones, replaced);
            INSERT INTO events VALUES (7, 'a', 'alert', 'gate', 1.5, '{json.dumps(record)}', 1);
            INSERT INTO outbox VALUES ('mqtt', 7);
            INSERT INTO zones VALUES ('gate', '[1]', '[]');
            PRAGMA application_id = 1230128215; PRAGMA user_version = 1;""")
    with Store(tmp_path) as store:
        assert (store.next_for("mqtt"), store.alerts(5)) == ((7, record), [record | {"not_a_drone": True}])
        assert store.edited_zones("gate", "[]") == "[1]"
        assert store.edited_zones("gate", "[2]") is store.edited_zones("gate", "[]") is None
