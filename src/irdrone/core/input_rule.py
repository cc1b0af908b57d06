"""Turning any frame into the 8-bit levels that the networks see, in training and inference alike."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core.errors import InputError
from irdrone.core.palettes import palette_levels

MAX_PIXELS = 50_000_000
OVER_THE_LIMIT = f"is over the limit of {MAX_PIXELS // 1_000_000} million pixels"
_KNOTS = 32
_MOST_BOOST = 4.0
# A residual is a frame less its remembered scene, stored as uint8: RESIDUAL_ZERO + RESIDUAL_GAIN × grey levels.
RESIDUAL_ZERO, RESIDUAL_GAIN = 128, 2


class Prepared(NamedTuple):
    """A frame after the input rule.

    Attributes:
        levels: what the networks see, (H, W) or in colour (H, W, 3) uint8.
        grey: the same in one channel.
        counts: the frame at its own depth, without gaps or dead pixels: float32, or `grey` itself for an 8-bit frame.
        levels_per_count: the slope of the stretch from the one to the other.
        boost: how much further a difference of counts can be stretched before its noise shows.
    """

    levels: np.ndarray
    grey: np.ndarray
    counts: np.ndarray
    levels_per_count: float = 1.0
    boost: float = 1.0


def check_size(width: int, height: int) -> None:
    """Refuse a frame past the pixel limit."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}×{height} {OVER_THE_LIMIT}")


@dataclass(frozen=True)
class InputRule:
    """8-bit frames are used as the camera rendered them. Deeper frames are cleaned and stretched to 0..255.

    Attributes:
        min_span_noises: the stretched range is at least this many times the noise, so an empty sky stays calm.
        max_span_noises: a range wider than this many times the noise loses its thinly used stretches, so that
            the sun or a fire does not flatten the rest.
        colour: 8-bit colour frames stay RGB. Otherwise every frame becomes grey.
    """

    min_span_noises: float = 96.0
    max_span_noises: float = 1024.0
    colour: bool = False

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """(H, W) uint8 from an (H, W) or (H, W, C) array of numbers; C is grey, grey and alpha, RGB or RGBA.

        With `colour`, an 8-bit frame whose channels differ gives (H, W, 3).
        """
        return self.prepare(frame).levels

    def prepare(self, frame: np.ndarray) -> Prepared:
        """The levels, and what a scene memory needs beside them."""
        _check_frame(frame)
        if frame.dtype == np.uint8:
            grey = np.ascontiguousarray(as_grey(frame))
            in_colour = self.colour and _has_colour(frame)
            return Prepared(np.ascontiguousarray(frame[..., :3]) if in_colour else grey, grey, grey)
        with np.errstate(over="ignore"):  # A float64 no-data marker becomes infinite, and is filled in like NaN.
            levels = as_grey(frame.astype(np.float32, order="C"))
        return self._stretch(_fill_gaps(levels) if frame.dtype.kind == "f" else levels, frame.dtype.kind != "f")

    def _stretch(self, levels: np.ndarray, whole_counts: bool) -> Prepared:
        # The range comes from the median-filtered frame, which dead pixels, rows and columns cannot reach.
        smooth = _median(levels)
        residual = cv2.absdiff(levels, smooth)
        sample, residuals = _sample(smooth, residual)
        noise = float(residuals[: max(1, int(len(residuals) * 0.9))].mean(dtype=np.float64))
        noise = max(noise, 0.25 if whole_counts else abs(float(sample[len(sample) // 2])) * 1e-6, 1e-30)

        low, high = cv2.minMaxLoc(smooth)[:2]
        grain = max(noise, _quantum(sample) / 4)
        knots, reach, widest = np.zeros(0), 0.0, self.max_span_noises * grain
        if high - low > widest:
            knots = sample[np.arange(1, 2 * _KNOTS, 2) * len(sample) // (2 * _KNOTS)].astype(np.float64)
            reach = max(widest / 8, 4 * float(np.median(np.diff(knots))))
            low, high = cv2.minMaxLoc(smooth, cv2.inRange(smooth, knots[0] - reach, knots[-1] + reach))[:2]
        source, shortened = _shorten_gaps(low, high, knots, reach)
        span = max(shortened[-1], self.min_span_noises * noise)

        # A pixel outside the range, and further from its neighbours than the whole of it, is a dead one.
        rows, columns = np.divmod(np.flatnonzero(residual > span), levels.shape[1])
        dead = (levels[rows, columns] < low) | (levels[rows, columns] > high)
        levels[rows[dead], columns[dead]] = smooth[rows[dead], columns[dead]]

        if len(source) > 2:
            curved = np.interp(levels, source, shortened).astype(np.float32)
        else:
            curved = levels - (low + high - span) / 2
        grey = cv2.convertScaleAbs(np.clip(curved, 0, span, out=curved), alpha=255 / span)
        return Prepared(grey, grey, levels, 255 / span, min(max(span / 255 / grain, 1), _MOST_BOOST))


def _sample(smooth: np.ndarray, residual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted samples of both, without the lowest and highest level, which may be a fill such as a border of zeros."""
    stride = max(1, round((smooth.size / 8000) ** 0.5))
    levels, residuals = smooth[::stride, ::stride].ravel(), residual[::stride, ::stride].ravel()
    inner = (levels > levels.min()) & (levels < levels.max())
    if inner.mean() > 0.25:
        levels, residuals = levels[inner], residuals[inner]
    return np.sort(levels), np.sort(residuals)


def _quantum(ordered: np.ndarray) -> float:
    """The step between stored levels, where the frame has enough of them to show it."""
    steps = np.diff(ordered)
    return float(steps[steps > 0].min()) if np.count_nonzero(steps) >= 8 else 0.0


def _shorten_gaps(low: float, high: float, knots: np.ndarray, reach: float) -> tuple[list[float], list[float]]:
    """The corners of a tone curve from 0 that has a slope of 1 within `reach` of any knot, and little between."""
    source, shortened = [low], [0.0]
    for below, above in pairwise(knots.tolist()):
        if above - below > 3 * reach:
            start = shortened[-1] + below + reach - source[-1]
            source += [below + reach, above - reach]
            shortened += [start, start + reach / 2]
    return [*source, high], [*shortened, shortened[-1] + high - source[-1]]


def _check_frame(frame: np.ndarray) -> None:
    if frame.dtype.kind not in "uif":
        raise InputError(f"a frame holds integers or floats, not {frame.dtype}")
    if frame.size == 0 or not (frame.ndim == 2 or (frame.ndim == 3 and frame.shape[2] <= 4)):
        raise InputError(f"a frame has shape (height, width) or (height, width, 1 to 4 channels), not {frame.shape}")
    check_size(frame.shape[1], frame.shape[0])


def _has_colour(frame: np.ndarray) -> bool:
    if frame.ndim == 2 or frame.shape[2] < 3:
        return False
    return not (np.array_equal(frame[..., 0], frame[..., 1]) and np.array_equal(frame[..., 0], frame[..., 2]))


def as_grey(frame: np.ndarray) -> np.ndarray:
    """(H, W) luminance, without alpha; or the levels behind an 8-bit frame's rainbow palette."""
    if frame.ndim == 2:
        return frame
    if frame.shape[2] < 3:
        return np.ascontiguousarray(frame[..., 0])
    levels = palette_levels(frame) if frame.dtype == np.uint8 else None
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if levels is None else levels


def _median(levels: np.ndarray) -> np.ndarray:
    """A 3×3 median with mirrored borders: repeated borders would let a dead corner or edge row outvote the rest."""
    return cv2.medianBlur(cv2.copyMakeBorder(levels, 1, 1, 1, 1, cv2.BORDER_REFLECT_101), 3)[1:-1, 1:-1]


def _fill_gaps(levels: np.ndarray) -> np.ndarray:
    """Give NaN, infinite and absurdly large pixels the value of the nearest good one."""
    gaps = ~(np.abs(levels) < 1e30)
    if not gaps.any():
        return levels
    if gaps.all():
        return np.zeros_like(levels)
    _, nearest = cv2.distanceTransformWithLabels(gaps.view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL)
    levels[gaps] = levels[~gaps][nearest[gaps] - 1]
    return levels
