"""Choosing and cutting the small patches that `scout` learns from."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.masks import Mask
from irdrone.core.resample import resample
from irdrone.core.scout_geometry import LARGEST, MARGIN, STRIDE, WINDOW, Window, find_peaks, with_margin
from irdrone.datasets.pasting import lift, paste
from irdrone.datasets.records import Label
from irdrone.training.augment import Look, View, degrade
from irdrone.training.frame_store import FrameStore
from irdrone.training.heatmaps import paint_targets
from irdrone.training.mining import Mining
from irdrone.training.poles import with_pole

TILE = 96
SCAN = 384
_MOVED_SHARE, _NEAR_POLE_SHARE, _FIXTURE_SHARE = 0.35, 0.2, 0.12
_SHORTEST_PX = 3.5  # No target is shrunk below this.


class Tiles(NamedTuple):
    """The proposer's lesson: 2×2 mosaics of tiles, so that most cells see neighbours rather than padding."""

    frames: np.ndarray  # (B, 1, 2·TILE + 4, 2·TILE + 4) uint8.
    truth: np.ndarray  # (B, 7, h, w), as `paint_targets` fills it.
    probes: np.ndarray  # (N, 4): each drawn target's index, mosaic, row and column.


class Windows(NamedTuple):
    """The refiner's lesson: P windows on targets, then windows on clutter."""

    pixels: np.ndarray  # (N, 1, WINDOW, WINDOW).
    steps: np.ndarray  # (N, 1).
    class_id: np.ndarray  # (P,).
    box: np.ndarray  # (P, 4) in window pixels from its centre.
    mask: np.ndarray  # (P, WINDOW, WINDOW) in 0..1.
    teaches: np.ndarray  # (P, 2): whether the box and the mask are known.


class _Sight(NamedTuple):
    """A patch around a candidate, with the refiner's window and the candidate's true box in it."""

    patch: np.ndarray
    view: View
    window: Window
    xyxy: np.ndarray


class Crops:
    """Draws lessons from the frames of `store` that `labels` covers; those from `first_negative` on are
    the extra target-free pictures. Given the same generator and mining state, it draws the same lesson."""

    def __init__(self, store: FrameStore, labels: Sequence[tuple[Label, ...]], first_negative: int) -> None:
        self._store, self._labels, self._first_negative = store, labels, first_negative
        self._targets = [(frame, label) for frame, within in enumerate(labels) for label in within if not label.crowd]
        self._masks = [Mask.from_rle(label.mask) if label.mask else None for _, label in self._targets]
        self._several_classes = len({label.class_id for _, label in self._targets}) > 1
        self.mining = Mining(len(self._targets))

    def tiles(self, rng: np.random.Generator, mosaics: int) -> Tiles:
        """55% around a target, 30% around a false peak, the rest anywhere."""
        cells = TILE // STRIDE
        frames, truth, probes = [], np.zeros((mosaics, 7, 2 * cells, 2 * cells), np.float32), []
        for mosaic in range(mosaics):
            canvas = np.empty((2 * TILE, 2 * TILE), np.uint8)
            for top, left in ((0, 0), (0, 1), (1, 0), (1, 1)):
                pick = rng.random()
                target = self.mining.draw_target(rng) if pick < 0.55 else None
                if target is None:
                    frame, xyxy, look = self._clutter(rng, mined=pick < 0.85)
                else:
                    frame, xyxy, look = self._target(rng, target, LARGEST)
                view = self._place(rng, frame, xyxy, look, TILE)
                patch = degrade(view.cut(self._store[frame]), look.inverted, rng)
                canvas[top * TILE : (top + 1) * TILE, left * TILE : (left + 1) * TILE] = patch
                maps = truth[mosaic, :, top * cells : (top + 1) * cells, left * cells : (left + 1) * cells]
                labels = self._labels[frame]
                paint_targets(maps, view.to_patch(_boxes_of(labels)), labels)
                if target is not None and not look.inverted and 0.7 <= look.zoom <= 1.4:
                    column, row = np.clip(boxes.centres(view.to_patch(xyxy)) // STRIDE, 0, cells - 1)
                    probes.append((target, mosaic, top * cells + row, left * cells + column))
            frames.append(with_margin(canvas))
        return Tiles(np.concatenate(frames), truth, np.array(probes, np.int64).reshape(-1, 4))

    def windows(self, rng: np.random.Generator, positives: int, negatives: int) -> Windows:
        """Targets, then false peaks and targets made into fixtures, then anywhere, as a tracker asks."""
        targets = [self.mining.draw_target(rng) for _ in range(positives)]
        sights = [self._shown(rng, target) for target in targets]
        for index in range(negatives):
            fixture = self._fixture(rng) if rng.random() < _FIXTURE_SHARE else None
            sights.append(fixture or self._sight(rng, *self._clutter(rng, mined=index < negatives * 5 // 6)))
        pixels = np.array([it.window.cut(degrade(it.patch, it.view.look.inverted, rng)) for it in sights])
        steps = np.array([[it.window.step] for it in sights], np.float32)
        class_id, *rest = zip(*map(self._answer, targets, sights), strict=True)
        box, mask, teaches = (np.array(column, np.float32) for column in rest)
        return Windows(pixels, steps, np.array(class_id), box, mask, teaches)

    def scan(self, rng: np.random.Generator) -> tuple[int, View, np.ndarray]:
        """A large patch to search for false peaks: its frame, its view and the proposer's input."""
        frame, xyxy, look = self._clutter(rng, mined=False)
        fitting = math.ceil(max(self._store[frame].shape) * look.zoom / 16) * 16
        view = self._place(rng, frame, xyxy, look, min(SCAN, fitting))
        return frame, view, with_margin(degrade(view.cut(self._store[frame]), look.inverted, rng))

    def note_scan(self, frame: int, view: View, maps: np.ndarray) -> None:
        """Remember the hottest peaks of a scan that are not on a target. A small part of a target is a false peak."""
        xyxy, heat = find_peaks(maps, 0.04)
        xyxy = view.to_frame(xyxy)
        labels = self._labels[frame]
        truth = _boxes_of(labels)
        offset = np.abs(boxes.centres(xyxy)[:, None] - boxes.centres(truth))
        near = (offset <= boxes.sizes(truth) / 2 + 4 / view.look.zoom).all(-1)
        vague = np.array([label.crowd or label.loose for label in labels], bool)
        whole = vague | (boxes.sizes(xyxy).max(-1)[:, None] > 0.35 * boxes.sizes(truth).max(-1))
        false = np.flatnonzero(~(near & whole).any(1))
        for index in false[np.argsort(-heat[false], kind="stable")[:3]]:
            self.mining.add_peak(frame, xyxy[index], heat[index], view.look)

    def _sight(self, rng: np.random.Generator, frame: int, xyxy: np.ndarray, look: Look) -> _Sight:
        """The window is placed as sloppily as the proposer would place it."""
        guess = _jitter(xyxy, look.zoom, rng)
        reach = Window.around(*(guess * look.zoom)).step * WINDOW / 2 + 2
        corner = np.floor(boxes.centres(guess) - reach / look.zoom)
        view = View(corner[0], corner[1], math.ceil(2 * reach + look.zoom), look)
        window = Window.around(*view.to_patch(guess).tolist())
        return _Sight(view.cut(self._store[frame]), view, window, view.to_patch(xyxy))

    def _shown(self, rng: np.random.Generator, target: int) -> _Sight:
        sight = self._sight(rng, *self._target(rng, target, 128))
        if self._several_classes and rng.random() < _MOVED_SHARE:
            sight = sight._replace(patch=self._moved(rng, sight.patch, sight.xyxy, sight.view.look))
        near = with_pole(sight.patch, sight.xyxy, False, rng) if rng.random() < _NEAR_POLE_SHARE else None
        return sight if near is None else sight._replace(patch=near)

    def _fixture(self, rng: np.random.Generator) -> _Sight | None:
        """A target on top of a pole, unless a few draws find none with a plain background."""
        for _ in range(6):
            sight = self._sight(rng, *self._target(rng, self.mining.draw_target(rng), 48))
            if (patch := with_pole(sight.patch, sight.xyxy, True, rng)) is not None:
                return sight._replace(patch=patch)
        return None

    def _moved(self, rng: np.random.Generator, patch: np.ndarray, xyxy: np.ndarray, look: Look) -> np.ndarray:
        """The target on another frame's background, so that its scene cannot give its class away.

        The patch stays as it is where the new background would hide the target.
        """
        frame = int(rng.integers(self._first_negative))
        spot = np.tile(rng.random(2) * self._store[frame].shape[::-1], 2)
        host = self._place(rng, frame, spot, look, len(patch)).cut(self._store[frame])
        lifted, left, top = lift(patch, np.clip(xyxy, 0, len(patch) - 1))
        visible = 5 * host.std() < lifted.max() < 290 - host.mean()
        return paste(host, lifted, left, top) if visible else patch

    def _target(self, rng: np.random.Generator, target: int, longest_px: float) -> tuple[int, np.ndarray, Look]:
        frame, label = self._targets[target]
        xyxy, look = np.array(label.xyxy), Look.draw(rng)
        if label.loose:  # The proposer will box such a target more tightly.
            xyxy = boxes.around(boxes.centres(xyxy), boxes.sizes(xyxy) * rng.uniform(0.5, 1))
        length = float(boxes.sizes(xyxy).max())
        zoom = max(look.zoom, min(_SHORTEST_PX / length, 1))
        if length * zoom > longest_px:
            zoom = longest_px / length * rng.uniform(0.25, 1)
        return frame, xyxy, look._replace(zoom=zoom)

    def _clutter(self, rng: np.random.Generator, mined: bool) -> tuple[int, np.ndarray, Look]:
        if mined and (peak := self.mining.draw_peak(rng)):
            return peak
        extra = self._first_negative < len(self._labels) and rng.random() < 0.2
        frame = int(
            rng.integers(self._first_negative, len(self._labels)) if extra else rng.integers(self._first_negative)
        )
        look = Look.draw(rng)
        centre = rng.random(2) * self._store[frame].shape[::-1]
        return frame, boxes.around(centre, rng.uniform(4, 24, 2) / look.zoom), look

    def _place(self, rng: np.random.Generator, frame: int, xyxy: np.ndarray, look: Look, side: int) -> View:
        """A view that holds the box, at a random place in it, and stays in the frame where that is large enough."""
        extent = side / look.zoom
        slack = np.maximum(extent - boxes.sizes(xyxy) - 4 * MARGIN / look.zoom, 0)
        corner = boxes.centres(xyxy) - extent / 2 + (rng.random(2) - 0.5) * slack
        room = np.array(self._store[frame].shape[::-1]) - extent
        x, y = np.rint(np.clip(corner, np.minimum(room, 0), np.maximum(room, 0))).tolist()
        return View(x, y, side, look)

    def _answer(self, target: int, sight: _Sight) -> tuple[int, np.ndarray, np.ndarray, tuple[bool, bool]]:
        label, mask, (_, view, window, _) = self._targets[target][1], self._masks[target], sight
        box = (view.to_patch(np.array(label.xyxy)) - (window.x, window.y, window.x, window.y)) / window.step
        chances = np.zeros((WINDOW, WINDOW), np.float32)
        if mask is not None and mask.pixels.size:
            side = window.step * WINDOW
            x, y, _, _ = view.to_frame(np.array([window.x, window.y, window.x + side, window.y + side]))
            step = window.step / view.look.zoom
            border = 2 * math.ceil(step) + 2
            padded = np.pad(mask.pixels.astype(np.float32), border)
            chances = resample(padded, x - mask.x + border, y - mask.y + border, step, WINDOW, WINDOW)
            chances = chances[:, ::-1] if view.look.mirrored else chances
        return label.class_id, box - WINDOW / 2, chances, (not label.loose, mask is not None)


def _boxes_of(labels: tuple[Label, ...]) -> np.ndarray:
    return np.array([label.xyxy for label in labels]).reshape(-1, 4)


def _jitter(xyxy: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    size = boxes.sizes(xyxy)
    amount = 2.2 if rng.random() < 0.15 else 1.0
    shift, stretch = np.clip(rng.standard_normal((2, 2)), -2.2, 2.2) * amount
    return boxes.around(boxes.centres(xyxy) + shift * (0.05 * size + 0.8 / zoom), size * np.exp(0.14 * stretch))
