"""Pairing tracks with sightings by distance. Overlap would lose any small target that moves its own length a frame."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from irdrone.core import boxes
from irdrone.tracking.kalman import points
from irdrone.tracking.track import Track, sighting_variance

_REFUSED = 1e6


def pair(
    tracks: Sequence[Track],
    xyxy: np.ndarray,
    strength: np.ndarray,
    chances: np.ndarray,
    slack_px: float,
    spreads: float,
) -> list[tuple[int, int]]:
    """The likeliest pairs of a track's index and a sighting's.

    A track reaches `spreads` times its expected error, plus half its length, plus `slack_px`. One that is not
    confirmed knows little of its speed, so it reaches far only for a sighting about as strong as its last. One that
    has been missed does so only for a sighting whose class `chances` are like its own.
    """
    if not (len(tracks) and len(xyxy)):
        return []
    centres, lengths_px = points(xyxy), boxes.sizes(xyxy).max(1)
    expected = np.array([track.kalman.position for track in tracks])[:, None]
    traits = [(track.length_px, track.kalman.spread_px, track.strength, not track.id) for track in tracks]
    lengths, spread, last, unsure = np.array(traits).T[:, :, None]
    reach = spreads * spread * (np.minimum(strength, last) / np.maximum(strength, last)) ** (2.5 * unsure)
    for row, track in enumerate(tracks):
        if track.id and track.misses > 1:
            reach[row] *= track.verdict.resembles(chances)
    distance = np.abs(centres - expected)
    growth = np.abs(np.log((lengths_px + 6) / (lengths + 6)))
    variance = spread**2 + sighting_variance(lengths)
    # The negative logarithm of a heavy-tailed likelihood, so that a sure track outbids a vague one nearby.
    cost = np.log(variance) + 3 * np.log1p(distance**2 / (4 * variance)) + 3 * growth
    cost[(distance > reach + lengths / 2 + slack_px) | (growth > 1.2)] = _REFUSED
    # Each track may also take nothing, so that no good pair is broken up just to make two poor ones.
    alone = np.full((len(tracks), len(tracks)), 2 * np.log(tracks[0].kalman.diagonal_px) + 6)
    rows, columns = linear_sum_assignment(np.hstack([cost, alone]))
    return [(row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if column < len(centres)]
