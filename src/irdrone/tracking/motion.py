"""Finding what moves against the scene, and showing it without the scene behind it."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.tracking.camera import SHRINK, Move

_KEEP_EVERY_S, _KEPT = 0.11, 4
_FAINTEST_LEVELS = 4  # A change must exceed what is usual around it by this many grey levels.
_MOST_SPOTS = 3
_SPOT_PX = (10, 8)
_GAIN = 2.0


@dataclass
class _Past:
    """An earlier frame, its fine detail at half size, and the move from it to the present frame."""

    time_s: float
    grey: np.ndarray
    detail: np.ndarray
    move: Move


class MotionCue:
    """Compares the present frame with a few from the last half second, each shifted by the camera's motion."""

    def __init__(self) -> None:
        self._past: deque[_Past] = deque(maxlen=_KEPT)

    def update(self, grey: np.ndarray, small: np.ndarray, time_s: float, move: Move | None) -> np.ndarray:
        """(N, 4) boxes around small spots that have changed. It looks about nine times a second."""
        if move is None:
            self._past.clear()
        else:
            for past in self._past:
                past.move = past.move.then(move)
        if self._past and time_s - self._past[-1].time_s < _KEEP_EVERY_S:
            return np.zeros((0, 4))
        # Fine detail alone is compared, which a change of the camera's gain or offset hardly touches.
        detail = cv2.addWeighted(small, 1, cv2.blur(small, (9, 9)), -1, 128)
        spots = self._spots(detail) if len(self._past) == _KEPT else np.zeros((0, 4))
        self._past.append(_Past(time_s, grey.copy(), detail, Move()))
        return spots

    def without_scene(self, grey: np.ndarray, xyxy: np.ndarray) -> np.ndarray | None:
        """A copy of the frame with the still scene taken away around each box; None until the scene is known."""
        if len(self._past) < _KEPT:
            return None
        bare = grey.copy()
        reach = boxes.sizes(xyxy).max(1, keepdims=True) * 1.5 + 16
        regions = np.clip(boxes.around(boxes.centres(xyxy), reach), 0, np.tile(grey.shape[::-1], 2)).astype(int)
        for left, top, right, bottom in regions.tolist():
            if right > left and bottom > top:
                size, corner = (right - left, bottom - top), complex(left, top)
                a, b, c = (_warped(past.grey, past.move.matrix(1, corner), size) for past in list(self._past)[:3])
                scene = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
                now = grey[top:bottom, left:right]
                # Where a target stood long enough to pass for scenery, subtracting would leave its ghost.
                ghost = _spread_in_middle(scene) > 1.5 * _spread_in_middle(now)
                bare[top:bottom, left:right] = 100 if ghost else cv2.addWeighted(now, _GAIN, scene, -_GAIN, 100)
        return bare

    def _spots(self, detail: np.ndarray) -> np.ndarray:
        # What is burnt into the picture differs from the shifted frames, but not from this unshifted one.
        change = cv2.absdiff(detail, self._past[0].detail)
        # Two earlier frames must both differ, or the place that a target has left would count too.
        for past in (self._past[0], self._past[2]):
            earlier = cv2.warpAffine(
                past.detail,
                past.move.matrix(SHRINK),
                detail.shape[::-1],
                detail.copy(),
                borderMode=cv2.BORDER_TRANSPARENT,
            )
            change = cv2.min(change, cv2.absdiff(detail, earlier))
        # Swaying trees and edges that line up badly change all over, and a target in one spot.
        excess = cv2.subtract(change, cv2.blur(cv2.convertScaleAbs(change, alpha=4), (15, 15)))
        cv2.rectangle(excess, (0, 0), detail.shape[::-1], 0, 7)  # At the edge, the scene is only coming into view.
        centres = []
        for _ in range(_MOST_SPOTS):
            _, peak, _, (x, y) = cv2.minMaxLoc(excess)
            if peak < _FAINTEST_LEVELS:
                break
            centres.append((x + 0.5, y + 0.5))
            cv2.circle(excess, (x, y), 8, 0, -1)
        return boxes.around(SHRINK * np.array(centres).reshape(-1, 2), np.array(_SPOT_PX))


def _spread_in_middle(patch: np.ndarray) -> float:
    rows, columns = (side // 6 for side in patch.shape)
    return cv2.meanStdDev(patch[rows : len(patch) - rows, columns : patch.shape[1] - columns])[1].item()


def _warped(grey: np.ndarray, matrix: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.warpAffine(grey, matrix, size, borderMode=cv2.BORDER_REPLICATE)
