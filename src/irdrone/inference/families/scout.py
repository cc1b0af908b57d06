"""The steps around and between `scout`'s two networks."""

from collections.abc import Sequence
from itertools import product

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.core.resample import resample
from irdrone.core.scout_geometry import STRIDE, TILE, WINDOW, Window, find_peaks, pyramid, tile_spans, with_margin
from irdrone.inference.stages import Hints, Runtime, Stage

NAME, CHANNELS = "scout", 2
ARCHITECTURES = "scout", "scout-fast"
MAX_CANDIDATES = 300
MIN_HEAT = 0.05
_FAINT_HEAT, _MAX_FAINT = 0.2, 12  # Clutter has hundreds of faint peaks, and only the best few repay a look.
_TRUST = 1.25  # Confidence is at most this many times the heat, which spares the refiner most of the clutter.
_EXPECTED_HEAT = 0.28  # What a track's prediction is worth, in place of the proposer's word.
_TRACKED_FIT = 0.75  # No box fits a speck well, and a tracker only asks whether it is there.
_WORTH_A_LOOK = 0.8  # The best candidate that could reach this share of the threshold may start a track.
_BATCH = 32
_SHARP_OUTLINE = 0.8  # A mask whose expected IoU is below this lowers the confidence.
_SMALLEST_WHEN_SHRUNK = 10  # Anything shorter in a shrunken copy is the finer copy's to find.


def stages(card: ModelCard) -> dict[str, Stage]:
    """A one-channel model has no proposer for video."""
    # The stem cannot reshape an empty batch, so the least frame has one pixel.
    found = {"propose": Stage({"frames": with_margin(np.zeros((1, 1), np.uint8))}, ("maps",))}
    if card.channels > 1:
        found["propose_video"] = Stage(
            {"video": with_margin(np.zeros((1, 1, 2), np.uint8))}, ("video_maps",), video=True
        )
    inputs = {
        "windows": np.zeros((0, card.channels, WINDOW, WINDOW), np.float32),
        "steps": np.zeros((0, 1), np.float32),
    }
    outputs = "target", "classes", "box", "quality", "mask"
    return found | {"refine": Stage(inputs, outputs, True, lambda shape: shape[0] <= 6)}


def detect(
    runtime: Runtime, levels: np.ndarray, conf: float, residual: np.ndarray | None, hints: Hints | None
) -> Detections:
    planes = levels if residual is None else cv2.merge([levels, residual])
    if hints is None:
        return refine_candidates(runtime, planes, *propose(runtime, planes, conf), conf)
    if hints.known is not None:
        return refine_candidates(runtime, planes, hints.xyxy, hints.known, hints.conf, _TRACKED_FIT)
    xyxy, heat = propose(runtime, planes, hints.conf)
    reach = 4 + boxes.sizes(hints.xyxy).max(1)[:, None, None] / 2
    near = (np.abs(boxes.centres(hints.xyxy)[:, None] - boxes.centres(xyxy)) < reach).all(2)
    heat = np.where(near.any(0), np.maximum(heat, _EXPECTED_HEAT), heat)
    wanted, unseen = near.any(0) | (heat >= least_heat(conf)), hints.xyxy[~near.any(1)]
    wanted[np.flatnonzero(~wanted & (heat >= least_heat(_WORTH_A_LOOK * conf)))[:1]] = True
    xyxy = np.concatenate([xyxy[wanted], unseen])
    heat = np.append(heat[wanted], np.full(len(unseen), _EXPECTED_HEAT, np.float32))
    return refine_candidates(runtime, planes, xyxy, heat, hints.conf, _TRACKED_FIT)


def refine_candidates(
    runtime: Runtime, planes: np.ndarray, xyxy: np.ndarray, heat: np.ndarray, conf: float, least_fit: float = 0
) -> Detections:
    """Refine candidate boxes, each with a prior belief `heat`, and keep those that hold a target.

    A box and a mask that are expected to fit badly lower the confidence, but by a factor of no less than `least_fit`.
    """
    card, (height, width) = runtime.card, planes.shape[:2]
    confidence, classes = np.zeros(0, np.float32), np.zeros((0, len(card.classes)), np.float32)
    masks: list[Mask] = []
    if len(xyxy):
        windows = [Window.around(*box) for box in xyxy.tolist()]
        target, classes, xyxy, quality, logits = refine(runtime, [planes] * len(windows), windows)
        xyxy = boxes.whole_pixels(xyxy, width, height)
        # Doubt about the class is left out, as it would hide the smallest targets, however plain to see.
        presence = np.minimum(np.sqrt(heat), _TRUST * heat) * np.sqrt(target)
        confidence = presence * np.maximum(quality, least_fit)
        keep = _distinct(xyxy, confidence, conf)
        if card.masks:
            outlines = {}
            for index in keep.tolist():
                outlines[index], expected_iou = place_mask(logits[index], windows[index], xyxy[index])
                confidence[index] = presence[index] * max(
                    quality[index] * min(expected_iou / _SHARP_OUTLINE, 1), least_fit
                )
            keep = np.array(sorted(keep[confidence[keep] >= conf], key=lambda index: -confidence[index]), int)
            masks = [outlines[index] for index in keep.tolist()]
        xyxy, confidence, classes = xyxy[keep], confidence[keep], classes[keep]
    crops = tuple(masks) if card.masks else None
    xyxy = xyxy.astype(np.float32)
    return Detections(xyxy, confidence, classes.argmax(1), crops, card.classes, height, width, classes)


def least_heat(conf: float) -> float:
    """Below this heat, no word of the refiner's can bring a candidate to a confidence of `conf`."""
    return min(max(conf * conf, conf / _TRUST, MIN_HEAT), 0.999)


def propose(runtime: Runtime, planes: np.ndarray, conf: float) -> tuple[np.ndarray, np.ndarray]:
    """The candidate boxes that could reach a confidence of `conf`, and their heat, hottest first."""
    found = []
    for scale, level in pyramid(planes):
        xyxy, heat = find_peaks(scan(runtime, level), least_heat(conf))
        if scale == 1:
            found.append((xyxy, heat))
        elif len(xyxy):
            large = boxes.sizes(xyxy).max(1) >= _SMALLEST_WHEN_SHRUNK
            found.append((xyxy[large] * scale, heat[large]))
    xyxy, heat = (np.concatenate(parts) for parts in zip(*found, strict=True))
    best = np.argsort(-heat, kind="stable")[: min(np.count_nonzero(heat >= _FAINT_HEAT) + _MAX_FAINT, MAX_CANDIDATES)]
    keep = best[boxes.nms(xyxy[best], heat[best], 0.5)]
    return xyxy[keep], heat[keep]


def scan(runtime: Runtime, planes: np.ndarray) -> np.ndarray:
    """The proposer's (5, h, w) maps. A large frame's are joined from tiles, so that peaks know no seams."""
    stage, frames = "propose" if planes.ndim == 2 else "propose_video", with_margin(planes)
    if max(planes.shape[:2]) <= TILE:
        return runtime.run(stage, frames)[0][0]
    batch_axes = (slice(None),) * (4 - planes.ndim)
    height, width = frames.shape[len(batch_axes) :][:2]
    maps = np.empty((5, height // STRIDE, width // STRIDE), np.float32)
    for down, across in product(tile_spans(height), tile_spans(width)):
        pixels, kept, place = zip(down, across, strict=True)
        maps[:, *place] = runtime.run(stage, np.ascontiguousarray(frames[*batch_axes, *pixels]))[0][0, :, *kept]
    return maps


def refine(runtime: Runtime, planes: Sequence[np.ndarray], windows: list[Window]) -> list[np.ndarray]:
    """For each window in its planes: target and class probabilities, unrounded box, expected IoU and mask logits."""
    pixels = np.array([window.cut(it, runtime.card.channels) for window, it in zip(windows, planes, strict=True)])
    placements = np.array(windows)
    steps = placements[:, 2:].astype(np.float32)
    batches = [
        runtime.run("refine", pixels[start : start + _BATCH], steps[start : start + _BATCH])
        for start in range(0, len(windows), _BATCH)
    ]
    target, classes, box, quality, logits = (np.concatenate(parts) for parts in zip(*batches, strict=True))
    return [target, classes, (box + WINDOW / 2) * steps + placements[:, (0, 1, 0, 1)], quality, logits]


def place_mask(logits: np.ndarray, window: Window, xyxy: np.ndarray) -> tuple[Mask, float]:
    """The pixels inside a whole-pixel box that have the best expected IoU with the target, and that IoU.

    The mask is never empty.
    """
    x1, y1, x2, y2 = (int(value) for value in xyxy)
    scale = 1 / window.step
    # Chances rather than logits are resampled, because training resamples true masks as chances.
    chances = np.tanh(logits / 2) / 2 + 0.5
    chances = resample(chances, (x1 - window.x) * scale, (y1 - window.y) * scale, scale, x2 - x1, y2 - y1)
    ranked = np.sort(chances, None)[::-1]
    shared = ranked.cumsum(dtype=np.float64)
    expected = shared / (np.arange(1, len(ranked) + 1) + shared[-1] - shared)
    best = expected.argmax()
    return Mask(x1, y1, chances >= ranked[best]), float(expected[best])


def _distinct(xyxy: np.ndarray, confidence: np.ndarray, conf: float) -> np.ndarray:
    """Indices, best first, of the confident boxes that neither repeat a better one nor are a part of a larger one."""
    keep = boxes.nms(xyxy, confidence, 0.3)
    if len(keep) > 1:
        kept, scores = xyxy[keep], confidence[keep]
        inside = boxes.intersections(kept, kept) > 0.8 * boxes.areas(kept)[:, None]
        np.fill_diagonal(inside, False)
        keep = keep[~(inside & (scores >= np.maximum(0.7 * scores[:, None], conf))).any(1)]
    return keep[confidence[keep] >= conf]
