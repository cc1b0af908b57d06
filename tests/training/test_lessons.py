from pathlib import Path

import numpy as np
import pytest
import torch

from irdrone.core import boxes
from irdrone.core.input_rule import InputRule
from irdrone.core.masks import Mask
from irdrone.core.resample import resample
from irdrone.core.scout_geometry import WINDOW, Window, find_peaks
from irdrone.datasets.records import Label, Sample
from irdrone.training.augment import Look, View
from irdrone.training.crops import Crops
from irdrone.training.frame_store import FrameStore
from irdrone.training.heatmaps import paint_targets
from irdrone.training.optimiser import orthogonalise
from irdrone.training.poles import with_pole


def crops_of_a_bright_shape(tmp_path, length, **traits):
    """An L, which no flip maps onto itself."""
    full = np.zeros((400, 500), bool)
    full[100 : 100 + length // 2, 130 : 130 + length] = True
    full[100 : 100 + length // 4, 130 : 130 + length // 2] = False
    label = Label((130, 100, 130 + length, 100 + length // 2), 1, Mask.from_full(full).to_rle(400, 500), **traits)
    frame = Sample("a", Path("a"), 500, 400, (label,)), np.where(full, 200, 60).astype(np.uint8)
    return Crops(FrameStore([frame], InputRule(), tmp_path), [(label,)], 1)


@pytest.mark.parametrize("length", [12, 40, 250])
def test_windows_show_the_target_where_their_box_and_mask_say(tmp_path, length):
    lesson = crops_of_a_bright_shape(tmp_path, length).windows(np.random.default_rng(length), 60, 0)
    pairs = zip(lesson.pixels, lesson.mask, strict=True)
    assert np.percentile([abs(np.corrcoef(pixels.ravel(), mask.ravel())[0, 1]) for pixels, mask in pairs], 15) > 0.9
    for box, mask in zip(lesson.box, lesson.mask, strict=True):
        tight = Mask.from_full(mask > 0.45)
        seen = (tight.x, tight.y, tight.x + tight.pixels.shape[1], tight.y + tight.pixels.shape[0])
        np.testing.assert_allclose(seen, np.clip(box + WINDOW / 2, 0, WINDOW), atol=1.1)
    assert set(lesson.class_id) == {1}


@pytest.mark.parametrize("seed", range(30))
def test_only_a_joined_pole_ends_in_its_target_and_any_shows_in_the_window(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(6, 24))
    patch, box = np.full((120, 120), 40, np.uint8), np.array([50, 40, 50 + width, 40 + width // 2])
    patch[box[1] : box[3], box[0] : box[2]] = 200
    for joined in (True, False):
        added = with_pole(patch, box, joined, rng).astype(np.float32) - patch
        above, below = (added[row, box[0] + 1 : box[2] - 1].max() > 5 for row in (box[1] - 4, box[3]))
        assert (below and not above) == joined
        assert resample(added, *Window.around(*box.tolist()), WINDOW, WINDOW).max() > 5
        assert added.min() == added[patch == 200].max() == 0
    assert with_pole(patch + rng.integers(0, 55, patch.shape, np.uint8), box, True, rng) is None


def test_joined_poles_go_to_clutter_and_the_others_to_targets(tmp_path, monkeypatch):
    kinds = []
    monkeypatch.setattr("irdrone.training.crops.with_pole", lambda patch, xyxy, joined, rng: kinds.append(joined))
    crops = crops_of_a_bright_shape(tmp_path, 16)
    crops.windows(np.random.default_rng(0), 60, 0)
    assert set(kinds) == {False}
    crops.windows(np.random.default_rng(0), 1, 60)
    assert kinds[-1] is True


def test_a_loose_box_teaches_presence_and_no_size(tmp_path):
    crops = crops_of_a_bright_shape(tmp_path, 20, loose=True)
    truth = crops.tiles(np.random.default_rng(0), 4).truth
    assert truth[:, 1].any()
    assert not truth[:, 2].any()
    assert not crops.windows(np.random.default_rng(0), 5, 0).teaches[:, 0].any()


@pytest.mark.parametrize("seed", range(20))
def test_painted_maps_decode_to_their_box(seed):
    rng = np.random.default_rng(seed)
    box = boxes.around(rng.uniform(0, 96, (1, 2)), rng.uniform(3, 80, (1, 2)))
    truth = np.zeros((7, 12, 12), np.float32)
    paint_targets(truth, box, [Label((0, 0, 1, 1), 0)])
    np.testing.assert_allclose(find_peaks(np.concatenate([20 * truth[1:2] - 10, truth[3:]]), 0.5)[0], box, atol=1e-3)
    assert truth[2].sum() == pytest.approx(1)


@pytest.mark.parametrize("seed", range(20))
def test_a_view_moves_boxes_as_it_moves_pixels(seed):
    rng = np.random.default_rng(seed)
    look = Look.draw(rng)
    frame, box = np.zeros((300, 300), np.float32), np.array([140.0, 150, 152, 158])
    frame[150:158, 140:152] = 1
    view = View(146 - rng.uniform(30, 60) / look.zoom, 154 - rng.uniform(30, 60) / look.zoom, 96, look)
    patch = view.cut(frame)
    centre = [(patch.sum(axis) * (np.arange(96) + 0.5)).sum() / patch.sum() for axis in (0, 1)]
    np.testing.assert_allclose(centre, boxes.centres(view.to_patch(box)), atol=0.2)
    np.testing.assert_allclose(view.to_frame(view.to_patch(box)), box)


def test_only_peaks_off_the_target_are_mined(tmp_path):
    crops = crops_of_a_bright_shape(tmp_path, 16)
    maps = np.full((5, 30, 30), -9, np.float32)
    maps[:, 13, 17] = maps[:, 3, 4] = 2, 0, 0, 0, 0
    crops.note_scan(0, View(0, 0, 240, Look(1, False, False)), maps)
    assert crops.mining.state["seen"] == 1
    assert crops.mining.draw_peak(np.random.default_rng(0))[1].tolist() == [32, 24, 40, 32]


@pytest.mark.parametrize("shape", [(24, 288), (96, 48)])
def test_orthogonalising_evens_out_singular_values_and_survives_low_rank(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < values.min() < values.max() < 1.25
    for poor in (matrix[:, :1] @ matrix[:1], torch.zeros(shape)):
        assert torch.linalg.svdvals(orthogonalise(poor)).max() < 1.25
