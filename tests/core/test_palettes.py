import cv2
import numpy as np
import pytest

from irdrone.core.input_rule import InputRule
from irdrone.datasets.synthetic import scene

RULE = InputRule()
RAINBOWS = [cv2.COLORMAP_JET, cv2.COLORMAP_RAINBOW, cv2.COLORMAP_TURBO]
IRONBOW_STOPS = "000000 8c0020 9d0082 8c0fc3 3244e2 0078f3 00b2fe 3ce4ff f6ffff"  # In OpenCV's order of channels.
IRONBOW = cv2.resize(np.frombuffer(bytes.fromhex(IRONBOW_STOPS), np.uint8).reshape(-1, 1, 3), (1, 256))


def levels(seed):
    """A scene with a small target that is hotter than any rainbow's brightest colour."""
    frame = scene(seed, 0, 320, 256)[0].clip(0, 235)
    frame[100:106, 100:110] = 235
    return frame


def painted(grey, palette):
    return cv2.applyColorMap(grey, palette)[..., ::-1]


def luminance(rgb):
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


@pytest.mark.parametrize("palette", RAINBOWS)
@pytest.mark.parametrize("seed", range(3))
def test_a_rainbow_gives_its_levels_also_after_jpeg_and_under_an_overlay(palette, seed):
    grey = levels(seed)
    overlaid = cv2.applyColorMap(grey, palette)
    overlaid[200:] = 0
    cv2.putText(overlaid, "MAX 41.5 C", (10, 230), cv2.FONT_HERSHEY_SIMPLEX, 1, (255, 255, 255), 2)
    jpeg = cv2.imdecode(cv2.imencode(".jpg", overlaid, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR_RGB)
    for frame in (painted(grey, palette), np.dstack([painted(grey, palette), grey]), jpeg):
        found = RULE(frame)
        assert cv2.absdiff(found, grey)[:190].mean() < 3
        assert abs(np.median(found[101:105, 101:109]) - 235) < 20


@pytest.mark.parametrize("palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_HOT, cv2.COLORMAP_VIRIDIS, cv2.COLORMAP_BONE])
@pytest.mark.parametrize("seed", range(3))
def test_palettes_that_brighten_with_heat_keep_their_luminance(palette, seed):
    frame = painted(levels(seed), palette)
    np.testing.assert_array_equal(RULE(frame), luminance(frame))


@pytest.mark.parametrize("palette", [IRONBOW, cv2.COLORMAP_INFERNO], ids=["ironbow", "inferno"])
@pytest.mark.parametrize("warmth", range(140, 220, 10))
def test_a_warm_scene_with_a_cold_patch_is_no_rainbow(palette, warmth):
    grey = np.tile(np.arange(warmth, warmth + 40, dtype=np.uint8), (40, 1))
    grey[:4] = 60
    frame = painted(grey, palette)
    np.testing.assert_array_equal(RULE(frame), luminance(frame))


def test_a_blue_sky_a_coloured_mark_and_random_colours_are_no_palette():
    sky = np.linspace((50, 110, 205), (110, 160, 230), 256).astype(np.uint8)[:, None].repeat(320, axis=1)
    marked = np.dstack([levels(0)] * 3)
    marked[:40] = (255, 0, 0)
    for frame in (sky, marked, np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)):
        np.testing.assert_array_equal(RULE(frame), luminance(frame))


def test_hsv_is_told_from_the_rainbow_by_its_cyan():
    ramp = np.tile(np.arange(20, 220, dtype=np.uint8), (40, 1))
    assert cv2.absdiff(RULE(painted(ramp, cv2.COLORMAP_HSV)), ramp).mean() < 2


def test_a_model_that_takes_colour_keeps_it():
    frame = painted(levels(0), cv2.COLORMAP_JET)
    np.testing.assert_array_equal(InputRule(colour=True)(frame), frame)
