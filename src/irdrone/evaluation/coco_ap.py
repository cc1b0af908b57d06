"""COCO's average precision.

pycocotools pairs detections with labels, a few frames at a time. The curve is summed here, because pycocotools can
only do that with every frame's masks and pairings in memory.
"""

import contextlib
import io
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from irdrone.core.detections import Detections
from irdrone.core.masks import Rle
from irdrone.datasets.records import Sample
from irdrone.evaluation.matching import AP_IOUS, FALSE, IGNORED

SCORING_CONF = 0.01  # AP needs the whole precision-recall curve.
_MAX_PER_CLASS = 100
_RECALLS = np.linspace(0, 1, 101)


def pair_frames(frames: Sequence[tuple[Sample, Detections]], masks: bool) -> list[np.ndarray]:
    """Per frame, the label that each detection's box or mask hits at each of `AP_IOUS`, (N, 10), as `pair` gives it."""
    paired = [np.full((len(found), len(AP_IOUS)), IGNORED) for _, found in frames]
    truths, guesses = [], []
    for image_id, (sample, found) in enumerate(frames):
        for index, label in enumerate(sample.labels):
            truths.append(_annotation(image_id, index, label.xyxy, label.class_id, label.mask, iscrowd=label.crowd))
        ranks: Counter[int] = Counter()
        for index, class_id in enumerate(found.class_id[found.confidence >= SCORING_CONF].tolist()):
            ranks[class_id] += 1
            if ranks[class_id] <= _MAX_PER_CLASS:
                paired[image_id][index] = FALSE
                if sample.labels:
                    crops = found.mask_crops if masks else None
                    rle = crops[index].to_rle(sample.height, sample.width) if crops else None
                    xyxy, score = found.xyxy[index].tolist(), float(found.confidence[index])
                    guesses.append(_annotation(image_id, index, xyxy, class_id, rle, score=score))
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(_index(frames, truths), _index(frames, guesses), "segm" if masks else "bbox")
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [_MAX_PER_CLASS]
        scorer.evaluate()
    label_of = np.array([FALSE, *(truth["index"] for truth in truths)])
    for result in filter(None, scorer.evalImgs):
        rows = [guesses[number - 1]["index"] for number in result["dtIds"]]
        hit = np.where(result["dtIgnore"], IGNORED, label_of[result["dtMatches"].astype(int)])
        paired[result["image_id"]][rows] = hit.T
    return paired


def average_precision(hits: np.ndarray, targets: int) -> float:
    """The AP of one class at one IoU, from whether each detection hit, in falling confidence."""
    recall, precision = envelope(hits, targets)
    return float(np.append(precision, 0)[np.searchsorted(recall, _RECALLS)].mean())


def envelope(hits: np.ndarray, targets: int) -> tuple[np.ndarray, np.ndarray]:
    """After each detection: the recall, and the best precision from there on."""
    found = np.cumsum(hits)
    return found / targets, np.maximum.accumulate((found / np.arange(1, len(hits) + 1))[::-1])[::-1]


def _annotation(
    image_id: int, index: int, xyxy: Sequence[float], class_id: int, rle: Rle | None, **more: float
) -> dict[str, Any]:
    x1, y1, x2, y2 = xyxy
    box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
    return {"image_id": image_id, "index": index, "category_id": class_id, "segmentation": rle, **box, **more}


def _index(frames: Sequence[tuple[Sample, Detections]], annotations: list[dict[str, Any]]) -> COCO:
    index = COCO()
    index.dataset = {
        "images": [{"id": number, "width": it.width, "height": it.height} for number, (it, _) in enumerate(frames)],
        # pycocotools takes an annotation id of 0 for "unmatched".
        "annotations": [{**annotation, "id": number} for number, annotation in enumerate(annotations, 1)],
        "categories": [{"id": class_id} for class_id in sorted({item["category_id"] for item in annotations})],
    }
    index.createIndex()
    return index
