import numpy as np
import pytest

from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.media.drawing import annotate
from irdrone.media.text import can_draw, shorten, text_width


def detections(xyxy, height, width, masks=True, name="drone"):
    xyxy = np.array(xyxy, int).reshape(-1, 4)
    crops = tuple(Mask(x1, y1, np.ones((y2 - y1, x2 - x1), bool)) for x1, y1, x2, y2 in xyxy.tolist())
    confidence = np.linspace(0.9, 0.3, len(xyxy), dtype=np.float32)
    class_id = np.zeros(len(xyxy), int)
    return Detections(xyxy.astype(np.float32), confidence, class_id, crops if masks else None, (name,), height, width)


def swarm(count):
    """A black 640×512 scene in which target N is a 6 px square of level 101 + N."""
    picture, xyxy = np.zeros((512, 640), np.uint8), []
    for index in range(count):
        x, y = 30 + index % 10 * 60, 30 + index // 10 * 48
        picture[y : y + 6, x : x + 6] = 101 + index
        xyxy.append([x, y, x + 6, y + 6])
    return picture, detections(xyxy, 512, 640)


def levels_in_panel(drawn):
    panel = drawn[:, 640:]
    grey = panel[(panel[..., 0] == panel[..., 1]) & (panel[..., 1] == panel[..., 2])][:, 0]
    return [level for level in np.flatnonzero(np.bincount(grey) >= 36 * 25).tolist() if level]


@pytest.mark.parametrize("count", [0, 1, 2, 30, 100])
def test_every_target_is_left_visible_and_gets_an_inset(count):
    picture, found = swarm(count)
    before = picture.copy()
    drawn = annotate(picture, found)
    assert levels_in_panel(drawn) == list(range(101, 101 + count))
    assert (drawn[:512, :640][picture > 0] == picture[picture > 0, None]).all()
    assert (drawn[:512, :640] != picture[..., None]).any() == bool(count)
    np.testing.assert_array_equal(picture, before)


def test_video_insets_go_to_the_most_confident():
    assert levels_in_panel(annotate(*swarm(30), fixed_size=True)) == [101, 102, 103]


def test_the_mask_outline_hugs_the_target_in_its_inset():
    picture, found = swarm(1)
    panel = annotate(picture, found)[:, 640:]
    target = np.argwhere((panel == 101).all(2))
    outline = np.argwhere((panel[..., 0] == 0) & (panel[..., 1] > 200))
    np.testing.assert_array_equal([outline.min(0), outline.max(0)], [target.min(0) - 1, target.max(0) + 1])
    panel = annotate(picture, detections(found.xyxy, 512, 640, masks=False))[:, 640:]
    assert not ((panel[..., 0] == 0) & (panel[..., 1] > 200)).any()


def test_a_small_frame_is_enlarged_without_blur():
    picture = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
    drawn = annotate(picture, detections([], 60, 80))
    np.testing.assert_array_equal(drawn[:420, :560], picture.repeat(7, 0).repeat(7, 1))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (60, 80), (257, 321), (8, 1500), (1500, 8), (2160, 3840)])
def test_any_boxes_draw_and_fixed_size_depends_on_the_frame_alone(height, width):
    rng, picture, shapes = np.random.default_rng(height), np.zeros((height, width), np.uint8), set()
    for count in (0, 1, 9):
        corners = np.sort(rng.integers(0, [width + 1, height + 1], (count, 2, 2)), 1)
        found = detections(corners, height, width, masks=height < 2000, name="无人机 " * count)
        shapes.add(annotate(picture, found, "a/b\n\udcff " * 20 * count, fixed_size=True).shape)
        drawn = annotate(picture, found)
        assert (drawn.dtype, drawn.shape[2], drawn.flags.c_contiguous) == (np.uint8, 3, True)
    assert len(shapes) == 1


def test_non_ascii_names_are_drawn_as_themselves():
    picture, found = swarm(1)
    pictures = [annotate(picture, detections(found.xyxy, 512, 640, name=name)) for name in ("дрон", "птах", "????")]
    assert len({drawn.tobytes() for drawn in pictures}) == 3
    assert can_draw("Vögel дрон")
    assert not can_draw("\U00013000")


def test_shortened_text_fits_and_keeps_both_ends():
    text = "site/north tower/2024/flight 12.mp4"
    assert shorten(text, 13, 1000) == text
    assert all(text_width(shorten(text, 13, width), 13) <= width for width in range(0, 260, 7))
    short = shorten(text, 13, 120)
    assert (short[:4], short[-4:], "…" in short) == ("site", ".mp4", True)
