"""The blocks of YOLO11-AU-IR (EADown, HSAN, PCFN) and the stock ones of its baseline."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from irdrone.models.blocks import C3, C2f, Conv, Residual, batch_norm, gated, joined

_GROUPS = 4
_STRIPS = ((5, 5), (1, 7), (7, 1), (1, 11), (11, 1), (1, 21), (21, 1))


class PCFN(nn.Module):
    """A feed-forward block in which a quarter of the hidden channels pass a 3×3 convolution."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen = nn.Conv2d(width, 2 * width, 1)
        self.partial = nn.Conv2d(width // 2, width // 2, 3, padding=1)
        self.narrow = nn.Conv2d(2 * width, width, 1)

    def forward(self, features: Tensor) -> Tensor:
        hidden, part = functional.gelu(self.widen(features)), self.partial.in_channels
        return self.narrow(joined(functional.gelu(self.partial(hidden[:, :part])), hidden[:, part:]))


def plain_c3k2(inputs: int, outputs: int, share: float = 0.5) -> C2f:
    hidden = int(outputs * share)
    return C2f(inputs, outputs, hidden, [Residual(Conv(hidden, hidden // 2, 3), Conv(hidden // 2, hidden, 3))])


def deep_c3k2(inputs: int, outputs: int, pcfn: bool) -> C2f:
    hidden, inner = outputs // 2, outputs // 4
    units: list[nn.Module] = [
        Residual(Conv(inner, inner, 3), PCFN(inner) if pcfn else Conv(inner, inner, 3)) for _ in range(2)
    ]
    return C2f(inputs, outputs, hidden, [C3(hidden, hidden, units)])


class EADown(nn.Module):
    """Halves the size: after a 2×2 blur, half the channels take a strided convolution and half a max pool."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.strided = Conv(inputs // 2, outputs // 2, 3, 2)
        self.pooled = Conv(inputs // 2, outputs // 2)
        self.norm = batch_norm(outputs)
        self.dropout = nn.Dropout2d(0.1)

    def forward(self, features: Tensor) -> Tensor:
        first, second = functional.avg_pool2d(features, 2, 1).chunk(2, 1)
        halves = self.strided(first), self.pooled(functional.max_pool2d(second, 3, 2, 1))
        return self.dropout(self.norm(joined(*halves)))


class HSAN(nn.Module):
    """Strip convolutions in series, then a channel gate and two spatial gates, in four groups of channels."""

    def __init__(self, width: int) -> None:
        super().__init__()

        def grouped(inputs: int, outputs: int) -> nn.Conv2d:
            return nn.Conv2d(inputs, outputs, 1, groups=_GROUPS)

        self.enter = nn.Sequential(grouped(width, width), grouped(width, width))
        self.strips = nn.Sequential(
            *(nn.Conv2d(width, width, size, padding=(size[0] // 2, size[1] // 2), groups=width) for size in _STRIPS)
        )
        self.mix = grouped(width, width)
        self.channel_gate = nn.Sequential(grouped(width, width // 16), nn.ReLU(), grouped(width // 16, width))
        self.height_gate = nn.Conv2d(2, 1, 7, padding=3)
        self.width_gate = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, features: Tensor) -> Tensor:
        mixed = self.mix(self.strips(self.enter(features)))
        which = self.channel_gate(mixed.mean((2, 3), keepdim=True) + mixed.amax((2, 3), keepdim=True)).sigmoid()
        # The groups share the spatial gates, so they pass them as one batch.
        summaries = torch.cat(
            [joined(part.mean(1, keepdim=True), part.amax(1, keepdim=True)) for part in mixed.chunk(_GROUPS, 1)]
        )
        where = self.height_gate(summaries).sigmoid() * self.width_gate(summaries).sigmoid()
        where = where.reshape(_GROUPS, -1, mixed.shape[2], mixed.shape[3]).transpose(0, 1)
        return features + gated(mixed * which, where, _GROUPS)


class SelfAttention(nn.Module):
    """Attention over all cells, in heads of 64 channels, with a depthwise convolution to tell position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = Conv(width, 2 * width, activation=nn.Identity)
        self.position = Conv(width, width, 3, groups=width, activation=nn.Identity)
        self.merge = Conv(width, width, activation=nn.Identity)
        self._heads = width // 64

    def forward(self, features: Tensor) -> Tensor:
        projected = self.project(features).reshape(features.shape[0], self._heads, 128, -1)
        query, key, value = projected.split([32, 32, 64], 2)
        weights = (key.transpose(2, 3) @ query / 32**0.5).softmax(2)
        return self.merge(self.position(value.reshape(features.shape)) + (value @ weights).reshape(features.shape))


class C2PSA(nn.Module):
    """The block that HSAN replaces: self-attention and a feed-forward layer on half the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.enter = Conv(width, width)
        self.attention = Residual(SelfAttention(half))
        self.feed_forward = Residual(Conv(half, width), Conv(width, half, activation=nn.Identity))
        self.merge = Conv(width, width)

    def forward(self, features: Tensor) -> Tensor:
        kept, attended = self.enter(features).chunk(2, 1)
        return self.merge(joined(kept, self.feed_forward(self.attention(attended))))
