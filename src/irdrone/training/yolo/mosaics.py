"""The paper recipe's batches. The host only chooses; pixels are resized, warped and recoloured on the device."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from irdrone.core.yolo_geometry import fitted_shape
from irdrone.datasets.records import Label
from irdrone.training.data import FrameStore
from irdrone.training.distributed import DistributedContext
from irdrone.training.recipe import PaperSettings
from irdrone.training.task import Progress
from irdrone.training.yolo.truth import Placement, Target

_GREY = 114
_SCALE, _SHIFT = 0.5, 0.1
_HSV = np.array([0.015, 0.7, 0.4])
_LEAST_SHARE = 0.1


class Mosaics:
    """Draws batches from the frames of `store` that `labels` covers. An epoch leads with each of them once."""

    def __init__(
        self,
        store: FrameStore,
        labels: Sequence[tuple[Label, ...]],
        paper: PaperSettings,
        seed: int,
        context: DistributedContext,
    ) -> None:
        self._store, self._labels, self._paper, self._seed, self._context = store, labels, paper, seed, context
        self.steps_per_epoch = math.ceil(len(labels) / (paper.batch * context.size))

    def frames_of(self, step: int) -> np.ndarray:
        """This process's share of the step's frames. An epoch's last batch is filled up from its first."""
        epoch, turn = divmod(step, self.steps_per_epoch)
        order = np.random.default_rng([self._seed, epoch]).permutation(len(self._labels))
        first = (turn * self._context.size + self._context.rank) * self._paper.batch
        return order.take(range(first, first + self._paper.batch), mode="wrap")

    def draw(self, rng: np.random.Generator, progress: Progress, device: torch.device) -> tuple[Tensor, list[Target]]:
        """(B, 3, size, size) float levels, and their targets."""
        size, frames = self._paper.size, self.frames_of(progress.step)
        mosaic = self._paper.epoch_at(progress.share) < self._paper.epochs - self._paper.plain_epochs
        side = 2 * size if mosaic else size
        canvas = torch.full((len(frames), 3, side, side), _GREY, dtype=torch.uint8, device=device)
        zooms = rng.uniform(1 - _SCALE, 1 + _SCALE, (len(frames), 1)) * np.ones(2)
        zooms[rng.random(len(frames)) < 0.5, 0] *= -1
        shifts = rng.uniform(0.5 - _SHIFT, 0.5 + _SHIFT, (len(frames), 2)) * size - zooms * side / 2

        targets: list[Target] = []
        for image, (first, zoom, shift) in enumerate(zip(frames, zooms, shifts, strict=True)):
            # Four frames meet at a point, each with one of its corners; a lone frame has its middle there.
            members = rng.permutation([first, *rng.integers(len(self._labels), size=3)]) if mosaic else [first]
            meeting = rng.integers(size // 2, 3 * size // 2 + 1, 2) if mosaic else np.full(2, size // 2)
            for frame, share in zip(members, ((1, 1), (0, 1), (1, 0), (0, 0)) if mosaic else [(0.5, 0.5)], strict=True):
                pixels = self._fitted(frame, device)
                extent = np.array([pixels.shape[2], pixels.shape[1]])
                corner = meeting - (extent * share).astype(int)
                filled = _paste(canvas[image], pixels, corner)
                window = np.clip(np.sort(filled * zoom + shift, 0), 0, size).ravel()
                fit = extent / self._store[frame].shape[1::-1]
                placement = Placement(image, fit * zoom, corner * zoom + shift, window)
                targets.extend(placement.carry(self._labels[frame], _LEAST_SHARE))
        gains = torch.from_numpy(1 + rng.uniform(-1, 1, (len(frames), 3)) * _HSV).float().to(device)
        return jitter_hsv(_warp(canvas, zooms, shifts, size), gains), targets

    def _fitted(self, frame: int, device: torch.device) -> Tensor:
        """(1 or 3, h, w) uint8, with a longer side of the recipe's size."""
        pixels = torch.tensor(np.atleast_3d(self._store[frame]), device=device).permute(2, 0, 1)
        shape = fitted_shape(pixels.shape[1], pixels.shape[2], self._paper.size)
        if shape == pixels.shape[1:]:
            return pixels
        return functional.interpolate(pixels[None].float(), shape, mode="bilinear", antialias=True)[0].round().byte()


def _paste(canvas: Tensor, pixels: Tensor, corner: np.ndarray) -> np.ndarray:
    """Copy what fits of `pixels` to the x, y `corner`, and give the two corners of what was filled."""
    filled = np.clip([corner, corner + np.array([pixels.shape[2], pixels.shape[1]])], 0, canvas.shape[1])
    (left, top), (right, bottom) = filled
    (x1, y1), (x2, y2) = filled - corner
    canvas[:, top:bottom, left:right] = pixels[:, y1:y2, x1:x2]
    return filled


def _warp(canvas: Tensor, zooms: np.ndarray, shifts: np.ndarray, size: int) -> Tensor:
    """Images of `size` in which each canvas's point p lies at p × zoom + shift."""
    side = canvas.shape[2]
    theta = np.zeros((len(canvas), 2, 3), np.float32)
    theta[:, (0, 1), (0, 1)] = size / side / zooms
    theta[:, :, 2] = (size - 2 * shifts) / side / zooms - 1
    grid = functional.affine_grid(torch.from_numpy(theta).to(canvas.device), [len(canvas), 3, size, size], False)
    return functional.grid_sample(canvas.float().sub_(_GREY), grid, align_corners=False).add_(_GREY)


def jitter_hsv(images: Tensor, gains: Tensor) -> Tensor:
    """Change (B, 3, H, W) RGB levels by (B, 3) gains: hue turns by its gain less 1, and saturation and value scale."""
    turn, saturate, brighten = gains[:, :, None, None].unbind(1)
    red, green, blue = images.unbind(1)
    value = images.amax(1)
    chroma = (value - images.amin(1)).clamp(min=1e-6)
    sixths = torch.where(
        value == red, green - blue, torch.where(value == green, blue - red + 2 * chroma, red - green + 4 * chroma)
    )
    hue = sixths / chroma + 6 * (turn - 1)
    saturation = (chroma / value.clamp(min=1e-6) * saturate).clamp(max=1)
    phase = (hue[:, None] + images.new_tensor([5, 3, 1])[:, None, None]) % 6
    return (value * brighten).clamp(max=255)[:, None] * (1 - saturation[:, None] * phase.minimum(4 - phase).clamp(0, 1))
