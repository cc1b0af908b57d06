"""`scout`: a cheap scan of the whole frame, then a close look at each candidate."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from irdrone.core.scout_geometry import WINDOW, pyramid, with_margin

LEVELS_PER_UNIT = 32  # Grey levels to one unit of the proposer's input.


def _conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, padding: int | None = None) -> nn.Sequential:
    """Plain Conv-BN-ReLU, which fuses and quantises well."""
    padding = (kernel - 1) // 2 if padding is None else padding
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False),
        nn.BatchNorm2d(outputs, momentum=0.03),
        nn.ReLU(inplace=True),
    )


def _doubled(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="nearest")


class Proposer(nn.Module):
    """Grey levels 0..255, (B, channels, 16h + 4, 16w + 4), to the (B, 5, 2h, 2w) maps that `find_peaks` reads."""

    def __init__(self, light: bool, channels: int) -> None:
        super().__init__()
        fine, middle, coarse = (32, 32, 64) if light else (24, 48, 96)
        self.stem = _conv(channels, 32, 8, 4, padding=0)
        self.stride4 = nn.Identity() if light else _conv(32, fine)
        self.stride8 = nn.Sequential(_conv(fine, middle, stride=2), _conv(middle, middle))
        self.stride16 = nn.Sequential(_conv(middle, coarse, stride=2), _conv(coarse, coarse))
        self.lateral = _conv(coarse, middle, 1)
        self.merge = _conv(middle, 32)
        self.maps_out = nn.Conv2d(32, 5, 1)
        with torch.no_grad():
            # Filters that ignore brightness see faint targets from the first step.
            filters = self.stem.get_parameter("0.weight")
            filters.sub_(filters.mean((2, 3), keepdim=True))
            self.maps_out.weight *= 0.1
            self.maps_out.get_parameter("bias").copy_(torch.tensor([-4.5, 0, 0, 0.8, 0.3]))

    def forward(self, frames: Tensor) -> Tensor:
        fine = self.stride8(self.stride4(self.stem(frames / LEVELS_PER_UNIT)))
        return self.maps_out(self.merge(fine + _doubled(self.lateral(self.stride16(fine)))))


class RefinerOutput(NamedTuple):
    """What the refiner makes of N windows."""

    target: Tensor  # (N,) logit that the window is centred on a target.
    classes: Tensor  # (N, classes) logits.
    box: Tensor  # (N, 4) xyxy in window pixels from the window's centre, where bf16 is finest.
    quality: Tensor  # (N,) logit of the box's expected IoU.
    mask: Tensor  # (N, WINDOW, WINDOW) logits.
    edges: Tensor  # (N, 4, WINDOW) log-probability that each side of the box lies at each pixel's middle.


class Refiner(nn.Module):
    """Looks closely at (N, channels, WINDOW, WINDOW) windows, given their (N, 1) frame pixels per window pixel."""

    positions: Tensor

    def __init__(self, classes: int, channels: int) -> None:
        super().__init__()
        self.stride2 = nn.Sequential(_conv(channels, 32, 4, 2), _conv(32, 32))
        self.stride4 = nn.Sequential(_conv(32, 64, stride=2), _conv(64, 64))
        self.stride8 = _conv(64, 96, stride=2)
        self.scale_in = nn.Linear(1, 96)
        self.context = _conv(96, 96)
        self.summary = nn.Sequential(_conv(96, 64, stride=2), nn.Flatten(), nn.Linear(64 * 9, 128), nn.ReLU())
        self.target_out = nn.Linear(128, 1)
        self.classes_out = nn.Linear(128, classes)

        self.lateral8 = _conv(96, 64, 1)
        self.merge4 = _conv(64, 32)
        self.merge2 = _conv(32, 32)
        # Per cell: its 2×2 mask pixels, then two positions for each of the four sides.
        self.outline_out = nn.Conv2d(32, 4 + 8, 1)
        self.judge = nn.Sequential(nn.Linear(128 + 4, 64), nn.ReLU())
        self.quality_out = nn.Linear(64, 1)
        self.register_buffer("positions", torch.arange(WINDOW) + 0.5 - WINDOW / 2, persistent=False)

    def forward(self, windows: Tensor, steps: Tensor, outlined: int | None = None) -> RefinerOutput:
        """Training passes `outlined` to get boxes, qualities and masks for only that many leading windows."""
        fine = self.stride2(windows)
        middle = self.stride4(fine)
        # Past a step of 3 a target is sharp whatever its size, so larger ones need no training of their own.
        scale = self.scale_in(steps.clamp(max=3).log())
        coarse = self.context(self.stride8(middle) + scale[:, :, None, None])
        summary = self.summary(coarse)

        merged = self.merge4(middle[:outlined] + _doubled(self.lateral8(coarse[:outlined])))
        outline = self.outline_out(self.merge2(fine[:outlined] + _doubled(merged))).float()
        mask = functional.pixel_shuffle(outline[:, :4], 2)[:, 0]

        # A side lies where the strongest evidence along it is: x sides pool over rows, y sides over columns.
        sides = torch.stack([outline[:, 4:8].amax(2), outline[:, 8:].amax(3)], 1)
        edges = sides.unflatten(2, (2, 2)).permute(0, 2, 1, 4, 3).reshape(-1, 4, WINDOW).log_softmax(-1)
        chances = edges.exp()
        box = (chances * self.positions).sum(-1)

        spread = (chances * (self.positions - box[..., None]).abs()).sum(-1)
        size = (box[:, 2:] - box[:, :2]).clamp(min=1)
        doubt = (10 * spread / torch.cat([size, size], 1)).clamp(max=5).detach()
        quality = self.quality_out(self.judge(torch.cat([summary[:outlined], doubt], 1)))
        return RefinerOutput(self.target_out(summary)[:, 0], self.classes_out(summary), box, quality[:, 0], mask, edges)


class Scout(nn.Module):
    """The networks share a file, not a tensor.

    With two `channels`, the refiner also takes the residual, and video has a proposer of its own. A proposer is too
    small to learn both jobs: sharing one cost single frames 0.05 AP.
    """

    def __init__(self, classes: int, light: bool = False, channels: int = 2) -> None:
        super().__init__()
        self.channels = channels
        self.proposer = Proposer(light, 1)
        if channels > 1:
            self.video_proposer = Proposer(light, channels)
        self.refiner = Refiner(classes, channels)

    def usual_calls(self, side: int) -> list[tuple[str, list[tuple[int, ...]]]]:
        """The stages that a square video frame with four candidates takes, each with the shapes of its inputs."""
        levels = (with_margin(level) for _, level in pyramid(np.zeros((side, side, 2), np.uint8)))
        scans = [("propose_video", [level.shape]) for level in levels]
        return [*scans, ("refine", [(4, self.channels, WINDOW, WINDOW), (4, 1)])]

    def propose(self, frames: Tensor) -> tuple[Tensor, ...]:
        """Maps for (B, 1, H, W) levels alone."""
        return (self.proposer(frames.float()),)

    def propose_video(self, planes: Tensor) -> tuple[Tensor, ...]:
        """Maps for (B, H, W, 2) levels and residuals."""
        return (self.video_proposer(planes.float().permute(0, 3, 1, 2)),)

    def refine(self, windows: Tensor, steps: Tensor) -> tuple[Tensor, ...]:
        """Target probability, class probabilities, box, expected IoU and mask logits."""
        output = self.refiner(windows, steps)
        return (
            output.target.sigmoid(),
            output.classes.softmax(1),
            output.box,
            output.quality.sigmoid(),
            output.mask,
        )
