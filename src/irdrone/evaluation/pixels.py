"""Figures that compare pixels: Boundary IoU, and the infrared field's Pd, Fa and nIoU."""

import math
from collections import Counter
from dataclasses import dataclass

import cv2
import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.masks import Mask
from irdrone.datasets.records import Sample
from irdrone.evaluation import mask_overlap
from irdrone.evaluation.ledger import scorable
from irdrone.evaluation.matching import IGNORED

_BAND_SHARE = 0.02  # Of the frame's diagonal: the standard width of Boundary IoU's band.
_NARROW_BAND_PX = 2
_CENTROID_PX = 3


@dataclass(frozen=True)
class PixelScores:
    """Masks at the default threshold.

    Attributes:
        mask_iou: the mean over the hits; None, like the next two, where there is none.
        boundary_iou: the same for a band inside each outline, 2% of the frame's diagonal wide.
        boundary_iou_2px: the same for a band of 2 px. The standard one covers all of a small target.
        pd: the share of the labelled blobs that have a predicted blob's centroid within 3 px of theirs.
        fa: the pixels of the other predicted blobs, as a share of all pixels.
        niou: the mean of each frame's IoU, over the frames that have a labelled or predicted pixel.
        iou: the IoU of all frames' pixels together.
    """

    mask_iou: float | None
    boundary_iou: float | None
    boundary_iou_2px: float | None
    pd: float
    fa: float
    niou: float
    iou: float


class PixelSums:
    """Running totals over frames."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._hit_ious, self._frame_ious = np.zeros(3), 0.0
        self._complete = True

    def add(self, sample: Sample, found: Detections, paired: np.ndarray) -> None:
        """`paired` is the result of `matching.pair` for the leading detections that reach the threshold."""
        self._complete &= scorable(sample, found, masks=True)
        if not self._complete:
            return
        truths = {index: Mask.from_rle(it.mask) for index, it in enumerate(sample.labels) if it.mask and not it.crowd}
        guesses = list(zip(found.mask_crops or (), paired.tolist(), strict=False))
        widths = max(1, round(_BAND_SHARE * math.hypot(sample.width, sample.height))), _NARROW_BAND_PX
        for guess, label in guesses:
            if label >= 0:
                boundaries = (mask_overlap.boundary_iou(guess, truths[label], width) for width in widths)
                self._hit_ious += (mask_overlap.iou(guess, truths[label]), *boundaries)
                self._counts["hits"] += 1

        truth = mask_overlap.union(list(truths.values()))
        guess = mask_overlap.union([mask for mask, label in guesses if label != IGNORED])
        shared = mask_overlap.shared_pixels(truth, guess)
        either = int(truth.pixels.sum() + guess.pixels.sum()) - shared
        self._frame_ious += shared / max(either, 1)
        self._counts.update(shared=shared, either=either, frames=int(either > 0), pixels=sample.width * sample.height)
        self._add_blobs(truth, guess)

    def result(self) -> PixelScores | None:
        """None unless there are targets, and they and the detections all have masks."""
        counts = self._counts
        if not (self._complete and counts["blobs"]):
            return None
        mask, boundary, narrow = (self._hit_ious / counts["hits"]).tolist() if counts["hits"] else (None,) * 3
        pd, fa = counts["detected"] / counts["blobs"], counts["false"] / counts["pixels"]
        niou, iou = self._frame_ious / counts["frames"], counts["shared"] / counts["either"]
        return PixelScores(mask, boundary, narrow, pd, fa, niou, iou)

    def _add_blobs(self, truth: Mask, guess: Mask) -> None:
        (targets, _), (centroids, areas) = _blobs(truth), _blobs(guess)
        free = np.ones(len(areas), bool)
        for target in targets if len(areas) else ():
            distances = np.where(free, np.linalg.norm(centroids - target, axis=1), np.inf)
            if distances.min() < _CENTROID_PX:
                free[distances.argmin()] = False
        self._counts.update(blobs=len(targets), detected=int((~free).sum()), false=int(areas[free].sum()))


def _blobs(mask: Mask) -> tuple[np.ndarray, np.ndarray]:
    """The centroids in the frame and the areas of the 8-connected components."""
    if not mask.pixels.any():
        return np.zeros((0, 2)), np.zeros(0, int)
    _, _, stats, centroids = cv2.connectedComponentsWithStats(mask.pixels.astype(np.uint8), connectivity=8)
    return centroids[1:] + np.array([mask.x, mask.y]), stats[1:, cv2.CC_STAT_AREA]
