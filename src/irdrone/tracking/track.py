"""One target's history."""

from dataclasses import dataclass, field

import numpy as np

from irdrone.tracking.camera import Move
from irdrone.tracking.kalman import Kalman
from irdrone.tracking.verdict import Verdict

# The strength that counts in full, for a target that has moved, one that has not, and one that keeps its place in
# the picture while the scene slides by, as burnt-in text and dead pixels do.
_WANTED_MOVING, _WANTED_STILL, _WANTED_PINNED = 0.6, 1.0, 1.45
_PINNED_AFTER_PX = 4
_MOST_EVIDENCE = 4.0


@dataclass(eq=False)
class Track:
    """A target, confirmed once it has an `id`. A sighting's strength is its confidence over the model's threshold.

    Attributes:
        size: its smoothed width and height.
        evidence: rises with strong sightings and falls with weak ones.
        misses: frames since the last sighting.
        has_moved: it has left the place in the picture where it was first seen.
    """

    kalman: Kalman
    size: np.ndarray
    verdict: Verdict
    born_s: float
    seen_s: float
    id: int | None = None
    hits: int = 0
    misses: int = 0
    evidence: float = 0.0
    has_moved: bool = False
    alerted: bool = False
    last_xyxy: np.ndarray = field(init=False)
    _home: complex = field(init=False)
    _home_in_scene: complex = field(init=False)

    def __post_init__(self) -> None:
        self._home = self._home_in_scene = self.kalman.position

    @property
    def length_px(self) -> float:
        return max(self.size.tolist())

    @property
    def xyxy(self) -> list[float]:
        centre, (width, height) = self.kalman.position, self.size.tolist()
        return [centre.real - width / 2, centre.imag - height / 2, centre.real + width / 2, centre.imag + height / 2]

    def advance(self, step_s: float, move: Move) -> None:
        self.kalman.carry(*move)
        self.kalman.predict(step_s)
        self._home_in_scene = move(self._home_in_scene)
        self.misses += 1

    def see(self, centre: complex, size: np.ndarray, strength: float, time_s: float, blended: bool) -> float:
        """Take a sighting, and return how much it counts, 0..1. A `blended` one may cover another target too."""
        if self.hits:
            self.kalman.correct(centre, (4 * self.length_px) ** 2 if blended else sighting_variance(self.length_px))
        if not blended:
            self.size = self.size + 0.4 * (size - self.size)
        self.has_moved |= abs(centre - self._home) > 3 + self.length_px / 2
        pinned = abs(self._home_in_scene - self._home) > _PINNED_AFTER_PX
        strength /= _WANTED_MOVING if self.has_moved else _WANTED_PINNED if pinned else _WANTED_STILL
        self.evidence = min(max(self.evidence, 0) + min(strength, 1.5) - 0.5, _MOST_EVIDENCE)
        self.hits, self.misses, self.seen_s = self.hits + 1, 0, time_s
        return min(max(2 * strength - 1, 0), 1)

    def inherit(self, lost: "Track") -> None:
        """Become the continuation of a track that was lost."""
        self.id, self.alerted, self.born_s = lost.id, lost.alerted, lost.born_s
        self.verdict.absorb(lost.verdict)


def sighting_variance(length_px: float) -> float:
    return (0.7 + 0.06 * length_px) ** 2
