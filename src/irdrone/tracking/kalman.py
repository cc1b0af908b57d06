"""Where a target is and how fast it goes, on real timestamps."""

import math
from dataclasses import dataclass

import numpy as np

from irdrone.core.transform import Transform

# In frame diagonals, so that they hold for any resolution.
_FIRST_SPEED_PER_S = 0.5
_SPEED_DRIFT_PER_ROOT_S = 0.25
_LONGEST_STEP_S = 2.0  # By then a target may be anywhere in the picture.


@dataclass(slots=True)
class Kalman:
    """A constant-velocity filter. Points are complex numbers, x + iy in pixels; both axes share one covariance.

    The velocity is relative to the scene, as far as `carry` is told how the camera moves.
    """

    position: complex
    diagonal_px: float
    position_variance: float
    velocity_px_per_s: complex = 0
    covariance: float = 0
    velocity_variance: float = 0

    @classmethod
    def start(cls, position: complex, variance: float, diagonal_px: float) -> "Kalman":
        return cls(position, diagonal_px, variance, velocity_variance=(_FIRST_SPEED_PER_S * diagonal_px) ** 2)

    def carry(self, motion: Transform) -> None:
        """Follow the scene as the camera moves."""
        self.position = motion(self.position)
        self.velocity_px_per_s *= motion.turn

    def predict(self, step_s: float) -> None:
        step_s = min(step_s, _LONGEST_STEP_S)
        drift = (_SPEED_DRIFT_PER_ROOT_S * self.diagonal_px) ** 2 * step_s
        self.position += self.velocity_px_per_s * step_s
        self.position_variance += step_s * (2 * self.covariance + step_s * (self.velocity_variance + drift / 3))
        self.covariance += step_s * (self.velocity_variance + drift / 2)
        self.velocity_variance += drift

    def correct(self, seen: complex, variance: float) -> None:
        surprise = seen - self.position
        # A jolt far beyond the expected error is the camera's or a misplaced box, not a lasting change of speed.
        self.position_variance = max(self.position_variance, abs(surprise) ** 2 / 9 - variance)
        total = self.position_variance + variance
        self.position += surprise * self.position_variance / total
        self.velocity_px_per_s += surprise * self.covariance / total
        self.velocity_variance -= self.covariance**2 / total
        self.covariance *= variance / total
        self.position_variance *= variance / total

    @property
    def spread_px(self) -> float:
        return math.sqrt(self.position_variance)


def measurement_variance(length_px: float) -> float:
    return (0.7 + 0.06 * length_px) ** 2


def points(xyxy: np.ndarray) -> np.ndarray:
    """The centres of (N, 4) boxes, as complex numbers."""
    return xyxy @ np.array([0.5, 0.5j, 0.5, 0.5j])
