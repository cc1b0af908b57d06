"""Average precision, computed by pycocotools."""

import contextlib
import io
from collections.abc import Sequence
from typing import Any

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from irdrone.core.detections import Detections
from irdrone.core.masks import Rle
from irdrone.datasets.records import Sample


def average_precision(samples: Sequence[Sample], found: Sequence[Detections], masks: bool) -> tuple[float, float]:
    """AP50-95 and AP50 of boxes or of masks. Labels and detections use the same class ids."""
    truths, guesses = [], []
    for image_id, (sample, detections) in enumerate(zip(samples, found, strict=True)):
        for label in sample.labels:
            if not masks or label.mask:
                truths.append(_annotation(image_id, label.xyxy, label.class_id, label.mask, iscrowd=int(label.crowd)))
        for index, xyxy in enumerate(detections.xyxy.tolist()):
            crops = detections.mask_crops if masks else None
            rle = crops[index].to_rle(sample.height, sample.width) if crops else None
            score = float(detections.confidence[index])
            guesses.append(_annotation(image_id, xyxy, int(detections.class_id[index]), rle, score=score))
    with contextlib.redirect_stdout(io.StringIO()):
        scorer = COCOeval(_index(samples, truths), _index(samples, guesses), "segm" if masks else "bbox")
        scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
        scorer.evaluate()
        scorer.accumulate()
    precision = scorer.eval["precision"]  # IoU threshold first; -1 for a class with no label.
    return float(precision[precision >= 0].mean()), float(precision[0][precision[0] >= 0].mean())


def _annotation(image_id: int, xyxy: Sequence[float], class_id: int, rle: Rle | None, **more: float) -> dict[str, Any]:
    x1, y1, x2, y2 = xyxy
    box = {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)}
    return {"image_id": image_id, "category_id": class_id, "segmentation": rle, **box, **more}


def _index(samples: Sequence[Sample], annotations: list[dict[str, Any]]) -> COCO:
    index = COCO()
    index.dataset = {
        "images": [{"id": number, "width": item.width, "height": item.height} for number, item in enumerate(samples)],
        # pycocotools takes an annotation id of 0 for "unmatched".
        "annotations": [{**annotation, "id": number} for number, annotation in enumerate(annotations, 1)],
        "categories": [{"id": class_id} for class_id in sorted({item["category_id"] for item in annotations})],
    }
    index.createIndex()
    return index
