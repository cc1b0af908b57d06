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
from irdrone.training.augment import Augmentation, View
from irdrone.training.data import FrameStore, TrainingData
from irdrone.training.optimisers import orthogonalise
from irdrone.training.scout.additions import Additions
from irdrone.training.scout.crops import Crops
from irdrone.training.scout.heatmaps import paint_targets
from irdrone.training.scout.synthesis import Patch, Sprite, compress, pole


def crops_of_a_bright_shape(tmp_path, length, residuals=None, **traits):
    """An L, which no flip maps onto itself."""
    full = np.zeros((400, 500), bool)
    full[100 : 100 + length // 2, 130 : 130 + length] = True
    full[100 : 100 + length // 4, 130 : 130 + length // 2] = False
    label = Label((130, 100, 130 + length, 100 + length // 2), 1, Mask.from_full(full).to_rle(400, 500), **traits)
    frame = Sample("a", Path("a"), 500, 400, (label,)), np.where(full, 200, 60).astype(np.uint8)
    return Crops(
        TrainingData(FrameStore([frame], InputRule(), tmp_path), ("a", "b"), 1, 1, (1,), residuals or {}), [(label,)]
    )


@pytest.mark.parametrize("length", [12, 40, 250])
def test_windows_show_the_target_where_their_box_and_mask_say(tmp_path, length):
    batch = crops_of_a_bright_shape(tmp_path, length).windows(np.random.default_rng(length), 60, 0, 0)
    pairs = zip(batch.pixels[:, 0], batch.mask, strict=True)
    assert np.percentile([abs(np.corrcoef(pixels.ravel(), mask.ravel())[0, 1]) for pixels, mask in pairs], 15) > 0.9
    for box, mask in zip(batch.box, batch.mask, strict=True):
        tight = Mask.from_full(mask > 0.45)
        seen = (tight.x, tight.y, tight.x + tight.pixels.shape[1], tight.y + tight.pixels.shape[0])
        np.testing.assert_allclose(seen, np.clip(box + WINDOW / 2, 0, WINDOW), atol=1.1)
    assert set(batch.classes.argmax(1)) == {1}


def bar(width=16):
    patch, box = np.full((60, 60), 40, np.uint8), np.array([20, 20, 20 + width, 20 + width // 2])
    patch[box[1] : box[3], box[0] : box[2]] = 200
    return Sprite.lifted(patch, box, 1)


@pytest.mark.parametrize("seed", range(30))
def test_only_a_pole_that_carries_a_target_ends_in_it_and_any_shows_in_the_window(seed):
    rng = np.random.default_rng(seed)
    width = int(rng.integers(6, 24))
    box = np.array([50, 40, 50 + width, 40 + width // 2])
    for place in ("under", "behind", "beside"):
        layer = pole(120, box, place, rng)
        above, below = (layer[row, box[0] + 1 : box[2] - 1].max() > 0.15 for row in (box[1] - 4, box[3]))
        assert (below and not above) == (place == "under")
        assert resample(layer, *Window.around(*box.tolist()), WINDOW, WINDOW).max() > 0.15


def test_a_target_is_lifted_from_a_plain_background_only():
    assert (bar().peak, bar().pixels.sum()) == (160, 16 * 8)
    rough = np.random.default_rng(0).integers(0, 200, (60, 60), np.uint8)
    assert Sprite.lifted(rough, np.array([20, 20, 36, 28]), 0) is None


@pytest.mark.parametrize("decoy", [False, True])
def test_a_speck_in_clutter_is_a_target_only_if_it_is_in_both_the_frame_and_the_residual(decoy):
    rng, additions, kinds = np.random.default_rng(0), Additions([], np.array([0.75, 0.25])), set()
    for _ in range(60):
        ground = rng.normal(100, 8, (48, 48)).astype(np.float32)
        patch, centre = Patch(ground.copy(), np.zeros_like(ground)), rng.uniform(20, 28, 2)
        added = additions.add(
            rng, patch, additions.draw_shape(rng), centre, decoy, False, Augmentation(1, False, False)
        )
        kinds.add((added is not None, bool((patch.levels != ground).any()), bool(patch.residual.any())))
        if added:
            np.testing.assert_allclose(
                np.unravel_index(np.abs(patch.levels - ground).argmax(), (48, 48))[::-1], centre - 0.5, atol=0.51
            )
            assert added.classes.tolist() == [0.75, 0.25]
    assert kinds - {(False, False, False)} == (
        {(False, True, False), (False, False, True)} if decoy else {(True, True, True)}
    )


def test_a_still_gets_a_residual_that_shows_its_target_and_a_real_one_is_used_where_there_is_one(tmp_path, monkeypatch):
    monkeypatch.setattr("irdrone.training.scout.crops._MOTIONLESS_SHARE", 0)
    made_up = crops_of_a_bright_shape(tmp_path, 16).windows(np.random.default_rng(0), 200, 0, 0)
    known = made_up.pixels[:, 1].any((1, 2))
    likeness = [
        abs(np.corrcoef(it.ravel(), mask.ravel())[0, 1])
        for it, mask in zip(made_up.pixels[known, 1], made_up.mask[known], strict=True)
    ]
    assert 0.4 < known.mean() < 0.8
    assert np.median(likeness) > 0.8

    marked = np.full((400, 500), 128, np.uint8)
    marked[100:108, 130:146] = 0  # Darker than its scene, which no made-up residual of a bright target is.
    real = crops_of_a_bright_shape(tmp_path, 16, {0: marked}).windows(np.random.default_rng(0), 200, 0, 0).pixels
    real = real[real[:, 1].any((1, 2))]
    assert np.mean([np.corrcoef(levels.ravel(), residual.ravel())[0, 1] < -0.5 for levels, residual in real]) > 0.6


def test_each_member_of_a_formation_is_painted_where_it_is(tmp_path):
    crops, rng, most = crops_of_a_bright_shape(tmp_path, 12), np.random.default_rng(0), 0
    tiles = crops.tiles(rng, 60, True)
    for frame, centres in zip(tiles.frames, tiles.truth[:, 1], strict=True):
        if (count := centres.reshape(2, 12, 2, 12).sum((1, 3)).max()) >= 4:
            cells = np.abs(frame[:192, :192, 1] - 128.0).reshape(24, 8, 24, 8).max((1, 3))
            assert np.median(cells[centres > 0]) > np.median(cells)
            most = max(most, count)
    assert 6 <= most <= 9


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_turned_sprite_keeps_its_box(turns):
    sprite = bar()._replace(pixels=np.pad(bar().pixels, ((0, 5), (0, 2)))).turned(turns)
    left, top, right, bottom = sprite.xyxy
    assert sprite.pixels[top:bottom, left:right].sum() == (right - left) * (bottom - top) == 16 * 8


def test_a_codec_leaves_the_same_ringing_in_the_frame_and_the_residual():
    clean = np.pad(np.full((9, 15), 120, np.float32), 20) + 40
    compress(patch := Patch(clean.copy(), np.zeros_like(clean)), np.random.default_rng(0))
    assert 2 < np.abs(patch.residual).max() < 60
    assert np.corrcoef((patch.levels - clean).ravel(), patch.residual.ravel())[0, 1] > 0.99


def test_a_loose_box_teaches_presence_and_no_size(tmp_path, monkeypatch):
    monkeypatch.setattr(Additions, "add", lambda *_: None)
    crops = crops_of_a_bright_shape(tmp_path, 20, loose=True)
    truth = crops.tiles(np.random.default_rng(0), 4, True).truth
    assert truth[:, 1].any()
    assert not truth[:, 2].any()
    assert not crops.windows(np.random.default_rng(0), 5, 0, 0).teaches[:, 0].any()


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
    look = Augmentation.draw(rng)._replace(turns=seed % 4)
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
    crops.note_scan(0, View(0, 0, 240, Augmentation(1, False, False)), maps)
    assert crops.mining.state["seen"] == 1
    assert crops.mining.draw_peak(np.random.default_rng(0), False)[1].tolist() == [32, 24, 40, 32]


@pytest.mark.parametrize("shape", [(24, 288), (96, 48)])
def test_orthogonalising_evens_out_singular_values_and_survives_low_rank(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    values = torch.linalg.svdvals(orthogonalise(matrix))
    assert 0.6 < values.min() < values.max() < 1.25
    for poor in (matrix[:, :1] @ matrix[:1], torch.zeros(shape)):
        assert torch.linalg.svdvals(orthogonalise(poor)).max() < 1.25
