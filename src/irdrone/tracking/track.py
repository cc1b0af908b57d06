"""One target's state: where it is, how sure it is, and what it is."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from irdrone.core.transform import Transform
from irdrone.tracking.config import TrackerConfig
from irdrone.tracking.kalman import Kalman, measurement_variance

_MOST_GAIN, _MOST_EVIDENCE, _CLEAR_EXCESS = 0.7, 3.0, 0.3  # In units of strength.
_WING_BEAT_GAP_S = 0.13  # Between frames further apart, any target changes.
_RIGID_FLUTTER, _FLUTTER_PER_NAT, _LARGEST_BEAT = 0.03, 0.015, 0.35  # In changes of log brightness per frame.


class Measurement(NamedTuple):
    """One detection.

    Attributes:
        centre: x + iy in pixels.
        scores: its class probabilities.
        brightness: its total over its background, and the share of that which may be noise; None without pixels.
    """

    xyxy: np.ndarray
    centre: complex
    size: np.ndarray
    confidence: float
    strength: float
    scores: np.ndarray
    brightness: tuple[float, float] | None


class ClassPosterior:
    """Fading averages of the model's class scores, of how clear the target is, and of how its brightness flutters."""

    def __init__(self, classes: tuple[str, ...], config: TrackerConfig) -> None:
        self._config, self._is_bird = config, np.array([name == "bird" for name in classes])
        self._scores = np.full(len(classes), 1e-9)
        self._watched_s = self.clear_s = self._flutter = self._compared_s = 0.0
        self._last: tuple[float, float] | None = None
        self.probabilities = self._scores / self._scores.sum()

    def add(self, seen: Measurement, clarity: float, time_s: float, step_s: float) -> None:
        """Take a detection of this `clarity`, 0..1, that stands for `step_s` of watching."""
        kept = math.exp(-step_s / self._config.class_memory_s)
        self._scores = kept * self._scores + (clarity + 0.05) * step_s * seen.scores
        self._watched_s, self.clear_s = kept * self._watched_s + step_s, kept * self.clear_s + clarity * step_s
        if seen.brightness:
            (total, noise), last = seen.brightness, self._last
            if last and time_s - last[0] <= _WING_BEAT_GAP_S:
                # One jump, as when a target passes behind something, is no wing beat.
                beat = min(abs(math.log(total / last[1])), _LARGEST_BEAT) - min(1.5 * noise, _LARGEST_BEAT)
                self._flutter, self._compared_s = kept * self._flutter + step_s * beat, kept * self._compared_s + step_s
            self._last = time_s, total
        flutter = self._flutter / max(self._compared_s, 0.25)
        nats = min(max((flutter - _RIGID_FLUTTER) / _FLUTTER_PER_NAT, 0), self._config.wing_beat_nats)
        scores = self._scores * np.exp(nats * self._is_bird) if nats else self._scores
        self.probabilities = scores / scores.sum()

    def certainty(self) -> float:
        """That there is a target at all, 0..1."""
        return min(self.clear_s / max(self._config.clear_share * self._watched_s, self._config.clear_s), 1)

    def resembles(self, scores: np.ndarray) -> np.ndarray:
        """Whether each set of class probabilities, (..., classes), could be this target's."""
        return np.minimum(self.probabilities, scores).sum(-1) >= self._config.same_class

    def absorb(self, earlier: "ClassPosterior") -> None:
        for name in ("_scores", "_watched_s", "clear_s", "_flutter", "_compared_s"):
            setattr(self, name, getattr(self, name) + getattr(earlier, name))


@dataclass(eq=False)
class Track:
    """A target, confirmed once it has an `id`.

    Attributes:
        size: its smoothed width and height.
        last_xyxy: its box, as last seen.
        last_place: where in the picture the scene of that detection now is.
        evidence: rises with strong detections and falls with weak ones.
        misses: frames since the last detection.
        travelled: whether it has moved away from its start, both in the scene and in the picture. Scenery keeps its
            place in the one, and burnt-in text and dead pixels in the other.
    """

    config: TrackerConfig
    kalman: Kalman
    posterior: ClassPosterior
    size: np.ndarray
    last_xyxy: np.ndarray
    born_s: float
    seen_s: float
    id: int | None = None
    hits: int = 0
    misses: int = 0
    confidence: float = 0.0
    evidence: float = 0.0
    travelled: bool = False
    leaving: bool = False
    last_place: complex = 0
    _shortest_px: float = math.inf
    _longest_px: float = 0.0
    _in_picture_px: float = 0.0
    _in_scene_px: float = 0.0
    _panned_px: float = 0.0
    _start: complex = field(init=False)
    _start_in_scene: complex | None = None

    def __post_init__(self) -> None:
        self._start = self.kalman.position

    @property
    def length_px(self) -> float:
        return max(self.size.tolist())

    @property
    def xyxy(self) -> list[float]:
        centre, (width, height) = self.kalman.position, self.size.tolist()
        return [centre.real - width / 2, centre.imag - height / 2, centre.real + width / 2, centre.imag + height / 2]

    def predict(self, step_s: float, motion: Transform | None) -> None:
        """`motion` is the camera's, or None where that is not known."""
        if motion is None:
            self._start_in_scene = None  # Whatever moves it in this frame may be the camera.
        else:
            self._panned_px += abs(motion(self.kalman.position) - self.kalman.position)
            self.kalman.carry(motion)
            self.last_place = motion(self.last_place)
            self._start_in_scene = None if self._start_in_scene is None else motion(self._start_in_scene)
        self.kalman.predict(step_s)
        self.misses += 1

    def update(self, seen: Measurement, time_s: float, step_s: float, merged: bool) -> None:
        """Take a detection. A `merged` one may cover another target too."""
        config = self.config
        if self.hits:
            variance = (4 * self.length_px) ** 2 if merged else measurement_variance(self.length_px)
            self.kalman.correct(seen.centre, variance)
        if not merged:
            self.size = self.size + 0.4 * (seen.size - self.size)
        self._note_travel(seen)

        excess = seen.strength - (config.moving_strength if self.travelled else config.still_strength)
        gain = seen.strength - config.keep_strength if self.id else excess
        self.evidence = min(max(self.evidence, -1) + min(gain, _MOST_GAIN), _MOST_EVIDENCE)
        self.posterior.add(seen, min(max(excess / _CLEAR_EXCESS, 0), 1), time_s, step_s)
        self.hits, self.misses, self.seen_s = self.hits + 1, 0, time_s
        self.last_xyxy, self.last_place, self.confidence = seen.xyxy, seen.centre, seen.confidence

    def _note_travel(self, seen: Measurement) -> None:
        config, length_px = self.config, max(seen.size.tolist())
        if self._start_in_scene is None:
            self._start_in_scene, self._panned_px = seen.centre, 0
        in_scene_px = abs(seen.centre - self._start_in_scene) - config.pan_error * self._panned_px
        self._in_scene_px = max(self._in_scene_px, in_scene_px)
        self._in_picture_px = max(self._in_picture_px, abs(seen.centre - self._start))
        # A box that takes in now more and now less of a fixture shifts, though nothing moves.
        self._shortest_px, self._longest_px = min(self._shortest_px, length_px), max(self._longest_px, length_px)
        slack_px = self._longest_px - self._shortest_px
        # A target that the camera follows still wobbles in the picture.
        wobbled = self._in_picture_px > 2 * config.travel_px / 3 + slack_px / 2
        self.travelled = wobbled and self._in_scene_px > config.travel_px + self.length_px / 3 + slack_px

    def inherit(self, lost: "Track") -> None:
        """Become the continuation of a track that was lost."""
        self.id, self.born_s = lost.id, lost.born_s
        self.posterior.absorb(lost.posterior)
