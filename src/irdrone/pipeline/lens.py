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
_INNER = np.s_[3:-3, 3:-3]
_LEAST_TILES = 6
_BLURRED_GAIN, _SHARP_GAIN, _LEAST_CONTRAST_GAIN, _MOST_POWER_GAIN = 0.4, 0.6, 0.2, 0.7
_UNMOVED, _STEADY, _ALIKE = 0.9, 0.75, 0.75  # Correlations.


class Fault(NamedTuple):
    reason: str
    since_s: float


class _View:
    """What is kept of a frame.

    Attributes:
        picture: four by four pixels for each tile.
        outlines: its inner part, without gradients and without the curve of a vignette.
        fine: the mean square of the fine structure in each tile.
        detailed: the tiles where that stands out from the noise.
        power, detail, contrast: `fine`, its root without the noise, and the strength of each tile's coarse structure.
            They are sorted from the strongest down.
        spread, central_spread: the range of the tiles' brightness, in the whole frame and in its middle.
    """

    def __init__(self, grey: np.ndarray, time_s: float) -> None:
        self.time_s = time_s
        small = cv2.resize(grey, _THUMBNAIL, interpolation=cv2.INTER_AREA).astype(np.float32)
        half = cv2.pyrDown(small)
        self.picture = cv2.pyrDown(half)
        shapes = self.picture - cv2.GaussianBlur(self.picture, (0, 0), 2)
        self.outlines = (shapes - cv2.GaussianBlur(shapes, (0, 0), 2))[_INNER]
        self.fine = fine = _tile_means((small - cv2.pyrUp(half)) ** 2)
        self.power = _descending(fine)
        noise = 1.5 * self.power[-fine.size // 10]
        self.detailed = fine - noise > max(_LEAST_DETAIL**2, noise)
        self.detail = np.sqrt(np.maximum(self.power - noise, 0))
        self.contrast = np.sqrt(_descending(_tile_means(shapes**2)))
        means = _tile_means(self.picture)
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
        self._swinging = False

    def update(self, grey: np.ndarray, time_s: float, sees_target: bool = False) -> None:
        """Take an (H, W) uint8 frame. A camera that `sees_target` is not covered, however blank the rest is."""
        if time_s - self._last_s < _EVERY_S:
            return
        view, self._last_s = _View(grey, time_s), time_s
        blank = view.spread < _BLANK_SPREAD and not sees_target
        if self.fault and self._scene:
            if blank or _has_lost_detail(view, self._scene, _SHARP_GAIN):
                self._faulty_s = time_s
            elif time_s - self._faulty_s >= _RECOVERY_S:
                self.fault, self._views = None, deque([view])
            return
        if self._views:
            if view.spread < _BLANK_SPREAD and sees_target and time_s - self._views[-1].time_s < _SETTLING_S:
                return  # A track may outlast the covering for a moment.
            self._find_fault(view, blank)
        self._remember(view)

    def _find_fault(self, view: _View, blank: bool) -> None:
        moving = view.time_s - self._moved_s < _SETTLING_S
        # A pan to the sky empties the middle of the frame well before the rest.
        if moving and (self._swinging or self._views[-1].central_spread < _SCENE_SPREAD):
            return
        self._scene, self._faulty_s = max(self._views, key=lambda it: it.power.sum()), view.time_s
        if blank and max(it.spread for it in self._views) > _SCENE_SPREAD:
            self.fault = Fault(COVERED, view.time_s)
        elif _has_lost_detail(view, self._scene, _BLURRED_GAIN):
            newest = next(it for it in reversed(self._views) if _has_lost_detail(view, it, _BLURRED_GAIN))
            self.fault = Fault(BLURRED, view.time_s) if _keeps_shapes(view, newest) else None

    def _remember(self, view: _View) -> None:
        if self._views:
            self._swinging = _correlation(view.picture, self._views[-1].picture) < _STEADY
            if _correlation(view.picture, self._views[0].picture) < _UNMOVED:
                self._moved_s = view.time_s
                self._views.clear()
        self._views.append(view)
        while view.time_s - self._views[0].time_s > _MEMORY_S:
            self._views.popleft()


def _has_lost_detail(view: _View, scene: _View, most_gain: float) -> bool:
    """Whether detail has fallen further than contrast, since a change of gain lowers both alike.

    It holds wherever the camera points. The medians pass over text that the camera draws, which stays sharp.
    """
    if (count := np.count_nonzero(scene.detailed)) < _LEAST_TILES:
        return False
    if np.median(view.power[:count] / scene.power[:count]) > _MOST_POWER_GAIN:  # It is the noise that has changed.
        return False
    detail = np.median(view.detail[:count] / scene.detail[:count])
    contrast = np.median(view.contrast[:count] / np.maximum(scene.contrast[:count], 1e-3))
    return bool(contrast > _LEAST_CONTRAST_GAIN and detail < most_gain * min(contrast, 1))


def _keeps_shapes(view: _View, scene: _View) -> bool:
    """Whether the things that lost their detail are still there. Drawn text and a vignette stay in any case."""
    lost = scene.detailed & (view.fine < _MOST_POWER_GAIN * scene.fine)
    where = lost.repeat(4, 0).repeat(4, 1)[_INNER]
    return bool(where.any()) and _correlation(view.outlines[where], scene.outlines[where]) > _ALIKE


def _correlation(one: np.ndarray, other: np.ndarray) -> float:
    one, other = one - one.mean(), other - other.mean()
    return float((one * other).sum()) / max(cv2.norm(one) * cv2.norm(other), 1e-6)


def _tile_means(picture: np.ndarray) -> np.ndarray:
    return cv2.resize(picture, _TILES, interpolation=cv2.INTER_AREA)


def _descending(values: np.ndarray) -> np.ndarray:
    return np.sort(values, axis=None)[::-1]


def _spread(means: np.ndarray) -> float:
    """Less the brightest and the darkest tenth."""
    ordered = _descending(means)
    return float(ordered[len(ordered) // 10] - ordered[-1 - len(ordered) // 10])
