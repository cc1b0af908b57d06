"""How the scene moves in the picture when the camera pans, rolls or zooms."""

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.resample import shrink
from irdrone.core.transform import Transform

SHRINK = 2  # Motion is measured in a copy of the frame this many times smaller.
_CORNERS, _FEWEST_CORNERS = 32, 4
_WEAKEST_CORNER = 2e-10  # Above what sensor noise gives, so that an empty sky has no corners.
_SMALLEST_SCENERY_PX = 64
_STILL_PX, _AGREE_PX = 0.15, 1.0
_DISTORTION = 0.06  # Corners disagree by up to this share of their shift.


class CameraMotion:
    """Follows the corners of a key frame through the frames after it. All frames are shrunken by `SHRINK`.

    Measuring from a key frame, rather than from frame to frame, keeps small errors from adding up.
    """

    def __init__(self, key: np.ndarray, targets: np.ndarray) -> None:
        """`targets` are (N, 4) boxes in the full-size key frame that may not be part of the scene."""
        self._key, (self._corners, self._scenery) = _detail(key), _corners(key, targets)
        self._expected = Transform()

    def measure(self, small: np.ndarray) -> Transform | None:
        """From the key frame to this one, or None if the corners disagree. A blank scene counts as still."""
        if len(self._corners) < _FEWEST_CORNERS or not self._scenery.any():
            return Transform()
        corners = _in_frame(self._corners)
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            self._key,
            _detail(small),
            self._corners,
            (_as_pairs(self._expected.turn * corners + self._expected.shift) / SHRINK - 0.5).astype(np.float32),
            winSize=(16, 16),
            maxLevel=3,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02),
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        followed = status.ravel() > 0
        before, after = corners[followed], _in_frame(moved[followed])
        # Burnt-in text keeps still, and can outnumber the scene's corners. So those that shifted have the first word.
        shifted, scenery = np.abs(after - before) > _STILL_PX, self._scenery[followed]
        for chosen in (shifted, shifted & scenery) if shifted.sum() >= 0.25 * len(before) else ():
            motion = _fit(before[chosen], after[chosen])
            # A formation agrees on a shift too, but no scenery goes with it.
            error_px = np.abs(motion.turn * before + motion.shift - after) if motion else np.inf
            if motion and np.count_nonzero(scenery & shifted & (error_px < 0.4 * np.abs(after - before))) >= 2:
                self._expected = motion
                return motion
        still = np.count_nonzero(scenery & (np.abs(after - before) < _AGREE_PX))
        return Transform() if still >= 0.5 * self._scenery.sum() else None


def _detail(small: np.ndarray) -> np.ndarray:
    """Optical flow takes brightness to be constant, and a camera's gain control changes it."""
    return cv2.addWeighted(small, 1, cv2.blur(small, (31, 31)), -1, 128)


def _in_frame(pairs: np.ndarray) -> np.ndarray:
    """OpenCV's (N, 2) points in a shrunken frame, as complex points in the whole one."""
    return SHRINK * (pairs + 0.5) @ (1, 1j)


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return points.view(float).reshape(-1, 2)


def _corners(small: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners far enough apart that no line of burnt-in text holds many, and which of them are surely scenery."""
    coarse, scale = shrink(small, SHRINK), SHRINK**2
    cell = max(min(coarse.shape) // 12, 1)
    rows, columns = coarse.shape[0] // cell, coarse.shape[1] // cell
    strength = cv2.cornerHarris(coarse, 5, 3, 0.06)[: rows * cell, : columns * cell]
    strength = strength * (strength >= cv2.dilate(strength, np.ones((3, 3), np.uint8)))
    cells = strength.reshape(rows, cell, columns, cell).swapaxes(1, 2).reshape(rows * columns, -1)
    best = cells.max(1)
    strong = np.argsort(-best, kind="stable")[: np.count_nonzero(best > _WEAKEST_CORNER)]
    y, x = np.divmod(cells[strong].argmax(1), cell)
    places = np.column_stack([strong % columns * cell + x, strong // columns * cell + y])

    # What is small and stands alone against a blank sky may be flying.
    edges = cv2.morphologyEx(cv2.blur(coarse, (2, 2)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    _, islands, stats, _ = cv2.connectedComponentsWithStats(cv2.threshold(edges, 5, 1, cv2.THRESH_BINARY)[1])
    island = islands[places[:, 1], places[:, 0]]
    on_target = np.abs(scale * (places[:, None] + 0.5) - boxes.centres(targets)) < boxes.sizes(targets) / 2 + 12
    scenery = (island > 0) & (stats[island, 2:4].max(1) * scale >= _SMALLEST_SCENERY_PX) & ~on_target.all(2).any(1)
    # The very strongest are often text, so fainter ones get their turn.
    ranks = np.flatnonzero(scenery)
    ranks = ranks[: max(3 * len(ranks) // 4, _CORNERS)]
    ranks = ranks[np.linspace(0, len(ranks) - 1, min(len(ranks), _CORNERS)).astype(int)]
    chosen = np.concatenate([ranks, np.flatnonzero(~scenery)[: _CORNERS // 4]])
    return (SHRINK * places[chosen] + 0.5).astype(np.float32), scenery[chosen]


def _fit(before: np.ndarray, after: np.ndarray) -> Transform | None:
    """The transform that most of these points agree on, if it explains far more of their shifts than it leaves."""
    if len(before) < _FEWEST_CORNERS:
        return None
    leeway_px = _AGREE_PX + _DISTORTION * float(np.median(np.abs(after - before)))
    matrix, agreeing = cv2.estimateAffinePartial2D(
        _as_pairs(before), _as_pairs(after), ransacReprojThreshold=leeway_px, maxIters=60, refineIters=2
    )
    if matrix is None or agreeing.sum() < max(_FEWEST_CORNERS, 0.4 * len(before)):
        return None
    before, after = before[agreeing.ravel() > 0], after[agreeing.ravel() > 0]
    turn, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
    plain = complex((after - before).mean())
    error, plain_error = np.abs(turn * before + shift - after).mean(), np.abs(before + plain - after).mean()
    if abs(turn - 1) > 0.2 or error > 0.5 * np.abs(after - before).mean():
        return None
    # Corners that lie close together say little of roll and zoom, and a wrong guess grows across the frame.
    return Transform(turn, shift) if plain_error > max(1.4 * error, _STILL_PX) else Transform(1, plain)
