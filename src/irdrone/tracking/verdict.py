"""What a track is, judged from all its sightings."""

import math

import numpy as np

from irdrone.tracking.behaviour import Behaviour

_MEMORY_S = 3.0
_CLEAR_SIGHT_S = 0.65  # Full certainty takes this long,
_CLEAR_SHARE = 0.75  # and this share of the time for which the track has been seen.
_LONGEST_STEP_S = 0.2


class Verdict:
    """A fading average of the model's class scores, tilted by the target's behaviour."""

    def __init__(self, classes: tuple[str, ...]) -> None:
        self.behaviour = Behaviour() if "bird" in classes else None
        self._is_bird = np.array([name == "bird" for name in classes])
        self._scores = np.full(len(classes), 1e-9)
        self._watched_s = self._seen_s = 0.0

    def add(self, scores: np.ndarray, clarity: float, step_s: float) -> None:
        """Take one sighting's class scores, how clear it was (0..1), and the time since the last frame."""
        step_s = min(step_s, _LONGEST_STEP_S)
        kept = math.exp(-step_s / _MEMORY_S)
        self._scores = kept * self._scores + (clarity + 0.05) * step_s * scores
        self._watched_s = kept * self._watched_s + step_s
        self._seen_s = kept * self._seen_s + clarity * step_s

    def chances(self) -> np.ndarray:
        """The probability of each class."""
        scores = self._scores * self.behaviour.bird_odds() ** self._is_bird if self.behaviour else self._scores
        return scores / scores.sum()

    def certainty(self) -> float:
        """That there is a target at all, 0..1."""
        return min(self._seen_s / max(_CLEAR_SHARE * self._watched_s, _CLEAR_SIGHT_S), 1)

    def resembles(self, chances: np.ndarray) -> np.ndarray:
        """Whether each set of class probabilities, (..., classes), could be this target's."""
        return np.minimum(self.chances(), chances).sum(-1) > 0.25

    def absorb(self, earlier: "Verdict") -> None:
        self._scores += earlier._scores
        self._watched_s += earlier._watched_s
        self._seen_s += earlier._seen_s
        self.behaviour = earlier.behaviour
