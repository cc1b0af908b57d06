"""Shift, roll and zoom between two frames. Points are complex numbers, x + iy in pixels."""

import math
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
        if self.turn == 1:
            return _shifted(image, self.shift, fill)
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


def _shifted(image: np.ndarray, shift: complex, fill: np.ndarray) -> np.ndarray:
    """Blending two neighbours along each axis takes a third of the time of a general warp."""
    starts, shares, spans = [], [], []
    for offset, have, want in zip((-shift.imag, -shift.real), image.shape, fill.shape, strict=True):
        starts.append(start := math.floor(offset))
        shares.append(offset - start)
        spans.append(slice(max(-start, 0), min(have - start - (offset > start), want)))
    if any(span.stop <= span.start for span in spans):
        return fill
    (down, across), parts = shares, zip(starts, shares, spans, strict=True)
    part = image[tuple(slice(start + span.start, start + span.stop + (share > 0)) for start, share, span in parts)]
    part = cv2.addWeighted(part[:-1], 1 - down, part[1:], down, 0) if down else part
    part = cv2.addWeighted(part[:, :-1], 1 - across, part[:, 1:], across, 0) if across else part
    if part.shape == fill.shape:
        return part
    shifted = fill.copy()
    shifted[tuple(spans)] = part
    return shifted
