"""Showing a patch of a frame as another camera might have seen it."""

from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core.resample import resample

INVERTED_SHARE = 0.18


class Augmentation(NamedTuple):
    """The large changes, which a false peak needs to be shown with again in order to recur."""

    zoom: float
    mirrored: bool
    inverted: bool
    turns: int = 0  # Quarter turns anticlockwise, after mirroring.
    remembered: bool = False  # Whether it comes with a residual.

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Augmentation":
        """Mostly near the true scale; sometimes far smaller, for specks and shrunken copies, or far larger."""
        pick, amount, mirror, invert = rng.random(4)
        low, high = (1, 1) if pick < 0.42 else (0.7, 1.4) if pick < 0.84 else (0.25, 0.7) if pick < 0.95 else (1.4, 4)
        return cls(float(low * (high / low) ** amount), bool(mirror < 0.5), bool(invert < INVERTED_SHARE))


class View(NamedTuple):
    """A square patch of `side` pixels whose top-left corner, before mirroring, is (x, y) in its frame."""

    x: float
    y: float
    side: int
    look: Augmentation

    def cut(self, image: np.ndarray) -> np.ndarray:
        return self.orient(resample(image, self.x, self.y, 1 / self.look.zoom, self.side, self.side))

    def orient(self, patch: np.ndarray) -> np.ndarray:
        patch = cv2.flip(patch, 1) if self.look.mirrored else patch
        return np.ascontiguousarray(np.rot90(patch, self.look.turns)) if self.look.turns else patch

    def to_patch(self, xyxy: np.ndarray) -> np.ndarray:
        return self._turn(self._mirror((xyxy - (self.x, self.y, self.x, self.y)) * self.look.zoom), self.look.turns)

    def to_frame(self, xyxy: np.ndarray) -> np.ndarray:
        return self._mirror(self._turn(xyxy, -self.look.turns)) / self.look.zoom + (self.x, self.y, self.x, self.y)

    def _turn(self, xyxy: np.ndarray, turns: int) -> np.ndarray:
        for _ in range(turns % 4):
            xyxy = quarter_turned(xyxy, self.side)
        return xyxy

    def _mirror(self, xyxy: np.ndarray) -> np.ndarray:
        return xyxy[..., (2, 1, 0, 3)] * (-1, 1, -1, 1) + (self.side, 0, self.side, 0) if self.look.mirrored else xyxy


def quarter_turned(xyxy: np.ndarray, width: int) -> np.ndarray:
    """Where boxes go when `np.rot90` turns their picture, of this width, anticlockwise."""
    return xyxy[..., (1, 2, 3, 0)] * (1, -1, 1, -1) + (0, width, 0, width)


def degrade(levels: np.ndarray, rng: np.random.Generator, residual: np.ndarray | None = None) -> None:
    """Change a float32 patch's focus and levels, and add a sensor's noise, stripes and dead pixels, in place.

    Its `residual`, in grey levels, changes with it.
    """
    focus, tone, noise, stripes, dead = rng.random(5)
    mean, planes = cv2.mean(levels)[0], [levels] if residual is None else [levels, residual]
    if focus < 0.14:
        spread = rng.uniform(0.5, 1.1)
        for plane in planes:
            blurred = cv2.GaussianBlur(plane, (5, 5), spread)
            plane[:] = blurred if focus < 0.08 else 2 * plane - blurred
    if tone < 0.85:
        gain = float(np.exp(rng.uniform(-0.5, 0.45)))
        for plane in planes:
            plane *= gain
        levels += min(max(mean + rng.uniform(-40, 40), 8), 235) - mean * gain
    if noise < 0.3:
        grain = (rng.random(levels.shape, np.float32) - 0.5) * rng.uniform(1, 16)
        for plane in planes:
            plane += grain
    if stripes < 0.04:
        levels += rng.standard_normal(levels.shape[1], np.float32) * rng.uniform(0.5, 3)
    if dead < 0.1:
        count = 1 + rng.integers(2 + levels.size // 1500)
        levels.flat[rng.integers(levels.size, size=count)] = rng.choice([0, 255, 255], count)


def as_bytes(levels: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(np.maximum(levels, 0))
