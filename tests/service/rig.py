"""Real cameras, brokers and receivers on loopback, and the service as a process. The benchmarks use them too."""

import getpass
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.error import HTTPError
from xml.etree import ElementTree

import cv2
import numpy as np
from paho.mqtt.client import CallbackAPIVersion, Client

from irdrone.datasets.pasting import lift, paste
from irdrone.datasets.synthetic import scene
from irdrone.service.delivery import DeliveryWorker
from irdrone.service.journal import Journal
from irdrone.service.store import Store

PATIENCE_S = 60


def find_program(name):
    return shutil.which(name, path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))


def until(condition, patience_s=PATIENCE_S):
    """The first true value of `condition()`."""
    deadline_s = time.monotonic() + patience_s
    while not (value := condition()):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.03)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def flight(places, width=256, height=192):
    """Synthetic frames with fresh noise, and a 20 px drone at each of a frame's places, in shares of the frame."""
    donor, (mask,) = scene(4, 1, 320, 256, (20, 20))
    drone = lift(donor, np.array([0, 0, *mask.pixels.shape[::-1]]) + [mask.x, mask.y] * 2)[0]
    sky, rng = scene(7, 0, 640, 512)[0][:height, :width], np.random.default_rng(0)
    frames = []
    for centres in places:
        frame = sky
        for x, y in centres:
            frame = paste(frame, drone, round(x * width - drone.shape[1] / 2), round(y * height - drone.shape[0] / 2))
        frames.append(np.clip(frame + rng.normal(0, 2.5, sky.shape), 0, 255).astype(np.uint8))
    return frames


def encode(frames, path, fps=10):
    """H.264 as a camera sends it: no B-frames, and a key frame each second."""
    height, width = frames[0].shape
    source = f"-f rawvideo -pix_fmt gray -s {width}x{height} -r {fps} -i -"
    codec = f"-c:v libx264 -preset veryfast -tune zerolatency -crf 21 -g {fps} -pix_fmt yuv420p"
    subprocess.run(["ffmpeg", *f"-v error {source} {codec}".split(), path], input=b"".join(frames), check=True)
    return path


class Program(ExitStack):
    """A process that can be killed and started again."""

    def __init__(self, command, port=None, log=subprocess.DEVNULL, **options):
        super().__init__()
        self._command, self.port, self._options = command, port, {"stdout": log, "stderr": log, **options}
        self.callback(self.kill)

    def __enter__(self):
        self.start()
        return self

    def start(self):
        self.process = subprocess.Popen(self._command, stdin=subprocess.DEVNULL, **self._options)
        if self.port:
            until(lambda: self.process.poll() is not None or is_open(self.port))
            assert self.process.poll() is None, f"{self._command[0]} did not start"

    def kill(self):
        self.process.kill()
        self.process.wait()

    def terminate(self):
        self.process.terminate()
        return self.process.wait(PATIENCE_S)


class RtspServer(Program):
    """mediamtx. Anyone may publish, and with a `password` only the user `viewer` may read."""

    def __init__(self, folder, password=None):
        port = free_port()
        reader = {"user": "viewer", "pass": password} if password else {"user": "any"}
        users = [
            {"user": "any", "permissions": [{"action": "publish"}]},
            reader | {"permissions": [{"action": "read"}]},
        ]
        settings = {"rtspAddress": f"127.0.0.1:{port}", "rtspTransports": ["tcp"], "authInternalUsers": users}
        settings |= dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {"paths": {"all_others": {}}}
        (path := folder / f"mediamtx-{port}.yml").write_text(json.dumps(settings))
        super().__init__(["mediamtx", path], port)

    def url(self, name, login=""):
        return f"rtsp://{login}127.0.0.1:{self.port}/{name}"

    def publisher(self, name, video):
        output = ["-c", "copy", "-f", "rtsp", "-rtsp_transport", "tcp", self.url(name)]
        return Program(["ffmpeg", "-re", "-stream_loop", "-1", "-i", video, *output])


class Mosquitto(Program):
    """A broker that keeps its sessions across a `terminate`."""

    def __init__(self, folder, settings="allow_anonymous true"):
        port = free_port()
        lines = [f"user {getpass.getuser()}", "persistence true", f"persistence_location {folder}/"]
        lines += ["max_queued_messages 0", f"listener {port} 127.0.0.1", settings]
        (path := folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        super().__init__([find_program("mosquitto"), "-c", path], port)
        self.url = f"mqtt://127.0.0.1:{port}"

    def subscribe(self):
        """A list that gains the topic and text of every message, also of those that came while it was reconnecting."""
        messages, subscribed = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2, "subscriber", clean_session=False)
        client.on_connect = lambda *_: client.subscribe("#", qos=1)
        client.on_subscribe = lambda *_: subscribed.set()
        client.on_message = lambda _client, _data, message: messages.append(
            (message.topic, message.payload.decode(errors="replace"))
        )
        client.reconnect_delay_set(1, 1)
        client.connect("127.0.0.1", self.port)
        client.loop_start()
        self.callback(client.loop_stop)
        self.callback(client.disconnect)
        assert subscribed.wait(PATIENCE_S)
        return messages


class Taky(Program):
    """A TAK server. With `tls`, a certificate and its key, it wants that same certificate from its clients."""

    def __init__(self, folder, tls=None):
        port, self._tls = free_port(), tls
        lines = ["[taky]", "bind_ip = 127.0.0.1", "root_dir = .", "[cot_server]", f"port = {port}"]
        if tls:
            lines += ["[ssl]", "enabled = true", f"ca = {tls[0]}", f"cert = {tls[0]}", f"key = {tls[1]}"]
        (folder / "taky.conf").write_text("\n".join(lines) + "\n")
        super().__init__([sys.executable, "-m", "taky.cot", "-c", "taky.conf"], port, cwd=folder)
        self.url = f"{'tls' if tls else 'tcp'}://127.0.0.1:{port}"

    def subscribe(self):
        """A function that gives the events which the server has relayed to one more client so far."""
        client, data = socket.create_connection(("127.0.0.1", self.port)), bytearray()
        if self._tls:
            context = ssl.create_default_context(cafile=self._tls[0])
            context.load_cert_chain(*self._tls)
            client = context.wrap_socket(client, server_hostname="127.0.0.1")
        self.enter_context(client).setblocking(False)

        def events():
            with suppress(BlockingIOError, ssl.SSLWantReadError):
                while more := client.recv(65_536):
                    data.extend(more)
            return cot_events(data)

        return events


def cot_events(data):
    return [ElementTree.fromstring(it) for it in re.findall(rb"<event .*?</event>", bytes(data), re.S)]


def self_signed(folder):
    """The files of a certificate for 127.0.0.1 and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1,DNS:tak.test"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    return certificate, key


class _HttpServer(ExitStack):
    def __init__(self):
        super().__init__()
        methods = {"do_GET": lambda it: self.answer(it), "do_POST": lambda it: self.answer(it)}
        handler = type("Handler", (BaseHTTPRequestHandler,), methods | {"log_message": lambda *_: None})
        server = self.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), handler))
        self.host, self.closed = f"127.0.0.1:{server.server_port}", threading.Event()
        self.url = f"http://{self.host}/path"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        self.callback(server.shutdown)
        self.callback(self.closed.set)


class MjpegCamera(_HttpServer):
    """Loops over `frames`, which may be replaced. With none, it keeps its connections open and sends nothing."""

    def __init__(self, frames, fps=10, authorization=None):
        self.frames, self._fps, self._authorization = frames, fps, authorization
        super().__init__()

    def answer(self, request):
        allowed = self._authorization in (None, request.headers["Authorization"])
        request.send_response(200 if allowed else 401)
        request.send_header("WWW-Authenticate", 'Basic realm="camera"')
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        with suppress(OSError):
            for index in count():
                if not allowed or self.closed.wait(1 / self._fps):
                    return
                if frames := self.frames:
                    jpeg = cv2.imencode(".jpg", frames[index % len(frames)])[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(jpeg)
                    request.wfile.write(head + jpeg + b"\r\n")


class RawCamera(_HttpServer):
    """Sends the next of `streams` on each connection, slowly."""

    def __init__(self, *streams):
        self._streams = iter(streams)
        super().__init__()

    def answer(self, request):
        stream = next(self._streams, b"")
        request.send_response(200)
        request.end_headers()
        with suppress(OSError):
            for start in range(0, len(stream), 4096):
                request.wfile.write(stream[start : start + 4096])
                if self.closed.wait(0.05):
                    return


class SnapshotCamera(_HttpServer):
    """Answers each request with one JPEG, and counts them."""

    def __init__(self, frame):
        self._jpeg, self.requests = cv2.imencode(".jpg", frame)[1].tobytes(), 0
        super().__init__()

    def answer(self, request):
        self.requests += 1
        request.send_response(200)
        request.send_header("Content-Length", len(self._jpeg))
        request.end_headers()
        with suppress(OSError):
            request.wfile.write(self._jpeg)


class Hook(_HttpServer):
    """A webhook's receiver, which answers with `status` and `headers`. `tries` has the headers of every request.

    `status` may be a function of the event.
    """

    def __init__(self, status=200):
        self.status, self.headers, self.tries, self.accepted = status, {"Location": "/elsewhere"}, [], []
        super().__init__()

    def answer(self, request):
        body, status = request.rfile.read(int(request.headers["Content-Length"] or 0)), self.status
        status = status(json.loads(body)) if callable(status) else status
        self.tries.append(request.headers)
        if status == 200 and body:
            self.accepted.append(json.loads(body))
        with suppress(OSError):
            request.send_response(status if request.path == "/path" else 200)
            for name, value in self.headers.items():
                request.send_header(name, value)
            request.end_headers()


@contextmanager
def outbox(folder, wanted=("alert",), **receivers):
    """A journal whose `wanted` events go to `receivers`, and the list of all its events."""
    events = []
    with ExitStack() as parts:
        store = parts.enter_context(Store(folder))
        journal = Journal(store, dict.fromkeys(receivers, wanted), None, events.append)
        parts.callback(lambda: journal.finish(time.monotonic() + 30))
        for name, receiver in receivers.items():
            worker = DeliveryWorker(name, receiver, store, journal)
            parts.callback(worker.thread.join)
            parts.callback(worker.stop, 0)
        yield journal, events


class Watch(Program):
    """`irdrone watch`, run in `folder`, with `site` as its site file if that is given."""

    def __init__(self, folder, *arguments, site=None, **options):
        self.folder, self.store = folder, folder / "irdrone-watch"
        if site:
            (folder / "site.toml").write_text(site, encoding="utf-8")
            arguments += ("--config", "site.toml")
        command = [sys.executable, "-m", "irdrone", "watch", "--events", "events.jsonl", *map(str, arguments)]
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        environment = os.environ | {"PYTHONPATH": paths} | options.pop("env", {})
        log = (folder / "log.txt").open("ab")
        super().__init__(command, log=log, cwd=folder, env=environment, **options)
        self.callback(log.close)

    @property
    def log(self):
        return (self.folder / "log.txt").read_text(encoding="utf-8")

    @property
    def url(self):
        until(lambda: "the page is at" in self.log or self._has_exited())
        return self.log.rpartition("the page is at ")[2].split()[0]

    def events(self, name=None, source=None):
        path = self.folder / "events.jsonl"
        records = map(json.loads, path.read_text(encoding="utf-8").split("\n")[:-1] if path.exists() else [])
        return [it for it in records if name in (None, it["event"]) and source in (None, it["source"])]

    def wait_for(self, name, source=None, number=1):
        """The `number`th event of this name."""
        until(lambda: len(self.events(name, source)) >= number or self._has_exited())
        return self.events(name, source)[number - 1]

    def ask(self, path, method="GET", body=None, headers=None):
        """The status and the body of the page's answer, parsed if it is JSON."""
        if isinstance(body, list):
            body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **(headers or {})}
        request = urllib.request.Request(self.url + path, body, headers or {}, method=method)
        try:
            answer = urllib.request.urlopen(request, timeout=PATIENCE_S)
        except HTTPError as error:
            answer = error
        with answer:
            is_json = answer.headers["Content-Type"] == "application/json"
            return answer.status, json.load(answer) if is_json else answer.read()

    def _has_exited(self):
        assert self.process.poll() is None, self.log
