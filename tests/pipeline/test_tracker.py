"""Tracking in synthetic frames, with the bundled model."""

import numpy as np
import pytest

import irdrone
from irdrone.core import boxes
from irdrone.datasets.synthetic import clutter, overlay
from irdrone.inference.families import scout


def run(detector, frames, **settings):
    tracker = irdrone.Tracker(detector, **settings)
    updates = [tracker.update(frame, index / 25) for index, frame in enumerate(frames)]
    return updates, [event for update in updates for event in update.events if event.event == "alert"]


def ids(updates):
    return {number for update in updates for number in update.found.track_id.tolist()}


@pytest.mark.parametrize(("speed", "pan"), [(0, 0), (4, 0), (-3, 3), (0, 3)])
def test_a_drone_alerts_once_within_a_second(detector, film, sprite, speed, pan):
    updates, (alert,) = run(detector, film(40, lambda t: [(sprite, 150 + speed * t, 80)], lambda t: pan * t))
    assert (alert.label, ids(updates)) == ("drone", {alert.track_id})
    assert alert.time == alert.frame / 25 < 1
    np.testing.assert_allclose(boxes.centres(np.array(alert.xyxy)), (150 + speed * alert.frame, 80), atol=2)


def test_one_picture_repeated_is_a_hovering_drone(detector, film, sprite):
    assert len(run(detector, [*film(1, lambda _: [(sprite, 150, 80)])] * 30)[1]) == 1


@pytest.mark.parametrize("shutter", ["frozen", "compressed", "flat"])
def test_a_track_coasts_through_the_shutter(detector, film, sprite, shutter):
    frames = list(film(55, lambda t: [(sprite, 20 + 5 * t, 80)]))
    rng = np.random.default_rng(0)
    held = np.full_like(frames[0], 90) if shutter == "flat" else frames[21]
    frames[22:37] = [
        held + rng.integers(0, 4 if shutter == "compressed" else 1, held.shape, np.uint8) for _ in range(15)
    ]
    updates, alerts = run(detector, frames)
    assert (ids(updates), len(alerts), len(updates[37].found)) == ({1}, 1, 1)


def test_a_drone_that_vanishes_leaves_no_ghost(detector, film, sprite):
    updates, _ = run(detector, film(50, lambda t: [(sprite, 60 + min(6 * t, 90) + max(9 * t - 315, 0), 80)] * (t < 37)))
    assert len(updates[30].found) == 1
    assert not any(len(update.found) for update in updates[37:])


@pytest.mark.parametrize("pan", [0, 4])
@pytest.mark.parametrize("seed", [100, 101])
def test_burnt_in_text_reticles_and_dead_pixels_raise_nothing(detector, film, pan, seed):
    inked, levels = overlay(seed, 320, 256)
    inked[30, 200] = inked[100, 17] = inked[70:72, 300] = True
    levels[30, 200] = levels[100, 17] = levels[70:72, 300] = 255
    assert run(detector, (np.where(inked, levels, frame) for frame in film(50, pan=lambda t: pan * t)))[1] == []


def test_panning_over_clutter_raises_nothing(detector, film):
    assert run(detector, film(60, pan=lambda t: 5 * t, world=clutter(500, 640, 256)))[1] == []


def test_the_scene_memory_reveals_a_faint_drone_in_clutter(detector, film, sprite):
    frames = list(film(70, lambda t: [(sprite / 6, 40 + 3 * t, 120)], lambda t: t, clutter(501, 640, 256)))
    on, off = (sum(len(it.found) for it in run(detector, frames, motion=motion)[0]) for motion in (True, False))
    assert on > 35 > 2 * off


def test_the_refiner_holds_a_target_that_fades_and_then_lets_go(detector, film, sprite, monkeypatch):
    frames = list(film(100, lambda t: [(sprite * 0.2 * (1 - t / 90) * (t < 90), 30 + 2 * t, 80)]))
    updates, _ = run(detector, frames, motion=False)
    held = [index for index, update in enumerate(updates) if len(update.found)]
    assert len(held) > sum(len(detector(frame)) for frame in frames) + 2
    assert held[-1] < 92

    tracker = irdrone.Tracker(detector, motion=False)
    for index, frame in enumerate(frames[:20]):
        tracker.update(frame, index / 25)
    monkeypatch.setattr(scout, "propose", lambda *_: (np.zeros((0, 4)), np.zeros(0, np.float32)))
    assert [len(tracker.update(frames[index], index / 25).found) for index in range(20, 45)] == [1] * 25


def test_a_second_drone_is_found_at_once_though_not_every_frame_is_searched(detector, film, sprite, monkeypatch):
    scan, scanned = scout.scan, []
    monkeypatch.setattr(scout, "scan", lambda runtime, planes: scanned.append(len(planes)) or scan(runtime, planes))
    updates, _ = run(detector, film(60, lambda t: [(sprite, 40 + 2 * t, 60), *[(sprite, 250, 20 + t)] * (t >= 40)]))
    assert [len(it.found) for it in updates[2:40]] == [1] * 38
    assert [len(it.found) for it in updates[44:]] == [2] * 16
    assert 20 <= scanned.count(256) <= 30


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (60, 80), (61, 83, 3)])
def test_any_frame_size_is_taken(detector, shape):
    rng = np.random.default_rng(0)
    assert run(detector, [rng.integers(90, 99, shape, np.uint8) for _ in range(18)])[1] == []
