"""The protocol behind both papers' figures. Its AP is more generous than COCO's."""

from collections.abc import Sequence

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.datasets.records import Sample
from irdrone.evaluation import mask_overlap
from irdrone.evaluation.coco_ap import envelope
from irdrone.evaluation.matching import AP_IOUS, FALSE, Tally, label_boxes

PAPERS_CONF = 0.001
_RECALLS = np.linspace(0, 1, 101)
_THRESHOLDS = np.linspace(0, 1, 1000)
_SMOOTHING = 101  # Thresholds to a moving average.


def pair_frames(frames: Sequence[tuple[Sample, Detections]], masks: bool) -> list[np.ndarray]:
    """As `coco_ap.pair_frames`, but a detection whose best label is taken gets no second choice."""
    return [_pair(sample, found, masks) for sample, found in frames]


def average_precision(hits: np.ndarray, targets: int) -> float:
    """COCO's curve drops to zero at the last recall reached. This one runs straight on to zero at a recall of 1."""
    if not len(hits):
        return 0.0
    recall, precision = envelope(hits, targets)
    curve = np.interp(_RECALLS, np.r_[0, recall, 1], np.r_[1, precision, 0])
    return float(np.trapezoid(curve, _RECALLS))


def best_point(classes: Sequence[Tally]) -> tuple[float, float, float, float]:
    """The threshold of best smoothed F1, and the precision, recall and F1 there. Each is a mean over the classes."""
    curves = np.mean([tally.curves(_THRESHOLDS) for tally in classes], 0)
    smooth = np.convolve(np.pad(curves[2], _SMOOTHING // 2, "edge"), np.ones(_SMOOTHING), "valid")
    best = smooth.round(9).argmax()
    precision, recall, f1 = curves[:, best].tolist()
    return float(_THRESHOLDS[best]), precision, recall, f1


def _pair(sample: Sample, found: Detections, masks: bool) -> np.ndarray:
    paired = np.full((len(found), len(AP_IOUS)), FALSE)
    if not (sample.labels and len(found)):
        return paired
    overlap = _coarse_mask_ious(sample, found) if masks else boxes.iou(found.xyxy, label_boxes(sample.labels))
    overlap *= found.class_id[:, None] == [-1 if label.crowd else label.class_id for label in sample.labels]
    choice, best = overlap.argmax(1), overlap.max(1)
    for column, least in enumerate(AP_IOUS):
        proposers = np.flatnonzero(best >= least)
        labels, first = np.unique(choice[proposers], return_index=True)
        paired[proposers[first], column] = labels
    return paired


def _coarse_mask_ious(sample: Sample, found: Detections) -> np.ndarray:
    guesses = [mask_overlap.at_stride_4(crop) for crop in found.mask_crops or ()]
    truths = [mask_overlap.at_stride_4(Mask.from_rle(label.mask)) for label in sample.labels if label.mask]
    return np.array([[mask_overlap.iou(guess, truth) for truth in truths] for guess in guesses])
