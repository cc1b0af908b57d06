"""Writing COCO, laid out as CVAT lays it out: `annotations/instances_PART.json` and `images/PART/`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from irdrone.curation.outlines import outline
from irdrone.datasets.records import Label, Sample

_NO_PART = "default"  # CVAT's name for frames outside any subset.


def image_folder(root: Path, part: str | None) -> Path:
    return root / "images" / (part or _NO_PART)


def write_labels(root: Path, classes: Sequence[str], samples: Sequence[Sample], description: str) -> list[str]:
    """Write the labels of `samples`, whose images are in their `image_folder`. Returns notes on what was lost: none."""
    # Ids start at 1 and never repeat across files: pycocotools reads an id of 0 as "no match".
    images, annotations = defaultdict(list), defaultdict(list)
    objects = 0
    for image_id, sample in enumerate(samples, 1):
        image = {"id": image_id, "file_name": sample.path.name, "width": sample.width, "height": sample.height}
        images[sample.part].append(image | ({"recording": sample.recording} if sample.recording else {}))
        for label in sample.labels:
            objects += 1
            annotations[sample.part].append({"id": objects, "image_id": image_id, **_annotation(label)})
    (root / "annotations").mkdir()
    for part in images:
        document = {
            "info": {"description": description},
            "licenses": [],
            "categories": [{"id": index, "name": name, "supercategory": ""} for index, name in enumerate(classes, 1)],
            "images": images[part],
            "annotations": annotations[part],
        }
        (root / "annotations" / f"instances_{part or _NO_PART}.json").write_text(json.dumps(document), "utf-8")
    return []


def _annotation(label: Label) -> dict[str, Any]:
    x1, y1, x2, y2 = label.xyxy
    area, polygons = (x2 - x1) * (y2 - y1), []
    if label.mask and len(polygon := outline(label.mask)):
        area, polygons = float(coco_mask.area(label.mask)), [polygon.ravel().tolist()]
    return {
        "category_id": label.class_id + 1,
        "bbox": [round(value, 6) for value in (x1, y1, x2 - x1, y2 - y1)],
        "area": round(area, 6),
        "segmentation": polygons,
        "iscrowd": int(label.crowd),
        **({"attributes": {"loose": True}} if label.loose else {}),
    }
