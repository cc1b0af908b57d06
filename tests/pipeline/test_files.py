"""Frames are read, analysed and drawn side by side, and no caller can tell."""

import json
import signal
import subprocess
import sys
import threading
import time

import cv2
import numpy as np
import pytest

import irdrone
from irdrone.datasets.synthetic import scene
from irdrone.inference import pool
from irdrone.media.drawing import annotate
from irdrone.media.images import read_image, write_image
from irdrone.media.sources import read_frames
from irdrone.pipeline import pictures, read_ahead

FRAME = scene(5, 1, 160, 128, (16, 20))[0]
FRAMES = [np.roll(FRAME, step, 1) for step in range(40)]


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in").mkdir()
    for number, frame in enumerate(FRAMES):
        write_image(f"in/{number}.png", frame)
    writer = cv2.VideoWriter("a.mkv", cv2.VideoWriter.fourcc(*"FFV1"), 20, (160, 128), False)
    for frame in FRAMES:
        writer.write(frame)
    writer.release()


def our_threads():
    return [thread for thread in threading.enumerate() if thread.name.startswith("irdrone")]


def test_results_and_errors_come_in_order_on_the_callers_thread(tmp_path, monkeypatch):
    def slow_at_first(path):
        time.sleep(0.05 * (path.name in ("1.png", "3.png")))
        yield from read_frames(path)

    monkeypatch.setattr(read_ahead, "read_frames", slow_at_first)
    (tmp_path / "in" / "3.png").write_text("damaged")
    seen, threads, before = [], set(), cv2.getNumThreads()

    def note(*what):
        seen.append(what)
        threads.add(threading.current_thread())

    irdrone.detect(
        ["a.mkv", "in"],
        on_result=lambda path, frame, found: note(path.name, frame.index, found.to_records()),
        on_error=lambda error: note(str(error).partition(":")[0]),
        threads=2,
    )
    alone = irdrone.Detector(threads=1)
    found = [alone(frame).to_records() for frame in FRAMES]
    expected = [("in/3.png",) if n == 3 else (f"{n}.png", 0, it) for n, it in enumerate(found)]
    assert seen == [("a.mkv", n, it) for n, it in enumerate(found)] + expected
    assert len({json.dumps(it) for it in found}) > 20
    assert (threads, our_threads(), cv2.getNumThreads()) == ({threading.current_thread()}, [], before)


def test_each_picture_shows_its_own_frame(detector):
    irdrone.detect(["in", "a.mkv"], detector, out="out")
    for number, (frame, shown) in enumerate(zip(FRAMES, read_frames("out/a.webm"), strict=True)):
        np.testing.assert_array_equal(read_image(f"out/in/{number}.png"), annotate(frame, detector(frame)))
        near = [annotate(it, detector(it), fixed_size=True) for it in FRAMES[max(number - 1, 0) : number + 2]]
        assert np.argmin([cv2.norm(it, shown.pixels) for it in near]) == min(number, 1)


@pytest.mark.parametrize("source", ["in", "a.mkv"])
@pytest.mark.parametrize(("budget", "most_ahead"), [(64_000_000, 6), (4 * FRAME.nbytes, 4), (1, 3)])
def test_reading_stays_a_few_frames_ahead(monkeypatch, source, budget, most_ahead):
    read, ahead = [], []

    def counting(path):
        for frame in read_frames(path):
            read.append(path)
            yield frame

    def slow(*_):
        time.sleep(0.1 * (len(ahead) == 2))
        ahead.append(len(read) - len(ahead))

    monkeypatch.setattr(read_ahead, "read_frames", counting)
    monkeypatch.setattr(pool, "_MOST_WAITING_BYTES", budget)
    irdrone.detect(source, on_result=slow, threads=2)
    assert len(ahead) == len(FRAMES)
    assert max(ahead) <= most_ahead


@pytest.mark.parametrize(("source", "kept"), [("in", [f"{n}.png" for n in range(9)]), ("a.mkv", [])])
def test_an_interruption_keeps_what_was_reported_and_nothing_else(detector, tmp_path, source, kept):
    calls = []

    def interrupt(*_):
        calls.append(None)
        if len(calls) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        irdrone.detect(source, detector, jsonl="r.jsonl", out="out", on_result=interrupt)
    assert len((tmp_path / "r.jsonl").read_text().splitlines()) == 9
    assert (sorted(path.name for path in (tmp_path / "out").iterdir()), our_threads()) == (kept, [])


def test_a_full_disk_ends_the_run_with_its_first_fault(detector, monkeypatch):
    def refuse(name, _):
        raise OSError(28, "No space left on device", str(name))

    monkeypatch.setattr(pictures, "_save", refuse)
    with pytest.raises(OSError, match=r"out/0\.png"):
        irdrone.detect("in", detector, out="out")
    assert our_threads() == []


def test_the_file_after_an_abandoned_video_gets_its_own_frames(detector, tmp_path):
    (tmp_path / "clips").mkdir(), (tmp_path / "out").mkdir(), (tmp_path / "out" / "clips").touch()
    (tmp_path / "a.mkv").rename("clips/a.mkv")
    seen = []
    sources = ["in/0.png", "clips", "in/7.png"]
    summary = irdrone.detect(sources, detector, out="out", on_result=lambda _, frame, __: seen.append(frame.pixels))
    assert len(summary.errors) == 1
    np.testing.assert_array_equal(seen, [FRAMES[0], FRAMES[0], FRAMES[7]])


def test_settings_go_with_a_model_and_not_with_a_detector(detector):
    assert [irdrone.detect("in/0.png", conf=conf).detections for conf in (None, 1.0)] == [1, 0]
    with pytest.raises(irdrone.UsageError, match="conf goes with a model"):
        irdrone.detect("in/0.png", detector, conf=1.0)


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (None, 1)])
def test_the_command_stops_quietly_on_a_signal_or_a_closed_pipe(tmp_path, stop, status):
    writer = cv2.VideoWriter("long.avi", cv2.VideoWriter.fourcc(*"MJPG"), 20, (160, 128), False)
    for _ in range(1000):  # Its lines are more than a pipe holds, so it cannot end first.
        writer.write(FRAME)
    writer.release()
    command = [sys.executable, "-m", "irdrone", "detect", "long.avi", "--out", "out"]

    def heed_ctrl_c():  # A shell's background job inherits an ignored SIGINT.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        assert [json.loads(process.stdout.readline())["frame"] for _ in range(5)] == list(range(5))
        process.send_signal(stop) if stop else process.stdout.close()
        assert (process.communicate(timeout=60)[1].strip(), process.returncode) == (b"", status)
    assert list((tmp_path / "out").iterdir()) == []
