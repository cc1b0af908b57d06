"""Grad-CAM (Selvaraju et al., ICCV 2017) and HiResCAM (Draelos and Carin, 2020) for detectors."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.core.resample import resample
from irdrone.core.scout_geometry import LARGEST, MARGIN, pyramid, with_margin
from irdrone.core.yolo_geometry import as_batch, fitted
from irdrone.inference.families import detect_levels, family_of
from irdrone.inference.runtimes import WEIGHTS_FILE, model_file
from irdrone.inference.torch_runtime import TorchRuntime
from irdrone.models.scout import Scout
from irdrone.models.weights import load_model
from irdrone.models.yolo import Yolo

METHODS = "grad-cam", "hires-cam"
_LEAST_SHARE = 0.1  # Of the best cell's confidence. Thousands of background cells would outweigh a small target.


class Explanation(NamedTuple):
    """A frame as the model saw it, what it found, and why.

    Attributes:
        levels: (H, W) grey or (H, W, 3) RGB, uint8.
        heat: (H, W) float32. It peaks at the confidence of the network's best cell, so an empty frame stays cold.
    """

    levels: np.ndarray
    found: Detections
    heat: np.ndarray


_Passes = Iterator[tuple[Tensor, float]]


class _View(NamedTuple):
    """How to look into a family's network.

    Attributes:
        passes: for each run of it, every cell's confidence, and the width in frame pixels that its maps span.
        trunk: the module whose layers can be watched.
        layer: the one that is by default; None for the maps that the head reads.
    """

    passes: Callable[..., _Passes]
    trunk: str = ""
    layer: str | None = None


def _scout_passes(network: Scout, card: ModelCard, levels: np.ndarray, found: Detections) -> _Passes:
    for scale, level in pyramid(levels):
        batch = with_margin(level)
        (maps,) = network.propose(torch.from_numpy(batch))
        yield maps[:, 0].sigmoid(), (batch.shape[3] - 2 * MARGIN) * scale
        if boxes.sizes(found.xyxy).max(initial=0) <= LARGEST * scale:
            return  # A shrunken copy's coarse cells would only blur the picture of smaller targets.


def _yolo_passes(network: Yolo, card: ModelCard, levels: np.ndarray, found: Detections) -> _Passes:
    seen = fitted(levels, card.input_size)
    batch = as_batch(seen)
    yield network.heat(torch.from_numpy(batch))[1], batch.shape[3] * levels.shape[1] / seen.shape[1]


_VIEWS = {"scout": _View(_scout_passes, "proposer", "proposer.merge"), "yolo": _View(_yolo_passes)}


class GradCam:
    """Shows which parts of a frame raise a model's confidence. For `scout`, that of its proposer.

    Args:
        model: a run's folder or a `.safetensors` file; by default the bundled model.
        layer: the name of a module; by default the maps that the head reads, or `proposer.merge` in `scout`.
        method: `grad-cam` weighs each channel once for the whole frame. `hires-cam` weighs it anew in each cell, so
            that only what raises the confidence glows.
    """

    def __init__(self, model: str | Path | None = None, layer: str | None = None, method: str = "grad-cam") -> None:
        if method not in METHODS:
            raise UsageError(f"the method is {' or '.join(METHODS)}, not {method!r}")
        path = model_file(model, WEIGHTS_FILE)
        if path.suffix.lower() == ".onnx":
            raise UsageError(f"{path}: Grad-CAM needs gradients, so give the run's folder or its .safetensors file")
        self._network, self.card = load_model(path)
        self._network.requires_grad_(False)  # Then only the layers after the watched ones keep their maps in memory.
        self._runtime = TorchRuntime(self._network, self.card)
        self._maps: list[Tensor] = []
        self._view = _VIEWS[family_of(self.card).NAME]
        layer = layer or self._view.layer
        if layer is None:
            for tower in self._network.get_submodule("head.class_towers").children():
                tower.register_forward_pre_hook(lambda _, inputs: self._watch(inputs[0]))
        else:
            if layer not in dict(self._network.named_modules()):
                raise self._no_such(layer)
            self._network.get_submodule(layer).register_forward_hook(lambda _, inputs, output: self._watch(output))
        self._layer, self._method = layer, method

    def __call__(self, frame: np.ndarray) -> Explanation:
        """Explain an (H, W), RGB or RGBA array of any integer or float type."""
        levels = self.card.input_rule(np.asarray(frame))
        found, heat = detect_levels(self._runtime, levels, self.card.threshold), np.zeros(levels.shape[:2], np.float32)
        with torch.enable_grad():
            for confidence, extent in self._view.passes(self._network, self.card, levels, found):
                heat = np.maximum(heat, self._weigh(confidence, extent, heat.shape))
        return Explanation(levels, found, heat)

    def _watch(self, maps: object) -> Tensor | None:
        if not (torch.is_grad_enabled() and isinstance(maps, Tensor) and maps.ndim == 4 and len(maps) == 1):
            return None
        self._maps.append(maps.requires_grad_())
        return maps.clone()  # The next layer may work in place.

    def _weigh(self, confidence: Tensor, extent: float, shape: tuple[int, ...]) -> np.ndarray:
        maps, self._maps = self._maps, []
        best = confidence.max().item()
        # The gradient of -log(1 - p) is p times the logit's, so each cell counts by its confidence.
        score = -torch.log1p(-confidence[confidence >= _LEAST_SHARE * best] * (1 - 1e-6)).sum()
        if not score.requires_grad:
            raise self._no_such(self._layer)
        heat = np.zeros(shape, np.float32)
        for features, gradient in zip(maps, torch.autograd.grad(score, maps), strict=True):
            # A sum rather than a mean, so that levels of different sizes weigh alike.
            weights = gradient.sum((2, 3), keepdim=True) if self._method == "grad-cam" else gradient
            cells = (features.detach() * weights).sum(1)[0].relu().numpy()
            heat += resample(cells, 0, 0, cells.shape[1] / extent, shape[1], shape[0])
        return heat * (best / max(float(heat.max()), 1e-30))

    def _no_such(self, layer: str | None) -> UsageError:
        trunk = self._view.trunk
        layers = (name for name, _ in self._network.get_submodule(trunk).named_children() if name != "head")
        names = ", ".join(f"{trunk}.{name}".lstrip(".") for name in layers)
        return UsageError(
            f"{self.card.architecture} has no layer {layer!r} whose maps feed its confidence; try {names}"
        )
