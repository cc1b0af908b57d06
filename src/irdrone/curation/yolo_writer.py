"""Writing YOLO as `PART/images` and `PART/labels`, the one layout that both CVAT and Label Studio import."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from irdrone.core import boxes
from irdrone.curation.outlines import outline, spanning
from irdrone.datasets.records import PARTS, Label, Sample


def image_folder(root: Path, part: str | None) -> Path:
    return root / (part or "train") / "images"


def write_labels(root: Path, classes: Sequence[str], samples: Sequence[Sample], description: str) -> list[str]:
    """Write the labels of `samples`, whose images are in their `image_folder`. Returns notes on what was lost."""
    parts = sorted({sample.part or "train" for sample in samples}, key=PARTS.index)
    for part in parts:
        (root / part / "labels").mkdir()
        (root / part / "classes.txt").write_text("".join(f"{name}\n" for name in classes), "utf-8")
    for sample in samples:
        rows = "".join(_row(label, sample) for label in sample.labels if not label.crowd)
        (sample.path.parent.with_name("labels") / f"{sample.path.stem}.txt").write_text(rows, "utf-8")
    # JSON is YAML too, and its quotes keep a class called `no` a string.
    config = [f"# {description}", *(f"{part}: {part}/images" for part in parts)]
    config.append(f"names: {json.dumps(list(classes), ensure_ascii=False)}")
    (root / "data.yaml").write_text("\n".join(config) + "\n", "utf-8")

    labels = [label for sample in samples for label in sample.labels]
    notes = []
    if crowds := sum(label.crowd for label in labels):
        notes.append(f"crowd regions left out, because YOLO has none: {crowds}")
    if loose := sum(label.loose for label in labels):
        notes.append(f"loose boxes that YOLO cannot mark as such: {loose}")
    if len({label.mask is None for label in labels if not label.crowd}) == 2:
        notes.append("the rows mix boxes and polygons, which most tools refuse; --boxes writes boxes alone")
    return notes


def _row(label: Label, sample: Sample) -> str:
    if label.mask:
        points = spanning(outline(label.mask), label.xyxy)
    else:
        points = np.array([boxes.centres(np.array(label.xyxy)), boxes.sizes(np.array(label.xyxy))])
    values = (points / (sample.width, sample.height)).ravel()
    return f"{label.class_id} {' '.join(f'{value:.8g}' for value in values)}\n"
