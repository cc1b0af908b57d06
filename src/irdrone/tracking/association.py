"""Pairing tracks with detections by distance. Overlap would lose a small target that moves its own length a frame."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from irdrone.tracking.kalman import measurement_variance
from irdrone.tracking.track import Measurement, Track

_REFUSED = 1e6


def associate(
    tracks: Sequence[Track], seen: Sequence[Measurement], slack_px: float, spreads: float
) -> list[tuple[Track, int]]:
    """The likeliest pairs of a track and a detection's index.

    A track reaches `spreads` times its expected error, plus half its length, plus `slack_px`. One that has been missed
    reaches that far only for a detection of a like class.
    """
    if not (tracks and seen):
        return []
    centres, lengths_px = np.array([it.centre for it in seen]), np.array([it.size for it in seen]).max(1)
    expected = np.array([track.kalman.position for track in tracks])[:, None]
    lengths, spread = np.array([(track.length_px, track.kalman.spread_px) for track in tracks]).T[:, :, None]
    reach = np.repeat(spreads * spread, len(seen), 1)
    for row, track in enumerate(tracks):
        if track.id and track.misses > 1:
            reach[row] *= track.posterior.resembles(np.array([it.scores for it in seen]))
    distance = np.abs(centres - expected)
    growth = np.abs(np.log((lengths_px + 6) / (lengths + 6)))
    variance = spread**2 + measurement_variance(lengths)
    # The negative logarithm of a heavy-tailed likelihood, so that a sure track outbids a vague one nearby.
    cost = np.log(variance) + 3 * np.log1p(distance**2 / (4 * variance)) + 3 * growth
    cost[(distance > reach + lengths / 2 + slack_px) | (growth > 1.2)] = _REFUSED
    # Each track may also take nothing, so that no good pair is broken up just to make two poor ones.
    alone = np.full((len(tracks), len(tracks)), 2 * np.log(tracks[0].kalman.diagonal_px) + 6)
    rows, columns = linear_sum_assignment(np.hstack([cost, alone]))
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return [(tracks[row], column) for row, column in pairs if column < len(seen)]
