"""Both recipes' batches show each target where its box and outline say."""

import colorsys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

from irdrone.core import boxes
from irdrone.core.input_rule import InputRule
from irdrone.core.masks import Mask
from irdrone.datasets.records import Label, Sample
from irdrone.training.data import FrameStore, TrainingData
from irdrone.training.distributed import DistributedContext
from irdrone.training.recipe import PaperSettings
from irdrone.training.task import Progress
from irdrone.training.yolo.crops import YoloCrops
from irdrone.training.yolo.mosaics import Mosaics, jitter_hsv
from irdrone.training.yolo.truth import OUTLINE, Placement

CPU = torch.device("cpu")


def bright_shapes(tmp_path, length, colour=(255, 255, 255)):
    """A wide and a tall frame, each with an L, which no flip maps onto itself."""
    frames = []
    for height, width in ((300, 450), (420, 330)):
        full = np.zeros((height, width), bool)
        full[100 : 100 + length // 2, 130 : 130 + length] = True
        full[100 : 100 + length // 4, 130 : 130 + length // 2] = False
        label = Label((130, 100, 130 + length, 100 + length // 2), 1, Mask.from_full(full).to_rle(height, width))
        pixels = np.where(full[..., None], colour, 30).astype(np.uint8)
        frames.append((Sample("a", Path("a"), width, height, (label,)), pixels))
    return FrameStore(frames, InputRule(colour=True), tmp_path), [sample.labels for sample, _ in frames]


def crops_of(store, labels):
    return YoloCrops(TrainingData(store, ("a", "b"), 2, 2, (2,), {}), labels)


def assert_shown(images, targets, at_least):
    likeness = []
    for target in targets:
        if not target.ignored and target.outline.std() > 0.3 and boxes.sizes(target.xyxy).min() > 10:
            step = boxes.sizes(target.xyxy) / OUTLINE
            x, y = (target.xyxy[:2, None] + step[:, None] * (np.arange(OUTLINE) + 0.5) - 0.5).astype(np.float32)
            seen = cv2.remap(np.float32(images[target.image]), *np.meshgrid(x, y), cv2.INTER_LINEAR)
            likeness.append(np.corrcoef(seen.ravel(), target.outline.ravel())[0, 1])
    assert len(likeness) >= at_least
    assert np.percentile(likeness, 20) > 0.93


@pytest.mark.parametrize(("length", "least_side"), [(32, 64), (32, 128), (180, 64)])
def test_crop_mosaics(tmp_path, length, least_side):
    batch = crops_of(*bright_shapes(tmp_path, length)).mosaics(np.random.default_rng(0), 24, least_side)
    assert_shown(batch.pixels, batch.targets, 40 if length < least_side else 15)
    assert (max(boxes.sizes(it.xyxy).max() for it in batch.targets) > 150) == (length > 150)
    for _, image, xyxy in batch.probes:
        assert any(it.image == image and np.allclose(it.xyxy, xyxy) for it in batch.targets)


@pytest.mark.parametrize("longest", [256, 640])
def test_whole_frames_hold_their_target(tmp_path, longest):
    crops, rng = crops_of(*bright_shapes(tmp_path, 48)), np.random.default_rng(0)
    batches = [crops.scene(rng, longest, on_target=True)[1] for _ in range(20)]
    assert all(len(it.targets) == 1 and not it.targets[0].ignored for it in batches)
    assert_shown(
        [it.pixels[0] for it in batches], [it.targets[0]._replace(image=n) for n, it in enumerate(batches)], 15
    )
    assert ((1, 320, 480) if longest == 640 else (1, 256, 256)) in {it.pixels.shape for it in batches}


def test_tiles_of_mixed_sizes_cover_a_mosaic_exactly(tmp_path, monkeypatch):
    crops, covered = crops_of(*bright_shapes(tmp_path, 80)), np.zeros((9, 256, 256), int)
    sides = set()

    def paint(rng, batch, scene, image, top, left):
        covered[image, top : top + scene.rows, left : left + scene.columns] += 1
        sides.add(scene.rows)

    monkeypatch.setattr(crops, "_paint", paint)
    crops.mosaics(np.random.default_rng(0), 9, 64)
    assert (covered == 1).all()
    assert sides == {64, 128, 256}


def test_only_heat_off_the_target_is_mined(tmp_path):
    crops, rng = crops_of(*bright_shapes(tmp_path, 32)), np.random.default_rng(1)
    scene, batch = crops.scene(rng, 640, on_target=True)
    points = np.array([boxes.centres(batch.targets[0].xyxy), [10, 20], [14, 20], [200, 5]])
    crops.note_scene(scene, batch.targets, points, np.array([0.9, 0.5, 0.4, 0.001]))
    assert crops.mining.state["seen"] == 1
    np.testing.assert_allclose(boxes.centres(scene.view.to_patch(crops.mining.draw_peak(rng)[1])), [10, 20])


def test_what_cannot_be_learned_is_ignored_and_a_tiny_label_is_not():
    labels = [Label(it, 0) for it in ((0, 0, 1, 1), (0, 0, 3, 3), (18, 0, 28, 9), (30, 0, 40, 9))]
    labels.append(Label((0, 0, 9, 9), 0, crowd=True))
    for zoom, ignored in ((1, [False, False, True, True]), (0.5, [True, True, False, False, True])):
        placement = Placement(0, np.full(2, zoom), np.zeros(2), np.array([0, 0, 20, 20]))
        assert [it.ignored for it in placement.carry(labels, 0.5)] == ignored


@pytest.mark.parametrize("progress", [0.0, 0.9])
def test_paper_mosaics_and_the_plain_epochs_after_them(tmp_path, progress):
    mosaics = Mosaics(
        *bright_shapes(tmp_path, 120, (250, 40, 40)), PaperSettings(10, 12, 1, 160), 0, DistributedContext(0, 1, CPU)
    )
    images, targets = mosaics.draw(np.random.default_rng(0), Progress(0, progress), CPU)
    assert images.shape == (12, 3, 160, 160)
    assert_shown(images[:, 0].numpy(), targets, 8)
    assert (max(np.bincount([it.image for it in targets])) > 1) == (progress == 0)
    assert (images[:, 0] - images[:, 2]).max() > 100
    for image, red in enumerate((images[:, 0] > 1.3 * images[:, 2]).numpy()):
        for x1, y1, x2, y2 in (it.xyxy.astype(int) for it in targets if it.image == image):
            red[max(y1 - 2, 0) : y2 + 3, max(x1 - 2, 0) : x2 + 3] = False
        assert not red.any()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
def test_paper_mosaics_are_the_same_on_cuda(tmp_path):
    mosaics = Mosaics(
        *bright_shapes(tmp_path, 120, (250, 40, 40)), PaperSettings(10, 4, 1, 160), 0, DistributedContext(0, 1, CPU)
    )
    host, card = (mosaics.draw(np.random.default_rng(0), Progress(0, 0), it)[0] for it in (CPU, torch.device("cuda")))
    assert card.device.type == "cuda"
    assert (card.cpu() - host).abs().mean() < 0.1


def test_an_epoch_deals_every_frame_to_one_process():
    teams = [Mosaics(None, [()] * 24, PaperSettings(2, 4, 0), 5, DistributedContext(rank, 2, CPU)) for rank in range(2)]
    first, second = (np.ravel([it.frames_of(step) for step in range(at, at + 3) for it in teams]) for at in (0, 3))
    assert sorted(first) == sorted(second) == list(range(24))
    assert first.tolist() != second.tolist()


def test_hsv_jitter_agrees_with_colorsys():
    pixels = torch.cat(
        [torch.rand(40, 3, generator=torch.Generator().manual_seed(0)), torch.zeros(1, 3), torch.ones(1, 3) / 2]
    )
    ours = jitter_hsv(255 * pixels.T[None, :, None], torch.tensor([[0.985, 1.5, 1.3]]))[0, :, 0].T / 255
    hsv = (colorsys.rgb_to_hsv(*pixel) for pixel in pixels.tolist())
    theirs = [colorsys.hsv_to_rgb((h - 0.015) % 1, min(1.5 * s, 1), min(1.3 * v, 1)) for h, s, v in hsv]
    np.testing.assert_allclose(ours, theirs, atol=1e-5)
