"""Each of the papers' models learns one small batch by heart, and is then put through files and runtimes."""

from contextlib import suppress
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import irdrone
from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.masks import Mask
from irdrone.datasets.records import Label
from irdrone.exporting.tracing import save_onnx, trace
from irdrone.models.architectures import ARCHITECTURES
from irdrone.models.weights import save_model
from irdrone.training.optimisers import Muon
from irdrone.training.recipe import Recipe
from irdrone.training.task import Progress
from irdrone.training.yolo.task import YoloTask
from irdrone.training.yolo.truth import Placement, Truth

STEPS, SEEDS = 40, 10
SPECK, SHAPE = (41, 9, 44, 12), (10, 30, 38, 48)  # The speck holds no anchor of stride 8 or more.
OUTLINE = np.zeros((64, 64), bool)
OUTLINE[30:48, 10:20] = OUTLINE[40:48, 10:38] = True
EMPTY = np.random.default_rng(0).integers(40, 48, (64, 64), np.uint8)
FRAME = np.where(OUTLINE, 180, EMPTY).astype(np.uint8)
FRAME[9:12, 41:44] = 255
LABELS = Label(SPECK, 0), Label(SHAPE, 1, Mask.from_full(OUTLINE).to_rle(64, 64))


class OneBatch(YoloTask):
    def __init__(self, network, name, frames, labels):
        super().__init__(network, ARCHITECTURES[name].class_loss, 10)
        self.images = torch.from_numpy(np.array(frames))[:, None].repeat(1, 3, 1, 1)
        self.truth = Truth.of(list(Placement(0, np.ones(2), np.zeros(2), np.array([0, 0, 64, 64])).carry(labels, 0)))

    def _losses(self, rng, progress):
        return self._learn(self.images, self.truth)[1]


def overfit(card, seed):
    torch.manual_seed(seed)
    network = ARCHITECTURES[card.architecture].build(2, card.masks).to(memory_format=torch.channels_last)
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 0.3  # Statistics must keep up with so short a run.
        if isinstance(layer, torch.nn.Dropout2d):
            layer.p = 0
    task = OneBatch(network, card.architecture, [FRAME, EMPTY], LABELS)
    optimiser, rng = Muon(network, Recipe(steps=STEPS, rate=0.03), block=64), np.random.default_rng(0)
    for progress in (Progress(step, step / STEPS) for step in range(STEPS)):
        losses = task(rng, progress)
        (sum(losses.values()) + 3 * losses["class"]).backward()
        optimiser.step(progress)
    return network.eval()


def assert_learned(card, folder):
    detector = irdrone.Detector(folder, runtime="onnxruntime")
    found = detector(FRAME)
    assert set(found.labels) == set(card.classes)
    speck, shape = (found.labels.index(name) for name in card.classes)
    assert boxes.iou(found.xyxy, np.array([SHAPE]))[shape] > 0.75
    assert np.abs(boxes.centres(found.xyxy[speck]) - boxes.centres(np.array(SPECK))).max() <= 5
    assert boxes.sizes(found.xyxy[speck]).max() <= 14
    if card.masks:
        assert (found.masks[shape] & OUTLINE).sum() / (found.masks[shape] | OUTLINE).sum() > 0.8
    nothing = detector(EMPTY)
    assert nothing.xyxy.shape == (0, 4)
    assert nothing.mask_crops == (() if card.masks else None)


@pytest.fixture(scope="module", params=[name for name, it in ARCHITECTURES.items() if it.family != "scout"])
def learned(request, tmp_path_factory):
    """So short a run does not always settle, and which do depends on the CPU's rounding. So several seeds may try."""
    card = ModelCard(request.param, ("speck", "shape"), masks=ARCHITECTURES[request.param].masks, threshold=0.05)
    folder = tmp_path_factory.mktemp(request.param)
    for seed in range(SEEDS):
        network = overfit(card, seed)
        save_onnx(folder / "model.onnx", trace(network, card), card)
        with suppress(AssertionError):
            assert_learned(card, folder)
            break
    save_model(folder / "model.safetensors", network, card)
    yield network, card, folder
    for path in folder.iterdir():
        path.unlink()


def test_it_finds_the_shape_and_the_3_px_target_and_nothing_in_the_empty_image(learned):
    assert_learned(*learned[1:])


def test_a_batch_without_targets_gives_every_parameter_a_finite_gradient(learned):
    card = learned[1]
    network = ARCHITECTURES[card.architecture].build(2, card.masks)
    losses = OneBatch(network, card.architecture, [EMPTY, 0 * EMPTY], [])(np.random.default_rng(0), Progress(0, 0))
    assert [name for name, value in losses.items() if value] == ["class"]
    sum(losses.values()).backward()
    assert all(it.grad.isfinite().all() for it in network.parameters() if it.requires_grad)


def test_saved_and_exported_files_agree_with_the_network_at_other_sizes(learned):
    network, card, folder = learned
    runtimes = ["torch", "onnxruntime", *(["openvino"] if find_spec("openvino") else [])]
    wide = np.array([[np.hstack([FRAME, EMPTY, FRAME.T])[:, :160]] * 3, [np.hstack([FRAME] * 3)[:, 32:]] * 3])
    for runtime in (irdrone.Detector(folder, runtime=name).runtime for name in runtimes):
        assert runtime.card == card
        for images in (wide, wide[:1, :, :32, 32:64].copy()):
            with torch.no_grad():
                expected = network.predict(torch.from_numpy(images))
            for ours, theirs in zip(runtime.run("predict", images), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, atol=2e-3 * theirs.std().item() + 1e-6, rtol=1e-3)


def test_a_half_precision_file_is_half_the_size_and_finds_the_same(learned):
    network, card, folder = learned
    half, full = folder / "half.safetensors", folder / "model.safetensors"
    save_model(half, network, card, half=True)
    assert half.stat().st_size < 0.52 * full.stat().st_size
    ours, theirs = (irdrone.Detector(path)(FRAME) for path in (half, full))
    np.testing.assert_allclose(ours.xyxy[0], theirs.xyxy[0], atol=1)
    np.testing.assert_allclose(ours.confidence[0], theirs.confidence[0], atol=0.01)
