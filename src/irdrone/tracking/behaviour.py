"""How a target changes and moves, which a single frame cannot show."""

import math

import cv2
import numpy as np

from irdrone.datasets.pasting import lift

_LONGEST_GAP_S = 0.13  # Between frames further apart, any target changes.
_MEMORY_S = 2.0
_RIGID_FLUTTER, _FLUTTER_PER_NAT = 0.03, 0.015
_NOISE_SHARE = 1.5
_HOVER_PX_PER_S = 5


class Behaviour:
    """Beating wings make a target's total brightness jump from frame to frame, and birds seldom hang still."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._flutter = self._hovering = self._watched_s = 0.0

    def observe(self, grey: np.ndarray, xyxy: np.ndarray, speed_px_per_s: float, time_s: float) -> None:
        flux, doubt = glow(grey, xyxy)
        last, self._last = self._last, (time_s, flux)
        if last is None or (step_s := time_s - last[0]) > _LONGEST_GAP_S:
            return
        kept = math.exp(-step_s / _MEMORY_S)
        # One jump, as when a target passes behind something, is no wing beat.
        jump = min(abs(math.log(flux / last[1])), 0.35)
        self._flutter = kept * self._flutter + step_s * (jump - min(_NOISE_SHARE * doubt, 0.35))
        self._hovering = kept * self._hovering + step_s * (speed_px_per_s < _HOVER_PX_PER_S)
        self._watched_s = kept * self._watched_s + step_s

    def bird_odds(self) -> float:
        """The factor by which this behaviour makes a bird likelier than its looks alone do."""
        if not self._watched_s:
            return 1.0
        flutter, hovering = self._flutter / self._watched_s, self._hovering / self._watched_s
        nats = min(max((flutter - _RIGID_FLUTTER) / _FLUTTER_PER_NAT, 0), 3) - hovering
        return math.exp(nats * min(self._watched_s / 0.25, 1))


def roughness(grey: np.ndarray, xyxy: np.ndarray) -> float:
    """The spread of grey levels around a box, over how far the target stands out: near 0 against the sky."""
    x1, y1, x2, y2 = np.clip(xyxy, 0, np.tile(grey.shape[::-1], 2)).astype(int).tolist()
    reach = 8 + max(x2 - x1, y2 - y1) // 2
    left, top = max(x1 - reach, 0), max(y1 - reach, 0)
    region = grey[top : y2 + reach, left : x2 + reach]
    outside = np.ones(region.shape, np.uint8)
    outside[max(y1 - top - 2, 0) : y2 - top + 2, max(x1 - left - 2, 0) : x2 - left + 2] = 0
    mean, spread = (value.item() for value in cv2.meanStdDev(region, mask=outside))
    darkest, brightest = cv2.minMaxLoc(region, 1 - outside)[:2]
    return spread / max(brightest - mean, mean - darkest, 1)


def glow(grey: np.ndarray, xyxy: np.ndarray) -> tuple[float, float]:
    """What a bright or dark target adds up to over its background, and the share of that which may be noise."""
    patch = np.ascontiguousarray(lift(grey, xyxy)[0])
    if min(patch.shape) < 4:
        return 1.0, 1.0
    darkest, brightest = cv2.minMaxLoc(patch)[:2]
    peak = brightest if brightest > -darkest else darkest
    above = cv2.threshold(patch * math.copysign(1, peak) - abs(peak) / 4, 0, 0, cv2.THRESH_TOZERO)[1]
    flux = cv2.sumElems(above)[0] + 1
    noise = (cv2.norm(patch[1]) + cv2.norm(patch[-2])) / (2 * math.sqrt(patch.shape[1]))
    return flux, noise * math.sqrt(cv2.countNonZero(above)) / flux
