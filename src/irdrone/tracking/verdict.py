"""What a track is, judged from all its sightings."""

import math

import numpy as np

_MEMORY_S = 3.0
_DOUBT_S = 0.15  # A track starts as if it had been watched this long without being seen.
_LONGEST_STEP_S = 0.15


class Verdict:
    """A fading average of class scores."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self._classes = classes
        self._scores = np.full(len(classes), 1e-6)
        self._watched_s = self._seen_s = 0.0

    def add(self, scores: np.ndarray, weight: float, step_s: float) -> None:
        step_s = min(step_s, _LONGEST_STEP_S)
        kept = math.exp(-step_s / _MEMORY_S)
        self._scores = kept * self._scores + (weight + 0.05) * step_s * scores
        self._watched_s = kept * self._watched_s + step_s
        self._seen_s = kept * self._seen_s + weight * step_s

    def chances(self) -> np.ndarray:
        return self._scores / self._scores.sum()

    def certainty(self) -> float:
        return self._seen_s / (self._watched_s + _DOUBT_S)

    def resembles(self, other: "Verdict") -> bool:
        return float(np.minimum(self.chances(), other.chances()).sum()) > 0.3

    def absorb(self, earlier: "Verdict") -> None:
        self._scores += earlier._scores
        self._watched_s += earlier._watched_s
        self._seen_s += earlier._seen_s
