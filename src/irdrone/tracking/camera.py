"""How the scene moves in the picture when the camera pans, rolls or zooms."""

from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core.resample import shrink

SHRINK = 2  # Motion is measured in a copy of the frame this many times smaller.
_CORNERS, _FEWEST_CORNERS, _FRAMES_PER_CHOICE = 28, 6, 12


class Move(NamedTuple):
    """Takes a point x + iy of one frame to `turn` × point + `shift` in another."""

    turn: complex = 1
    shift: complex = 0

    def __call__(self, point: complex) -> complex:
        return self.turn * point + self.shift

    def then(self, later: "Move") -> "Move":
        return Move(later.turn * self.turn, later(self.shift))

    def matrix(self, factor: int, corner: complex = 0) -> np.ndarray:
        """For `cv2.warpAffine`, between shrunken copies, onto a patch whose top-left corner is `corner`."""
        middle = 0.5 + 0.5j  # OpenCV counts from the middle of the first pixel.
        shift = (self.shift - corner) / factor + self.turn * middle - middle
        return np.array([[self.turn.real, -self.turn.imag, shift.real], [self.turn.imag, self.turn.real, shift.imag]])


def shrunk(grey: np.ndarray) -> np.ndarray:
    return shrink(grey, SHRINK)


class CameraMotion:
    """Follows a few corners from frame to frame, and takes the move that most of them agree on."""

    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._corners = np.zeros((0, 2), np.float32)
        self._frames_left = 0

    def update(self, small: np.ndarray) -> Move | None:
        """The move since the last `shrunk` frame, or None if the corners disagree. A blank scene counts as still."""
        last, self._last = self._last, small
        if last is None:
            return Move()
        if self._frames_left <= 0:
            self._corners, self._frames_left = _corners(last), _FRAMES_PER_CHOICE
        self._frames_left -= 1
        if len(self._corners) < _FEWEST_CORNERS:
            return Move()
        criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.02)
        moved, status, _ = cv2.calcOpticalFlowPyrLK(
            last, small, self._corners, self._corners.copy(), winSize=(16, 16), maxLevel=3, criteria=criteria
        )
        followed = status.ravel() > 0
        before, self._corners = self._corners[followed], np.asarray(moved, np.float32)[followed]
        # Burnt-in text keeps still, and can outnumber the scene's corners. So those that shifted have the first word.
        shifted = np.abs(self._corners - before).max(1, initial=0) > 0.1
        move = _fit(before[shifted], self._corners[shifted]) if 0.25 * len(before) <= shifted.sum() else None
        move = move or _fit(before, self._corners)
        if move is None or len(before) < 0.7 * len(followed):
            self._frames_left = min(self._frames_left, 1)
        return move


def _corners(small: np.ndarray) -> np.ndarray:
    """Corners far enough apart that neither a target nor a line of burnt-in text holds many of them."""
    coarse = shrunk(small)
    strength = cv2.cornerMinEigenVal(coarse, 5)
    cell = max(min(coarse.shape) // 8, 1)
    rows, columns = coarse.shape[0] // cell, coarse.shape[1] // cell
    grid = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
    cells = grid.reshape(rows * columns, -1)
    # The floor is above what sensor noise gives, so that an empty sky has no corners.
    strong = np.flatnonzero(cells.max(1) > 1.5e-5)
    chosen = strong[np.linspace(0, len(strong) - 1, min(len(strong), _CORNERS)).astype(int)]
    y, x = np.divmod(cells[chosen].argmax(1), cell)
    places = np.column_stack([chosen % columns * cell + x, chosen // columns * cell + y])
    return (SHRINK * places + 0.5).astype(np.float32)


def _fit(before: np.ndarray, after: np.ndarray) -> Move | None:
    if len(before) < _FEWEST_CORNERS:
        return None
    matrix, agreeing = cv2.estimateAffinePartial2D(
        SHRINK * (before + 0.5), SHRINK * (after + 0.5), ransacReprojThreshold=0.8, maxIters=60, refineIters=2
    )
    if matrix is None or agreeing.sum() < max(_FEWEST_CORNERS, 0.4 * len(before)):
        return None
    move = Move(complex(*matrix[:, 0]), complex(*matrix[:, 2]))
    return move if abs(move.turn - 1) < 0.2 else None
