"""Linking each frame's detections into tracks."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import count
from statistics import median_low
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.core.transform import Transform
from irdrone.tracking.association import associate
from irdrone.tracking.config import TrackerConfig
from irdrone.tracking.kalman import Kalman, measurement_variance, points
from irdrone.tracking.track import ClassPosterior, Measurement, Track

MOST_TRACKS = 300
_FIRST_STEP_S = 0.04
_TENTATIVE_MISSES, _TENTATIVE_S = 2, 0.15  # A track that is not confirmed ends when it is missed for longer than both.


class Match(NamedTuple):
    """A track, and the index of its detection in this frame."""

    track: Track
    row: int


class TrackManager:
    """Call `predict` and then `update` for each frame.

    A confirmed track that is missed coasts for a while, and is then lost. A new track that could be the same target
    takes over a lost one's id.
    """

    def __init__(self, config: TrackerConfig) -> None:
        self.config = config
        self.tracks: list[Track] = []
        self._ids = count(1)
        self._time_s: float | None = None
        self._steps_s: deque[float] = deque(maxlen=5)

    @property
    def _now_s(self) -> float:
        return self._time_s or 0.0

    def predict(self, time_s: float, motion: Transform | None) -> list[Track]:
        """Carry the tracks forward to a new frame, and return the confirmed ones that end."""
        if self._time_s is not None:
            self._steps_s.append(time_s - self._time_s)
        self._time_s = time_s
        lost_s = max(self.config.lost_s, 3.5 * median_low(self._steps_s or [0]))
        ended = [track for track in self.tracks if self._is_over(track, lost_s)]
        self.tracks = [track for track in self.tracks if track not in ended]
        for track in self.tracks:
            track.predict(self._steps_s[-1], motion)
        return [track for track in ended if track.id]

    def held(self) -> list[Track]:
        """The tracks whose place is known well enough for a faint detection there to count."""
        coasting = self._coasting()
        return [it for it in coasting if (it.evidence > 0 or not it.id) and it.kalman.spread_px < 6 + it.length_px / 2]

    def settled(self) -> bool:
        """Whether every promising track is confirmed, and its place is known."""
        held = self.held()
        return all(it.id and it in held for it in self._coasting() if it.evidence > 0)

    def update(
        self, found: Detections, strength: np.ndarray, brightness: Sequence[tuple[float, float] | None] = ()
    ) -> list[Match]:
        """Give detections to tracks, strong ones first, and start tracks on the strong ones that are left.

        Returns the matches of all tracks, confirmed or not, in the order of the detections.
        """
        config, diagonal = self.config, math.hypot(found.width, found.height)
        rows = found.xyxy, points(found.xyxy).tolist(), boxes.sizes(found.xyxy).astype(float)
        scores = found.confidence.tolist(), strength.tolist(), found.class_chances()
        seen = list(map(Measurement, *rows, *scores, brightness or [None] * len(found)))
        strong = [row for row, it in enumerate(seen) if it.strength >= config.start_strength]
        weak = [row for row, it in enumerate(seen) if config.hold_strength <= it.strength < config.start_strength]
        coasting = self._coasting()
        pairs = associate(coasting, [seen[row] for row in strong], 0.015 * diagonal, 3.5)
        owners = {strong[column]: track for track, column in pairs}
        if weak:
            waiting = [track for track in self.held() if track not in owners.values()]
            owners |= {weak[column]: track for track, column in associate(waiting, [seen[row] for row in weak], 2, 2)}

        hidden = [track for track in coasting if track.id and track not in owners.values()]
        merged = {row for row, track in owners.items() if any(self._cross(track, other) for other in hidden)}
        for row in strong:
            if row not in owners and len(self.tracks) < MOST_TRACKS and not self._is_part(found.xyxy, row, [*owners]):
                it, posterior = seen[row], ClassPosterior(found.classes, config)
                kalman = Kalman.start(it.centre, measurement_variance(it.size.max()), diagonal)
                owners[row] = Track(config, kalman, posterior, it.size, it.xyxy, self._now_s, self._now_s)
                self.tracks.append(owners[row])

        step_s = self._steps_s[-1] if self._steps_s else _FIRST_STEP_S
        slow = step_s >= config.slow_frame_s
        for row, track in sorted(owners.items()):
            track.update(seen[row], self._now_s, min(step_s, config.slow_frame_s), row in merged)
            track.leaving = _is_leaving(track, found.width, found.height)
        for _, track in sorted(owners.items()):  # Only now is it known which tracks are still lost.
            hits = config.confirm_hits - slow
            if not track.id and track.hits >= hits and track.evidence >= config.confirm_evidence * (1 - slow / 3):
                self._confirm(track)
        return [Match(track, row) for row, track in sorted(owners.items())]

    def finish(self) -> list[Track]:
        """End all tracks, and return the confirmed ones."""
        ended, self.tracks, self._time_s = self.tracks, [], None
        self._steps_s.clear()
        return [track for track in ended if track.id]

    def _coasting(self) -> list[Track]:
        return [it for it in self.tracks if it.misses <= 2 or self._now_s - it.seen_s <= self.config.coast_s]

    def _is_over(self, track: Track, lost_s: float) -> bool:
        unseen_s = self._now_s - track.seen_s
        if not track.id and (track.evidence < -0.9 or (track.misses >= _TENTATIVE_MISSES and unseen_s > _TENTATIVE_S)):
            return True
        return unseen_s > lost_s

    def _confirm(self, new: Track) -> None:
        """Give it the id of the nearest like track that was lost before it began, or else a new one."""
        lost = [it for it in self.tracks if it.id and it.seen_s <= new.born_s and self._could_continue(new, it)]
        if lost:
            nearest = min(lost, key=lambda it: abs(it.kalman.position - new.kalman.position))
            new.inherit(nearest)
            self.tracks.remove(nearest)
        else:
            new.id = next(self._ids)

    def _could_continue(self, new: Track, lost: Track) -> bool:
        if lost.leaving:
            places, reach = [lost.last_place], self.config.reentry_diagonals
        else:
            places, reach = [lost.last_place, lost.kalman.position], self.config.takeover_diagonals
        return (
            min(abs(place - new.kalman.position) for place in places) < reach * new.kalman.diagonal_px
            and abs(math.log((lost.length_px + 6) / (new.length_px + 6))) < 0.8
            and bool(lost.posterior.resembles(new.posterior.probabilities))
        )

    def _cross(self, one: Track, other: Track) -> bool:
        """Whether two targets on different courses are so close that one detection may cover both."""
        apart = abs(one.kalman.velocity_px_per_s - other.kalman.velocity_px_per_s) > one.length_px
        gap_px = abs(one.kalman.position - other.kalman.position) - (one.length_px + other.length_px) / 2
        return bool(one.id) and apart and gap_px < self.config.merged_px

    def _is_part(self, xyxy: np.ndarray, row: int, owned: list[int]) -> bool:
        if not owned:
            return False
        smaller = np.minimum(boxes.areas(xyxy[row]), boxes.areas(xyxy[owned]))
        return bool((boxes.intersections(xyxy[row, None], xyxy[owned])[0] > self.config.part_overlap * smaller).any())


def strengths(confidence: np.ndarray, threshold: float) -> np.ndarray:
    """Confidences on a scale that suits any model: 1 at its threshold, and 2 when it is certain."""
    return np.interp(confidence, (0, min(max(threshold, 0.01), 0.99), 1), (0, 1, 2))


def _is_leaving(track: Track, width: int, height: int) -> bool:
    """Whether its box is about to touch the picture's edge."""
    ahead, reach = track.kalman.position + 0.2 * track.kalman.velocity_px_per_s, track.length_px / 2
    return not (reach < ahead.real < width - reach and reach < ahead.imag < height - reach)
