"""One target's history."""

from dataclasses import dataclass, field

import numpy as np

from irdrone.tracking.camera import Move
from irdrone.tracking.kalman import Kalman
from irdrone.tracking.verdict import Verdict

# The strength above which a sighting speaks for a target: one that has moved, one that has not, and one that keeps its
# place in the picture while the scene slides by, as burnt-in text and dead pixels do.
_EVEN_MOVING, _EVEN_STILL, _EVEN_PINNED = 0.6, 0.95, 1.3
_CONFIRMED_DISCOUNT = 0.55  # Keeping a track takes less than starting one.
_PINNED_AFTER_PX = 4
_PAN_ERROR = 0.12  # Lens distortion and parallax shift scenery by up to this share of a pan.
# Most of what keeps still among clutter is scenery, so the bar rises with the roughness around it, between these two.
_SKY, _CLUTTER, _EVEN_STILL_IN_CLUTTER = 0.08, 0.2, 1.35
_MOST_EVIDENCE = 3.0
_MOVES_PX_PER_S = 12


@dataclass(eq=False)
class Track:
    """A target, confirmed once it has an `id`. See `strengths` for the strength of a sighting.

    Attributes:
        size: its smoothed width and height.
        strength: that of the last sighting.
        roughness: of its surroundings when it was first seen.
        evidence: rises with strong sightings and falls with weak ones.
        misses: frames since the last sighting.
        last_place: where in the picture the scene of that sighting now is.
    """

    kalman: Kalman
    size: np.ndarray
    verdict: Verdict
    born_s: float
    seen_s: float
    id: int | None = None
    hits: int = 0
    misses: int = 0
    strength: float = 0.0
    roughness: float = 0.0
    evidence: float = 0.0
    alerted: bool = False
    last_xyxy: np.ndarray = field(init=False)
    last_place: complex = 0
    _strides: int = 0
    _reach_px: float = 0.0
    _panned_px: float = 0.0
    _wobble_px: float = 0.0
    _blind: bool = False
    _from_home: complex = 0
    _home: complex = field(init=False)
    _home_in_scene: complex = field(init=False)

    def __post_init__(self) -> None:
        self._home = self._home_in_scene = self.kalman.position

    @property
    def length_px(self) -> float:
        return max(self.size.tolist())

    @property
    def moves(self) -> bool:
        return abs(self.kalman.velocity_px_per_s) > _MOVES_PX_PER_S

    @property
    def xyxy(self) -> list[float]:
        centre, (width, height) = self.kalman.position, self.size.tolist()
        return [centre.real - width / 2, centre.imag - height / 2, centre.real + width / 2, centre.imag + height / 2]

    def advance(self, step_s: float, move: Move | None) -> None:
        """`move` is None where the camera's is not known."""
        if move is None:
            self._blind = True
        else:
            self._panned_px += abs(move(self.kalman.position) - self.kalman.position)
            self.kalman.carry(*move)
            self._home_in_scene, self.last_place = move(self._home_in_scene), move(self.last_place)
        self.kalman.predict(step_s)
        self.misses += 1

    def see(self, centre: complex, size: np.ndarray, strength: float, time_s: float, blended: bool) -> float:
        """Take a sighting, and return how clear it is, 0..1. A `blended` one may cover another target too."""
        if self.hits:
            self.kalman.correct(centre, (4 * self.length_px) ** 2 if blended else sighting_variance(self.length_px))
        if not blended:
            self.size = self.size + 0.4 * (size - self.size)
        even, self.last_place = self._even_strength(centre), centre
        gain = strength - even * (_CONFIRMED_DISCOUNT if self.id else 1)
        self.evidence = min(max(self.evidence, -1) + min(gain, 0.7), _MOST_EVIDENCE)
        self.hits, self.misses, self.seen_s, self.strength = self.hits + 1, 0, time_s, strength
        return min(max((strength - even) / 0.3, 0), 1)

    def _even_strength(self, centre: complex) -> float:
        if self._blind:  # Whatever moved it may have been the camera.
            self._home_in_scene, self._blind = centre - self._from_home, False
        self._from_home = centre - self._home_in_scene
        in_picture_px, in_scene_px = abs(centre - self._home), abs(self._from_home) - _PAN_ERROR * self._panned_px
        # A box that hops between two bits of clutter makes one stride away from home, and a traveller more.
        if (away_px := min(in_picture_px, in_scene_px)) > self._reach_px + 2 + self.length_px / 5:
            self._strides, self._reach_px = self._strides + 1, away_px
        if self._strides >= 2:
            return _EVEN_MOVING
        self._wobble_px = max(self._wobble_px, in_picture_px)
        if in_scene_px > in_picture_px + _PINNED_AFTER_PX:  # A target that the camera follows wobbles; text does not.
            return _EVEN_PINNED if self._wobble_px < 2 + self.length_px / 20 else _EVEN_STILL
        return float(np.interp(self.roughness, (_SKY, _CLUTTER), (_EVEN_STILL, _EVEN_STILL_IN_CLUTTER)))

    def inherit(self, lost: "Track") -> None:
        """Become the continuation of a track that was lost."""
        self.id, self.alerted, self.born_s = lost.id, lost.alerted, lost.born_s
        self.verdict.absorb(lost.verdict)


def strengths(confidence: np.ndarray, threshold: float) -> np.ndarray:
    """Confidences on a scale that suits any model: 1 at its threshold, and 2 when it is certain."""
    return np.interp(confidence, (0, min(max(threshold, 0.01), 0.99), 1), (0, 1, 2))


def sighting_variance(length_px: float) -> float:
    return (0.7 + 0.06 * length_px) ** 2
