"""Tracking from boxes alone."""

import numpy as np
import pytest

import irdrone
from irdrone.core import boxes


def seen(detector, centres, confidence=0.9, label="drone", size=(8, 6), shape=(512, 640)):
    classes = detector.card.classes
    xyxy = boxes.around(np.array(centres, np.float32).reshape(-1, 2), np.array(size, np.float32))
    class_id = np.full(len(xyxy), classes.index(label))
    return irdrone.Detections(xyxy, np.full(len(xyxy), confidence), class_id, None, classes, *shape)


def run(detector, frames, fps=25, **settings):
    tracker = irdrone.Tracker(detector, **settings)
    updates = [tracker.update_detections(found, index / fps) for index, found in enumerate(frames)]
    return updates, [event for update in updates for event in update.events] + list(tracker.finish())


def story(events):
    return [(event.event, event.track_id) for event in events]


@pytest.mark.parametrize("seed", range(10))
def test_a_tiny_fast_target_keeps_one_id(detector, seed):
    rng = np.random.default_rng(seed)
    course = 20 * np.exp(2j * np.pi * rng.random()) * np.arange(-11, 12) + 320 + 256j
    path = np.rint(np.column_stack([course.real, course.imag]) + rng.normal(0, 0.5, (23, 2)))
    updates, events = run(detector, [seen(detector, point) for point in path])
    assert [update.found.track_id.tolist() for update in updates] == [[]] * 2 + [[1]] * 21
    assert story(events) == [("alert", 1), ("track_ended", 1)]


@pytest.mark.parametrize("speed", [2, 6, 20])
@pytest.mark.parametrize("slope", [0, 0.5])
@pytest.mark.parametrize("same_way", [False, True])
def test_two_that_cross_keep_their_ids_though_seen_as_one(detector, speed, slope, same_way):
    frames, reach = [], max(12, 30 // speed)
    for step in range(-reach, reach + 1):
        one = np.array([320 + speed * step, 256 + slope * speed * step])
        other = np.array([320 + speed * step * (0.5 if same_way else -1), 256 - slope * speed * step])
        frames.append(seen(detector, [(one + other) / 2] if np.abs(one - other).max() < 5 else [one, other]))
    updates, events = run(detector, frames)
    assert updates[3].found.track_id.tolist() == updates[-1].found.track_id.tolist() == [1, 2]
    assert [event.event for event in events].count("alert") == 2


@pytest.mark.parametrize(("gap", "ids"), [(5, [1]), (60, [1]), (150, [1, 2])])
def test_a_drone_that_is_missed_for_a_while_alerts_once(detector, gap, ids):
    path = [[] if 30 <= step < 30 + gap else [(50 + 2 * step, 200)] for step in range(60 + gap)]
    _, events = run(detector, [seen(detector, centres) for centres in path])
    assert story(events) == [(name, number) for number in ids for name in ("alert", "track_ended")]


def test_a_jolt_of_the_camera_is_no_second_drone(detector):
    _, events = run(detector, [seen(detector, [(100 + step + 90 * (step > 30), 200)]) for step in range(60)])
    assert story(events) == [("alert", 1), ("track_ended", 1)]


def test_a_second_drone_has_its_own_alert(detector):
    path = [[(100 + step, 200), *([(130, 230)] if step > 30 else [])] for step in range(70)]
    _, events = run(detector, [seen(detector, centres) for centres in path])
    assert story(events)[:2] == [("alert", 1), ("alert", 2)]


def test_a_drone_far_from_a_lost_one_has_its_own_alert(detector):
    path = [[(600, 30)]] * 30 + [[]] * 50 + [[(40, 400)]] * 30
    assert story(run(detector, [seen(detector, it) for it in path])[1])[:2] == [("alert", 1), ("alert", 2)]


def test_a_drone_does_not_join_a_lost_birds_track(detector):
    bird, drone = seen(detector, [(300, 100)], label="bird"), seen(detector, [(400, 100)])
    assert story(run(detector, [bird] * 100 + [seen(detector, [])] * 10 + [drone] * 25)[1])[0] == ("alert", 2)


def test_a_gap_in_time_ends_the_tracks(detector):
    tracker, found = irdrone.Tracker(detector), seen(detector, [(50, 50)])
    updates = [tracker.update_detections(found, t / 25 + 6 * (t >= 30)) for t in range(60)]
    assert story(event for it in updates for event in it.events) == [("alert", 1), ("track_ended", 1), ("alert", 2)]


def test_a_high_threshold_leaves_room_to_alert(detector):
    strict = irdrone.Detector(conf=0.8)
    assert story(run(strict, [seen(detector, [(50, 50)], 0.85)] * 30)[1])[0] == ("alert", 1)


def test_weak_detections_hold_a_track_and_start_none(detector):
    weak = 0.4 * detector.conf
    updates, _ = run(detector, [seen(detector, [(9 + 3 * t, 99)], 0.9 if t < 9 else weak) for t in range(40)])
    assert all(len(update.found) for update in updates[2:])
    assert run(detector, [seen(detector, [(9 + 3 * t, 99)], weak) for t in range(40)])[1] == []


def test_scattered_false_detections_raise_nothing(detector):
    rng = np.random.default_rng(0)
    frames = [seen(detector, rng.uniform(0, 512, (rng.poisson(0.5), 2)), 0.7) for _ in range(1500)]
    assert "alert" not in {event.event for event in run(detector, frames)[1]}


def test_a_bird_with_a_few_drone_frames_is_a_bird(detector):
    frames = [seen(detector, [(9 + 5 * t, 99)], label="bird" if t % 4 else "drone") for t in range(80)]
    updates, events = run(detector, frames)
    assert {label for update in updates for label in update.found.labels} == {"bird"}
    assert [(event.event, event.label) for event in events] == [("track_ended", "bird")]


def test_a_slow_camera_still_tracks(detector):
    updates, events = run(detector, [seen(detector, [(40 + 60 * t, 300 - 3 * t * t)]) for t in range(9)], fps=1.5)
    assert all(update.found.track_id.tolist() == [1] for update in updates[1:])
    assert story(events) == [("alert", 1), ("track_ended", 1)]


def test_a_change_of_resolution_ends_the_tracks(detector):
    frames = [seen(detector, [(50 + t, 50)], shape=(512, 640) if t < 30 else (256, 320)) for t in range(60)]
    assert story(run(detector, frames)[1]) == [("alert", 1), ("track_ended", 1), ("alert", 2), ("track_ended", 2)]


@pytest.mark.parametrize("time_s", [4.9, float("nan"), float("inf")])
def test_time_must_go_forward(detector, time_s):
    tracker = irdrone.Tracker(detector)
    tracker.update_detections(seen(detector, []), 5)
    with pytest.raises(irdrone.UsageError, match="time"):
        tracker.update_detections(seen(detector, []), time_s)
