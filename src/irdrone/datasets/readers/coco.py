"""COCO JSON."""

import json
import os
from collections import defaultdict
from pathlib import Path

from irdrone.core.masks import rasterise
from irdrone.datasets.records import Label, Sample


def read(root: Path) -> tuple[list[str], list[Sample]]:
    classes: list[str] = []
    samples = []
    for file in sorted(root.rglob("*.json")):
        document = json.loads(file.read_text(encoding="utf-8-sig"))
        names = {category["id"]: category["name"].strip().casefold() for category in document["categories"]}
        names = {key: "drone" if name == "uav" else name for key, name in names.items()}
        classes += [name for name in names.values() if name not in classes]
        by_image = defaultdict(list)
        for annotation in document["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        part = next((part for part in ("train", "val", "test") if part in file.name), None)
        for image in document["images"]:
            path = Path(os.path.normpath(file.parent / image["file_name"]))
            width, height = image["width"], image["height"]
            labels = []
            for annotation in by_image[image["id"]]:
                x, y, w, h = annotation["bbox"]
                outline = annotation.get("segmentation")
                mask = rasterise(outline, height, width) if outline else None
                labels.append(Label((x, y, x + w, y + h), classes.index(names[annotation["category_id"]]), mask))
            samples.append(Sample(path.relative_to(root).as_posix(), path, width, height, tuple(labels), part=part))
    return classes, sorted(samples, key=lambda sample: sample.name)
