"""Noticing a lens that has been covered, or has gone far out of focus.

One frame cannot tell a cover from an empty sky, or a blur from clouds. So a fault is a loss of the scene that the
camera has just had, which no movement of the camera explains.
"""

import math
from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

COVERED = "the picture has gone blank, as if the lens were covered"
BLURRED = "the picture has lost its detail, as if the lens were out of focus"

_EVERY_S, _MEMORY_S, _SETTLING_S, _RECOVERY_S = 0.19, 10.0, 3.0, 1.0
_THUMBNAIL, _TILES = (160, 128), (10, 8)
_BLANK_SPREAD, _SCENE_SPREAD, _LEAST_DETAIL = 3.0, 10.0, 1.0  # In grey levels.
_LEAST_TILES = 6
_BLURRED_GAIN, _SHARP_GAIN, _LEAST_CONTRAST_GAIN = 0.35, 0.55, 0.2
_RELATED, _SAME = 0.5, 0.7  # Correlations.
_MOVED, _SWUNG = 0.02, 0.12  # Shifts, in shares of the frame.


class Fault(NamedTuple):
    reason: str
    since_s: float


class _View:
    """What is kept of a frame.

    Attributes:
        shapes: a tiny picture without its gradients.
        detail, contrast: the strength of fine and of coarse structure in each tile, from the strongest down.
        tiles: how many tiles have detail.
        spread, central_spread: the range of the tiles' brightness, in the whole frame and in its middle.
    """

    def __init__(self, grey: np.ndarray, time_s: float) -> None:
        self.time_s = time_s
        small = cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        half = cv2.pyrDown(small)
        quarter = cv2.pyrDown(half)
        self.shapes = quarter - cv2.GaussianBlur(quarter, (0, 0), 1.5)
        fine = _tile_powers(small - cv2.pyrUp(half))
        noise = 1.5 * fine[-len(fine) // 10]
        self.detail, self.contrast = np.sqrt(np.maximum(fine - noise, 0)), np.sqrt(_tile_powers(self.shapes))
        self.tiles = int(np.count_nonzero(self.detail > max(_LEAST_DETAIL, math.sqrt(noise))))
        means = _tile_means(quarter)
        self.spread, self.central_spread = _spread(means), _spread(means[2:-2, 3:-3])


class LensMonitor:
    """Looks at a thumbnail of five frames a second.

    Attributes:
        fault: what is wrong and since when, or None. A brief one may be a pan's blur or the camera's shutter.
    """

    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._views: deque[_View] = deque()  # Since the camera last moved.
        self._scene: _View | None = None  # As it was before the fault.
        self._last_s = self._moved_s = self._faulty_s = -math.inf
        self._swung = False

    def update(self, grey: np.ndarray, time_s: float, sees_target: bool = False) -> None:
        """Take an (H, W) uint8 frame. A camera that `sees_target` is not covered, however blank the rest is."""
        if time_s - self._last_s < _EVERY_S:
            return
        view, self._last_s = _View(grey, time_s), time_s
        blank = view.spread < _BLANK_SPREAD and not sees_target
        if self.fault and self._scene:
            if blank or _is_blurred(view, self._scene, _SHARP_GAIN):
                self._faulty_s = time_s
            elif time_s - self._faulty_s >= _RECOVERY_S:
                self.fault = None
                self._views = deque([view])
        elif not (self._views and self._find_fault(view, blank)):
            self._remember(view)

    def _find_fault(self, view: _View, blank: bool) -> bool:
        sharpest, last = max(self._views, key=lambda it: it.detail.sum()), self._views[-1]
        still = view.time_s - self._moved_s > _SETTLING_S
        # A pan to the sky empties the middle of the frame well before the rest.
        at_once = last.central_spread > _SCENE_SPREAD and (still or not self._swung)
        in_place = still and sharpest.tiles >= _LEAST_TILES and sharpest.spread > _SCENE_SPREAD
        if blank and (at_once or in_place):
            self.fault = Fault(COVERED, view.time_s)
        elif _is_blurred(view, sharpest, _BLURRED_GAIN) and _align(view, sharpest)[0] > _SAME:
            self.fault = Fault(BLURRED, view.time_s)
        self._scene, self._faulty_s = sharpest, view.time_s
        return self.fault is not None

    def _remember(self, view: _View) -> None:
        if self._views:
            correlation, shift = _align(view, self._views[0])
            if correlation > _RELATED and shift > _MOVED:
                self._moved_s, self._swung = view.time_s, shift > _SWUNG
                self._views.clear()
        self._views.append(view)
        while view.time_s - self._views[0].time_s > _MEMORY_S:
            self._views.popleft()


def _is_blurred(view: _View, scene: _View, most_gain: float) -> bool:
    """Whether detail has fallen further than contrast, which a change of gain lowers alike.

    The medians pass over text that the camera draws, which stays sharp.
    """
    if (count := scene.tiles) < _LEAST_TILES:
        return False
    detail = np.median(view.detail[:count] / scene.detail[:count])
    contrast = np.median(view.contrast[:count] / np.maximum(scene.contrast[:count], 1e-3))
    return bool(contrast > _LEAST_CONTRAST_GAIN and detail < most_gain * contrast and detail < _SHARP_GAIN)


def _align(one: _View, other: _View) -> tuple[float, float]:
    """The greatest correlation of two views at any shift, and that shift."""
    height, width = one.shapes.shape
    padded = cv2.copyMakeBorder(one.shapes, *[height // 2] * 2, *[width // 2] * 2, cv2.BORDER_CONSTANT, value=0)
    _, peak, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(padded, other.shapes, cv2.TM_CCORR))
    scale = max(cv2.norm(one.shapes) * cv2.norm(other.shapes), 1e-6)
    return peak / scale, math.hypot(x / width - 0.5, y / height - 0.5)


def _tile_means(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, _TILES, interpolation=cv2.INTER_AREA)


def _tile_powers(band: np.ndarray) -> np.ndarray:
    return np.sort(_tile_means(band * band), axis=None)[::-1]


def _spread(means: np.ndarray) -> float:
    """Less the darkest and the brightest tenth."""
    ordered = np.sort(means, axis=None)
    return float(ordered[-1 - len(ordered) // 10] - ordered[len(ordered) // 10])
