"""Pixel masks, kept as small crops, and COCO's run-length encoding of them."""

from dataclasses import dataclass
from typing import TypedDict

import cv2
import numpy as np
from pycocotools import mask as coco_mask


class Rle(TypedDict):
    """COCO's compressed run-length encoding. `size` is height, width."""

    size: list[int]
    counts: str


@dataclass(frozen=True, eq=False)
class Mask:
    """A boolean crop whose top-left pixel is column `x`, row `y` of its frame. It lies inside the frame."""

    x: int
    y: int
    pixels: np.ndarray

    @classmethod
    def from_full(cls, full: np.ndarray) -> "Mask":
        """The tight crop of a frame-sized mask."""
        x, y, width, height = cv2.boundingRect((full != 0).view(np.uint8))
        return cls(x, y, full[y : y + height, x : x + width] != 0)

    @classmethod
    def from_rle(cls, rle: Rle) -> "Mask":
        x, y, width, height = (int(value) for value in coco_mask.toBbox(rle))
        return cls(x, y, coco_mask.decode(rle)[y : y + height, x : x + width] != 0)

    def to_full(self, height: int, width: int) -> np.ndarray:
        full = np.zeros((height, width), bool)
        full[self.y : self.y + self.pixels.shape[0], self.x : self.x + self.pixels.shape[1]] = self.pixels
        return full

    def to_rle(self, height: int, width: int) -> Rle:
        """Encode for a frame of this size, at a cost that depends on the crop alone."""
        columns, rows = np.nonzero(self.pixels.T)
        positions = (columns + self.x) * height + rows + self.y
        changes = np.setxor1d(positions, positions + 1, assume_unique=True)
        runs = np.diff(changes[changes < height * width], prepend=0, append=height * width)
        return compress_runs(runs.tolist(), height, width)


def compress_runs(runs: list[int], height: int, width: int) -> Rle:
    """Compress column-major run lengths that start with a run of background."""
    packed = coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width)
    return {"size": [height, width], "counts": packed["counts"].decode()}


def rasterise(polygons: list[list[float]], height: int, width: int) -> Rle:
    """The union of polygons (x0, y0, x1, y1, ...; three points or more each), filled as COCO fills them."""
    packed = coco_mask.merge(coco_mask.frPyObjects(polygons, height, width))
    return {"size": [height, width], "counts": packed["counts"].decode()}
