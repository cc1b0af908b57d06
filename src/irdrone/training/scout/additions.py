"""Adding targets to any scene, and decoys that differ from them only in how they move or what they stand on."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.training.augment import Augmentation
from irdrone.training.scout.synthesis import SHAPED_PX, Patch, Sprite, pole, spot, trace_of

_SPOT_SHARE, _OWN_SIZE_SHARE, _TURNED_SHARE, _LONGEST_PX = 0.3, 0.4, 0.4, 44
_POLE_SHARE, _HOVER_SHARE, _DARK_SHARE = 0.3, 0.25, 0.08
_PLAIN, _CLUTTERED = 1.6, 3.0  # The roughness, in grey levels, below which is open sky, and above which is not.


class Shape(NamedTuple):
    """A real target at a new length, or with no sprite a spot."""

    sprite: Sprite | None
    length_px: float


class Addition(NamedTuple):
    """An added target: its box in the patch, its class probabilities and, for a spot, its mask over the patch."""

    xyxy: np.ndarray
    classes: np.ndarray
    mask: np.ndarray | None


class Additions:
    """`prior` is each class's share of the targets, which is all that can be said of a spot."""

    def __init__(self, sprites: Sequence[Sprite], prior: np.ndarray) -> None:
        self._sprites, self._prior = sprites, prior

    def draw_shape(self, rng: np.random.Generator) -> Shape:
        if not self._sprites or rng.random() < _SPOT_SHARE:
            return Shape(None, 3.5)
        sprite = self._sprites[int(rng.integers(len(self._sprites)))]
        if rng.random() < _TURNED_SHARE:
            sprite = sprite.turned(int(rng.integers(1, 4)))
        own_px = float(boxes.sizes(sprite.xyxy).max())
        length_px = (
            own_px if rng.random() < _OWN_SIZE_SHARE else min(float(np.exp(rng.uniform(1.5, 3.4))), 1.2 * own_px)
        )
        return Shape(sprite, min(length_px, _LONGEST_PX))

    def add(
        self,
        rng: np.random.Generator,
        patch: Patch,
        shape: Shape,
        centre: np.ndarray,
        decoy: bool,
        empty: bool,
        look: Augmentation,
    ) -> Addition | None:
        """Add a target and return it. With `decoy`, or where it could not be known for one, add a decoy or nothing.

        `empty` says that the frame is one of the target-free pictures, where no labelled speck looks like a lamp.
        """
        side, (sprite, length_px) = len(patch.levels), shape
        layer, xyxy = sprite.drawn(side, centre, length_px) if sprite else spot(side, centre, rng)
        left, top, right, bottom = np.maximum(xyxy + np.array([-8, -8, 9, 9]), 0).astype(int).tolist()
        around = np.s_[top:bottom, left:right]
        mean, clutter = (it.item() for it in cv2.meanStdDev(patch.levels[around]))
        roughness = _roughness(patch.levels[around])
        plain = roughness < _PLAIN
        shaped = length_px >= (SHAPED_PX if patch.residual is not None or plain else 1.6 * SHAPED_PX)
        hovers = shaped and rng.random() < _HOVER_SHARE

        if patch.residual is None or decoy or hovers:
            least = 4 * clutter + 14
        else:
            least = 4 * cv2.meanStdDev(patch.residual[around])[1].item() + 7
        peak = max(
            least * 4 ** rng.random(), sprite.peak * rng.uniform(0.3, 1.2) * (rng.random() < 0.5) if sprite else 0
        )
        dark = mean > 255 - least or (mean > 2 * least and rng.random() < _DARK_SHARE * (1 + 3 * decoy))
        peak = -min(peak, mean) if dark else min(peak, 260 - mean)
        target = np.clip(patch.levels + layer * np.float32(peak), 0, 255) - patch.levels
        if np.abs(target).max() < 0.6 * least:
            return None

        place = None
        if length_px >= 6 and abs(peak) > 8 * clutter and rng.random() < (2 * _POLE_SHARE if decoy else _POLE_SHARE):
            # In one frame, only a shape that a pole carries is a fixture. In video, so is any that keeps still on one.
            places = ["under"] if decoy else ["behind", "beside"]
            if patch.residual is not None:
                places = ["under", "behind"] if decoy else ["under", "behind", "beside"]
            place = places[rng.integers(len(places))]
            mast = pole(side, xyxy, place, rng) * max(abs(peak) * rng.uniform(0.15, 0.8), 12)
            patch.levels += np.maximum(mast - np.abs(target), 0) * np.float32(np.sign(peak))
        if dark and patch.residual is None and not place:
            if not (plain or look.inverted):  # A stain on warm ground. Black-hot skies come from inverting.
                patch.levels += target
            return None
        if decoy and not place:
            if patch.residual is not None and rng.random() < 0.5:
                # The ghost of a target that has left. A faint bright one in clutter could not be told from a target.
                if plain or shaped or dark == look.inverted:
                    patch.residual -= target
                return None
            if shaped or plain:
                return None
        if not place and not (shaped or plain) and (decoy or patch.residual is None):
            if (patch.residual is not None or empty) and roughness > _CLUTTERED:  # A lamp, or a hot stone.
                patch.levels += target
            return None

        patch.levels += target
        if decoy:
            return None
        if patch.residual is not None and not (hovers and plain and not place and rng.random() < 0.6):
            patch.residual += trace_of(
                target, length_px, hovers or (bool(place) and shaped and rng.random() < 0.5), rng
            )
        if sprite is None:
            return Addition(xyxy, self._prior, (layer > 0.3).astype(np.float32))
        return Addition(xyxy, np.eye(len(self._prior))[sprite.class_id], None)


def formation(rng: np.random.Generator, centre: np.ndarray, length_px: float, side: int) -> np.ndarray:
    """The (N, 2) centres, within a patch, of up to nine like things in rows and columns around one."""
    pitch, scatter = max(length_px, 10) + rng.uniform(12, 32, 2), rng.uniform(0, 4) * (rng.random() < 0.5)
    places = centre + pitch * (np.indices((3, 3)).reshape(2, -1).T - 1) + rng.uniform(-scatter, scatter, (9, 2))
    return places[((places > 4) & (places < side - 4)).all(1)]


def _roughness(levels: np.ndarray) -> float:
    """The deviation of what is left without the noise and the sky's gradient."""
    return cv2.meanStdDev(cv2.blur(levels, (3, 3)) - cv2.blur(levels, (13, 13)))[1].item()
