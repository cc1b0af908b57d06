"""Noticing a camera that keeps sending one picture."""

from collections import deque

import cv2
import numpy as np

# Re-encoding one picture changes few pixels, by few levels, except at key frames. Sensor noise changes more.
_CODEC_LEVELS, _CODEC_SHARE = 3, 0.05
_KEY_FRAMES_APART_S = 0.45
_CHANGES = 3


class Freeze:
    """Compares each frame with the one before.

    Attributes:
        repeated_s: for how long nothing in the picture has moved; 0 if something just did.
        frozen_s: for how long it has shown no sensor noise either. It is alive when it changes in three frames that
            are too close together to be key frames.
    """

    def __init__(self) -> None:
        self._last = np.zeros(0, np.uint8)
        self._changes: deque[tuple[int, float]] = deque(maxlen=_CHANGES)
        self._count = 0
        self._moved_s = self._alive_s = self.repeated_s = self.frozen_s = 0.0

    def update(self, grey: np.ndarray, time_s: float) -> None:
        last, self._last = self._last, grey.copy()
        self._count += 1
        if last.shape != grey.shape:
            self._moved_s = self._alive_s = time_s
        else:
            if moved := cv2.norm(last, grey, cv2.NORM_INF) > _CODEC_LEVELS:
                self._moved_s = time_s
            if moved or cv2.countNonZero(cv2.absdiff(last, grey)) > _CODEC_SHARE * grey.size:
                self._note_change(time_s)
        self.repeated_s, self.frozen_s = time_s - self._moved_s, time_s - self._alive_s

    def _note_change(self, time_s: float) -> None:
        self._changes.append((self._count, time_s))
        frames, span_s = self._count - self._changes[0][0], time_s - self._changes[0][1]
        if len(self._changes) == _CHANGES and (frames < _CHANGES or span_s < (_CHANGES - 1) * _KEY_FRAMES_APART_S):
            self._alive_s = time_s
