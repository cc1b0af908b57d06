"""Camera motion and the scene memory, on synthetic frames."""

import numpy as np
import pytest

from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO, InputRule
from irdrone.core.resample import shrink
from irdrone.core.transform import Transform
from irdrone.datasets.synthetic import clutter, overlay
from irdrone.inference.camera_motion import CameraMotion
from irdrone.inference.scene import SceneMemory

SKY = np.full((256, 640), 60, np.uint8)
NO_BOXES = np.zeros((0, 4))


def motions(frames):
    key, *later = (shrink(frame, 2) for frame in frames)
    return list(map(CameraMotion(key, NO_BOXES).measure, later))


def residuals(frames, held=lambda _: NO_BOXES):
    """In grey levels, or None."""
    memory, found = SceneMemory(), []
    for index, frame in enumerate(frames):
        memory.update(InputRule().prepare(frame), index / 25, held(index), held(index))
        residual = memory.residual()
        found.append(None if residual is None else (residual - float(RESIDUAL_ZERO)) / RESIDUAL_GAIN)
    return found


@pytest.mark.parametrize("seed", range(8))
def test_camera_motion_is_measured_to_a_fraction_of_a_pixel(seed):
    rng = np.random.default_rng(seed)
    true = Transform(np.exp(complex(*rng.normal(0, 0.005, 2))), complex(*rng.uniform(-15, 15, 2)))
    frame = clutter(seed)
    (motion,) = motions([frame, true.warp(frame, frame)])
    assert max(abs(motion(point) - true(point)) for point in (100 + 100j, 540 + 400j)) < 0.4
    assert true.then(true.inverse())(7 + 9j) == pytest.approx(7 + 9j)


@pytest.mark.parametrize("seed", range(30))
def test_a_plain_shift_warps_as_any_transform_does(seed):
    rng = np.random.default_rng(seed)
    image, fill = clutter(0, 60, 40) // 2 + 1, np.zeros(rng.integers(1, 70, 2), np.uint8)
    shift = complex(*rng.normal(0, 25, 2).round(seed % 3))
    quick, general = (Transform(turn, shift).warp(image, fill).astype(int) for turn in (1, 1 + 1e-12))
    assert quick.shape == fill.shape
    assert np.abs(quick - general)[(quick > 0) & (general > 0)].max(initial=0) <= 2
    assert np.count_nonzero((quick > 0) != (general > 0)) <= 2 * sum(fill.shape)


def test_burnt_in_text_does_not_hide_a_pan(film):
    inked, levels = overlay(0, 320, 256)
    inked[170:] = False
    found = motions(np.where(inked, levels, frame) for frame in film(6, pan=lambda t: 4 * t))
    assert max(abs(motion(160 + 200j) - (156 - 4 * t + 200j)) for t, motion in enumerate(found)) < 0.5


@pytest.mark.parametrize("count", [1, 20])
def test_drones_in_an_empty_sky_are_not_the_scene(film, sprite, count):
    def formation(t):
        return [(sprite, 30 + 55 * (it % 5) + 4 * t, 40 + 50 * (it // 5)) for it in range(count)]

    assert motions(film(5, formation, world=SKY)) == [Transform()] * 4


@pytest.mark.parametrize("pan", [0, 3])
def test_the_residual_holds_what_moves_and_not_where_it_was(film, sprite, pan):
    ground = clutter(3, 640, 256) // 2
    found = residuals(film(70, lambda t: [(sprite / 4, 30 + 3 * t, 120)], lambda t: pan * t, ground))
    assert [it is None for it in found[:7]] == [True] * 5 + [False] * 2
    for t in range(45, 70):
        target = np.s_[108:132, 15 + 3 * t : 45 + 3 * t]
        assert found[t][target].max() > 0.7 * sprite.max() / 4
        found[t][target] = 0
        assert np.abs(found[t]).max() < 0.35 * sprite.max() / 4


def test_gain_control_leaves_little(film):
    frames = film(60, world=clutter(4, 640, 256) // 2)
    assert np.abs(residuals(frame + t // 2 for t, frame in enumerate(frames))[5:]).max() < 12


def test_burnt_in_text_leaves_little_during_a_pan(film):
    inked, levels = overlay(1, 320, 256)
    frames = film(60, pan=lambda t: 2 * t, world=clutter(4, 640, 256) // 2)
    assert np.percentile(np.abs(residuals(np.where(inked, levels, frame) for frame in frames)[-1][inked]), 75) < 5


def test_a_cut_to_another_scene_is_unknown_and_then_learned(film):
    found = residuals([*film(20, world=clutter(1, 320, 256)), *film(20, world=clutter(2, 320, 256))])
    assert [t for t, it in enumerate(found) if it is None] == [*range(5), *range(20, 25)]
    assert np.abs(found[25:]).max() < 12


def test_a_target_that_stops_fades_unless_it_is_held(film, sprite):
    def x(t):
        return 40 + 6 * min(t, 25)

    def box(t):
        return np.array([[x(t - 1) - 11, 73, x(t - 1) + 11, 87]] * (t > 8)).reshape(-1, 4)

    frames = list(film(110, lambda t: [(sprite / 4, x(t), 80)]))
    assert residuals(frames)[-1].max() < 9
    assert residuals(frames, box)[-1][70:90, 175:205].max() > 0.7 * sprite.max() / 4


def test_raw_counts_are_subtracted_before_they_are_squeezed(film):
    rng = np.random.default_rng(0)
    ground = np.linspace(1000, 5000, 256)[:, None] + rng.normal(0, 5, (30, 256, 320))
    ground[-1, 40:44, 100:104] += 100
    frames = ground.astype(np.uint16)
    levels = InputRule()(frames[-1]).astype(float)
    assert residuals(frames)[-1][40:44, 100:104].mean() > 3 * (
        levels[40:44, 100:104].mean() - levels[40:44, :90].mean()
    )


@pytest.mark.parametrize("pan", [0, 3])
def test_the_residual_around_a_box_is_that_of_the_whole_frame(film, sprite, pan):
    memory = SceneMemory()
    for t, frame in enumerate(
        film(30, lambda t: [(sprite / 4, 30 + 6 * t, 120)], lambda t: pan * t, clutter(3, 640, 256))
    ):
        memory.update(InputRule().prepare(frame), t / 25)
    part, whole = memory.residual(np.array([[194.0, 113, 214, 127]])).astype(int), memory.residual()
    assert np.abs(part - whole)[98:142, 182:226].max() <= 2 * RESIDUAL_GAIN
    assert (part[:, :140] == RESIDUAL_ZERO).all()


def test_a_camera_may_fill_the_same_array_again(film, sprite):
    frames, buffer = list(film(12, lambda t: [(sprite, 40 + 9 * t, 80)])), np.empty((256, 320), np.uint8)
    refilled = residuals(np.copyto(buffer, frame) or buffer for frame in frames)
    np.testing.assert_array_equal(refilled[5:], residuals(frames)[5:])
