"""Comparing masks as crops, at a cost that does not grow with the frame."""

from collections.abc import Sequence

import cv2
import numpy as np

from irdrone.core.masks import Mask


def shared_pixels(a: Mask, b: Mask) -> int:
    left, top = max(a.x, b.x), max(a.y, b.y)
    right, bottom = min(_right(a), _right(b)), min(_bottom(a), _bottom(b))
    if right <= left or bottom <= top:
        return 0
    first, second = (it.pixels[top - it.y : bottom - it.y, left - it.x : right - it.x] for it in (a, b))
    return int(np.count_nonzero(first & second))


def iou(a: Mask, b: Mask) -> float:
    shared = shared_pixels(a, b)
    return shared / int(a.pixels.sum() + b.pixels.sum() - shared) if shared else 0.0


def boundary_iou(a: Mask, b: Mask, width_px: int) -> float:
    """The IoU of the pixels of each mask that lie within `width_px` of its outside."""
    return iou(_band(a, width_px), _band(b, width_px))


def union(masks: Sequence[Mask]) -> Mask:
    left, top = min((mask.x for mask in masks), default=0), min((mask.y for mask in masks), default=0)
    pixels = np.zeros((max(map(_bottom, masks), default=0) - top, max(map(_right, masks), default=0) - left), bool)
    for mask in masks:
        pixels[mask.y - top : _bottom(mask) - top, mask.x - left : _right(mask) - left] |= mask.pixels
    return Mask(left, top, pixels)


def at_stride_4(mask: Mask) -> Mask:
    """The mask shrunk four times bilinearly: a cell is set where at least two of its middle four pixels are."""
    (rows, columns), top, left = mask.pixels.shape, mask.y % 4, mask.x % 4
    cells = np.zeros((-(-(top + rows) // 4), 4, -(-(left + columns) // 4), 4), bool)
    cells.reshape(4 * cells.shape[0], 4 * cells.shape[2])[top : top + rows, left : left + columns] = mask.pixels
    return Mask(mask.x // 4, mask.y // 4, cells[:, 1:3, :, 1:3].sum((1, 3)) >= 2)


def _band(mask: Mask, width_px: int) -> Mask:
    depth = cv2.distanceTransform(np.pad(mask.pixels, 1).astype(np.uint8), cv2.DIST_C, 3)[1:-1, 1:-1]
    return Mask(mask.x, mask.y, mask.pixels & (depth <= width_px))


def _right(mask: Mask) -> int:
    return mask.x + mask.pixels.shape[1]


def _bottom(mask: Mask) -> int:
    return mask.y + mask.pixels.shape[0]
