"""Masks as polygons, for the tools and formats that take no run-length encoding."""

import cv2
import numpy as np

from irdrone.core.masks import Mask, Rle


def outline(rle: Rle) -> np.ndarray:
    """One (N, 2) polygon along pixel edges, which COCO fills to exactly this mask. N is 0 for an empty mask.

    Holes and separate pieces hang on cuts of no width, so that an object stays one shape in a labelling tool.
    """
    mask = Mask.from_rle(rle)
    if not mask.pixels.any():
        return np.zeros((0, 2))
    # OpenCV traces pixel centres. At twice the size, each of those lies beside one corner of a source pixel.
    doubled = mask.pixels.astype(np.uint8).repeat(2, 0).repeat(2, 1)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = [(contour[:, 0] + 1) // 2 for contour in contours]
    polygon, *others = sorted((ring[(ring != np.roll(ring, 1, 0)).any(1)] for ring in rings), key=len, reverse=True)
    for ring in others:
        here = int(np.abs(polygon - ring[0]).sum(1).argmin())
        there = int(np.abs(ring - polygon[here]).sum(1).argmin())
        polygon = _detour(polygon, here, np.vstack([ring[there:], ring[: there + 1]]))
    return polygon + np.array([mask.x, mask.y], float)


def spanning(polygon: np.ndarray, xyxy: tuple[float, float, float, float]) -> np.ndarray:
    """The polygon with exactly this extent, for a format that takes an object's box from its outline.

    It is clipped to the box, and reaches any side that it falls short of by a line of no width.
    """
    polygon = polygon.clip(xyxy[:2], xyxy[2:])
    for side, edge in enumerate(xyxy):
        axis = side % 2
        nearest = int(np.abs(polygon[:, axis] - edge).argmin())
        if polygon[nearest, axis] != edge:
            tip = polygon[nearest].copy()
            tip[axis] = edge
            polygon = _detour(polygon, nearest, tip)
    return polygon


def _detour(polygon: np.ndarray, vertex: int, path: np.ndarray) -> np.ndarray:
    """Leave the polygon at `vertex`, follow `path`, and come back."""
    return np.vstack([polygon[: vertex + 1], path, polygon[vertex:]])
