"""Cutting squares out of a frame at any scale."""

import math

import cv2
import numpy as np


def resample(image: np.ndarray, x: float, y: float, step: float, width: int, height: int) -> np.ndarray:
    """Sample `image` on a `width` × `height` grid whose top-left corner is (x, y) and whose pixels are `step` wide.

    Shrinking averages, so that a small target is dimmed rather than skipped. Beyond the image, its edge repeats.
    """
    shrink = int(step + 0.5)
    if shrink > 1:
        left, right = _extent(x, step * width, shrink, image.shape[1])
        top, bottom = _extent(y, step * height, shrink, image.shape[0])
        rows, columns = -(-(bottom - top) // shrink), -(-(right - left) // shrink)
        region = cv2.copyMakeBorder(
            image[top:bottom, left:right], 0, (top - bottom) % shrink, 0, (left - right) % shrink, cv2.BORDER_REPLICATE
        )
        image = cv2.resize(region, (columns, rows), interpolation=cv2.INTER_AREA)
        x, y, step = (x - left) / shrink, (y - top) / shrink, step / shrink
    to_source = np.array([[step, 0, x + step / 2 - 0.5], [0, step, y + step / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, to_source, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _extent(start: float, length: float, margin: int, limit: int) -> tuple[int, int]:
    first = min(max(math.floor(start) - margin, 0), limit - 1)
    return first, min(max(math.ceil(start + length) + margin, first + 1), limit)
