"""S-Drone-YOLO's own blocks: C2fAttn, CAR-C2f (equations 3-9) and P2-QADH (equations 10-18)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from irdrone.models.blocks import C2f, Conv, Residual, depthwise, doubled, gated, joined, separable
from irdrone.models.yolo import Head

_HEAD_WIDTH = 32


class GuidedAttention(nn.Module):
    """Gates each head of 32 channels by how well a pixel matches that head's learned guide."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self._heads = width // _HEAD_WIDTH
        self.guide = nn.Parameter(torch.randn(width))
        self.bias = nn.Parameter(torch.zeros(self._heads))
        self.value = Conv(width, width, 3, activation=nn.Identity)

    def forward(self, features: Tensor) -> Tensor:
        guides = self.guide.reshape(self._heads, _HEAD_WIDTH, 1, 1) / _HEAD_WIDTH**0.5
        gates = functional.conv2d(features, guides, self.bias, groups=self._heads).sigmoid()
        return gated(self.value(features), gates, self._heads)


def c2f_attn(inputs: int, outputs: int) -> C2f:
    half = outputs // 2
    return C2f(inputs, outputs, half, [nn.Sequential(Conv(half, half, 3), Conv(half, half, 3)), GuidedAttention(half)])


class CarC2f(nn.Module):
    """A depthwise C2f with coordinate attention as a residual, whose `strength` starts at zero."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        half, hidden = outputs // 2, max(8, outputs // 32)
        self.c2f = C2f(inputs, outputs, half, [Residual(separable(half, half), separable(half, half))])
        self.squeeze = Conv(outputs, hidden, activation=nn.Hardswish)
        self.row_gate = nn.Conv2d(hidden, outputs, 1)
        self.column_gate = nn.Conv2d(hidden, outputs, 1)
        self.strength = nn.Parameter(torch.zeros(()))
        self._shortcut = inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        fused = self.c2f(features)
        height = fused.shape[2]
        means = self.squeeze(torch.cat([fused.mean(3, keepdim=True), fused.mean(2, keepdim=True).transpose(2, 3)], 2))
        rows = self.row_gate(means[:, :, :height]).sigmoid() * self.strength.tanh()
        columns = self.column_gate(means[:, :, height:]).sigmoid().transpose(2, 3)
        attended = fused + fused * rows * columns
        return features + attended if self._shortcut else attended


class QualityHead(Head):
    """P2-QADH: P3 refines P2 through a gate, and a quality map of the result shifts every level's class logits."""

    def __init__(self, widths: Sequence[int], classes: int) -> None:
        super().__init__(widths, classes, light=True)
        fine = widths[0]
        self.fuse = Conv(fine + widths[1], fine)
        self.difference = depthwise(fine)
        self.spatial = depthwise(fine)
        self.spatial_out = nn.Conv2d(fine, 1, 1)
        self.channel_gate = nn.Conv2d(fine, fine, 1)
        self.quality_out = nn.Conv2d(fine, 1, 1)
        self.floor = nn.Parameter(torch.zeros(()))
        self.strength = nn.Parameter(torch.zeros(()))
        self.shifts = nn.Parameter(torch.zeros(len(widths)))

    def refine(self, p2: Tensor, p3: Tensor) -> Tensor:
        change = self.difference(self.fuse(joined(p2, doubled(p3))) - p2)
        where = self.spatial_out(self.spatial(p2)).sigmoid()
        which = self.channel_gate(p2.mean((2, 3), keepdim=True)).sigmoid()
        floor, strength = 0.25 * self.floor.sigmoid(), 0.25 * self.strength.tanh()
        # The scalars join the small factors, since each product of whole maps is dear at stride 4.
        return p2 + change * (which * (strength * (1 - floor))) * where + change * (strength * floor)

    def classify(self, levels: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        levels, logits = super().classify([self.refine(levels[0], levels[1]), *levels[1:]])
        # Max pooling, because sampling could skip the one cell that a tiny target has.
        qualities = [self.quality_out(levels[0]).float().sigmoid()]
        for _ in levels[1:]:
            qualities.append(functional.max_pool2d(qualities[-1], 2))
        shifts = 1.25 * self.shifts.tanh()
        return levels, [logits[level] + shifts[level] * quality for level, quality in enumerate(qualities)]
