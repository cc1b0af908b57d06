"""Pairing detections with labels, and the precision and recall that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from irdrone.core import boxes
from irdrone.datasets.records import Label

MIN_IOU = 0.5
LOOSE_MARGIN_PX = 3


def match(xyxy: np.ndarray, class_id: np.ndarray, labels: Sequence[Label]) -> np.ndarray:
    """For detections in falling confidence: 1 for a hit, 0 for a false positive, -1 for one inside a crowd region.

    A hit has the label's class and an IoU of 0.5; or, for a loose label, its centre in the box grown by 3 px.
    """
    outcome = np.zeros(len(xyxy), np.int8)
    if not labels:
        return outcome
    truth = np.array([label.xyxy for label in labels])
    loose, crowd = np.array([(label.loose, label.crowd) for label in labels]).T
    same = class_id[:, None] == np.array([label.class_id for label in labels])
    overlap = boxes.iou(xyxy, truth)
    offset = np.abs(boxes.centres(xyxy)[:, None] - boxes.centres(truth))
    centred = (offset <= boxes.sizes(truth) / 2 + LOOSE_MARGIN_PX).all(-1)
    eligible = same & ~crowd & np.where(loose, centred, overlap >= MIN_IOU)
    outcome[(same & crowd & (boxes.intersections(xyxy, truth) >= MIN_IOU * boxes.areas(xyxy)[:, None])).any(1)] = -1
    for index, choices in enumerate(eligible):
        if choices.any():
            eligible[:, np.where(choices, overlap[index], -1).argmax()] = False
            outcome[index] = 1
    return outcome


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

    def at(self, threshold: float) -> OperatingPoint:
        hits, false = int((self.hits >= threshold).sum()), int((self.false_positives >= threshold).sum())
        return OperatingPoint(
            threshold,
            precision=hits / max(hits + false, 1),
            recall=hits / max(self.targets, 1),
            f1=2 * hits / max(hits + false + self.targets, 1),
            false_positives_per_frame=false / self.frames,
        )

    def best(self) -> OperatingPoint:
        """The point of best F1. Smoothing finds the middle of a plateau, not a lucky spike at its edge."""
        thresholds = np.arange(5, 96) / 100
        f1 = np.array([self.at(threshold).f1 for threshold in thresholds])
        weights = np.exp(-0.5 * ((thresholds[:, None] - thresholds) / 0.04) ** 2)
        smooth = weights @ f1 / weights.sum(1)
        plateau = np.flatnonzero(smooth >= smooth.max() - 1e-3)
        return self.at(float(thresholds[plateau[len(plateau) // 2]]))
