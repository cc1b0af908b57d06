"""Each number of `TrackerConfig` has a scene that goes right with it, and wrong without it."""

from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np
import pytest

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.core.transform import Transform
from irdrone.tracking.alerts import AlertPolicy, assess
from irdrone.tracking.config import TrackerConfig
from irdrone.tracking.manager import TrackManager

CLASSES = "drone", "bird"


class Seen(NamedTuple):
    x: float
    y: float = 200
    strength: float = 1.8
    drone: float = 1.0
    length: float = 12
    brightness: float = 100


def play(config, frames, fps=25, pan=0):
    """The events, as `alert 1` and the like, and each frame's confirmed ids."""
    manager, policy, events, ids = TrackManager(config), AlertPolicy(), [], []
    for index, frame in enumerate(frames):
        x, y, strength, drone, length, brightness = np.array(frame, float).reshape(-1, 6).T
        xyxy = boxes.around(np.column_stack([x, y]), np.column_stack([length, 0.6 * length]))
        scores = np.column_stack([drone, 1 - drone])
        found = Detections(xyxy, strength, scores.argmax(1), None, CLASSES, 512, 640, scores)
        manager.predict(index / fps, Transform(shift=pan))
        tracks = [it.track for it in manager.update(found, strength, [(it, 0) for it in brightness]) if it.track.id]
        for track in tracks:
            if event := policy.decide(track.id, *assess(track, np.array([True, False]))[:2]):
                events.append(f"{event} {track.id}")
        ids.append([track.id for track in tracks])
    return events, ids


def flight(frames, start=100, speed=3, **traits):
    return [[Seen(start + speed * t, **traits)] for t in range(frames)]


def gives(events, frames, **camera):
    return lambda config: play(config, frames, **camera)[0] == events


def ends_with(ids, frames, **camera):
    return lambda config: play(config, frames, **camera)[1][-1] == ids


def crossing(t):
    one, other = Seen(320 + 2 * t, 200), Seen(320 + t, 200)
    return [Seen(320 + 1.5 * t, 200)] if abs(t) < 9 else [one, other]


def exits_by_the_top(x, y):
    return [[Seen(x, y - 4 * t)] for t in range(y // 4)]


GAP = [[]]
BEATING = [[Seen(100 + 3 * t, drone=0.93, brightness=100 + 30 * (t % 2))] for t in range(50)]
# For each number: a value that switches its rule off, and a check of one scene.
RULES = {
    "start_strength": (0, ends_with([], flight(20) + flight(1, 180, strength=0.4))),
    "keep_strength": (0.6, ends_with([1], flight(9) + flight(40, 127, strength=0.4))),
    "hold_strength": (0.65, ends_with([1], flight(9) + flight(9, 127, strength=0.4))),
    "moving_strength": (0.95, gives(["alert 1"], flight(40, strength=0.93))),
    "still_strength": (0.6, gives([], flight(40, speed=0, strength=0.93))),
    "confirm_evidence": (0, ends_with([], flight(4, speed=0, strength=1.1))),
    "confirm_hits": (1, ends_with([], flight(2))),
    "slow_frame_s": (9, ends_with([1], flight(2, speed=20), fps=1)),
    "coast_s": (0, ends_with([1], flight(20) + GAP * 8 + flight(1, 184))),
    "lost_s": (0.7, gives(["alert 1"], flight(30) + GAP * 60 + flight(30, 300))),
    "takeover_diagonals": (1, gives(["alert 1", "alert 2"], flight(30, 20, 1) + GAP * 50 + flight(30, 500, 1))),
    "reentry_diagonals": (
        0.25,
        gives(["alert 1", "alert 2"], exits_by_the_top(300, 120) + GAP * 50 + exits_by_the_top(300, 100)),
    ),
    "same_class": (0, gives(["alert 2"], flight(100, speed=0, drone=0) + GAP * 10 + flight(20, 200, 0))),
    "merged_px": (-99, ends_with([1, 2], [crossing(t) for t in range(-30, 30)])),
    "part_overlap": (1, gives(["alert 1"], [[Seen(99 + t, length=30), Seen(107 + t, length=8)] for t in range(30)])),
    "travel_px": (-4, gives([], [[Seen(100 + t % 3, drone=0.5, length=6)] for t in range(60)])),
    "pan_error": (0, gives([], flight(60, speed=5.4, drone=0.5, length=6), pan=5)),
    "class_memory_s": (999, gives(["alert 1"], flight(250, speed=0, drone=0) + flight(200, speed=0))),
    "clear_s": (0.01, gives([], flight(8))),
    "clear_share": (0, gives([], [[Seen(100, strength=1.8 if t % 2 else 0.9)] for t in range(99)])),
    "wing_beat_nats": (0, lambda config: "alert 1" not in play(config, BEATING)[0]),
    "caution_s": (0, gives(["alert 1"], flight(40))),
    "caution_share": (1.1, gives(["caution 1"], flight(50, drone=0.5))),
    "speck_px": (0, gives(["caution 1"], flight(50, drone=0.05, length=4))),
}


@pytest.mark.parametrize("name", [field.name for field in fields(TrackerConfig)])
def test_a_scene_needs_the_rule(name):
    off, goes_right = RULES[name]
    assert goes_right(TrackerConfig())
    assert not goes_right(replace(TrackerConfig(), **{name: off}))


def test_a_steady_drone_is_not_taken_for_a_beating_bird():
    assert play(TrackerConfig(), flight(50, drone=0.93))[0] == ["alert 1"]


def test_a_plain_bird_gets_no_caution():
    assert play(TrackerConfig(), flight(60, drone=0.05))[0] == []


def test_a_speck_gets_one_caution_and_its_alert_when_it_shows_its_shape():
    frames = flight(50, speed=1, drone=0.5, length=5) + flight(200, 150, 1, length=9)
    assert play(TrackerConfig(), frames)[0] == ["caution 1", "alert 1"]


def test_what_keeps_its_place_in_the_picture_during_a_pan_has_not_travelled():
    assert play(TrackerConfig(), flight(60, speed=0, drone=0.5, length=4), pan=1)[0] == []


def test_a_box_that_takes_in_now_a_part_and_now_the_whole_of_a_fixture_has_not_travelled():
    frames = [[Seen(100 + 14 * (t // 9 % 2), drone=0.5, length=16 + 28 * (t // 9 % 2))] for t in range(99)]
    events, ids = play(TrackerConfig(), frames)
    assert (events, ids[-1]) == ([], [1])


def test_a_new_drone_takes_no_id_from_one_that_comes_back_in_the_same_frame():
    first, second = flight(80, speed=1), flight(80, speed=1, y=300)
    frames = first[:40] + second[40:42] + [b + a for a, b in zip(first[42:], second[42:], strict=True)]
    events, ids = play(TrackerConfig(), frames)
    assert (events, ids[42], ids[-1]) == (["alert 1", "alert 2"], [2, 1], [2, 1])


def test_a_drone_that_leaves_the_picture_and_comes_straight_back_alerts_once():
    away = exits_by_the_top(300, 120)
    assert play(TrackerConfig(), away + GAP * 40 + away[::-1])[0] == ["alert 1"]


@pytest.mark.parametrize("seconds", [5, 60])
def test_a_drone_seen_every_few_seconds_alerts_once(seconds):
    rng = np.random.default_rng(0)
    frames = [[Seen(*rng.uniform(40, 470, 2))] * (t != 9) for t in range(24)]
    assert play(TrackerConfig(), frames, fps=1 / seconds)[0] == ["alert 1"]
