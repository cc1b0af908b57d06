"""Drawing poles under and beside targets.

A lamp or an antenna on a mast looks like a hovering drone but for the mast, and few datasets hold enough of them.
"""

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.datasets.pasting import lift, paste

_LEAST_PEAK, _LEAST_POLE = 20, 12  # Grey levels.


def with_pole(patch: np.ndarray, xyxy: np.ndarray, joined: bool, rng: np.random.Generator) -> np.ndarray | None:
    """A uint8 patch with a pole that rises from its lower edge, or None where clutter would hide one.

    A pole that is `joined` ends in the box, and so turns its target into a fixture. Any other runs on behind it,
    stops short of it or stands beside it, so that a drone near a mast stays a drone.
    """
    if (peak := _plain_peak(patch, xyxy)) is None:
        return None
    (x, y), (width, height) = boxes.centres(xyxy), boxes.sizes(xyxy)
    thickness, top = max(width * rng.uniform(0.05, 0.3), 1), y
    x += width * rng.uniform(-0.3, 0.3) * (rng.random() < 0.4)
    if not joined:
        # The gap is small enough for the pole to show in the refiner's window.
        pick, gap = rng.random(), rng.uniform(2.5, 5 + 0.2 * width)
        if pick < 0.45:
            top = 0
        elif pick < 0.8:
            top += height / 2 + gap
        else:
            x = boxes.centres(xyxy)[0] + rng.choice([-1, 1]) * ((width + thickness) / 2 + gap)
            top += height * rng.normal()

    rows, columns = (np.arange(side, dtype=np.float32) + 0.5 for side in patch.shape)
    below = rows[:, None] - y
    taper, lean = rng.uniform(0, 0.06) * (rng.random() < 0.4), rng.normal(0, 0.03)
    half = thickness / 2 + taper * np.maximum(below, 0)
    cover = np.clip(half + 0.5 - np.abs(columns - x - lean * below), 0, 1) * (rows[:, None] > top)
    cover *= 1 + rng.uniform(0, 0.25) * rng.standard_normal((len(rows), 1))
    pole = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.5, 1)) * max(peak * rng.uniform(0.15, 0.8), _LEAST_POLE)
    # The pole adds nothing where the target is the brighter.
    standing = np.maximum(patch - np.median(patch, 1, keepdims=True), 0)
    return paste(patch, np.maximum(pole - standing, 0), 0, 0)


def _plain_peak(patch: np.ndarray, xyxy: np.ndarray) -> float | None:
    """How far the target stands out, if it is bright on a plain background."""
    lifted = lift(patch, np.clip(xyxy, 0, len(patch) - 1))[0]
    if min(lifted.shape) < 6:
        return None
    inner = [1, 2, -3, -2]
    rim, peak = np.concatenate([lifted[inner], lifted.T[inner]], 1), float(lifted.max())
    return peak if peak >= max(_LEAST_PEAK, 14 * np.sqrt(np.mean(rim**2)), -2.5 * lifted.min()) else None
