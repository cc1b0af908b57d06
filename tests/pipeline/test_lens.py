"""A covered or blurred lens, and what only looks like one."""

import cv2
import numpy as np
import pytest

from irdrone.pipeline.lens import BLURRED, COVERED, LensMonitor

HEIGHT, WIDTH = 256, 320
NOISE = np.random.default_rng(0).normal(0, 2, (7, HEIGHT, WIDTH))
FLAT = np.full((HEIGHT, WIDTH), 110.0)
SKY = FLAT + np.linspace(-20, 20, HEIGHT)[:, None]
TOWN = SKY.copy()
for x, y, level in np.random.default_rng(0).integers((0, 90, 30), (WIDTH, HEIGHT, 230), (60, 3)):
    TOWN[y : y + 40, x : x + 25] = level
SOFT = cv2.GaussianBlur(TOWN, (0, 0), 8)


def captioned(picture):
    return cv2.putText(np.clip(picture, 0, 255).astype(np.uint8), "12:00:00", (8, 20), 0, 0.6, 255)


def pan(start, to, span_s, axis=0):
    world, size = np.concatenate([to, start], axis), start.shape[axis]
    return lambda time_s: world.take(np.arange(size) + round(size * max(1 - time_s / span_s, 0)), axis)


def play(*acts, sees_target=False):
    """The fault at the end of each act: a picture, or a function from time to one, and its length in seconds."""
    monitor, faults, index = LensMonitor(), [], 0
    for picture, length_s in acts:
        for step in range(5 * length_s):
            frame = (picture(step / 5) if callable(picture) else picture) + NOISE[index % len(NOISE)]
            monitor.update(np.clip(frame, 0, 255).astype(np.uint8), index / 5, sees_target)
            index += 1
        faults.append(monitor.fault)
    return faults


@pytest.mark.parametrize(
    ("scene", "spoilt", "reason"),
    [
        pytest.param(TOWN, FLAT, COVERED, id="covered"),
        pytest.param(SKY, FLAT, COVERED, id="a sky covered"),
        pytest.param(TOWN, SOFT, BLURRED, id="blurred"),
        pytest.param(captioned(TOWN), captioned(FLAT), COVERED, id="covered behind text"),
        pytest.param(captioned(TOWN), captioned(SOFT), BLURRED, id="blurred behind text"),
    ],
)
def test_a_fault_lasts_until_the_scene_is_back(scene, spoilt, reason):
    assert play((scene, 2), (spoilt, 15), (scene, 2)) == [None, (reason, 2), None]


def test_a_lens_that_goes_soft_over_seconds():
    assert play((TOWN, 1), (lambda time_s: cv2.GaussianBlur(TOWN, (0, 0), 0.1 + time_s), 8))[-1].reason == BLURRED


def test_a_camera_that_pans_can_be_covered_too():
    assert play((pan(TOWN, TOWN, 20, 1), 8), (FLAT, 2)) == [None, (COVERED, 8)]


@pytest.mark.parametrize("sky", [SKY, FLAT], ids=["graded", "flat"])
@pytest.mark.parametrize(("span_s", "axis"), [(1, 0), (4, 0), (4, 1), (30, 0)])
def test_a_pan_to_an_empty_sky_is_no_fault(sky, span_s, axis):
    assert play((TOWN, 4), (pan(TOWN, sky, span_s, axis), span_s + 2)) == [None, None]


@pytest.mark.parametrize(
    ("before", "after"),
    [(FLAT, FLAT), (SKY, SKY), (TOWN, SKY), (TOWN, TOWN / 3 + 60), (TOWN, 255 - TOWN)],
    ids=["always flat", "always a sky", "a cut to a sky", "less gain", "black hot"],
)
def test_no_fault(before, after):
    assert play((before, 2), (after, 4)) == [None, None]


def test_a_sky_that_a_hot_target_flattens_is_not_covered():
    assert play((SKY, 2), (FLAT, 6), sees_target=True) == [None, None]


def test_clouds_that_leave_a_vignette_and_text_behind_are_no_blur():
    y, x = np.mgrid[-1 : 1 : HEIGHT * 1j, -1 : 1 : WIDTH * 1j]
    vignette = 60 + 70 * (x**2 + y**2)
    clouds = 20 * cv2.GaussianBlur(NOISE[0], (0, 0), 2)
    assert play((captioned(vignette + clouds), 4), (captioned(vignette), 2)) == [None, None]
