import json

import cv2
import numpy as np
import pytest

import irdrone
from irdrone.core.input_rule import InputRule
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.synthetic import scene
from irdrone.media.images import write_image
from irdrone.media.video import read_video

WORLD, (MASK,) = scene(4, 1, 320, 256, (20, 20))
FRAMES = [np.roll(WORLD, step, 1) for step in range(24)]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def film(path, frames=FRAMES):
    path.parent.mkdir(exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 20, (320, 256), False)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def test_every_output_follows_its_format(cli, tmp_path):
    film(tmp_path / "a.mkv")
    status, out, err = cli("track", "a.mkv", "--events", "e.jsonl", "--out", "seen", "--mot", "mot")
    lines, (alert, end) = records(out), records((tmp_path / "e.jsonl").read_text())
    assert status == 0
    assert [(line["frame"], line["time"]) for line in lines] == [(step, step / 20) for step in range(24)]
    assert lines[0]["detections"] == []
    (tracked,) = lines[alert["frame"]]["detections"]
    assert set(tracked) == {"xyxy", "confidence", "label", "track_id", "mask"}
    place = {"source": "a.mkv", "time": alert["frame"] / 20, "frame": alert["frame"], "xyxy": tracked["xyxy"]}
    assert alert == {"event": "alert", "track_id": 1, "label": "drone", "confidence": alert["confidence"], **place}
    assert (end["event"], end["track_id"]) == ("track_ended", 1)
    assert "alert: drone #1" in err
    assert len(list(read_video(tmp_path / "seen" / "a.webm"))) == 24

    film(tmp_path / "mot" / "a.mkv")
    labels = [[(list(it.xyxy), it.track_id) for it in sample.labels] for sample in open_dataset("mot").samples]
    assert labels == [[(it["xyxy"], it["track_id"]) for it in line["detections"]] for line in lines]


def test_a_folder_of_images_is_one_clip(cli, tmp_path):
    (tmp_path / "frames").mkdir()
    for step, frame in enumerate(FRAMES):
        write_image(tmp_path / "frames" / f"{step}.png", frame)
    _, out, _ = cli("track", "frames", "--fps", 20)
    _, same, _ = cli("track", film(tmp_path / "a.mkv"))
    assert [line | {"source": ""} for line in records(out)] == [line | {"source": ""} for line in records(same)]


def test_stacks_and_videos_are_clips_of_their_own_and_a_bad_image_keeps_its_place(cli, tmp_path):
    film(tmp_path / "mix" / "1b.mkv", FRAMES[:2])
    for step in (0, 1, 2, 3):
        write_image(tmp_path / "mix" / f"{step}.png", WORLD)
    (tmp_path / "mix" / "2.png").write_bytes(b"")
    for name in ("a.tif", "b.tif"):
        cv2.imwritemulti(f"mix/{name}", FRAMES[:2])
    status, out, _ = cli("track", "mix")
    assert status == 1
    assert [(it["source"][4:], it["frame"]) for it in records(out)] == [
        *[(f"{step}.png", step) for step in (0, 1, 3)],
        *[(name, step) for name in ("1b.mkv", "a.tif", "b.tif") for step in (0, 1)],
    ]


def test_a_cut_video_fails_and_the_others_are_kept(cli, tmp_path):
    whole = film(tmp_path / "b.mkv").read_bytes()
    (tmp_path / "a.mkv").write_bytes(whole[: len(whole) // 2])
    status, out, err = cli("track", "a.mkv", "b.mkv", "--events", "-", "--mot", "mot")
    assert (status, "error: a.mkv" in err) == (1, True)
    assert [(it["event"], it["track_id"]) for it in records(out) if it["source"] == "b.mkv"] == [
        ("alert", 1),
        ("track_ended", 1),
    ]
    assert [path.name for path in (tmp_path / "mot").iterdir()] == ["b.txt"]


def test_a_quiet_video_clears_old_events(cli, tmp_path):
    film(tmp_path / "a.mkv", [np.full_like(WORLD, 70)] * 3)
    (tmp_path / "e.jsonl").write_text('{"event": "alert"}\n')
    assert cli("track", "a.mkv", "--events", "e.jsonl")[0] == 0
    assert (tmp_path / "e.jsonl").read_text() == ""


@pytest.mark.parametrize(
    "wrong", [("--events", "a.mkv"), ("--events", "x", "--jsonl", "./x"), ("--fps", 0), ("--alert-conf", 2)]
)
def test_a_wrong_call_changes_nothing(cli, tmp_path, wrong):
    before = film(tmp_path / "a.mkv").read_bytes()
    assert cli("track", "a.mkv", *wrong)[:2] == (2, "")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_stills_that_are_too_few_for_an_alert_get_a_message_that_names_the_rate(cli, tmp_path):
    (tmp_path / "frames").mkdir()
    for step in range(10):
        write_image(tmp_path / "frames" / f"{step}.png", np.roll(WORLD, 6 * step, 1))
    told = cli("track", "frames")[2]
    assert ("alert:" in told, "--fps" in told) == (False, True)
    told = cli("track", "frames", "--fps", 1)[2]
    assert (told.count("alert:"), "--fps" in told) == (1, False)


def test_the_input_rule_runs_once_a_frame(tmp_path, monkeypatch):
    prepare, calls = InputRule.prepare, []
    monkeypatch.setattr(InputRule, "prepare", lambda *arguments: calls.append(1) or prepare(*arguments))
    assert irdrone.track(film(tmp_path / "a.mkv")).frames == len(calls) == 24


def test_one_thread_and_two_give_the_same_lines(cli, tmp_path):
    film(tmp_path / "a.mkv")
    one, two = (cli("track", "a.mkv", "--threads", threads)[1] for threads in (1, 2))
    assert one == two
    assert '"track_id": 1' in one
