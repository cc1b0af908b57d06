"""The service as a process, with cameras that fail as real ones do. All frames are synthetic."""

import signal
import time
from base64 import b64encode
from contextlib import closing

import numpy as np
import psutil
import pytest
from service.rig import MjpegCamera, RawCamera, RtspServer, SnapshotCamera, Watch, encode, flight, free_port, until

from irdrone.media.addresses import locate
from irdrone.media.live import LiveFrame, LiveSource, Outage
from irdrone.media.video import read_video

PASSWORD = "s3cret-Pa55"


def test_an_rtsp_camera_drops_and_returns_while_another_goes_on(tmp_path, start, need, hovering):
    need("ffmpeg"), need("mediamtx")
    video, server = encode(hovering, tmp_path / "clip.mkv"), start(RtspServer(tmp_path, PASSWORD))
    flaky, _ = start(server.publisher("flaky", video)), start(server.publisher("steady", video))
    urls = [server.url(name, f"viewer:{PASSWORD}@") for name in ("flaky", "steady")]
    watch = start(Watch(tmp_path, *urls))
    first = watch.wait_for("alert", server.url("flaky"))
    watch.wait_for("alert", server.url("steady"))
    seen = len(watch.events())

    flaky.kill()
    assert watch.wait_for("track_ended", server.url("flaky"))["alert_id"] == first["id"]
    flaky.start()
    assert watch.wait_for("alert", server.url("flaky"), 2)["track_id"] != first["track_id"]
    assert watch.terminate() == 0

    later = [(it["event"], it["source"]) for it in watch.events()[seen:] if it["event"].startswith("camera")]
    assert later == [("camera_lost", server.url("flaky")), ("camera_restored", server.url("flaky"))]
    assert len(watch.events("alert", server.url("steady"))) == 1
    assert all(PASSWORD.encode() not in path.read_bytes() for path in tmp_path.rglob("*") if is_written(path))


def test_h264_that_changes_size_in_mid_stream_is_not_scaled_back(tmp_path, start, need, sky):
    need("ffmpeg")
    small = encode(sky * 2, tmp_path / "small.h264").read_bytes()
    large = encode(flight([[]] * 10, 320, 240), tmp_path / "large.h264").read_bytes()
    camera = start(RawCamera(small + large * 30, large * 30))
    watch = start(Watch(tmp_path, camera.url))
    assert watch.wait_for("camera_connected")["width"] == 256
    assert watch.wait_for("camera_resized")["width"] == 320
    assert not watch.events("camera_lost")


def test_an_rtsp_camera_that_falls_silent_gives_no_late_frame(tmp_path, start, need, sky):
    need("ffmpeg"), need("mediamtx")
    server = start(RtspServer(tmp_path))
    start(server.publisher("a", encode(sky, tmp_path / "clip.mkv")))
    source = start(closing(LiveSource(locate(server.url("a")), timeout_s=3)))
    until(lambda: source.received > 10)
    server.process.send_signal(signal.SIGSTOP)
    silent_s, items = time.monotonic(), []
    while time.monotonic() < silent_s + 4.5:
        items.append(source.take(0.1))
        time.sleep(0.02)
    assert max(it.decoded_s for it in items if isinstance(it, LiveFrame)) < silent_s + 2
    assert Outage in map(type, items)


def test_the_address_of_a_snapshot_is_lost_once(tmp_path, start, sky):
    camera = start(SnapshotCamera(sky[0]))
    watch = start(Watch(tmp_path, camera.url))
    until(lambda: camera.requests > 3)
    assert [it["event"] for it in watch.events()] == ["camera_connected", "camera_lost"]
    assert "address of a snapshot" in watch.events()[1]["reason"]


def is_written(path):
    return path.is_file() and path.suffix not in (".yml", ".toml")


def test_each_failure_has_its_reason_and_shows_no_password(tmp_path, start, need, sky):
    need("mediamtx")
    server, awkward = start(RtspServer(tmp_path, PASSWORD)), f"{PASSWORD}/?#@ %41é"
    locked = start(MjpegCamera(sky, authorization=f"Basic {b64encode(f'me:{awkward}'.encode()).decode()}"))
    closed = f"127.0.0.1:{free_port()}"
    sources = {
        server.url("a", f"viewer:{PASSWORD}x@"): "refused the user name or password",
        server.url("b", f"viewer:{PASSWORD}@"): "no stream at this path",
        f"http://me:{PASSWORD}@{locked.host}/c": "refused the user name or password",
        f"rtsp://{closed}/user=me&password={PASSWORD}?pwd={PASSWORD}": "connection was refused",
        "/dev/video99": "no video could be opened",
    }
    site = "".join(f"[[camera]]\nsource = '{source}'\n" for source in sources)
    site += f"[[camera]]\nname = 'good'\nsource = '{locked.url}'\nusername = 'me'\npassword = '${{GATE}}'\n"
    noisy = {"GATE": awkward, "OPENCV_LOG_LEVEL": "DEBUG", "OPENCV_FFMPEG_DEBUG": "1"}
    watch = start(Watch(tmp_path, "--port", 0, site=site, env=noisy))
    watch.wait_for("camera_lost", number=len(sources))
    watch.wait_for("camera_connected", "good")

    cameras = watch.ask("api/status")[1]["cameras"]
    assert all(reason in camera["reason"] for reason, camera in zip(sources.values(), cameras, strict=False)), cameras
    assert watch.ask("healthz") == (503, {"healthy": False})
    shown = [cameras, watch.ask("metrics"), *(it.cmdline() for it in psutil.Process(watch.process.pid).children())]
    assert watch.terminate() == 0
    assert PASSWORD not in str(shown)
    assert all(PASSWORD.encode() not in path.read_bytes() for path in tmp_path.rglob("*") if is_written(path))


def test_freeze_silence_and_a_new_size_are_events(tmp_path, start, sky):
    camera = start(MjpegCamera(sky))
    site = f"heartbeat_s = 0.2\n[[camera]]\nsource = '{camera.url}'\ntimeout_s = 2\nfreeze_s = 1.5"
    watch = start(Watch(tmp_path, site=site))
    watch.wait_for("camera_connected")
    camera.frames = sky[:1]
    watch.wait_for("camera_frozen")
    camera.frames = sky
    assert watch.wait_for("camera_restored")["was"] == "frozen"

    camera.frames = []
    watch.wait_for("camera_lost")
    beats = len(watch.events("heartbeat"))
    one, other = (watch.wait_for("heartbeat", number=beats + more) for more in (1, 4))
    assert (one["state"], one["frames_analysed"]) == ("lost", other["frames_analysed"])
    camera.frames = sky
    assert watch.wait_for("camera_restored", number=2)["blind_s"] >= 1.9

    camera.frames = flight([[(0.9, 0.2)]] * 10, 320, 240)
    resized = watch.wait_for("camera_resized")
    assert [resized[key] for key in ("old_width", "old_height", "width", "height")] == [256, 192, 320, 240]
    assert watch.wait_for("alert")["xyxy"][0] > 256


def test_a_frozen_picture_of_a_drone_gives_no_updates(tmp_path, start, hovering):
    camera = start(MjpegCamera(hovering))
    watch = start(Watch(tmp_path, site=f"heartbeat_s = 0.5\n[[camera]]\nsource = '{camera.url}'\nfreeze_s = 1.5"))
    watch.wait_for("track_update")
    camera.frames = hovering[:1]
    watch.wait_for("camera_frozen")
    updates = len(watch.events("track_update"))
    watch.wait_for("heartbeat", number=len(watch.events("heartbeat")) + 4)
    assert len(watch.events("track_update")) == updates
    camera.frames = hovering
    watch.wait_for("track_update", number=updates + 1)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP], ids=["crashes", "hangs"])
def test_a_decoder_is_replaced_and_none_outlives_the_service(tmp_path, start, sky, blow):
    camera = start(MjpegCamera(sky))
    watch = start(Watch(tmp_path, site=f"[[camera]]\nsource = '{camera.url}'\ntimeout_s = 1"))
    until(lambda: watch.events("camera_connected") or watch.events("camera_restored"))
    restored = len(watch.events("camera_restored"))
    (first,) = psutil.Process(watch.process.pid).children()
    first.send_signal(blow)
    watch.wait_for("camera_restored", number=restored + 1)
    (second,) = psutil.Process(watch.process.pid).children()
    assert second.pid != first.pid

    camera.frames = []
    watch.kill()
    until(lambda: is_gone(second))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sigterm_keeps_the_clip_that_is_being_recorded(tmp_path, start, hovering):
    camera = start(MjpegCamera(hovering))
    watch = start(Watch(tmp_path, site=f"[[camera]]\nsource = '{camera.url}'\n[storage]\nafter_s = 60"))
    alert = watch.wait_for("alert")
    assert watch.terminate() == 0
    assert len(list(read_video(watch.store / "alerts" / alert["id"] / "clip.webm"))) >= 2
    assert [it["event"] for it in watch.events()[-2:]] == ["track_ended", "heartbeat"]
    assert "Traceback" not in watch.log


def test_a_camera_is_not_reached_through_the_environments_proxy(start, sky, monkeypatch):
    camera = start(MjpegCamera(sky))
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    with closing(LiveSource(locate(camera.url), 5)) as source:
        assert isinstance(source.take(30), LiveFrame)


def test_a_covered_lens_fails_the_health_check_until_it_is_uncovered(tmp_path, start, sky):
    scene = [frame // 2 + np.linspace(0, 100, frame.shape[1], dtype=np.uint8) for frame in sky]
    camera = start(MjpegCamera(scene))
    site = f"[[camera]]\nsource = '{camera.url}'\ntimeout_s = 60\ndegraded_s = 1"
    watch = start(Watch(tmp_path, "--port", 0, site=site))
    watch.wait_for("camera_connected")
    assert watch.ask("healthz")[0] == 200
    camera.frames = list(np.random.default_rng(0).normal(110, 3, (10, *sky[0].shape)).astype(np.uint8))
    assert "covered" in watch.wait_for("camera_degraded")["reason"] and watch.ask("healthz")[0] == 503
    camera.frames = scene
    restored = watch.wait_for("camera_restored")
    assert (restored["was"], watch.ask("healthz")[0]) == ("degraded", 200) and restored["blind_s"] >= 1
