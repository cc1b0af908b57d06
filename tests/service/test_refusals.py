"""Receivers that refuse, fail on or sit on some events, and the way to them."""

import json
import ssl
import subprocess
import sys
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
from paho.mqtt import client as paho
from paho.mqtt.publish import single
from service.rig import Hook, Mosquitto, free_port, outbox, self_signed, until

import irdrone
from irdrone.service import delivery, mqtt
from irdrone.service import store as store_module
from irdrone.service.mqtt import Broker, service_name
from irdrone.service.receiver import UnavailableError
from irdrone.service.site import MqttSettings, WebhookSettings
from irdrone.service.store import Store
from irdrone.service.webhook import Webhook

WANTED = ("alert", "camera_connected", "camera_lost")
ALERT = {"event": "alert", "source": "gate", "time": 0, "id": "a"}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    for name in ("_SLOW_S", "_STUCK_S", "_HOPELESS_S", "_SLOWEST_RETRY_S"):
        monkeypatch.setattr(delivery, name, 0.3)


def webhook(hook, **settings):
    return Webhook(WebhookSettings(url=hook.url, **settings))


def test_a_refused_event_is_set_aside_kept_and_sent_again(tmp_path, start, monkeypatch):
    monkeypatch.setattr(store_module, "KEPT_EVENTS", 1)
    hook = start(Hook(lambda record: 200 if record["event"] == "alert" else 400))
    with outbox(tmp_path, WANTED, webhook=webhook(hook)) as (journal, events):
        first, alert = journal.publish("camera_connected", "gate"), journal.publish("alert", "gate")
        until(lambda: hook.accepted == [alert] and len(events) == 3, 10)
    assert len(hook.tries) == 2 and not journal.faults
    assert [it["refused_id"] for it in events if it["event"] == "delivery_refused"] == [first["id"]]
    with Store(tmp_path) as store:
        assert store.refused("webhook", 9) == [{"record": first, "reason": "it answered with HTTP status 400"}]

    hook.status = 200
    settings = {"storage": {"folder": tmp_path}, "webhook": [{"url": hook.url}]}
    stop = SimpleNamespace(wait=lambda _: until(lambda: first in hook.accepted, 10))
    irdrone.watch(f"rtsp://127.0.0.1:{free_port()}/a", settings=settings, stop=stop, resend=True)
    with Store(tmp_path) as store:
        assert store.refused_count("webhook") == 0


def test_a_refused_alert_is_a_fault_until_another_is_accepted(tmp_path, start):
    hook = start(Hook(lambda record: 422 if record["source"] == "odd" else 200))
    with outbox(tmp_path, WANTED, hook=webhook(hook)) as (journal, _):
        journal.publish("alert", "odd"), journal.publish("camera_lost", "gate")
        until(lambda: hook.accepted, 10)
        assert journal.faults == {("delivery", "hook"): "it refused an alert: it answered with HTTP status 422"}
        journal.publish("alert", "gate")
        until(lambda: not journal.faults, 10)


@pytest.mark.parametrize(
    ("event", "status"),
    [("camera_connected", 503), ("camera_connected", None), ("heartbeat", None), ("alert", 500), ("alert", None)],
)
def test_no_event_that_fails_or_hangs_holds_up_an_alert(tmp_path, start, event, status):
    hiccups = [500] * (event == "alert")  # An alert that has passed the stuck one gets further tries too.

    def answer(record):
        if record["source"] != "stuck":
            return hiccups.pop() if hiccups else 200
        if status is None:
            hook.closed.wait()
        return status or 500

    hook = start(Hook(answer))
    with outbox(tmp_path, (event, "alert"), hook=webhook(hook)) as (journal, _):
        journal.publish(event, "stuck")
        time.sleep(0.1)
        alerts = [journal.publish("alert", "gate") for _ in range(3)]
        until(lambda: len(hook.accepted) == 3, 8)
        assert sorted(hook.accepted, key=alerts.index) == alerts
        assert event == "alert" or hook.accepted == alerts
        until(lambda: journal._store.waiting_for("hook") == (event != "heartbeat"), 8)


def test_an_event_that_keeps_failing_while_others_pass_is_set_aside_unless_it_is_an_alert(tmp_path, start):
    hook = start(Hook(lambda record: 500 if record["source"] == "odd" else 200))
    with outbox(tmp_path, WANTED, hook=webhook(hook)) as (journal, _):
        odd, alert = journal.publish("camera_connected", "odd"), journal.publish("alert", "odd")
        lost = journal.publish("camera_lost", "gate")
        until(lambda: hook.accepted == [lost] and journal._store.refused_count("hook"), 10)
        hook.status = 200
        until(lambda: hook.accepted == [lost, alert] and not journal.faults, 10)
    with Store(tmp_path) as store:
        assert [it["record"] for it in store.refused("hook", 9)] == [odd]


def test_an_outage_sets_nothing_aside_and_keeps_the_order(tmp_path, start):
    hook = start(Hook(503))
    with outbox(tmp_path, WANTED, hook=webhook(hook)) as (journal, _):
        sent = [journal.publish(event, "gate") for event in ("alert", "camera_lost", "alert")]
        time.sleep(1)
        hook.status = 200
        until(lambda: hook.accepted == sent, 10)


def test_an_event_that_is_no_longer_wanted_is_not_sent(tmp_path, start):
    hook = start(Hook())
    with Store(tmp_path) as store:
        store.add(ALERT | {"event": "camera_connected", "id": "c"}, ["hook"])
        store.add(ALERT, ["hook"])
    with outbox(tmp_path, hook=webhook(hook)):
        assert until(lambda: hook.accepted, 10) == [ALERT]


def test_retry_after_is_waited_for_even_when_more_alerts_come(tmp_path, start):
    times_s = []
    hook = start(Hook(lambda _: times_s.append(time.monotonic()) or (429 if len(times_s) == 1 else 200)))
    hook.headers = {"Retry-After": "1"}
    with outbox(tmp_path, hook=webhook(hook)) as (journal, _):
        sent = [journal.publish("alert", "gate")]
        until(lambda: journal.faults, 10)
        sent.append(journal.publish("alert", "gate"))
        until(lambda: hook.accepted == sent, 10)
    assert times_s[1] - times_s[0] >= 1


def test_after_retry_after_an_alert_goes_before_the_event_that_was_put_off(tmp_path, start):
    hook = start(Hook(lambda record: 200 if record["event"] == "alert" else 503))
    hook.headers = {"Retry-After": "1"}
    with outbox(tmp_path, WANTED, hook=webhook(hook)) as (journal, _):
        journal.publish("camera_connected", "gate")
        until(lambda: journal.faults, 10)
        alert = journal.publish("alert", "gate")
        until(lambda: hook.accepted == [alert], 10)


@pytest.mark.parametrize("status", [200, 400])
def test_an_alert_passes_a_backlog_that_moves_slowly(tmp_path, start, monkeypatch, status):
    monkeypatch.setattr(delivery, "_BACKLOG_S", 0.3)
    hook = start(Hook(lambda record: 200 if record["event"] == "alert" else time.sleep(0.1) or status))
    with Store(tmp_path) as store:
        for number in range(30):
            store.add(ALERT | {"event": "camera_lost", "id": str(number)}, ["hook"])
        store.add(ALERT, ["hook"])
    with outbox(tmp_path, WANTED, hook=webhook(hook)):
        until(lambda: ALERT in hook.accepted, 20)
    assert 0 < [it["Idempotency-Key"] for it in hook.tries].index(ALERT["id"]) < 10


@pytest.mark.parametrize(("text", "wait_s"), [("date", 120), ("9" * 30, 3600), ("-5", 0), ("soon", 0)])
def test_the_forms_of_retry_after(start, text, wait_s):
    hook = start(Hook(503))
    hook.headers = {"Retry-After": formatdate(time.time() + 120, usegmt=True) if text == "date" else text}
    with pytest.raises(UnavailableError) as failure:
        webhook(hook).send(ALERT)
    assert failure.value.wait_s == pytest.approx(wait_s, abs=3)


def test_a_webhook_uses_the_proxy_of_the_site_file_and_no_other(start, monkeypatch):
    hook, stray, named = start(Hook()), start(Hook()), start(Hook())
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, f"http://{stray.host}")
    monkeypatch.setenv("no_proxy", "")
    webhook(hook).send(ALERT)
    monkeypatch.setenv("no_proxy", "*")
    webhook(hook, proxy=f"http://me:pw@{named.host}").send(ALERT)
    assert (hook.accepted, named.accepted, stray.tries) == ([ALERT], [ALERT], [])
    assert (named.tries[0]["Host"], named.tries[0]["Proxy-Authorization"]) == (hook.host, "Basic bWU6cHc=")


def test_https_through_a_proxy_shows_it_no_token(tmp_path, start, need, monkeypatch):
    need("openssl")
    (certificate, key), seen = self_signed(tmp_path), []
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    class Tunnel(BaseHTTPRequestHandler):
        """Plays the proxy, and then the receiver at the tunnel's end."""

        def answer(self):
            self.rfile.read(int(self.headers["Content-Length"] or 0))
            seen.append((self.command, self.path, self.headers["Authorization"], self.headers["Proxy-Authorization"]))
            self.send_response_only(200)
            self.end_headers()
            if self.command == "CONNECT":
                with tls.wrap_socket(self.connection.dup(), server_side=True) as inner:
                    Tunnel(inner, self.client_address, self.server)

        do_CONNECT = do_POST = answer

    proxy, place = start(HTTPServer(("127.0.0.1", 0), Tunnel)), f"127.0.0.1:{free_port()}"
    Thread(target=proxy.handle_request, daemon=True).start()
    settings = {"headers": {"authorization": "Bearer t"}, "proxy": f"http://me:pw@127.0.0.1:{proxy.server_port}"}
    Webhook(WebhookSettings(url=f"https://{place}/a?b", **settings)).send(ALERT)
    assert seen == [("CONNECT", place, None, "Basic bWU6cHc="), ("POST", "/a?b", "Bearer t", None)]


def test_mqtt_takes_no_proxy_from_the_environment(tmp_path, start, need, monkeypatch):
    need("mosquitto")
    broker = start(Mosquitto(tmp_path))
    messages = broker.subscribe()
    monkeypatch.setattr(paho, "socks", SimpleNamespace(HTTP=3))  # As if PySocks were installed.
    monkeypatch.setenv("mqtt_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with outbox(tmp_path, mqtt=Broker(MqttSettings(url=broker.url))):
        assert until(lambda: messages, 10)[0] == ("irdrone/status", "online")


def test_each_service_has_a_status_of_its_own_and_corrects_a_stray_offline(tmp_path, start, need):
    need("mosquitto")
    broker = start(Mosquitto(tmp_path))
    messages, settings = broker.subscribe(), MqttSettings(url=broker.url)
    names = [service_name(tmp_path / it) for it in "ab"]

    def states():
        last = dict(messages)
        own = [json.loads(last.get(f"irdrone/service/{name}/status", "{}")).get("event") for name in names]
        return [last.get("irdrone/status"), *own]

    def settles_at(*expected, after):
        """The states, once `after` further messages have said offline."""
        until(lambda: sum("offline" in text for _, text in messages) == after and states() == list(expected), 10)

    program = f"""if True:
        from irdrone.service.mqtt import Broker, MqttSettings
        Broker(MqttSettings(url={broker.url!r}), {names[0]!r}).connect()
        input()"""
    with subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE) as earlier_run:
        until(lambda: states() == ["online", "online", None])
        count = len(messages)
        with outbox(tmp_path / "a", mqtt=Broker(settings, names[0])):
            until(lambda: len(messages) >= count + 2, 10)
            earlier_run.kill()  # Its wills land after the restart, as they do when a machine has lost its power.
            settles_at("online", "online", None, after=2)
            with outbox(tmp_path / "b", mqtt=Broker(settings, names[1])):
                settles_at("online", "online", "online", after=2)
            settles_at("online", "online", "offline", after=4)
    settles_at("offline", "offline", "offline", after=6)


def test_a_service_that_cannot_listen_repeats_that_it_is_online(tmp_path, start, need, monkeypatch):
    need("mosquitto")
    monkeypatch.setattr(mqtt, "_REPEAT_ONLINE_S", 0.1)
    (rules := tmp_path / "rules").write_text("topic readwrite irdrone/status\nuser me\ntopic write irdrone/#\n")
    broker = start(Mosquitto(tmp_path, f"allow_anonymous true\nacl_file {rules}"))
    messages = broker.subscribe()
    with outbox(tmp_path, mqtt=Broker(MqttSettings(url=broker.url, username="me"), "a")):
        until(lambda: messages, 10)
        single("irdrone/status", "offline", 1, True, "127.0.0.1", broker.port)
        until(lambda: ("irdrone/status", "offline") in messages and messages[-1] == ("irdrone/status", "online"), 10)
