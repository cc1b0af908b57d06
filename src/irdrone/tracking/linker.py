"""Linking each frame's detections into tracks. This module sees no pixels and knows no model."""

import math
from itertools import count
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.tracking.association import pair
from irdrone.tracking.camera import Move
from irdrone.tracking.kalman import Kalman, points
from irdrone.tracking.track import Track, sighting_variance
from irdrone.tracking.verdict import Verdict

STARTS, HOLDS = 0.65, 0.25  # The strength that can start a track, and the least that can hold one.
COAST_S, REMEMBER_S = 0.7, 4.0
MOST_TRACKS = 300
_CONFIRMING_EVIDENCE = 1.2
_SLOW_FRAME_S = 0.2
_TAKEOVER_DIAGONALS = 0.25


class Sighting(NamedTuple):
    """A track, the index of its detection in this frame, and how clear that is, 0..1."""

    track: Track
    row: int
    clarity: float


class Linker:
    """Call `advance` and then `link` for each frame.

    A track that is missed coasts on for `COAST_S`. After that it is lost, but a new track that is confirmed within
    `REMEMBER_S`, and could be the same target, takes over its id.
    """

    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._ids = count(1)
        self._time_s, self._step_s = 0.0, 0.0

    def advance(self, time_s: float, move: Move | None) -> list[Track]:
        """Carry the tracks forward to a new frame, and return the confirmed ones that end."""
        self._step_s, self._time_s = time_s - self._time_s if self.tracks else 0.0, time_s
        ended = [track for track in self.tracks if self._is_over(track)]
        self.tracks = [track for track in self.tracks if track not in ended]
        for track in self.tracks:
            track.advance(self._step_s, move)
        return [track for track in ended if track.id]

    def held(self) -> list[Track]:
        """The tracks whose place is known well enough for a faint sighting there to count."""
        return [
            it
            for it in self.coasting()
            if (it.evidence > 0 or not it.id) and it.kalman.spread_px < 6 + it.length_px / 2
        ]

    def settled(self) -> bool:
        """Whether every promising track is confirmed, and its place is known."""
        held = self.held()
        return all(it.id and it in held for it in self.coasting() if it.strength >= 1 or it.evidence > 0)

    def link(self, found: Detections, strength: np.ndarray) -> list[Sighting]:
        """Give detections to tracks, strong ones first, and start tracks on the strong ones that are left."""
        centres, sizes = points(found.xyxy), boxes.sizes(found.xyxy).astype(float)
        lengths, diagonal = sizes.max(1, initial=0), math.hypot(found.width, found.height)
        strong, weak = np.flatnonzero(strength >= STARTS), np.flatnonzero((strength >= HOLDS) & (strength < STARTS))
        coasting, owners = self.coasting(), {}
        chances = found.class_chances()
        for row, column in pair(coasting, found.xyxy[strong], strength[strong], chances[strong], 0.015 * diagonal, 3.5):
            owners[int(strong[column])] = coasting[row]
        waiting = [track for track in self.held() if track not in owners.values()] if len(weak) else []
        for row, column in pair(waiting, found.xyxy[weak], strength[weak], chances[weak], 2, 2):
            owners[int(weak[column])] = waiting[row]

        hidden = [track for track in coasting if track.id and track not in owners.values()]
        blended = {index for index, track in owners.items() if any(_crosses(track, other) for other in hidden)}
        for index in strong.tolist():
            if index not in owners and len(self.tracks) < MOST_TRACKS and not _is_part(found.xyxy, index, list(owners)):
                kalman = Kalman.start(complex(centres[index]), sighting_variance(lengths[index]), diagonal)
                owners[index] = Track(kalman, sizes[index], Verdict(found.classes), self._time_s, self._time_s)
                self.tracks.append(owners[index])

        sightings = []
        for index, track in sorted(owners.items()):
            seen = complex(centres[index]), sizes[index], float(strength[index])
            sightings.append(Sighting(track, index, track.see(*seen, self._time_s, index in blended)))
        return sightings

    def confirm(self, sightings: list[Sighting]) -> list[Sighting]:
        """Give ids to the tracks that have earned one, and return the sightings of confirmed tracks, by id."""
        for track, _, _ in sightings:
            slow = self._step_s >= _SLOW_FRAME_S
            if not track.id and track.hits >= 3 - slow and track.evidence >= _CONFIRMING_EVIDENCE - 0.4 * slow:
                if lost := self._predecessor(track):
                    track.inherit(lost)
                    self.tracks.remove(lost)
                else:
                    track.id = next(self._ids)
        return sorted((it for it in sightings if it.track.id), key=lambda it: it.track.id or 0)

    def finish(self) -> list[Track]:
        """End all tracks, and return the confirmed ones."""
        ended, self.tracks = self.tracks, []
        return [track for track in ended if track.id]

    def coasting(self) -> list[Track]:
        return [track for track in self.tracks if track.misses <= 2 or self._time_s - track.seen_s <= COAST_S]

    def _is_over(self, track: Track) -> bool:
        unseen_s = self._time_s - track.seen_s
        if track.id:
            return unseen_s > REMEMBER_S
        return track.evidence < -0.9 or unseen_s > (0.15 if track.misses >= 2 else REMEMBER_S)

    def _predecessor(self, new: Track) -> Track | None:
        """The nearest confirmed track that was last seen before `new` began, and is like it."""
        reach_px = _TAKEOVER_DIAGONALS * new.kalman.diagonal_px
        lost = [
            track
            for track in self.tracks
            if track.id
            and track.seen_s <= new.born_s
            and abs(math.log((track.length_px + 6) / (new.length_px + 6))) < 0.8
            and track.verdict.resembles(new.verdict.chances())
            and min(_distance(track, new), abs(track.last_place - new.kalman.position)) < reach_px
        ]
        return min(lost, key=lambda track: _distance(track, new), default=None)


def _distance(one: Track, other: Track) -> float:
    return abs(one.kalman.position - other.kalman.position)


def _crosses(one: Track, other: Track) -> bool:
    """Whether two targets on different courses are so close that one detection may cover both."""
    apart = abs(one.kalman.velocity_px_per_s - other.kalman.velocity_px_per_s) > one.length_px
    return bool(one.id) and apart and _distance(one, other) < 4 + (one.length_px + other.length_px) / 2


def _is_part(xyxy: np.ndarray, index: int, owned: list[int]) -> bool:
    """Whether a box mostly covers, or lies mostly in, one that has a track."""
    if not owned:
        return False
    smaller = np.minimum(boxes.areas(xyxy[index]), boxes.areas(xyxy[owned]))
    return bool((boxes.intersections(xyxy[index, None], xyxy[owned])[0] > 0.5 * smaller).any())
