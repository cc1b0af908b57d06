"""Box arithmetic. A box is x1, y1, x2, y2 in pixels, with (0, 0) at the top-left corner of the top-left pixel."""

import numpy as np


def sizes(xyxy: np.ndarray) -> np.ndarray:
    """Widths and heights, (..., 2)."""
    return xyxy[..., 2:] - xyxy[..., :2]


def centres(xyxy: np.ndarray) -> np.ndarray:
    """Centre points, (..., 2)."""
    return (xyxy[..., :2] + xyxy[..., 2:]) / 2


def areas(xyxy: np.ndarray) -> np.ndarray:
    return sizes(xyxy).prod(-1)


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Boxes from (..., 2) centres and sizes."""
    return np.concatenate([centre - size / 2, centre + size / 2], -1)


def whole_pixels(xyxy: np.ndarray, width: int, height: int) -> np.ndarray:
    """(N, 4) boxes rounded to whole pixels, inside the frame and at least one pixel wide and high."""
    xyxy, limit = np.rint(xyxy), (width, height)
    xyxy[:, :2] = np.minimum(np.maximum(xyxy[:, :2], 0) + 1, limit) - 1
    xyxy[:, 2:] = np.minimum(np.maximum(xyxy[:, 2:], xyxy[:, :2] + 1), limit)
    return xyxy


def intersections(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each of N boxes shares with each of M, (N, M)."""
    extent = np.minimum(a[:, None, 2:], b[:, 2:]) - np.maximum(a[:, None, :2], b[:, :2])
    return np.maximum(extent, 0).prod(-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each of N boxes with each of M, (N, M)."""
    shared = intersections(a, b)
    return shared / np.maximum(areas(a)[:, None] + areas(b) - shared, 1e-9)


def nms(xyxy: np.ndarray, scores: np.ndarray, max_iou: float) -> np.ndarray:
    """Indices of the boxes that no better kept box overlaps by more than `max_iou`, best first."""
    order = np.argsort(-scores, kind="stable")
    if len(order) < 2:
        return order
    clashes = np.triu(iou(xyxy[order], xyxy[order]) > max_iou, 1)
    keep = np.ones(len(order), bool)
    for index in np.flatnonzero(clashes.any(1)):
        if keep[index]:
            keep &= ~clashes[index]
    return order[keep]
