"""Making up what datasets lack: residuals for stills, and things that move, hover or only look like a target."""

from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO
from irdrone.core.resample import resample
from irdrone.datasets.pasting import lift
from irdrone.datasets.synthetic import overlay, reticle, texture
from irdrone.training.augment import as_bytes, quarter_turned

SHAPED_PX = 9  # From this length up, a target can be told from a lamp by its looks.
_LEAST_PEAK = 20  # Grey levels.
_OVERLAYS = 8


@dataclass
class Patch:
    """A square of float32 grey levels, and its residual in grey levels; None where the scene is unknown."""

    levels: np.ndarray
    residual: np.ndarray | None

    def planes(self) -> np.ndarray:
        """uint8, as the networks take it."""
        if self.residual is None:
            return as_bytes(self.levels)
        return cv2.merge([as_bytes(self.levels), as_bytes(self.residual * RESIDUAL_GAIN + RESIDUAL_ZERO)])


class Sprite(NamedTuple):
    """A target without its background: its `pixels` peak at 1, and did at `peak` grey levels. `xyxy` is in them."""

    pixels: np.ndarray
    xyxy: np.ndarray
    peak: float
    class_id: int

    @classmethod
    def lifted(cls, grey: np.ndarray, xyxy: np.ndarray, class_id: int) -> "Sprite | None":
        """The target in a box, provided that it stands out from a plain background."""
        pixels, left, top = lift(grey, xyxy)
        if min(pixels.shape) < 8:
            return None
        pixels *= _polarity(pixels)
        inner = [1, 2, -3, -2]
        rim, peak = float(np.concatenate([pixels[inner], pixels.T[inner]], 1).std()), float(pixels.max())
        if peak < max(_LEAST_PEAK, 12 * rim, -2.5 * pixels.min()):
            return None
        return cls(
            np.maximum(pixels - 1.5 * rim, 0) / (peak - 1.5 * rim), xyxy - (left, top, left, top), peak, class_id
        )

    def turned(self, turns: int) -> "Sprite":
        """After quarter turns anticlockwise."""
        pixels, xyxy = self.pixels, self.xyxy
        for _ in range(turns):
            pixels, xyxy = np.rot90(pixels), quarter_turned(xyxy, pixels.shape[1])
        return self._replace(pixels=np.ascontiguousarray(pixels), xyxy=xyxy)

    def drawn(self, side: int, centre: np.ndarray, length_px: float) -> tuple[np.ndarray, np.ndarray]:
        """A layer of a patch that holds it at this place and length, and its box there."""
        step = float(boxes.sizes(self.xyxy).max()) / length_px
        border = 2 * int(step) + 2
        padded = cv2.copyMakeBorder(self.pixels, border, border, border, border, cv2.BORDER_CONSTANT)
        x, y = (boxes.centres(self.xyxy) + border - centre * step).tolist()
        layer = resample(padded, x, y, step, side, side)
        return layer / max(float(layer.max()), 1e-3), boxes.around(centre, boxes.sizes(self.xyxy) / step)


def spot(side: int, centre: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A target too far away to have a shape, as `Sprite.drawn` gives one."""
    spread = rng.uniform(0.5, 1) * np.array([rng.uniform(1, 1.3), 1])
    across, down = np.exp(-0.5 * ((np.arange(side) + 0.5 - centre[:, None]) / spread[:, None]) ** 2, dtype=np.float32)
    layer = np.outer(down / down.max(), across / across.max())
    if rng.random() < 0.3:  # A camera's sharpening rings a speck with dark, often along its row alone.
        layer -= rng.uniform(0.5, 1.2) * cv2.blur(layer, (int(rng.choice([7, 11, 15])), int(rng.choice([1, 1, 5]))))
    return layer / layer.max(), boxes.around(centre, 1 + 3 * spread)


def shifted(layer: np.ndarray, least_px: float, most_px: float, rng: np.random.Generator) -> np.ndarray:
    way = rng.uniform(least_px, most_px) * np.exp(2j * np.pi * rng.random())
    return resample(layer, way.real, way.imag, 1, *layer.shape[::-1])


def cut_out(levels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """A layer with what the bright or dark thing in a box adds to its background."""
    layer = np.zeros_like(levels)
    pixels, left, top = lift(levels, np.clip(xyxy, 0, len(levels) - 1))
    sign = _polarity(pixels)
    layer[top : top + pixels.shape[0], left : left + pixels.shape[1]] = sign * np.maximum(sign * pixels, 0)
    return layer


def trace_of(target: np.ndarray, length_px: float, hovers: bool, rng: np.random.Generator) -> np.ndarray:
    """What a target's layer leaves in the residual. A slow one is partly in the scene still, just behind itself."""
    if hovers:
        return target - shifted(target, 0.4 if length_px >= SHAPED_PX else 1, 3, rng)
    if rng.random() < 0.25:
        return target - rng.uniform(0.2, 1) * shifted(target, 0.5 * length_px + 1, 1.5 * length_px + 4, rng)
    return target


def still_residual(scenery: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The residual of a scene in which nothing flies: it lines up imperfectly, stirs in the wind, and is noisy."""
    side, scene = len(scenery), scenery
    shake, wind, blur, noise = rng.random(4)
    if wind < 0.12:
        knots = max(side // int(rng.integers(8, 32)), 2)
        sway = cv2.resize(rng.standard_normal((knots, knots, 2), np.float32) * rng.uniform(0.3, 1), (side, side))
        scene = cv2.remap(scene, sway, None, cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP, borderMode=cv2.BORDER_REPLICATE)
    elif shake < 0.7:
        scene = shifted(scene, 0, 0.6 if shake < 0.52 else 2 if shake < 0.66 else 9, rng)
    if blur < 0.4:
        scene = cv2.GaussianBlur(scene, (3, 3), rng.uniform(0.3, 0.7))
    residual = scenery - scene * np.float32(1 + rng.normal(0, 0.03) * (noise < 0.9))
    if noise < 0.8:
        grain = rng.standard_normal(scenery.shape, np.float32)
        residual += (cv2.blur(grain, (2, 2)) * 2 if noise < 0.3 else grain) * np.exp(rng.uniform(-1, 1.3))
    if noise < 0.15:  # A sensor's stripes do not move with the scene.
        residual += rng.standard_normal(side, np.float32) * rng.uniform(0.5, 3)
    return residual - np.float32(cv2.mean(residual)[0])


def pole(side: int, xyxy: np.ndarray, place: str, rng: np.random.Generator) -> np.ndarray:
    """A layer, peaking at about 1, with a pole that rises from the lower edge to a box.

    It ends `under` the box and so carries it, runs on `behind` it, or stops short or stands `beside` it.
    """
    (x, y), (width, height) = boxes.centres(xyxy), boxes.sizes(xyxy)
    thickness, top = max(width * rng.uniform(0.05, 0.3), 1), y if place == "under" else 0
    x += width * rng.uniform(-0.3, 0.3) * (rng.random() < 0.4)
    if place == "beside":
        gap = rng.uniform(2.5, 5 + 0.2 * width)  # Small enough for the pole to show in the refiner's window.
        if rng.random() < 0.6:
            top = y + height / 2 + gap
        else:
            x = boxes.centres(xyxy)[0] + rng.choice([-1, 1]) * ((width + thickness) / 2 + gap)
            top = y + height * rng.uniform(-1.5, 1)
    middles = np.arange(side, dtype=np.float32) + 0.5
    below = middles[:, None] - y
    taper, lean = rng.uniform(0, 0.06) * (rng.random() < 0.4), rng.normal(0, 0.03)
    half = thickness / 2 + taper * np.maximum(below, 0)
    cover = np.clip(half + 0.5 - np.abs(middles - x - lean * below), 0, 1) * (middles[:, None] > top)
    cover *= 1 + rng.uniform(0, 0.25) * rng.standard_normal((side, 1))
    return cv2.GaussianBlur(cover.astype(np.float32), (0, 0), rng.uniform(0.4, 1))


def add_cloud(patch: Patch, centre: np.ndarray, longest_px: float, rng: np.random.Generator) -> None:
    """A lone, soft shape that drifts by far less than its length; or a disc, as the moon or a globe lamp is."""
    side, length = len(patch.levels), rng.uniform(20, max(longest_px, 21))
    cloud = np.zeros((side, side), np.float32)
    if rng.random() < 0.2:
        length *= rng.uniform(0.6, 1)
        cv2.ellipse(cloud, (centre.tolist(), (length, length), 0), 1, -1)
        blur_px = rng.uniform(0.5, 2)
    else:
        angle = rng.normal(0, 12) + 90 * (rng.random() < 0.1)
        cv2.ellipse(cloud, (centre.tolist(), (length, length * rng.uniform(0.2, 0.55)), angle), 1, -1)
        cloud *= np.maximum(1 + rng.uniform(0, 0.5) * (rng.random() < 0.6) * texture(rng, side, side, 16, 8), 0)
        blur_px = rng.uniform(1, 1.5 + length / 12)
    peak = min(np.exp(rng.uniform(2.7, 5.3)), 255 - cv2.mean(patch.levels)[0])
    cloud = cv2.normalize(cv2.GaussianBlur(cloud, (0, 0), blur_px), cloud, peak, 0, cv2.NORM_INF).astype(np.float32)
    patch.levels += cloud
    if patch.residual is not None:
        patch.residual += cloud - shifted(cloud, 0, length / 6, rng)


def compress(patch: Patch, rng: np.random.Generator) -> None:
    """Add a codec's ringing and blocks. They differ from frame to frame, so they are in the residual too."""
    top, left = rng.integers(8, size=2).tolist()
    clean = cv2.copyMakeBorder(as_bytes(patch.levels), top, 0, left, 0, cv2.BORDER_REPLICATE)
    stored = cv2.imencode(".jpg", clean, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(25, 85))])[1]
    error = cv2.subtract(np.asarray(cv2.imdecode(stored, cv2.IMREAD_GRAYSCALE)), clean, dtype=cv2.CV_32F)[top:, left:]
    patch.levels = patch.levels + error
    if patch.residual is not None:
        patch.residual += error * np.float32(rng.uniform(0.7, 1.4))


def add_overlay(patch: Patch, targets: np.ndarray, rng: np.random.Generator) -> None:
    """Burn in text and reticles, or a reticle that is aimed at the first of some (N, 4) boxes."""
    side = len(patch.levels)
    if len(targets) and rng.random() < 0.6:
        ink = np.zeros((side, side), np.uint8)
        x, y = np.rint(boxes.centres(targets[0]) + rng.uniform(-3, 3, 2)).astype(int).tolist()
        reticle(ink, rng, x, y, 60)
    else:
        sheet = _overlay(int(rng.integers(_OVERLAYS)))
        left, top = (rng.random(2) * np.maximum(np.array(sheet.shape[::-1]) - side, 0)).astype(int).tolist()
        ink = resample(sheet, left, top, 1, side, side)
        for x1, y1, x2, y2 in np.maximum(targets + np.array([-2, -2, 3, 3]), 0).astype(int).tolist():
            ink[y1:y2, x1:x2] = 0
    cover = cv2.GaussianBlur(ink.astype(np.float32) / 255, (3, 3), rng.uniform(0.1, 0.6))
    change = cover * (rng.choice([0, 200, 235, 255, 255]) - patch.levels)
    patch.levels += change
    if patch.residual is not None:
        patch.residual *= 1 - cover
        if (pick := rng.random()) < 0.35 and not len(targets):  # Digits change, and a pan leaves bits of ghosts.
            patches = texture(rng, side, side, 16, 16) > 0.3
            patch.residual += patches * (change * (pick < 0.22) - rng.uniform(0.3, 1) * shifted(change, 2, 12, rng))


@cache
def _overlay(seed: int) -> np.ndarray:
    return overlay(seed)[0].astype(np.uint8) * 255


def _polarity(pixels: np.ndarray) -> int:
    return 1 if pixels.max() >= -0.7 * pixels.min() else -1
