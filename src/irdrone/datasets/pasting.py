"""Taking a target out of its scene, to measure it or to put it into another."""

import math

import cv2
import numpy as np

_MARGIN_PX = 3


def lift(grey: np.ndarray, xyxy: np.ndarray) -> tuple[np.ndarray, int, int]:
    """What the target in a box adds to its background, as a float32 patch, and that patch's left and top.

    The background is interpolated from the patch's edges, so the patch fades to nothing there.
    """
    left, top = np.maximum(np.floor(xyxy[:2]) - _MARGIN_PX, 0).astype(int).tolist()
    right, bottom = (np.ceil(xyxy[2:]) + _MARGIN_PX).astype(int).tolist()
    patch = grey[top:bottom, left:right].astype(np.float32)
    for _ in range(2):
        share = np.arange(len(patch), dtype=np.float32)[:, None] / max(len(patch) - 1, 1)
        patch = (patch - (1 - share) * patch[0] - share * patch[-1]).T
    return patch, left, top


def paste(grey: np.ndarray, patch: np.ndarray, left: int, top: int) -> np.ndarray:
    """A copy of a uint8 frame with a lifted patch added. What falls outside the frame is left out."""
    pasted = grey.copy()
    region = pasted[max(top, 0) : max(top + patch.shape[0], 0), max(left, 0) : max(left + patch.shape[1], 0)]
    inside = patch[max(-top, 0) :, max(-left, 0) :][: region.shape[0], : region.shape[1]]
    region[:] = np.clip(np.rint(region + inside), 0, 255)
    return pasted


def total_brightness(grey: np.ndarray, xyxy: np.ndarray) -> tuple[float, float]:
    """What a bright or dark target adds up to over its background, and the share of that which may be noise."""
    patch = np.ascontiguousarray(lift(grey, xyxy)[0])
    if min(patch.shape) < 4:
        return 1.0, 1.0
    darkest, brightest = cv2.minMaxLoc(patch)[:2]
    peak = brightest if brightest > -darkest else darkest
    above = cv2.threshold(patch * math.copysign(1, peak) - abs(peak) / 4, 0, 0, cv2.THRESH_TOZERO)[1]
    total = cv2.sumElems(above)[0] + 1
    noise = (cv2.norm(patch[1]) + cv2.norm(patch[-2])) / (2 * math.sqrt(patch.shape[1]))
    return total, noise * math.sqrt(cv2.countNonZero(above)) / total
