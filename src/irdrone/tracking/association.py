"""Pairing tracks with sightings by distance. Overlap would lose any small target that moves its own length a frame."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from irdrone.tracking.track import Track, sighting_variance

_REFUSED = 1e6


def pair(
    tracks: Sequence[Track], centres: np.ndarray, lengths_px: np.ndarray, slack_px: float, spreads: float
) -> list[tuple[int, int]]:
    """The likeliest pairs of a track's index and a sighting's.

    A track reaches `spreads` times its expected error, plus half its length, plus `slack_px`.
    """
    if not (len(tracks) and len(centres)):
        return []
    expected = np.array([track.kalman.position for track in tracks])[:, None]
    lengths, spread = np.array([(track.length_px, track.kalman.spread_px) for track in tracks]).T[:, :, None]
    distance = np.abs(centres - expected)
    growth = np.abs(np.log((lengths_px + 6) / (lengths + 6)))
    variance = spread**2 + sighting_variance(lengths)
    # The negative logarithm of a heavy-tailed likelihood, so that a sure track outbids a vague one nearby.
    cost = np.log(variance) + 3 * np.log1p(distance**2 / (4 * variance)) + 3 * growth
    cost[(distance > spreads * spread + lengths / 2 + slack_px) | (growth > 1.2)] = _REFUSED
    # Each track may also take nothing, so that no good pair is broken up just to make two poor ones.
    alone = np.full((len(tracks), len(tracks)), 2 * np.log(tracks[0].kalman.diagonal_px) + 6)
    rows, columns = linear_sum_assignment(np.hstack([cost, alone]))
    return [(row, column) for row, column in zip(rows.tolist(), columns.tolist(), strict=True) if column < len(centres)]
