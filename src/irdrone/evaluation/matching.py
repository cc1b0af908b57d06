"""Pairing detections with labels, and the precision and recall that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irdrone.core import boxes
from irdrone.datasets.records import Label

MIN_IOU = 0.5
LOOSE_MARGIN_PX = 3
AP_IOUS = np.linspace(0.5, 0.95, 10)
FALSE = -1  # A detection that hits no label.
IGNORED = -2  # One that counts neither way, such as one inside a crowd region.


def centred_in(xyxy: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Whether each of N boxes has its centre in each of M true boxes, grown by `LOOSE_MARGIN_PX`; (N, M)."""
    offset = np.abs(boxes.centres(xyxy)[:, None] - boxes.centres(truth))
    return (offset <= boxes.sizes(truth) / 2 + LOOSE_MARGIN_PX).all(-1)


def pair(xyxy: np.ndarray, class_id: np.ndarray | None, labels: Sequence[Label]) -> np.ndarray:
    """For detections in falling confidence: the index of the label that each hits, or `FALSE` or `IGNORED`.

    A hit has the label's class and an IoU of 0.5; or, for a loose label, its centre in the box grown by 3 px.

    Args:
        class_id: None lets any class hit.
    """
    paired = np.full(len(xyxy), FALSE)
    if not labels:
        return paired
    truth = label_boxes(labels)
    loose, crowd = np.array([(label.loose, label.crowd) for label in labels]).T
    same = True if class_id is None else class_id[:, None] == np.array([label.class_id for label in labels])
    overlap = boxes.iou(xyxy, truth)
    eligible = same & ~crowd & np.where(loose, centred_in(xyxy, truth), overlap >= MIN_IOU)
    inside = boxes.intersections(xyxy, truth) >= MIN_IOU * boxes.areas(xyxy)[:, None]
    paired[(same & crowd & inside).any(1)] = IGNORED
    for index in np.flatnonzero(eligible.any(1)):
        if eligible[index].any():
            paired[index] = np.where(eligible[index], overlap[index], -1).argmax()
            eligible[:, paired[index]] = False
    return paired


def label_boxes(labels: Sequence[Label]) -> np.ndarray:
    """(N, 4), also where N is 0."""
    return np.array([label.xyxy for label in labels], float).reshape(-1, 4)


@dataclass(frozen=True)
class OperatingPoint:
    """The result of keeping the detections at or above one confidence."""

    threshold: float
    precision: float
    recall: float
    f1: float
    false_positives_per_frame: float


@dataclass(frozen=True)
class Tally:
    """The confidences of all hits and false positives over a set of frames."""

    hits: np.ndarray
    false_positives: np.ndarray
    targets: int
    frames: int

    def curves(self, thresholds: np.ndarray) -> np.ndarray:
        """Precision, recall and F1 at each threshold, (3, N)."""
        hits, false = _at_least(self.hits, thresholds), _at_least(self.false_positives, thresholds)
        wholes = hits + false, np.full_like(hits, self.targets), hits + false + self.targets
        return np.array([hits, hits, 2 * hits]) / np.maximum(wholes, 1)

    def at(self, threshold: float) -> OperatingPoint:
        precision, recall, f1 = self.curves(np.array(threshold)).tolist()
        false = int(_at_least(self.false_positives, np.array(threshold)))
        return OperatingPoint(threshold, precision, recall, f1, false / self.frames)

    def best(self) -> OperatingPoint:
        """The point of best F1. Smoothing finds the middle of a plateau, not a lucky spike at its edge."""
        thresholds = np.arange(5, 96) / 100
        f1 = self.curves(thresholds)[2]
        weights = np.exp(-0.5 * ((thresholds[:, None] - thresholds) / 0.04) ** 2)
        smooth = weights @ f1 / weights.sum(1)
        plateau = np.flatnonzero(smooth >= smooth.max() - 1e-3)
        return self.at(float(thresholds[plateau[len(plateau) // 2]]))


def _at_least(confidence: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many reach each threshold, compared in the confidences' own precision as a detector does."""
    return len(confidence) - np.searchsorted(np.sort(confidence), thresholds.astype(confidence.dtype))
