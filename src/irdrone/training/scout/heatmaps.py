"""What the proposer should say about a tile."""

from collections.abc import Sequence

import numpy as np

from irdrone.core.scout_geometry import LARGEST, STRIDE
from irdrone.datasets.records import Label

_SMALLEST_PX = 2.0


def paint_targets(truth: np.ndarray, xyxy: np.ndarray, labels: Sequence[Label]) -> None:
    """Paint labels, whose boxes in the tile are `xyxy`, into zeroed (7, cells, cells) maps.

    0 is a Gaussian that excuses heat near a centre, 1 marks the centre cells, 2 weighs the box loss, and 3 to 6 are
    the offsets and log sizes that `find_peaks` reads. A target that is cut off, too large or too small is only excused.
    """
    cells = truth.shape[1]
    middles = np.arange(cells, dtype=np.float32) + 0.5
    for (x1, y1, x2, y2), label in zip((xyxy / STRIDE).tolist(), labels, strict=True):
        if x2 < -1 or y2 < -1 or x1 > cells + 1 or y1 > cells + 1:
            continue
        if label.crowd:
            truth[0, max(int(y1), 0) : int(y2) + 1, max(int(x1), 0) : int(x2) + 1] = 1
            continue
        x, y, width, height = (x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1
        dx, dy = x - middles[None, :], y - middles[:, None]
        closeness = np.exp(-0.5 * ((dx / (0.55 + width / 8)) ** 2 + (dy / (0.55 + height / 8)) ** 2))
        np.maximum(truth[0], closeness, out=truth[0])
        if not (0 <= x < cells and 0 <= y < cells and _SMALLEST_PX <= max(width, height) * STRIDE <= 1.1 * LARGEST):
            continue
        truth[1, int(y), int(x)] = 1
        if label.loose:
            continue
        weight = np.where(closeness > 0.25, closeness, 0)
        weight /= weight.sum()
        own = weight > truth[2]
        for channel, value in enumerate((weight, dx, dy, np.log(width), np.log(height)), 2):
            np.copyto(truth[channel], value, where=own)
