"""The crop recipe's batches for the papers' networks: mosaics of tiles, and near the end whole frames."""

import math
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.yolo_geometry import GRANULE
from irdrone.training.augment import Augmentation, View, as_bytes, degrade
from irdrone.training.sampling import Sampler
from irdrone.training.yolo.truth import Placement, Target

SIDE = 256
SCAN = 384
WHOLE = 640  # Of a larger frame, a part this large stands for the whole.
_TILES = 64, 128, SIDE
_SURROUNDINGS = 28  # A tile is this much longer than its target, at least.
_ON_TARGET, _ON_PEAK = 0.65, 0.27
_LEAST_SHARE = 0.5
_LEAST_HEAT = 0.03


class Batch(NamedTuple):
    """Grey images and what is in them."""

    pixels: np.ndarray  # (B, H, W) uint8.
    targets: list[Target]
    probes: list[tuple[int, int, np.ndarray]]  # The index, image and box of each target drawn at about its true size.


class Scene(NamedTuple):
    """The top-left `rows` × `columns` pixels of a view of a frame."""

    frame: int
    view: View
    rows: int
    columns: int


class YoloCrops(Sampler):
    """Draws and mines as `scout`'s crops do, but never inverts: the papers' models know one polarity."""

    def __len__(self) -> int:
        return len(self._targets)

    def mosaics(self, rng: np.random.Generator, count: int, least_side: int) -> Batch:
        """Images packed with square tiles, whose side is `least_side`, doubled until their target has room."""
        tiles, free = [], count * SIDE**2
        while free:
            room = max(side for side in _TILES if side**2 <= free)
            pick, side = rng.random(), least_side
            target = self.mining.draw_target(rng) if pick < _ON_TARGET else None
            if target is None:
                frame, xyxy, look = self._clutter(rng, mined=pick < _ON_TARGET + _ON_PEAK)
            else:
                frame, xyxy, look = self._target(rng, target, room - _SURROUNDINGS)
                while boxes.sizes(xyxy).max() * look.zoom > side - _SURROUNDINGS and side < room:
                    side *= 2
            view = self._place(rng, frame, xyxy, look._replace(inverted=False), side)
            tiles.append((Scene(frame, view, side, side), target, xyxy))
            free -= side**2

        batch, filled = Batch(np.empty((count, SIDE, SIDE), np.uint8), [], []), 0
        # Largest first along a Z curve, squares of halving sides leave no gap.
        for scene, target, xyxy in sorted(tiles, key=lambda tile: -tile[0].rows):
            image = filled // SIDE**2
            top, left = (sum(side * (filled // side**2 >> bit & 1) for side in _TILES[:-1]) for bit in (1, 0))
            self._paint(rng, batch, scene, image, top, left)
            if target is not None and 0.7 <= scene.view.look.zoom <= 1.4:
                batch.probes.append((target, image, scene.view.to_patch(xyxy) + np.array([left, top, left, top])))
            filled += scene.rows**2
        return batch

    def scene(self, rng: np.random.Generator, longest: int, on_target: bool) -> tuple[Scene, Batch]:
        """As much of one frame as fits in `longest` pixels each way."""
        if on_target:
            frame, xyxy, look = self._target(rng, self.mining.draw_target(rng), 0.85 * longest)
        else:
            frame, xyxy, look = self._clutter(rng, mined=False)
        shape = self._store[frame].shape
        rows, columns = (min(math.ceil(side * look.zoom / GRANULE) * GRANULE, longest) for side in shape)
        side = max(rows, columns)
        x = self._place(rng, frame, xyxy, look, columns).x - look.mirrored * (side - columns) / look.zoom
        y = self._place(rng, frame, xyxy, look, rows).y
        scene = Scene(frame, View(x, y, side, Augmentation(look.zoom, look.mirrored, False)), rows, columns)
        batch = Batch(np.empty((1, rows, columns), np.uint8), [], [])
        self._paint(rng, batch, scene, 0, 0, 0)
        return scene, batch

    def note_scene(self, scene: Scene, targets: list[Target], points: np.ndarray, heat: np.ndarray) -> None:
        """Remember the three hottest places that are on no label, given the anchors' (A, 2) points and (A,) heat."""
        hot = np.flatnonzero(heat >= _LEAST_HEAT)
        points, heat = points[hot], heat[hot]
        for target in targets:
            heat[(np.abs(points - boxes.centres(target.xyxy)) <= boxes.sizes(target.xyxy) / 2 + 8).all(1)] = 0
        for _ in range(3):
            if not heat.any():
                break
            best = heat.argmax()
            xyxy = scene.view.to_frame(boxes.around(points[best], np.array([24, 24])))
            self.mining.add_peak(scene.frame, xyxy, heat[best], scene.view.look)
            heat[np.abs(points - points[best]).max(1) <= GRANULE] = 0

    def _paint(self, rng: np.random.Generator, batch: Batch, scene: Scene, image: int, top: int, left: int) -> None:
        frame, view, rows, columns = scene
        patch = view.cut(self._store[frame])[:rows, :columns].astype(np.float32)
        degrade(patch, rng)
        batch.pixels[image, top : top + rows, left : left + columns] = as_bytes(patch)
        zoom = view.look.zoom * np.array([-1 if view.look.mirrored else 1, 1])
        shift = view.to_patch(np.zeros(4))[:2] + np.array([left, top])
        placement = Placement(image, zoom, shift, np.array([left, top, left + columns, top + rows]))
        batch.targets.extend(placement.carry(self._labels[frame], _LEAST_SHARE))
