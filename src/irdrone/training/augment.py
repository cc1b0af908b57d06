"""Showing a patch of a frame as another camera might have seen it."""

from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core.resample import resample

INVERTED_SHARE = 0.18


class Look(NamedTuple):
    """The large changes, which a false peak needs to be shown with again in order to recur."""

    zoom: float
    mirrored: bool
    inverted: bool

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Look":
        """Mostly near the true scale; sometimes far smaller, for specks and shrunken copies, or far larger."""
        pick, amount, mirror, invert = rng.random(4)
        low, high = (1, 1) if pick < 0.42 else (0.7, 1.4) if pick < 0.84 else (0.25, 0.7) if pick < 0.95 else (1.4, 4)
        return cls(float(low * (high / low) ** amount), bool(mirror < 0.5), bool(invert < INVERTED_SHARE))


class View(NamedTuple):
    """A square patch of `side` pixels whose top-left corner, before mirroring, is (x, y) in its frame."""

    x: float
    y: float
    side: int
    look: Look

    def cut(self, image: np.ndarray) -> np.ndarray:
        patch = resample(image, self.x, self.y, 1 / self.look.zoom, self.side, self.side)
        return cv2.flip(patch, 1) if self.look.mirrored else patch

    def to_patch(self, xyxy: np.ndarray) -> np.ndarray:
        return self._mirror((xyxy - (self.x, self.y, self.x, self.y)) * self.look.zoom)

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        return self._mirror(xyxy) / self.look.zoom + (self.x, self.y, self.x, self.y)

    def _mirror(self, xyxy: np.ndarray) -> np.ndarray:
        return xyxy[..., (2, 1, 0, 3)] * (-1, 1, -1, 1) + (self.side, 0, self.side, 0) if self.look.mirrored else xyxy


def degrade(patch: np.ndarray, inverted: bool, rng: np.random.Generator) -> np.ndarray:
    """Change a uint8 patch's focus and levels, and add a sensor's noise, stripes and dead pixels."""
    focus, tone, noise, stripes, dead = rng.random(5)
    mean = cv2.mean(patch)[0]
    pixels: np.ndarray = patch.astype(np.float32)
    if focus < 0.14:
        blurred = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.1))
        pixels = blurred if focus < 0.08 else 2 * pixels - blurred
    if tone < 0.85:
        gain = float(np.exp(rng.uniform(-0.5, 0.45)))
        pixels *= gain
        pixels += min(max(mean + rng.uniform(-40, 40), 8), 235) - mean * gain
    if noise < 0.3:
        pixels += (rng.random(patch.shape, np.float32) - 0.5) * rng.uniform(1, 16)
    if stripes < 0.04:
        pixels += rng.standard_normal(patch.shape[1], np.float32) * rng.uniform(0.5, 3)
    if dead < 0.1:
        count = 1 + rng.integers(2 + patch.size // 1500)
        pixels.flat[rng.integers(patch.size, size=count)] = rng.choice([0, 255, 255], count)
    levels = cv2.convertScaleAbs(np.maximum(pixels, 0, out=pixels))
    return 255 - levels if inverted else levels
