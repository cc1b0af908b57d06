import cv2
import numpy as np
import pytest

from irdrone.core.errors import InputError
from irdrone.core.input_rule import InputRule
from irdrone.datasets.synthetic import scene

RULE = InputRule()
FRAME = scene(0, width=320, height=256)[0]
RAW = FRAME.astype(np.uint16) + 7000
CLEAN = RULE(RAW).astype(int)


def test_8_bit_frames_pass_unchanged_in_any_channel_layout():
    alpha = np.zeros_like(FRAME)
    for layers in ([FRAME], [FRAME, alpha], [FRAME] * 3, [FRAME] * 3 + [alpha]):
        np.testing.assert_array_equal(RULE(np.dstack(layers)), FRAME)


def test_a_narrow_range_fills_the_levels():
    assert (CLEAN.min(), CLEAN.max()) == (0, 255)
    assert np.corrcoef(CLEAN.ravel(), FRAME.ravel())[0, 1] > 0.999


@pytest.mark.parametrize(
    "stored",
    [
        RAW.astype(">u2"),
        RAW.astype(np.int16) - 7100,
        RAW.astype(np.int64) * 4,
        np.asfortranarray(RAW),
        np.dstack([RAW] * 3),
        FRAME * 0.04 - 5,
        (FRAME * 0.04 + 290).astype(np.float32),
        FRAME / 255,
        FRAME * 1e-9,
        FRAME.astype(np.float16),
    ],
)
def test_units_and_storage_do_not_matter_and_the_input_is_untouched(stored):
    before = stored.copy()
    assert np.abs(RULE(stored) - CLEAN).max() <= 1
    np.testing.assert_array_equal(stored, before)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("bad", [(0, 16383), (np.nan, np.inf, -np.inf), (-9999, -1.7e308)])
@pytest.mark.parametrize("share", [0.0005, 0.01])
def test_dead_pixels_rows_and_columns_are_repaired(seed, bad, share):
    rng = np.random.default_rng(seed)
    damaged = RAW.astype(np.uint16 if min(bad) == 0 else np.float64)
    dead = rng.random(RAW.shape) < share
    dead[0], dead[:, 100], dead[50:52, 60:62], dead[200:203, 30:33] = True, True, True, True
    damaged[dead] = rng.choice(bad) if seed else rng.choice(bad, dead.sum())
    error = np.abs(RULE(damaged) - CLEAN)
    assert error.mean() < 1.5
    assert (error > 60).mean() < 0.0005


@pytest.mark.parametrize("value", [0, 8000, -40.0, np.nan])
def test_a_flat_frame_stays_flat(value):
    assert np.ptp(RULE(np.full((60, 80), value))) == 0


@pytest.mark.parametrize("noise", [0.4, 3, 50])
def test_the_noise_of_an_empty_sky_is_not_stretched(noise):
    sky = np.random.default_rng(0).normal(8000, noise, (256, 320)).round().astype(np.uint16)
    assert RULE(sky).std() < 6


@pytest.mark.parametrize("shape", [(3, 3), (2, 3)])
@pytest.mark.parametrize("contrast", [40, 400, 4000])
def test_a_speck_in_an_empty_sky_is_not_taken_for_dead_pixels(shape, contrast):
    sky = np.random.default_rng(0).normal(8000, 2, (256, 320))
    sky[100 : 100 + shape[0], 100 : 100 + shape[1]] += contrast
    grey = RULE(sky.round().astype(np.uint16))
    assert grey[100:102, 101].min() > np.median(grey) + 40


@pytest.mark.parametrize("fill", [0, 65535])
def test_a_border_of_a_fill_value_does_not_set_the_range(fill):
    assert np.abs(RULE(np.pad(RAW, 30, constant_values=fill))[30:-30, 30:-30] - CLEAN).mean() < 1.5


def with_sun(radius_px):
    rows, columns = np.indices(RAW.shape)
    return RAW + 9000 * np.exp(-(rows**2 + (columns - 160) ** 2) / (2 * radius_px**2))


def with_fire(rows):
    return np.vstack([np.random.default_rng(0).normal(14000, 30, (rows, 320)), RAW[rows:]])


@pytest.mark.parametrize(
    "frame",
    [
        with_sun(4),
        with_sun(9),
        with_fire(2),
        with_fire(8),
        with_fire(50),
        cv2.warpAffine(RAW, np.array([[1, 0, 10.5], [0, 1, 6.5]]), (320, 256)),
        cv2.warpAffine(RAW, cv2.getRotationMatrix2D((160, 128), 8, 1), (320, 256)),
    ],
)
def test_a_sun_a_fire_or_a_blended_border_leaves_the_scene_linear_and_with_contrast(frame):
    raw, grey = frame[60:220, 40:280].ravel(), RULE(frame.astype(np.uint16))[60:220, 40:280].ravel()
    assert np.corrcoef(raw, grey)[0, 1] > 0.99
    assert np.polyfit(raw, grey, 1)[0] > 0.3


def test_a_float_copy_of_a_noiseless_8_bit_frame_keeps_its_bright_targets_whole():
    frame = np.tile(np.arange(40, 60).repeat(16), (256, 1))
    frame[100:110, 100:110], frame[103:107, 103:107] = 150, 250
    assert RULE(frame * 0.1)[[0, 101, 105], [0, 105, 105]].tolist() == [0, 134, 255]


@pytest.mark.parametrize(
    "frame", [np.zeros((0, 5)), np.zeros(5), np.zeros((3, 60, 80)), np.zeros((4, 4), bool), np.zeros((4, 4), complex)]
)
def test_what_is_no_frame_is_refused(frame):
    with pytest.raises(InputError, match="a frame"):
        RULE(frame)


def test_the_pixel_limit_holds_for_arrays():
    with pytest.raises(InputError, match="limit"):
        RULE(np.broadcast_to(np.uint8(0), (8000, 8000)))
