"""The steps before and after the papers' one-stage networks."""

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.core.yolo_geometry import MASK_STRIDE, as_batch, fitted
from irdrone.inference.stages import Hints, Runtime, Stage

NAME, CHANNELS = "yolo", 1
MAX_IOU = 0.7
MAX_DETECTIONS = 300
_MAX_CANDIDATES = 10 * MAX_DETECTIONS  # Training makes up to ten anchors answer for a target.
_MAX_PIXELS = 2048 * 2048  # In one pass; the networks' memory grows with the frame.
_OVERLAP_PX, _SEAM_PX = 256, 16
# Rows and columns of common cameras' frames, as the networks get them.
_CAMERAS = {(256, 320), (288, 384), (384, 640), (480, 640), (512, 640), (640, 640)}
_CAMERAS |= {(1024, 1280), (736, 1280), (1088, 1920)}


def stages(card: ModelCard) -> dict[str, Stage]:
    outputs = ("boxes", "scores", *(("coefficients", "prototypes") if card.masks else ()))
    least = as_batch(np.zeros((64, 96), np.uint8))
    return {"predict": Stage({"images": least}, outputs, usual=lambda shape: shape[2:] in _CAMERAS)}


def detect(
    runtime: Runtime,
    levels: np.ndarray,
    conf: float,
    residual: np.ndarray | None = None,
    hints: Hints | None = None,
) -> Detections:
    """These networks see each (H, W) or (H, W, 3) uint8 frame alone."""
    card, (height, width), conf = runtime.card, levels.shape[:2], hints.conf if hints else conf
    if card.input_size is None and height * width > _MAX_PIXELS:
        return _in_halves(runtime, levels, conf)
    seen = fitted(levels, card.input_size)
    zoom = np.array([seen.shape[1] / width, seen.shape[0] / height])
    xyxy, scores, *mask_parts = (output[0] for output in runtime.run("predict", as_batch(seen)))

    confidence = scores.max(1)
    keep = np.flatnonzero(confidence >= conf)
    keep = keep[(xyxy[keep, :2] + 0.5 < seen.shape[1::-1]).all(1)]  # The rest are in the padding.
    keep = keep[np.argsort(-confidence[keep], kind="stable")[:_MAX_CANDIDATES]]
    found = boxes.whole_pixels(xyxy[keep] / np.tile(zoom, 2), width, height)
    distinct = _distinct(found, confidence[keep], scores[keep].argmax(1))
    keep, found = keep[distinct], found[distinct]

    crops = None
    if card.masks:
        coefficients, prototypes = mask_parts
        crops = tuple(place_mask(it, prototypes, box, zoom) for it, box in zip(coefficients[keep], found, strict=True))
    class_id = scores[keep].argmax(1)
    return Detections(found.astype(np.float32), confidence[keep], class_id, crops, card.classes, height, width)


def _in_halves(runtime: Runtime, levels: np.ndarray, conf: float) -> Detections:
    """Each half of the longer side sees some way into the other, and reports what is centred in itself."""
    height, width = levels.shape[:2]
    axis, middle = int(height > width), max(height, width) // 2  # The axis counts x, then y.
    end, start = middle + _OVERLAP_PX, middle - _OVERLAP_PX
    first = detect(runtime, levels[:end] if axis else levels[:, :end], conf)
    second = detect(runtime, levels[start:] if axis else levels[:, start:], conf)
    both = first.joined(second, y=start) if axis else first.joined(second, x=start)
    beyond = (boxes.centres(both.xyxy)[:, axis] - middle) * np.repeat([1, -1], [len(first), len(second)])
    order = np.argsort(-both.confidence, kind="stable")
    both = both.take(order[beyond[order] < _SEAM_PX])
    return both.take(_distinct(both.xyxy, both.confidence, both.class_id))


def place_mask(coefficients: np.ndarray, prototypes: np.ndarray, xyxy: np.ndarray, zoom: np.ndarray) -> Mask:
    """An instance's mask on the frame's pixels inside a whole-pixel box. It is never empty.

    `zoom` is the network's input pixels per frame pixel, along x and y.
    """
    x1, y1, x2, y2 = (int(value) for value in xyxy)
    step = zoom / MASK_STRIDE
    first = (xyxy[:2] + 0.5) * step - 0.5  # The cell coordinates of the box's first pixel.
    (left, top), (right, bottom) = np.maximum(first, 0).astype(int), (xyxy[2:] * step + 2).astype(int)
    cells = np.einsum("c,cyx->yx", coefficients, prototypes[:, top:bottom, left:right])
    to_cells = np.array([[step[0], 0, first[0] - left], [0, step[1], first[1] - top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    logits = cv2.warpAffine(cells, to_cells, (x2 - x1, y2 - y1), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return Mask(x1, y1, logits >= min(0, logits.max()))


def _distinct(xyxy: np.ndarray, confidence: np.ndarray, class_id: np.ndarray) -> np.ndarray:
    """Indices of the boxes, which come best first, that repeat no better one of their class."""
    kept = np.zeros(len(xyxy), bool)
    for label in np.unique(class_id):
        members = np.flatnonzero(class_id == label)
        kept[members[boxes.nms(xyxy[members], confidence[members], MAX_IOU)]] = True
    return np.flatnonzero(kept)[:MAX_DETECTIONS]
