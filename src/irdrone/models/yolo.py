"""What the papers' networks share: a head that predicts at every cell of several levels, and its decoding."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from irdrone.models.blocks import Conv, separable

BINS = 16  # A side of a box lies 0 to 15 strides from its anchor.
PROTOTYPES = 32
_BOX_WIDTH = 64


class Predictions(NamedTuple):
    """A head's raw output for B images with A anchors each, finest level first."""

    anchors: Tensor  # (A, 3) x, y and stride, in pixels.
    classes: Tensor  # (B, A, classes) logits.
    edges: Tensor  # (B, A, 4, BINS) logits of the distance to the left, top, right and bottom side.
    coefficients: Tensor | None  # (B, A, PROTOTYPES).
    prototypes: Tensor | None  # (B, PROTOTYPES, H/4, W/4).


def decode(edges: Tensor, anchors: Tensor, bins: Tensor) -> Tensor:
    """(..., 4) xyxy boxes, in float32 whatever the network ran in."""
    reach = (edges.float().softmax(-1) * bins).sum(-1) * anchors[..., 2:]
    return torch.cat([anchors[..., :2] - reach[..., :2], anchors[..., :2] + reach[..., 2:]], -1)


def _tower(inputs: int, width: int, name: str, outputs: int, light: bool = False) -> nn.Sequential:
    first, second = (separable(it, width) if light else Conv(it, width, 3) for it in (inputs, width))
    return nn.Sequential(OrderedDict({"first": first, "second": second, name: nn.Conv2d(width, outputs, 1)}))


def _per_anchor(maps: Sequence[Tensor]) -> Tensor:
    return torch.cat([level.permute(0, 2, 3, 1).flatten(1, 2) for level in maps], 1)


class Head(nn.Module):
    """A box tower and a class tower for each level, and optionally the prototype mask branch.

    Args:
        widths: the channels of each level. The last has a stride of 32, and each before it half that of the next.
        light: depthwise class towers, 64 wide, in place of dense ones as wide as the finest level.
    """

    def __init__(self, widths: Sequence[int], classes: int, light: bool, masks: bool = False) -> None:
        super().__init__()
        self.strides = tuple(32 >> level for level in reversed(range(len(widths))))
        width = max(64 if light else widths[0], min(classes, 100))
        self.box_towers = nn.ModuleList(_tower(it, _BOX_WIDTH, "edges_out", 4 * BINS) for it in widths)
        self.class_towers = nn.ModuleList(_tower(it, width, "classes_out", classes, light) for it in widths)
        # A frozen parameter rather than a buffer, because the published counts include it.
        self.bins = nn.Parameter(torch.arange(float(BINS)), requires_grad=False)
        self.mask_towers = nn.ModuleList(_tower(it, PROTOTYPES, "mask_out", PROTOTYPES) for it in widths if masks)
        self.prototypes = _prototype_branch(widths[0]) if masks else None
        with torch.no_grad():
            for stride, box, tower in zip(self.strides, self.box_towers, self.class_towers, strict=True):
                tower.get_parameter("classes_out.bias").fill_(math.log(5 / classes / (640 / stride) ** 2))
                # First boxes are 2.4 strides wide. Level bins would make them 15, which hardly overlaps a drone.
                box.get_parameter("edges_out.bias").copy_(-0.6 * self.bins.repeat(4))

    def classify(self, levels: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        """The levels as the other towers are to see them, and each one's class logits."""
        return levels, [tower(level) for tower, level in zip(self.class_towers, levels, strict=True)]

    def anchors(self, levels: list[Tensor]) -> Tensor:
        """(A, 3): the centre and the stride of every cell."""
        grids = []
        for stride, level in zip(self.strides, levels, strict=True):
            rows, columns = (torch.arange(level.shape[axis], device=level.device).float() + 0.5 for axis in (2, 3))
            y, x = torch.meshgrid(rows, columns, indexing="ij")
            grids.append(torch.stack([x, y, torch.ones_like(x)], -1).flatten(0, 1) * stride)
        return torch.cat(grids)

    def forward(self, levels: list[Tensor]) -> Predictions:
        levels, logits = self.classify(levels)
        edges = _per_anchor([tower(level) for tower, level in zip(self.box_towers, levels, strict=True)])
        coefficients = prototypes = None
        if self.prototypes is not None:
            coefficients = _per_anchor([tower(level) for tower, level in zip(self.mask_towers, levels, strict=True)])
            prototypes = self.prototypes(levels[0])
        edges = edges.reshape(edges.shape[0], -1, 4, BINS)
        return Predictions(self.anchors(levels), _per_anchor(logits), edges, coefficients, prototypes)


def _prototype_branch(width: int) -> nn.Sequential:
    return nn.Sequential(
        Conv(width, width, 3), nn.ConvTranspose2d(width, width, 2, 2), Conv(width, width, 3), Conv(width, PROTOTYPES)
    )


class Yolo(nn.Module):
    """A one-stage network. Images are (B, 3, H, W) RGB levels 0..255, with sides that are multiples of 32."""

    head: Head

    def levels(self, images: Tensor) -> list[Tensor]:
        """The maps that the head reads, finest first, from images scaled to 0..1."""
        raise NotImplementedError

    def forward(self, images: Tensor) -> Predictions:
        return self.head(self.levels(images.float() / 255))

    def usual_calls(self, side: int) -> list[tuple[str, list[tuple[int, ...]]]]:
        return [("predict", [(1, 3, side, side)])]

    def heat(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The anchors and their (B, A) best class probability, without the cost of boxes and masks."""
        levels, logits = self.head.classify(self.levels(images.float() / 255))
        return self.head.anchors(levels), _per_anchor(logits).float().amax(2).sigmoid()

    def predict(self, images: Tensor) -> tuple[Tensor, ...]:
        """Every anchor's xyxy box and class probabilities; with masks, also its coefficients and the prototypes."""
        raw = self(images)
        found = decode(raw.edges, raw.anchors, self.head.bins), raw.classes.float().sigmoid()
        if raw.coefficients is None or raw.prototypes is None:
            return found
        # This changes no value. OpenVINO works channels-last, and its own way back is eight times as slow.
        prototypes = _per_anchor([raw.prototypes]).transpose(1, 2).reshape(raw.prototypes.shape)
        return *found, raw.coefficients.float(), prototypes.float()
