"""Kinds of scene that are hard for a tracker, in synthetic frames, with the bundled model."""

import cv2
import numpy as np
import pytest

import irdrone
from irdrone.core import boxes
from irdrone.core.resample import resample
from irdrone.datasets.pasting import paste
from irdrone.datasets.synthetic import clutter, scene, texture

SKY = np.full((256, 640), 60, np.uint8)


def raised(detector, frames, fps=25, names=("alert",)):
    tracker = irdrone.Tracker(detector)
    updates = (tracker.update(frame, index / fps) for index, frame in enumerate(frames))
    return [event for update in updates for event in update.events if event.event in names]


def field(seed=0):
    rng = np.random.default_rng(seed)
    return np.clip(100 + 9 * texture(rng, 640, 256, 40, 3), 0, 255).astype(np.uint8)


def swaying(sprite, t):
    return resample(np.pad(sprite, 2), np.sin(t / 4), 0.5 * np.cos(t / 5), 1, *np.add(sprite.shape[::-1], 4))


@pytest.mark.parametrize("counts", [200, 400])
def test_a_faint_drone_over_warm_ground_in_16_bit_video(detector, sprite, counts):
    rng, drone = np.random.default_rng(0), cv2.resize(sprite, None, fx=1.2, fy=1.2) * counts / sprite.max()
    world = np.full((256, 320), 450.0)
    world[150:] = 2200 + 14 * clutter(2, 320, 106).astype(float)

    def frame(t):
        counts = world + rng.normal(0, 8, world.shape)
        counts[60 : 60 + drone.shape[0], 30 + 4 * t : 30 + 4 * t + drone.shape[1]] += drone
        return counts.astype(np.uint16)

    assert len(raised(detector, map(frame, range(50)))) == 1


@pytest.mark.parametrize("gap", [0, 12])
@pytest.mark.parametrize("pan", [0, 3])
def test_a_drone_that_the_camera_keeps_under_its_reticle(detector, film, sprite, gap, pan):
    frames = list(
        film(60, lambda t: [(sprite, 160 + round(3 * np.sin(t / 6)), 80 + t // 7 % 3 - 1)], lambda t: pan * t)
    )
    for frame in frames:
        frame[80, 110 : 160 - gap] = frame[80, 160 + gap : 210] = 255
        frame[30 : 80 - gap, 160] = frame[80 + gap : 130, 160] = 255
    assert len(raised(detector, frames)) == 1


def test_five_drones_that_leave_by_the_top_one_after_another(detector, film, sprite):
    frames = film(500, lambda t: [(sprite, 160, 100 - 3 * (t % 100))] * (t % 100 < 40))
    assert [it.track_id for it in raised(detector, frames)] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("count", [10, 20])
@pytest.mark.parametrize("world", [SKY, scene(7, 0, 640, 256)[0]])
def test_a_formation_is_no_pan(detector, film, sprite, count, world):
    small = cv2.resize(sprite, None, fx=0.65, fy=0.65, interpolation=cv2.INTER_AREA)

    def formation(t):
        return [(small, 20 + 40 * (it % 5) + 2 * t, 25 + 36 * (it // 5)) for it in range(count)]

    assert len(raised(detector, film(50, formation, world=world))) == count


@pytest.mark.parametrize("place", ["over a field", "on a pole", "in front of a pole"])
def test_a_drone_that_hovers_and_sways_from_the_first_frame(detector, film, sprite, place):
    world = field() if place == "over a field" else SKY.copy()
    if "pole" in place:
        world[100 * (place == "on a pole") :, 159:162] = 130
    frames = film(75, lambda t: [(swaying(sprite, t) * 0.8, 160, 100)], world=cv2.GaussianBlur(world, (0, 0), 0.6))
    assert len(raised(detector, frames)) == 1


@pytest.mark.parametrize("top", [100, 40])
@pytest.mark.parametrize("pan", [0, 2])
def test_a_fixture_on_a_mast_raises_nothing(detector, film, sprite, top, pan):
    world = scene(7, 0, 640, 256)[0]
    world[top:, 219:222] += 40
    world = paste(
        cv2.GaussianBlur(world, (0, 0), 0.5), sprite * 0.7, 220 - sprite.shape[1] // 2, 100 - len(sprite) // 2
    )
    assert raised(detector, film(75, pan=lambda t: pan * t, world=world), names=("alert", "caution")) == []


def test_compression_makes_only_the_drone_alert_beside_a_mast(detector, film, sprite):
    world = scene(7, 0, 640, 256)[0]
    world[60:, 249:251] += 15
    world = paste(world, sprite * 0.5, 250 - sprite.shape[1] // 2, 80)
    frames = film(75, lambda t: [(sprite, 60 + t, 40)], lambda t: t, world)
    squeezed = (cv2.imdecode(cv2.imencode(".jpg", it, [cv2.IMWRITE_JPEG_QUALITY, 40])[1], 0) for it in frames)
    (alert,) = raised(detector, squeezed)
    np.testing.assert_allclose(boxes.centres(np.array(alert.xyxy)), (60 + alert.frame, 40), atol=3)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_camera_on_its_side_or_upside_down(detector, film, sprite, turns):
    assert len(raised(detector, (np.rot90(it, turns) for it in film(40, lambda t: [(sprite, 80 + 2 * t, 80)])))) == 1


@pytest.mark.parametrize("peak", [50, 150])
@pytest.mark.parametrize("blur", [1.5, 3])
def test_a_lone_cloud_that_drifts(detector, film, peak, blur):
    cloud = cv2.GaussianBlur(
        cv2.ellipse(np.zeros((50, 120), np.float32), ((30, 25), (35, 13), 0), peak, -1), (0, 0), blur
    )
    frames = film(100, lambda t: [(resample(cloud, -t / 8, 0, 1, 120, 50), 160, 80)], world=SKY)
    assert raised(detector, frames, names=("alert", "caution")) == []


def test_one_frame_in_five_seconds(detector, film, sprite):
    frames = film(24, lambda t: [(sprite, 160 + round(120 * np.sin(t)), 60 + 3 * t)])
    assert len(raised(detector, frames, fps=0.2)) == 1


@pytest.mark.parametrize("pan", [0, 1])
def test_a_speck_that_crosses_the_ground_is_announced(detector, film, pan):
    speck = 45 * cv2.getGaussianKernel(7, 0.8) @ cv2.getGaussianKernel(7, 0.8).T * 4
    frames = film(75, lambda t: [(speck, 60 + 2 * t, 120)], lambda t: pan * t, field())
    first, *_ = events = raised(detector, frames, names=("alert", "caution"))
    assert {it.track_id for it in events} == {first.track_id}
    np.testing.assert_allclose(boxes.centres(np.array(first.xyxy)), (60 + 2 * first.frame, 120), atol=2)


def test_a_small_drone_that_stops_over_the_ground_is_kept(detector, film, sprite):
    small, tracker = (
        cv2.resize(sprite, None, fx=0.3, fy=0.3, interpolation=cv2.INTER_AREA) / 3,
        irdrone.Tracker(detector),
    )
    frames = film(150, lambda t: [(small, 60 + 2 * min(t, 40), 120)], world=field())
    assert [tracker.update(frame, t / 25).found.track_id.tolist() for t, frame in enumerate(frames)][30:] == [[1]] * 120
