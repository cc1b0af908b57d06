"""Undoing false-colour palettes whose brightness does not rise with heat.

In a rainbow the hottest red is as dark as the coldest blue, so luminance hollows a target out. Ironbow, inferno and
their like need none of this: their luminance is in order already.
"""

from functools import cache

import cv2
import numpy as np

# OpenCV has no ironbow. These RGB stops are near enough to the makers' versions, which differ.
_IRONBOW = -1
_IRONBOW_STOPS = bytes.fromhex("000010 100070 400090 900098 b01098 d02078 e85030 f88008 ffa800 ffd010 ffe850 fffff0")
# Each palette with a handicap, which settles ties where two share their colours.
_RAINBOWS = {cv2.COLORMAP_JET: 0.0, cv2.COLORMAP_RAINBOW: 0.0, cv2.COLORMAP_TURBO: 0.0, cv2.COLORMAP_HSV: 0.5}
# The others are listed only so that a warm scene's oranges and yellows are not taken for a rainbow's.
_PALETTES = _RAINBOWS | dict.fromkeys((cv2.COLORMAP_HOT, cv2.COLORMAP_INFERNO, _IRONBOW), 0.5)
_GRID = (24, 24)
_LEAST_SPREAD, _LEAST_COLOURED = 24, 0.25  # A pixel whose channels lie closer is grey: text, a reticle or a border.
# A frame is in a palette when these shares of its colours lie this close to it. A blue sky is only near turbo.
_SHARES, _DISTANCES = (0.25, 0.7), (6.0, 24.0)
# JPEG and H.264 keep colour at half resolution. So luminance counts for more in the choice of a level, and colour is
# filtered first: the blocks of its enlargement are smoothed away, and the detail that it still has is strengthened.
_WEIGHTS = np.array([1, 0.15, 0.15], np.float32)
_WHITE = np.array([255, 128, 128], np.float32)
_CHROMA_FILTER = 4 * cv2.getGaussianKernel(7, 0.8) - 3 * cv2.getGaussianKernel(7, 1.2)


def palette_levels(rgb: np.ndarray) -> np.ndarray | None:
    """The (H, W) levels that an (H, W, 3 or 4) uint8 frame was painted from, or None if it is in no known palette."""
    palette = _find_palette(rgb)
    if palette is None:
        return None
    luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    red, blue = (np.asarray(cv2.sepFilter2D(it, -1, _CHROMA_FILTER, _CHROMA_FILTER), np.uint8) >> 2 for it in chroma)
    return _levels_by_colour(palette).take(((luma.astype(np.int32) >> 1) << 6 | red) << 6 | blue)


def _find_palette(rgb: np.ndarray) -> int | None:
    """OpenCV's number for the frame's palette, going by a grid of its pixels."""
    grid = cv2.resize(rgb, _GRID, interpolation=cv2.INTER_NEAREST)
    if grid[..., 0].tobytes() == grid[..., 2].tobytes():  # Most frames are grey, and should not wait for the rest.
        return None
    red, green, blue = cv2.split(grid)[:3]
    coloured = cv2.max(cv2.absdiff(red, green), cv2.absdiff(green, blue)) >= _LEAST_SPREAD
    if np.count_nonzero(coloured) < _LEAST_COLOURED * coloured.size:
        return None
    colours = cv2.cvtColor(grid, cv2.COLOR_RGB2YCrCb)[coloured].astype(np.float32)
    curves = {palette: _curve(palette) for palette in _PALETTES}
    distances = {it: np.linalg.norm(colours - curve[_nearest(colours, curve)], axis=1) for it, curve in curves.items()}
    best = min(_PALETTES, key=lambda it: np.minimum(distances[it], _DISTANCES[-1]).mean() + _PALETTES[it])
    fits = all(np.mean(distances[best] < far) >= share for share, far in zip(_SHARES, _DISTANCES, strict=True))
    return best if fits and best in _RAINBOWS else None


@cache
def _levels_by_colour(palette: int) -> np.ndarray:
    """The level for each colour, by the top 7 bits of its Y and the top 6 of its Cr and Cb."""
    steps = np.array([2, 4, 4], np.float32)
    colours = np.indices((128, 64, 64), np.float32).reshape(3, -1).T * steps + (steps - 1) / 2
    curve = np.vstack([_curve(palette), _WHITE]) * _WEIGHTS  # White is hot in every palette that has it.
    levels = np.concatenate([_nearest(part * _WEIGHTS, curve) for part in np.split(colours, 1024)])
    return np.minimum(levels, 255).astype(np.uint8)


@cache
def _curve(palette: int) -> np.ndarray:
    """The (256, 3) YCrCb colours of the levels."""
    if palette == _IRONBOW:
        bgr = cv2.resize(np.frombuffer(_IRONBOW_STOPS, np.uint8).reshape(-1, 1, 3)[..., ::-1], (1, 256))
    else:
        bgr = cv2.applyColorMap(np.arange(256, dtype=np.uint8), palette).reshape(256, 1, 3)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2YCrCb)[:, 0].astype(np.float32)


def _nearest(colours: np.ndarray, curve: np.ndarray) -> np.ndarray:
    return (colours @ curve.T - (curve**2).sum(axis=1) / 2).argmax(axis=1)
