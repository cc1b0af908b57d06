"""How the scene moves in the picture when the camera pans, rolls or zooms."""

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.resample import shrink
from irdrone.core.transform import Transform

SHRINK = 2  # Motion is measured in a copy of the frame this many times smaller.
_CORNERS, _FEWEST_CORNERS = 32, 5
_WEAKEST_CORNER = 1.5e-5  # Above what sensor noise gives, so that an empty sky has no corners.
_SMALLEST_SCENERY_PX = 64
_STILL_PX, _AGREE_PX = 0.15, 1.0
_DISTORTION = 0.06  # Corners disagree by up to this share of their shift.


class CameraMotion:
    """Follows the corners of a key frame through the frames after it. All frames are shrunken by `SHRINK`.

    Measuring from a key frame, rather than from frame to frame, keeps small errors from adding up.
    """

    def __init__(self, key: np.ndarray, targets: np.ndarray) -> None:
        """`targets` are (N, 4) boxes in the full-size key frame that are not part of the scene."""
        self._key, self._corners = _detail(key), _corners(key, targets)
        self._expected = Transform()

    def measure(self, small: np.ndarray) -> Transform | None:
        """From the key frame to this one, or None if the corners disagree. A blank scene counts as still."""
        if len(self._corners) < _FEWEST_CORNERS:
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
        shifted = np.abs(after - before) > _STILL_PX
        if shifted.sum() >= 0.25 * len(before) and (motion := _fit(before[shifted], after[shifted])):
            self._expected = motion
            return motion
        return Transform() if np.count_nonzero(np.abs(after - before) < _AGREE_PX) >= 0.5 * len(followed) else None


def _detail(small: np.ndarray) -> np.ndarray:
    """Optical flow takes brightness to be constant, and a camera's gain control changes it."""
    return cv2.addWeighted(small, 1, cv2.blur(small, (31, 31)), -1, 128)


def _in_frame(pairs: np.ndarray) -> np.ndarray:
    """OpenCV's (N, 2) points in a shrunken frame, as complex points in the whole one."""
    return SHRINK * (pairs + 0.5) @ (1, 1j)


def _as_pairs(points: np.ndarray) -> np.ndarray:
    return points.view(float).reshape(-1, 2)


def _corners(small: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Corners of the scenery, far enough apart that no line of burnt-in text holds many of them."""
    coarse, scale = shrink(small, SHRINK), SHRINK**2
    strength = cv2.cornerMinEigenVal(coarse, 5)
    # What is small and stands alone against a blank sky may be flying, and a formation would pass for a pan.
    edges = cv2.morphologyEx(cv2.blur(coarse, (2, 2)), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    _, islands, stats, _ = cv2.connectedComponentsWithStats(cv2.threshold(edges, 5, 1, cv2.THRESH_BINARY)[1])
    scenery = stats[:, 2:4].max(1) * scale >= _SMALLEST_SCENERY_PX
    scenery[0] = False
    strength *= scenery[islands]
    grown = boxes.around(boxes.centres(targets), boxes.sizes(targets) + 24) / scale
    for left, top, right, bottom in np.maximum(grown, 0).astype(int).tolist():
        strength[top : bottom + 1, left : right + 1] = 0

    cell = max(min(coarse.shape) // 12, 1)
    rows, columns = coarse.shape[0] // cell, coarse.shape[1] // cell
    grid = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
    cells = grid.reshape(rows * columns, -1)
    best = cells.max(1)
    strong = np.flatnonzero(best > _WEAKEST_CORNER)
    strong = np.sort(strong[np.argsort(-best[strong], kind="stable")[: max(2 * len(strong) // 3, _CORNERS)]])
    chosen = strong[np.linspace(0, len(strong) - 1, min(len(strong), _CORNERS)).astype(int)]
    y, x = np.divmod(cells[chosen].argmax(1), cell)
    places = np.column_stack([chosen % columns * cell + x, chosen // columns * cell + y])
    return (SHRINK * places + 0.5).astype(np.float32)


def _fit(before: np.ndarray, after: np.ndarray) -> Transform | None:
    """The transform that most of these points agree on, if it explains far more of their shifts than it leaves."""
    if len(before) < _FEWEST_CORNERS:
        return None
    pairs = map(_as_pairs, (before, after))
    leeway_px = _AGREE_PX + _DISTORTION * float(np.median(np.abs(after - before)))
    matrix, agreeing = cv2.estimateAffinePartial2D(*pairs, ransacReprojThreshold=leeway_px, maxIters=60, refineIters=2)
    if matrix is None or agreeing.sum() < max(_FEWEST_CORNERS, 0.4 * len(before)):
        return None
    before, after = before[agreeing.ravel() > 0], after[agreeing.ravel() > 0]
    turn, shift = complex(*matrix[:, 0]), complex(*matrix[:, 2])
    plain = complex((after - before).mean())
    error, plain_error = np.abs(turn * before + shift - after).mean(), np.abs(before + plain - after).mean()
    if abs(turn - 1) > 0.2 or error > 0.5 * np.abs(after - before).mean():
        return None
    # Corners that lie close together say little of roll and zoom, and a wrong guess grows across the frame.
    return Transform(turn, shift) if error < 0.7 * plain_error else Transform(1, plain)
