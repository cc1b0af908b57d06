"""Cutting the small patches that `scout` learns from, with their residuals and their truth."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO
from irdrone.core.masks import Mask
from irdrone.core.resample import resample
from irdrone.core.scout_geometry import LARGEST, STRIDE, WINDOW, Window, find_peaks, with_margin
from irdrone.datasets.records import Label
from irdrone.training.augment import Augmentation, View, degrade
from irdrone.training.data import TrainingData
from irdrone.training.sampling import Sampler
from irdrone.training.scout.additions import Addition, Additions, formation
from irdrone.training.scout.heatmaps import paint_targets
from irdrone.training.scout.synthesis import (
    SHAPED_PX,
    Patch,
    Sprite,
    add_cloud,
    add_overlay,
    compress,
    cut_out,
    still_residual,
    trace_of,
)

TILE = 96
SCAN = 384
_VIDEO_SHARE, _REAL_SHARE, _LOOSE_SHARE = 0.5, 0.8, 0.22
_TURNED_SHARE = {False: 0.04, True: 0.3}
_ADDITION_SHARE = {False: 0.3, True: 0.6}
_FORMATION_SHARE, _COMPRESSED_SHARE = 0.25, {False: 0.05, True: 0.25}
_HOVER_SHARE, _MOTIONLESS_SHARE, _MOVING_CLUTTER_SHARE = 0.25, 0.25, 0.3
_DEEP_SHARE, _OVERLAY_SHARE, _CLOUD_SHARE = 0.08, 0.08, 0.09
_LEAST_CLUTTER_PIXELS = 30  # Anything smaller that moves could be a distant drone.


class Tiles(NamedTuple):
    """The proposer's batch: 2×2 mosaics of tiles, so that most cells see neighbours rather than padding."""

    frames: np.ndarray  # Mosaics of 2·TILE pixels, as `with_margin` gives them.
    truth: np.ndarray  # (B, 7, h, w), as `paint_targets` fills it.
    probes: np.ndarray  # (N, 4): each drawn target's index, mosaic, row and column.


class Windows(NamedTuple):
    """The refiner's batch: P windows on targets, then windows on clutter."""

    pixels: np.ndarray  # (N, 2, WINDOW, WINDOW).
    steps: np.ndarray  # (N, 1).
    classes: np.ndarray  # (P, classes) probabilities.
    box: np.ndarray  # (P, 4) in window pixels from its centre.
    mask: np.ndarray  # (P, WINDOW, WINDOW) in 0..1.
    teaches: np.ndarray  # (P, 2): whether the box and the mask are known.


class _Truth(NamedTuple):
    """One row of each of the last four of `Windows`."""

    classes: np.ndarray
    box: np.ndarray
    mask: np.ndarray
    teaches: tuple[bool, bool]


class Crops(Sampler):
    """Draws `scout`'s batches."""

    def __init__(self, data: TrainingData, labels: Sequence[tuple[Label, ...]]) -> None:
        super().__init__(data, labels)
        self._masks = [Mask.from_rle(label.mask) if label.mask else None for _, label in self._targets]
        self._one_hot = np.eye(len(data.classes), dtype=np.float32)
        lifted = [Sprite.lifted(self._store[frame], np.array(it.xyxy), it.class_id) for frame, it in self._targets]
        sprites = [it for it, (_, label) in zip(lifted, self._targets, strict=True) if it and not label.loose]
        prior = self._one_hot[[label.class_id for _, label in self._targets]].mean(0)
        self._additions = Additions(sprites, prior)
        # A small target that keeps still in clutter is in its real residual no more than a lamp is.
        hidden = {
            frame
            for (frame, label), plain in zip(self._targets, lifted, strict=True)
            if not plain and frame in data.residuals and not _stirs(data.residuals[frame], np.array(label.xyxy))
        }
        # In the open sky, a target needs no motion to be known.
        cluttered = {frame for (frame, _), plain in zip(self._targets, lifted, strict=True) if not plain}
        self._in_the_open = {frame for frame, _ in self._targets} - cluttered
        self._residuals = {frame: residual for frame, residual in data.residuals.items() if frame not in hidden}

    def tiles(self, rng: np.random.Generator, mosaics: int, video: bool) -> Tiles:
        """Half around a target, 30% around a false peak, the rest anywhere. Some of the last two get an addition."""
        cells = TILE // STRIDE
        frames, truth, probes = [], np.zeros((mosaics, 7, 2 * cells, 2 * cells), np.float32), []
        for mosaic in range(mosaics):
            canvas = np.empty((2 * TILE, 2 * TILE, 2)[: 2 + video], np.uint8)
            for top, left in ((0, 0), (0, 1), (1, 0), (1, 1)):
                pick = rng.random()
                target = self._draw_target(rng, video) if pick < 0.5 else None
                if target is None:
                    frame, xyxy, look = self._clutter(rng, pick < 0.8, video)
                else:
                    frame, xyxy, look = self._target(rng, target, LARGEST, video)
                view = self._place(rng, frame, xyxy, look, TILE)
                patch, placed = self._patch(rng, frame, view, view.to_patch(xyxy) if target is None else None)
                labels = self._labels[frame]
                if target is None and rng.random() < _ADDITION_SHARE[video]:
                    for added in self._add_to_tile(rng, frame, patch, placed, look):
                        placed, labels = np.vstack([placed, added.xyxy]), (*labels, Label((0, 0, 1, 1), 0))
                planes = _finished(rng, patch, placed, look)
                canvas[top * TILE : (top + 1) * TILE, left * TILE : (left + 1) * TILE] = planes
                maps = truth[mosaic, :, top * cells : (top + 1) * cells, left * cells : (left + 1) * cells]
                paint_targets(maps, placed, labels)
                if target is not None and not look.inverted and 0.7 <= look.zoom <= 1.4:
                    column, row = np.clip(boxes.centres(view.to_patch(xyxy)) // STRIDE, 0, cells - 1)
                    probes.append((target, mosaic, top * cells + row, left * cells + column))
            frames.append(with_margin(canvas))
        return Tiles(np.concatenate(frames), truth, np.array(probes, np.int64).reshape(-1, 4))

    def windows(self, rng: np.random.Generator, real: int, added: int, negatives: int) -> Windows:
        """Labelled targets, then additions that are targets or not, then false peaks, then anywhere."""
        drawn = [self._real_window(rng, _as_video(rng)) for _ in range(real)]
        drawn += [self._added_window(rng, decoy=index >= added) for index in range(added + negatives // 4)]
        for index in range(negatives // 4, negatives):
            frame, xyxy, look = self._clutter(rng, index < negatives * 6 // 7, _as_video(rng))
            view, window = _view_around(rng, xyxy, look)
            patch, placed = self._patch(rng, frame, view, view.to_patch(xyxy))
            drawn.append((_cut(rng, patch, placed[:0], look, window), window, None))
        drawn.sort(key=lambda row: row[2] is None)
        pixels, windows, truths = zip(*drawn, strict=True)
        columns = (np.array(column, np.float32) for column in zip(*filter(None, truths), strict=True))
        return Windows(np.array(pixels), np.array([[it.step] for it in windows], np.float32), *columns)

    def scan(self, rng: np.random.Generator) -> tuple[int, View, np.ndarray]:
        """A large patch to search for false peaks: its frame, its view and the proposer's input."""
        frame, xyxy, look = self._clutter(rng, False, _as_video(rng))
        fitting = math.ceil(max(self._store[frame].shape) * look.zoom / 16) * 16
        view = self._place(rng, frame, xyxy, look, min(SCAN, fitting))
        return frame, view, with_margin(_inverted(self._patch(rng, frame, view, None)[0], look).planes())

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

    def _draw_target(self, rng: np.random.Generator, video: bool) -> int:
        """Single frames are judged by their outlines, so they get fewer of the targets that were labelled loosely."""
        while True:
            target = self.mining.draw_target(rng, video)
            given = self._store.samples[self._targets[target][0]].labels
            if video or not any(it.loose for it in given) or rng.random() < _LOOSE_SHARE:
                return target

    def _look(self, rng: np.random.Generator, video: bool) -> Augmentation:
        turns = int(rng.integers(1, 4)) if rng.random() < _TURNED_SHARE[video] else 0
        return Augmentation.draw(rng)._replace(turns=turns, remembered=video)

    def _patch(
        self, rng: np.random.Generator, frame: int, view: View, clutter: np.ndarray | None
    ) -> tuple[Patch, np.ndarray]:
        """A view of a frame with a real, a made-up or no residual, and its labels' boxes in it.

        What is in the box `clutter` may be set in motion, if the frame is known to hold no target.
        """
        patch = Patch(view.cut(self._store[frame]).astype(np.float32), None)
        placed = view.to_patch(_boxes_of(self._labels[frame]))
        shaped = boxes.sizes(placed).max(1).min(initial=np.inf) >= SHAPED_PX
        if view.look.remembered and shaped and frame in self._in_the_open and rng.random() < _MOTIONLESS_SHARE:
            patch.residual = still_residual(patch.levels, rng)
        elif view.look.remembered and frame in self._residuals and rng.random() < _REAL_SHARE:
            patch.residual = (view.cut(self._residuals[frame]) - np.float32(RESIDUAL_ZERO)) / RESIDUAL_GAIN
        elif view.look.remembered:
            scenery, traces = patch.levels.copy(), np.zeros_like(patch.levels)
            for xyxy, label in zip(placed, self._labels[frame], strict=True):
                if not label.crowd and (xyxy[:2] < view.side - 1).all() and (xyxy[2:] > 1).all():
                    target = cut_out(scenery, xyxy)
                    scenery -= target
                    traces += trace_of(target, boxes.sizes(xyxy).max(), rng.random() < _HOVER_SHARE, rng)
            if clutter is not None and frame >= self._first_negative and rng.random() < _MOVING_CLUTTER_SHARE:
                mover = cut_out(scenery, clutter)
                if np.count_nonzero(np.abs(mover) > np.abs(mover).max() / 2) >= _LEAST_CLUTTER_PIXELS:
                    traces += trace_of(mover, boxes.sizes(clutter).max(), False, rng)
            patch.residual = still_residual(scenery, rng) + traces
        degrade(patch.levels, rng, patch.residual)
        return patch, placed

    def _add_to_tile(
        self, rng: np.random.Generator, frame: int, patch: Patch, placed: np.ndarray, look: Augmentation
    ) -> list[Addition]:
        """Add one thing or a formation of them, clear of the labels, and return those that are targets."""

        def is_clear(centre: np.ndarray) -> bool:
            return not boxes.intersections(boxes.around(centre, np.full(2, 56))[None], placed).any()

        centre = rng.uniform(6, TILE - 6, 2)
        if not is_clear(centre):
            return []
        if rng.random() < _CLOUD_SHARE:
            add_cloud(patch, centre, 70, rng)
            return []
        shape = self._additions.draw_shape(rng)
        decoy, empty = rng.random() < (0.25 if look.remembered else 0.5), frame >= self._first_negative
        centres = [centre]
        if rng.random() < _FORMATION_SHARE:
            centres = list(filter(is_clear, formation(rng, TILE / 4 + centre / 2, shape.length_px, TILE)))
        seed, alike = int(rng.integers(2**32)), rng.random() < 0.6
        added = (
            self._additions.add(np.random.default_rng(seed) if alike else rng, patch, shape, it, decoy, empty, look)
            for it in centres
        )
        return list(filter(None, added))

    def _real_window(self, rng: np.random.Generator, video: bool) -> tuple[np.ndarray, Window, _Truth | None]:
        target = self._draw_target(rng, video)
        frame, xyxy, look = self._target(rng, target, 128, video)
        view, window = _view_around(rng, xyxy, look)
        label, mask = self._targets[target][1], self._masks[target]
        pixels = _cut(rng, self._patch(rng, frame, view, None)[0], view.to_patch(xyxy)[None], look, window)
        chances = np.zeros((WINDOW, WINDOW), np.float32)
        if mask is not None and mask.pixels.size:
            side = window.step * WINDOW
            x, y, _, _ = view.to_frame(np.array([window.x, window.y, window.x + side, window.y + side]))
            step = window.step / look.zoom
            border = 2 * math.ceil(step) + 2
            padded = np.pad(mask.pixels.astype(np.float32), border)
            chances = view.orient(resample(padded, x - mask.x + border, y - mask.y + border, step, WINDOW, WINDOW))
        box = _in_window(view.to_patch(np.array(label.xyxy)), window)
        upright = mask is None or not look.turns  # Outlines were drawn upright, and lean a little one way.
        teaches = upright and not label.loose, upright and mask is not None
        return pixels, window, _Truth(self._one_hot[label.class_id], box, chances, teaches)

    def _added_window(self, rng: np.random.Generator, decoy: bool) -> tuple[np.ndarray, Window, _Truth | None]:
        frame, xyxy, look = self._clutter(rng, False, _as_video(rng))
        shape, cloudy = self._additions.draw_shape(rng), decoy and rng.random() < 3 * _CLOUD_SHARE
        length_px = rng.uniform(20, 60) if cloudy else shape.length_px
        xyxy = boxes.around(boxes.centres(xyxy), np.full(2, length_px / look.zoom))
        view, window = _view_around(rng, xyxy, look)
        patch, centre = self._patch(rng, frame, view, None)[0], boxes.centres(view.to_patch(xyxy))
        added = None
        if cloudy:
            add_cloud(patch, centre, 1.3 * length_px, rng)
        else:
            added = self._additions.add(rng, patch, shape, centre, decoy, frame >= self._first_negative, look)
        pixels = _cut(rng, patch, np.zeros((0, 4)) if added is None else added.xyxy[None], look, window)
        if added is None:
            return pixels, window, None
        mask = np.zeros((WINDOW, WINDOW)) if added.mask is None else resample(added.mask, *window, WINDOW, WINDOW)
        teaches = added.mask is not None, added.mask is not None
        return pixels, window, _Truth(added.classes, _in_window(added.xyxy, window), mask, teaches)


def _as_video(rng: np.random.Generator) -> bool:
    return bool(rng.random() < _VIDEO_SHARE)


def _finished(rng: np.random.Generator, patch: Patch, targets: np.ndarray, look: Augmentation) -> np.ndarray:
    if patch.residual is not None and rng.random() < _DEEP_SHARE:
        # Raw video of warm ground under a cold sky is flat, but its residual is not.
        mean, gain = cv2.mean(patch.levels)[0], rng.uniform(0.12, 0.5)
        patch.levels = (patch.levels - np.float32(mean)) * np.float32(gain) + np.float32(rng.uniform(10, 200))
        patch.residual *= min(4 * gain, 1)
    elif rng.random() < _OVERLAY_SHARE:
        inside = ((targets[:, :2] < len(patch.levels)) & (targets[:, 2:] > 0)).all(1)
        add_overlay(patch, targets[inside], rng)
    if rng.random() < _COMPRESSED_SHARE[patch.residual is not None]:
        compress(patch, rng)
    return _inverted(patch, look).planes()


def _inverted(patch: Patch, look: Augmentation) -> Patch:
    return Patch(255 - patch.levels, None if patch.residual is None else -patch.residual) if look.inverted else patch


def _cut(rng: np.random.Generator, patch: Patch, targets: np.ndarray, look: Augmentation, window: Window) -> np.ndarray:
    return window.cut(_finished(rng, patch, targets, look), 2)


def _view_around(rng: np.random.Generator, xyxy: np.ndarray, look: Augmentation) -> tuple[View, Window]:
    """A view that just holds the refiner's window, which is placed as sloppily as the proposer would place it."""
    size, amount = boxes.sizes(xyxy), 2.2 if rng.random() < 0.15 else 1.0
    shift, stretch = np.clip(rng.standard_normal((2, 2)), -2.2, 2.2) * amount
    guess = boxes.around(boxes.centres(xyxy) + shift * (0.05 * size + 0.8 / look.zoom), size * np.exp(0.14 * stretch))
    reach = Window.around(*(guess * look.zoom)).step * WINDOW / 2 + 2
    corner = np.floor(boxes.centres(guess) - reach / look.zoom)
    view = View(corner[0], corner[1], math.ceil(2 * reach + look.zoom), look)
    return view, Window.around(*view.to_patch(guess).tolist())


def _in_window(xyxy: np.ndarray, window: Window) -> np.ndarray:
    return (xyxy - (window.x, window.y, window.x, window.y)) / window.step - WINDOW / 2


def _stirs(residual: np.ndarray, xyxy: np.ndarray) -> bool:
    """Whether a target stands out in its residual, or is large enough to be known by its shape."""
    inner, outer = (
        np.abs(residual[top:bottom, left:right] - np.float32(RESIDUAL_ZERO))
        for left, top, right, bottom in np.maximum(xyxy + np.outer([1, 16], [-1, -1, 1, 1]), 0).astype(int).tolist()
    )
    return bool(boxes.sizes(xyxy).max() >= 2 * SHAPED_PX or inner.max() > 5 * np.median(outer) + 6 * RESIDUAL_GAIN)


def _boxes_of(labels: tuple[Label, ...]) -> np.ndarray:
    return np.array([label.xyxy for label in labels]).reshape(-1, 4)
