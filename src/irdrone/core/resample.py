"""Cutting squares out of a frame at any scale."""

import math

import cv2
import numpy as np


def resample(image: np.ndarray, x: float, y: float, step: float, width: int, height: int) -> np.ndarray:
    """Sample `image` on a `width` × `height` grid whose top-left corner is (x, y) and whose pixels are `step` wide.

    Shrinking averages, so that a small target is dimmed rather than skipped. Beyond the image, its edge repeats.
    """
    factor = int(step + 0.5)
    if factor > 1:
        left, right = _extent(x, step * width, factor, image.shape[1])
        top, bottom = _extent(y, step * height, factor, image.shape[0])
        rows, columns = -(-(bottom - top) // factor), -(-(right - left) // factor)
        region = cv2.copyMakeBorder(
            image[top:bottom, left:right], 0, (top - bottom) % factor, 0, (left - right) % factor, cv2.BORDER_REPLICATE
        )
        image = cv2.resize(region, (columns, rows), interpolation=cv2.INTER_AREA)
        x, y, step = (x - left) / factor, (y - top) / factor, step / factor
    to_source = np.array([[step, 0, x + step / 2 - 0.5], [0, step, y + step / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_source, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def shrink(image: np.ndarray, factor: int) -> np.ndarray:
    """The means of blocks of `factor` × `factor` pixels. Rows and columns that fill no block are left out."""
    if image.shape[2:] == (2,):  # OpenCV has no fast path for two channels.
        return cv2.merge([shrink(plane, factor) for plane in cv2.split(image)])
    rows, columns = (max(side // factor, 1) for side in image.shape[:2])
    return cv2.resize(image[: factor * rows, : factor * columns], (columns, rows), interpolation=cv2.INTER_AREA)


def _extent(start: float, length: float, margin: int, limit: int) -> tuple[int, int]:
    first = min(max(math.floor(start) - margin, 0), limit - 1)
    return first, min(max(math.ceil(start + length) + margin, first + 1), limit)
