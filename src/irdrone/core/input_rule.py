"""Turning any frame into the 8-bit grey that the networks see, in training and inference alike."""

from dataclasses import dataclass

import cv2
import numpy as np

from irdrone.core.errors import InputError

MAX_PIXELS = 50_000_000


def check_size(width: int, height: int) -> None:
    """Refuse a frame past the pixel limit."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}×{height} is over the limit of {MAX_PIXELS // 1_000_000} million pixels")


@dataclass(frozen=True)
class InputRule:
    """8-bit frames are used as the camera rendered them. Deeper frames are cleaned and stretched to 0..255.

    Attributes:
        min_span_noises: the stretched range is at least this many times the noise, so an empty sky stays calm.
        max_span_noises: past this many times the noise, the range stops following small extremes such as the sun.
    """

    min_span_noises: float = 96.0
    max_span_noises: float = 1024.0

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        """(H, W) uint8 from an (H, W) or (H, W, C) array of numbers; C is grey, grey and alpha, RGB or RGBA."""
        _check_frame(frame)
        if frame.dtype == np.uint8:
            return np.ascontiguousarray(_grey(frame))
        with np.errstate(over="ignore"):  # A float64 no-data marker becomes infinite, and is filled in like NaN.
            levels = _grey(frame.astype(np.float32, order="C"))
        return self._stretch(_fill_gaps(levels) if frame.dtype.kind == "f" else levels, frame.dtype.kind != "f")

    def _stretch(self, levels: np.ndarray, whole_counts: bool) -> np.ndarray:
        # The range comes from the median-filtered frame, which dead pixels, rows and columns cannot reach.
        smooth = _median(levels)
        residual = cv2.absdiff(levels, smooth)
        stride = max(1, round((levels.size / 8000) ** 0.5))
        bulk_low, bulk_high = _bulk(np.sort(smooth[::stride, ::stride], axis=None))
        residuals = np.sort(residual[::stride, ::stride], axis=None)
        noise = float(residuals[: max(1, int(len(residuals) * 0.9))].mean(dtype=np.float64))
        noise = max(noise, 0.25 if whole_counts else max(abs(bulk_low), abs(bulk_high)) * 1e-6, 1e-30)

        reach = max(self.max_span_noises * noise / 2, 1.5 * (bulk_high - bulk_low))
        low, high = cv2.minMaxLoc(smooth)[:2]
        if low < bulk_low - reach or high > bulk_high + reach:
            low, high = cv2.minMaxLoc(smooth, cv2.inRange(smooth, bulk_low - reach, bulk_high + reach))[:2]
        span = max(high - low, self.min_span_noises * noise)
        black = (low + high - span) / 2

        # A pixel further from its neighbours than the scene's whole range is a dead one.
        rows, columns = np.divmod(np.flatnonzero(residual > span), levels.shape[1])
        dead = np.abs(levels[rows, columns] - black - span / 2) > span / 2
        levels[rows[dead], columns[dead]] = smooth[rows[dead], columns[dead]]
        levels -= black
        return cv2.convertScaleAbs(np.clip(levels, 0, span, out=levels), alpha=255 / span)


def _bulk(ordered: np.ndarray) -> tuple[float, float]:
    """The range of all but the top and bottom 2%, leaving out a far-off fill value such as a border of zeros."""
    above, below = np.searchsorted(ordered, ordered[0], "right"), np.searchsorted(ordered, ordered[-1], "left")
    if below - above > len(ordered) / 4:
        inner_low, inner_high = ordered[above], ordered[below - 1]
        gap = 2 * (inner_high - inner_low)
        ordered = ordered[
            above if inner_low - ordered[0] > gap else 0 : below if ordered[-1] - inner_high > gap else None
        ]
    tail = len(ordered) // 50
    return float(ordered[tail]), float(ordered[-1 - tail])


def _check_frame(frame: np.ndarray) -> None:
    if frame.dtype.kind not in "uif":
        raise InputError(f"a frame holds integers or floats, not {frame.dtype}")
    if frame.size == 0 or not (frame.ndim == 2 or (frame.ndim == 3 and frame.shape[2] <= 4)):
        raise InputError(f"a frame has shape (height, width) or (height, width, 1 to 4 channels), not {frame.shape}")
    check_size(frame.shape[1], frame.shape[0])


def _grey(frame: np.ndarray) -> np.ndarray:
    if frame.ndim == 2:
        return frame
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) if frame.shape[2] >= 3 else np.ascontiguousarray(frame[..., 0])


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
