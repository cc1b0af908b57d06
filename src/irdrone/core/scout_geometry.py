"""The grids of `scout`'s two networks, shared by training and inference.

`planes` are a frame's (H, W) uint8 levels or, where its scene is known, (H, W, 2) levels and residual.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO
from irdrone.core.resample import resample, shrink

STRIDE = 8  # Pixels per cell of the proposer's maps.
GRANULE = 16  # The proposer's input is a multiple of this, plus the margin.
MARGIN = 2  # The stem is unpadded, so frames come with this many pixels more on each side.
LARGEST = 80  # The proposer finds targets up to this long; larger ones are found in shrunken copies.
WINDOW = 48  # The side of the refiner's input and of its mask.
TILE = 2176  # A longer side is scanned in parts, as the proposer's memory grows with its input.
_REACH = 64  # No cell of the maps sees further than this.


class Window(NamedTuple):
    """The square that the refiner sees: its top-left corner in the frame, and frame pixels per window pixel."""

    x: float
    y: float
    step: float

    @classmethod
    def around(cls, x1: float, y1: float, x2: float, y2: float) -> "Window":
        side = 1.5 * max(x2 - x1, y2 - y1) + 14
        return cls((x1 + x2 - side) / 2, (y1 + y2 - side) / 2, side / WINDOW)

    def cut(self, planes: np.ndarray, channels: int) -> np.ndarray:
        """(channels, WINDOW, WINDOW) float32 at a standard contrast. The few added levels keep a flat patch flat.

        The residual centres on 0.5, and is 0 where the scene is unknown, which so differs from a scene in which
        nothing stirs.
        """
        pixels = resample(planes, *self, WINDOW, WINDOW)
        means, deviations = (it.ravel().tolist() for it in cv2.meanStdDev(pixels))
        window = np.zeros((channels, WINDOW, WINDOW), np.float32)
        window[0] = ((pixels if planes.ndim == 2 else pixels[..., 0]) - np.float32(means[0])) / (deviations[0] + 6)
        if planes.ndim == 3:
            window[1] = (pixels[..., 1] - np.float32(RESIDUAL_ZERO)) / (deviations[1] + 3 * RESIDUAL_GAIN) + 0.5
        return window


def pyramid(planes: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The frame and ever smaller copies, each with its scale, down to one that holds a target of half the frame."""
    scale = 1
    yield scale, planes
    while max(planes.shape[:2]) > 1.6 * LARGEST and min(planes.shape[:2]) >= GRANULE:
        planes = shrink(shrink(planes, 2), 3)  # Halving is OpenCV's fast path.
        scale *= 6
        yield scale, planes


def with_margin(planes: np.ndarray) -> np.ndarray:
    """The proposer's input: (1, 1, H, W) for levels alone, and (1, H, W, 2) with a residual."""
    bottom, right = (MARGIN + -side % GRANULE for side in planes.shape[:2])
    padded = cv2.copyMakeBorder(planes, MARGIN, bottom, MARGIN, right, cv2.BORDER_REPLICATE)
    return padded[None, None] if planes.ndim == 2 else padded[None]


def tile_spans(length: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one side of the proposer's input: each tile's pixels, the cells of its maps to keep, and their place.

    Tiles are of one size, and overlap so far that the kept cells equal those of a single pass.
    """
    length -= 2 * MARGIN
    share = GRANULE * math.ceil(length / math.ceil(length / TILE) / GRANULE)
    size = min(share + 2 * _REACH, length)
    for first in range(0, length, share):
        start, last = min(max(first - _REACH, 0), length - size), min(first + share, length)
        kept = slice((first - start) // STRIDE, (last - start) // STRIDE)
        yield slice(start, start + size + 2 * MARGIN), kept, slice(first // STRIDE, last // STRIDE)


def find_peaks(maps: np.ndarray, min_heat: float) -> tuple[np.ndarray, np.ndarray]:
    """Boxes (N, 4) and heat (N,) of the local maxima in one image's (5, h, w) proposer maps.

    The maps are the centre logit, the centre's x and y offset from the cell's middle in cells, and the natural
    logarithms of width and height in cells.
    """
    logits = maps[0]
    floor = np.float32(np.log(min_heat / (1 - min_heat)))
    rows, columns = np.divmod(
        np.flatnonzero(logits >= np.maximum(cv2.dilate(logits, _NEIGHBOURS), floor)), maps.shape[2]
    )
    peaks = maps[:, rows, columns]
    x, y = columns + 0.5 + peaks[1], rows + 0.5 + peaks[2]
    half_width, half_height = np.exp(np.minimum(peaks[3:], 3)) / 2
    xyxy = np.array([x - half_width, y - half_height, x + half_width, y + half_height]).T * STRIDE
    return xyxy, 1 / (1 + np.exp(-peaks[0]))


_NEIGHBOURS = np.ones((3, 3), np.uint8)
