"""Cameras on loopback that offer only UDP, or only TLS with a certificate of their own."""

import json
import os
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from socketserver import TCPServer

import numpy as np
import pytest
from service.rig import PATIENCE_S, MjpegCamera, Program, find_program, free_port

from irdrone.media.addresses import locate
from irdrone.media.live import LiveFrame, LiveSource, Outage

PROGRAMS = ("mediamtx", "ffmpeg", "openssl")
pytestmark = pytest.mark.skipif(
    not all(map(find_program, PROGRAMS)) and not os.environ.get("CI"), reason=f"needs {', '.join(PROGRAMS)}"
)


def certificate(folder, name):
    """Self-signed, and like most cameras' not for the address that it is reached at."""
    key = f"-newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout {name}.key"
    subprocess.run(f"openssl req -x509 {key} -out {name}.pem -subj /CN=thermal".split(), cwd=folder, check=True)
    return folder / f"{name}.pem"


def free_udp_pair():
    while True:
        port = free_port() & ~1
        with suppress(OSError), ExitStack() as sockets:
            for number in (port, port + 1):
                sockets.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", number))
            return port


def camera(parts, folder, scheme, transport, **settings):
    """The URL of a stream on mediamtx, once it is being published."""
    port = free_port()
    settings |= {f"{scheme}Address": f"127.0.0.1:{port}", "rtspTransports": [transport], "paths": {"all_others": {}}}
    (folder / "mediamtx.yml").write_text(json.dumps(settings | dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False)))
    parts.enter_context(Program(["mediamtx", folder / "mediamtx.yml"], port))
    url = f"{scheme}://127.0.0.1:{port}/thermal"
    source = "-re -f lavfi -i testsrc2=s=64x48:r=10 -c:v libx264 -preset ultrafast -tune zerolatency -g 2"
    parts.enter_context(Program(["ffmpeg", *f"{source} -f rtsp -rtsp_transport {transport}".split(), url]))
    return url


def first_news(address):
    """A frame, or why there is none, once the publisher has started."""
    with closing(LiveSource(address, PATIENCE_S)) as source:
        for _ in range(PATIENCE_S):
            news = source.take(PATIENCE_S)
            if news != Outage("the camera has no stream at this path"):
                break
        return news


def test_a_camera_that_offers_only_udp_connects(tmp_path):
    with ExitStack() as parts:
        port = free_udp_pair()
        url = camera(
            parts, tmp_path, "rtsp", "udp", rtpAddress=f"127.0.0.1:{port}", rtcpAddress=f"127.0.0.1:{port + 1}"
        )
        assert first_news(locate(url)).pixels.shape == (48, 64)


def test_a_camera_that_answers_with_another_transport_is_asked_for_each():
    asked = []

    def serve(server):
        description = "v=0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:track\r\n"
        with suppress(OSError):
            while True:
                with server.accept()[0] as client:
                    while request := client.recv(4096).decode():
                        fields = dict(line.split(": ", 1) for line in request.splitlines() if ": " in line)
                        asked.extend(["TCP" in fields["Transport"]] if request.startswith("SETUP") else [])
                        other = "RTP/AVP;unicast" if asked[-1:] == [True] else "RTP/AVP/TCP;interleaved=0-1"
                        body = description if request.startswith("DESCRIBE") else ""
                        head = f"CSeq: {fields['CSeq']}\r\nTransport: {other}\r\nContent-Length: {len(body)}"
                        client.sendall(f"RTSP/1.0 200 OK\r\n{head}\r\n\r\n{body}".encode())

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, args=[server], daemon=True).start()
        news = first_news(locate(f"rtsp://127.0.0.1:{server.getsockname()[1]}/thermal"))
    assert (news, asked[:2]) == (Outage("the camera offers its stream neither over TCP nor over UDP"), [True, False])


def test_a_self_signed_camera_is_refused_by_name_until_it_is_trusted(tmp_path):
    own, other = certificate(tmp_path, "own"), certificate(tmp_path, "other")
    settings = {"rtspServerCert": str(own), "rtspServerKey": str(own.with_suffix(".key")), "rtspEncryption": "strict"}
    (trusted := tmp_path / "it's a;b|c\\d .pem").write_bytes(own.read_bytes())
    with ExitStack() as parts:
        address = locate(camera(parts, tmp_path, "rtsps", "tcp", **settings))
        assert isinstance(first_news(replace(address, ca_file=str(trusted), server_name="thermal")), LiveFrame)
        for ca_file, name in ((None, None), (str(other), "thermal"), (str(own), "another")):
            assert (
                "certificate is not trusted" in first_news(replace(address, ca_file=ca_file, server_name=name)).reason
            )


def test_the_site_file_names_an_https_cameras_certificate(tmp_path, monkeypatch, cli):
    own, tls = certificate(tmp_path, "own"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(own, own.with_suffix(".key"))

    def accept(server):
        client, peer = server.socket.accept()
        return tls.wrap_socket(client, server_side=True), peer

    monkeypatch.setattr(TCPServer, "get_request", accept)
    with MjpegCamera([np.zeros((48, 64), np.uint8)], fps=50) as server:
        table = f"[[camera]]\nsource = 'https://{server.host}/'\ntimeout_s = {PATIENCE_S}\n"
        trust = "ca_file = 'own.pem'\nserver_name = 'thermal'\n"
        (tmp_path / "site.toml").write_text(f"{table}name = 'trusted'\n{trust}{table}name = 'unknown'")
        status, out, _ = cli("watch", "--config", tmp_path / "site.toml", "--check")
    trusted, unknown = (line for line in out.splitlines() if "trusted" in line or "unknown" in line)
    assert (status, "64×48" in trusted, "certificate is not trusted" in unknown) == (1, True, True)
