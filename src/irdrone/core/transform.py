"""Shift, roll and zoom between two frames. Points are complex numbers, x + iy in pixels."""

from typing import NamedTuple

import cv2
import numpy as np


class Transform(NamedTuple):
    """Takes a point of one frame to `turn` × point + `shift` in another."""

    turn: complex = 1
    shift: complex = 0

    def __call__(self, point: complex) -> complex:
        return self.turn * point + self.shift

    def then(self, later: "Transform") -> "Transform":
        return Transform(later.turn * self.turn, later(self.shift))

    def inverse(self) -> "Transform":
        return Transform(1 / self.turn, -self.shift / self.turn)

    def warp(self, image: np.ndarray, fill: np.ndarray) -> np.ndarray:
        """`image` as the other frame sees it, which is of `fill`'s size and has its pixels where `image` ends."""
        height, width = fill.shape
        left, top = -round(self.shift.real), -round(self.shift.imag)
        if self == Transform(1, -complex(left, top)) and min(left, top) >= 0:
            part = image[top : top + height, left : left + width]
            if part.shape == fill.shape:
                return part
        middle = 0.5 + 0.5j  # OpenCV counts from the middle of the first pixel.
        turn, shift = self.turn, self(middle) - middle
        matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
        warped = cv2.warpAffine(image, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)
        # A mask is faster than OpenCV's transparent border.
        bottom, right = image.shape[0] - 1, image.shape[1] - 1
        outline = turn * np.array([0, right, complex(right, bottom), 1j * bottom]) + shift
        covered = np.zeros(fill.shape, np.uint8)
        cv2.fillConvexPoly(covered, np.rint(np.column_stack([outline.real, outline.imag])).astype(np.int32), 1)
        return cv2.copyTo(warped, covered, fill.copy())
