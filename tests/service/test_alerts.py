"""From synthetic frames to alerts, their places and their recordings."""

import json
import shutil
import sqlite3
import subprocess
import threading
import time
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest
from service.rig import MjpegCamera, encode, flight, until

import irdrone
from irdrone.core.detections import Detections
from irdrone.media.addresses import locate
from irdrone.media.images import read_image
from irdrone.media.live import End, LiveSource
from irdrone.media.video import WebmWriter, read_video
from irdrone.pipeline.freeze import Freeze
from irdrone.pipeline.tracker import Tracker
from irdrone.service import camera as camera_module
from irdrone.service.archive import Archive
from irdrone.service.footage import Clip, Footage, Shot
from irdrone.service.geometry import direction_deg, watched
from irdrone.service.journal import Journal
from irdrone.service.negatives import frames_of
from irdrone.service.site import StorageSettings, Zone
from irdrone.service.store import Store

LEFT, RIGHT = ([(x, 0), (x + 0.5, 0), (x + 0.5, 1), (x, 1)] for x in (0, 0.5))


def film(frames, path, fps=10):
    with WebmWriter(path, fps) as writer:
        for frame in frames:
            writer.write(np.dstack([frame] * 3))
    return path


def shot(time_s, levels, *xyxy):
    count = len(xyxy)
    boxes, ids = np.array(xyxy, np.float32).reshape(-1, 4), np.arange(1, count + 1)
    found = Detections(boxes, np.ones(count), np.zeros(count, int), None, ("drone",), *levels.shape, track_id=ids)
    return Shot("gate", levels, time_s, time_s, found, (), ())


def test_a_drone_that_leaves_an_ignore_zone_alerts_once_in_the_watch_zone(tmp_path):
    path = [(x, 0.4) for x in [0.3] * 25 + [*np.linspace(0.3, 0.7, 20)] + [0.7] * 10]
    video = str(film(flight([[place] for place in path]), tmp_path / "flight.webm"))
    zones = [{"kind": "ignore", "points": LEFT}, {"kind": "watch", "name": "yard", "points": RIGHT}]
    cameras = [
        {"name": "zoned", "source": video, "zone": zones, "fov_deg": 40, "heading_deg": 90, "tilt_deg": 10},
        {"name": "open", "source": video},
        {"name": "masked", "source": video, "zone": [{"kind": "ignore", "points": it} for it in (LEFT, RIGHT)]},
    ]
    events, began_s = [], time.time()
    irdrone.watch(settings={"camera": cameras, "storage": {"folder": tmp_path}}, on_event=events.append)
    assert time.time() - began_s > 5.4  # The video's length.

    first, zoned = (it for it in events if it["event"] == "alert")
    assert (first["source"], first["zone"], "bearing_deg" in first) == ("open", None, False)
    assert (zoned["source"], zoned["zone"], zoned["label"]) == ("zoned", "yard", "drone")
    assert first["frame"] < 34 <= zoned["frame"] and began_s < first["time"] < time.time()
    x, y = np.reshape(zoned["xyxy"], (2, 2)).mean(0)
    assert zoned["bearing_deg"] == pytest.approx(90 + (x - 128) * 0.165, abs=0.3)
    assert zoned["elevation_deg"] == pytest.approx(10 + (96 - y) * 0.163, abs=0.3)

    with Store(tmp_path) as store:
        assert store.alerts(9) == [it | {"not_a_drone": False} for it in (zoned, first)]
    folder = tmp_path / "alerts" / zoned["id"]
    clip = list(read_video(folder / "clip.webm"))
    assert clip[-1].time_s > 4 and clip[0].pixels.shape[1] == read_image(folder / "snapshot.jpg").shape[1]


def test_a_cut_file_fails_the_command_and_keeps_all_events(tmp_path, cli, hovering, sky):
    whole, cut = film(hovering * 3, tmp_path / "whole.webm"), film(sky, tmp_path / "cut.webm")
    cut.write_bytes(cut.read_bytes()[: cut.stat().st_size // 2])
    status, out, err = cli("watch", whole, cut, "--store", tmp_path)
    events = [(it["event"], it["source"]) for it in map(json.loads, out.splitlines())]
    assert (status, events.count(("alert", str(whole))), events.count(("camera_lost", str(cut)))) == (1, 1, 1)
    assert err.splitlines()[-1].startswith(f"error: {cut}: the file is cut off")


def test_a_slow_reader_gets_the_newest_frame_at_its_full_depth(tmp_path, need):
    raw = np.arange(8000, 8020, dtype="<u2").repeat(64 * 48).tobytes()
    options = "-v error -f rawvideo -pix_fmt gray16le -s 64x48 -r 50 -i - -c:v ffv1"
    subprocess.run([need("ffmpeg"), *options.split(), tmp_path / "raw.mkv"], input=raw, check=True)
    source = LiveSource(locate("raw.mkv", tmp_path))
    until(lambda: source.skipped == 19)
    frame, end = source.take(30), source.take(30)
    source.close()
    assert (frame.index, frame.pixels[0, 0], source.received, end) == (19, 8019, 20, End(None))


def test_a_speck_gets_a_stored_caution_with_an_alerts_keys(tmp_path, monkeypatch):
    def speck(tracker, frame):
        xyxy, scores = (
            np.array([[20, 50, 24, 53]], np.float32) + np.array([2, 0, 2, 0]) * next(steps),
            np.full((1, 4), 0.25),
        )
        return Detections(xyxy, np.ones(1), np.zeros(1, int), None, tracker.detector.card.classes, 128, 160, scores)

    steps, events = iter(range(99)), []
    monkeypatch.setattr(Tracker, "_detect", speck)
    frames = np.random.default_rng(0).integers(60, 90, (40, 128, 160), np.uint8)
    irdrone.watch(
        film(frames, tmp_path / "a.webm"), settings={"storage": {"folder": tmp_path / "s"}}, on_event=events.append
    )
    (caution,) = (it for it in events if it["event"] in ("caution", "alert"))
    assert caution["event"] == "caution"
    assert caution.keys() >= {"id", "utc", "track_id", "frame", "label", "confidence", "xyxy", "zone", "width"}
    with closing(sqlite3.connect(tmp_path / "s" / "alerts.sqlite")) as database:
        assert database.execute("SELECT id FROM events WHERE event = 'caution'").fetchall() == [(caution["id"],)]


def test_an_error_in_the_analysis_is_a_loss_and_not_the_end(tmp_path, start, hovering, monkeypatch):
    update, errors, events, stop = Tracker.update, [ZeroDivisionError("odd frame")], [], threading.Event()

    def failing_once(*arguments):
        if errors:
            raise errors.pop()
        return update(*arguments)

    def note(event):
        events.append(event)
        if event["event"] == "alert":
            stop.set()

    monkeypatch.setattr(Tracker, "update", failing_once)
    start(ExitStack()).callback((limit := threading.Timer(60, stop.set)).cancel)
    limit.start()
    irdrone.watch(
        start(MjpegCamera(hovering)).url, settings={"storage": {"folder": tmp_path}}, on_event=note, stop=stop
    )
    assert [it["event"] for it in events[:3]] == ["camera_lost", "camera_restored", "alert"]
    assert "odd frame" in events[0]["reason"]


def test_a_stuck_analysis_is_a_loss_until_it_goes_on(tmp_path, start, sky, monkeypatch):
    update, events, stop, lost = Tracker.update, [], threading.Event(), threading.Event()

    def sticking(*arguments):
        if events:
            monkeypatch.setattr(camera_module, "_STALLED_S", 1)
            lost.wait(20)
            monkeypatch.undo()
        return update(*arguments)

    def note(event):
        events.append(event)
        if event["event"] != "camera_connected":
            (lost if event["event"] == "camera_lost" else stop).set()

    monkeypatch.setattr(Tracker, "update", sticking)
    irdrone.watch(start(MjpegCamera(sky)).url, settings={"storage": {"folder": tmp_path}}, on_event=note, stop=stop)
    assert [it["event"] for it in events[:3]] == ["camera_connected", "camera_lost", "camera_restored"]
    assert events[1]["reason"] == "its analysis has been stuck for 1 s" and events[2]["blind_s"] >= 1


def test_an_ignore_zone_wins_and_watch_zones_exclude_the_rest():
    watch, ignore = Zone(kind="watch", name="left", points=LEFT), Zone(kind="ignore", points=[(0, 0), (1, 0), (0, 1)])
    assert [watched([watch, ignore], *point) for point in ((0.4, 0.9), (0.1, 0.1), (0.9, 0.9))] == [
        (True, "left"),
        (False, None),
        (False, None),
    ]
    assert watched([ignore], 0.9, 0.9) == watched([], 0, 0) == (True, None)


@pytest.mark.parametrize(
    ("point", "view", "expected"),
    [
        ((0.5, 0.5), (30, 360, 12), (0, 12)),
        ((0, 0.5), (90, 10, 0), (325, 0)),
        ((0.5, 0), (90, 10, 20), (10, 65)),
        ((1, 0), (90, 0, 0), (45, 35.26)),  # A cube's diagonal.
        ((0.5, 0), (90, 10, 80), (190, 55)),  # Past the zenith.
    ],
)
def test_directions(point, view, expected):
    assert direction_deg(*point, 1, *view) == expected


def test_a_frozen_picture_is_noticed_through_h264_and_a_still_scene_is_not(tmp_path, need, sky):
    need("ffmpeg")
    repeating = [frame for frame in sky for _ in range(3)]  # As a 9 Hz sensor is streamed.
    video, freeze = encode(repeating * 4 + sky[:1] * 150 + sky, tmp_path / "clip.mkv", 25), Freeze()
    frozen = [freeze.update(frame.pixels[..., 0], frame.time_s) or freeze.frozen_s >= 2 for frame in read_video(video)]
    assert not any(frozen[:165]) and all(frozen[215:270]) and not frozen[-1]


def test_a_clip_runs_from_before_to_after_at_its_own_rate(sky):
    clips = []
    footage = Footage(StorageSettings(before_s=2, after_s=1, clip_fps=10), clips.append)
    for index in range(250):
        footage.add(current := shot(index / 25, sky[0]))
        if index == 126:
            footage.start_clip("a", 1, current)
    ((first, *_, last),) = (clip.shots for clip in clips)
    assert (first.time_s, last.time_s) == pytest.approx((3.04, 6.04), abs=0.1)
    assert 30 <= len(clips[0].shots) <= 33 and clips[0].alert in clips[0].shots


def test_negatives_leave_out_other_targets():
    levels = np.zeros((200, 300), np.uint8)
    levels[20:30, 20:30], levels[100:110, 200:210] = 1, 2
    own, other, near = (20, 20, 30, 30), (200, 100, 210, 110), (35, 20, 45, 30)
    shots = [shot(0, levels), shot(1, levels, own, other), shot(2, levels, own, near)]
    (frame,) = frames_of(Clip("a", 1, shots[1], shots))
    assert (frame.shape, frame.max()) == ((200, 192), 1)


def test_a_nearly_full_disk_is_reported_before_any_alert_and_left_to_the_database(tmp_path, sky, monkeypatch):
    with Store(tmp_path) as store:
        journal = Journal(store, {}, None, None)
        archive = Archive(StorageSettings(folder=tmp_path), store.path, journal)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=31_000_000))
        archive.check()
        until(lambda: ("storage", "disk") in journal.faults)
        archive.add_snapshot("0" * 32, 1, shot(0, sky[0]))
        archive.finish(time.monotonic() + 30)
        journal.finish(time.monotonic() + 30)
    assert not list(archive.alerts.iterdir())


def test_the_quota_takes_the_oldest_recordings_and_nothing_else(tmp_path, sky):
    (tmp_path / "alerts/mine").mkdir(parents=True)
    names = [f"{9 - number:032x}" for number in range(6)]
    with Store(tmp_path) as store:
        journal = Journal(store, {}, None, None)
        archive = Archive(StorageSettings(folder=tmp_path, quota_gb=0.0003), store.path, journal)
        for name in names:
            shots = [shot(time_s, sky[0], (9, 9, 20, 20)) for time_s in (0, 1)]
            archive.add_snapshot(name, 1, shots[0])
            until(lambda name=name: (archive.alerts / name / "snapshot.jpg").exists())
            archive.add_clip(Clip(name, 1, shots[0], shots))
            until(lambda name=name: not archive.is_recording(name))
            if name == names[0]:
                assert archive.save_negatives(name) == 2
        archive.finish(time.monotonic() + 30)
        journal.finish(time.monotonic() + 30)
    kept = {path.name for path in archive.alerts.iterdir()} - {"mine"}
    assert 0 < len(kept) < 6 and kept == set(names[-len(kept) :]) and (tmp_path / "alerts/mine").exists()
    assert sum(path.stat().st_size for path in [store.path, *archive.alerts.glob("*/*")]) <= 300_000
    assert len(archive.negatives_of(names[0])) == 2 and not journal.faults
