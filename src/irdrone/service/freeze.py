"""Noticing a camera that keeps sending one picture."""

from collections import deque

import cv2
import numpy as np

# Re-encoding one picture changes few pixels, by few levels, except at key frames. Sensor noise changes more.
_CODEC_LEVELS, _CODEC_SHARE = 3, 0.05
_KEY_FRAMES_APART_S = 0.45
_CHANGES = 3


class Freeze:
    """A picture is alive when it changes in three frames that are too close together to be key frames."""

    def __init__(self, after_s: float) -> None:
        self._after_s = after_s
        self._last = np.zeros(0, np.uint8)
        self._changes: deque[tuple[int, float]] = deque(maxlen=_CHANGES)
        self._count, self._alive_s = 0, 0.0

    def update(self, grey: np.ndarray, time_s: float) -> bool:
        """Whether the picture has been still for `after_s`. If that is 0, it never has."""
        last, self._last = self._last, grey
        self._count += 1
        if last.shape != grey.shape:
            self._alive_s = time_s
        elif _differ(last, grey):
            self._changes.append((self._count, time_s))
            frames, span_s = self._count - self._changes[0][0], time_s - self._changes[0][1]
            if len(self._changes) == _CHANGES and (frames < _CHANGES or span_s < (_CHANGES - 1) * _KEY_FRAMES_APART_S):
                self._alive_s = time_s
        return 0 < self._after_s <= time_s - self._alive_s


def _differ(one: np.ndarray, other: np.ndarray) -> bool:
    if cv2.norm(one, other, cv2.NORM_INF) > _CODEC_LEVELS:
        return True
    return cv2.countNonZero(cv2.absdiff(one, other)) > _CODEC_SHARE * one.size
