"""COCO JSON: boxes, polygons, run-length masks and crowds."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from pycocotools import mask as coco_mask

from irdrone.core.masks import Rle
from irdrone.datasets.readers import outlines
from irdrone.datasets.readers.id_lists import apply_id_lists
from irdrone.datasets.readers.names import fold, path_part, stem_part
from irdrone.datasets.readers.reading import Reading, Size, checked_size, corners
from irdrone.datasets.readers.text import LabelError, flag, mentions, number, read_json, whole
from irdrone.datasets.readers.tree import Tree, normalised
from irdrone.datasets.records import Label, Sample
from irdrone.media.images import IMAGE_SUFFIXES, image_size

Entry = dict[str, Any]
_USUAL_NAME = re.compile(r"instances_.*|_annotations\.coco|train|val|valid|test")
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


def find(tree: Tree) -> list[Path]:
    files = [file for file in tree.files([".json"]) if not fold(file.name).startswith(_OTHER_TASKS)]
    found = {file for file in files if mentions(file, rb'"(images|categories)"\s*:\s*\[\s*\{\s*"')}
    found = {file for file in found if mentions(file, rb'"(file_name|image_id)"')}
    # A file that is empty or cut off early shows only by its name, and must not cost the dataset a part in silence.
    return [file for file in files if file in found or (found and _USUAL_NAME.fullmatch(fold(file.stem)))]


def read(reading: Reading, files: list[Path], whole_folder: bool = True) -> None:
    finder = _ImageFinder(reading.tree)
    for file in files:
        with reading.checking(file):
            _read_file(reading, file, finder)
    if whole_folder:
        for image in reading.tree.files(IMAGE_SUFFIXES):
            if image not in finder.found:
                reading.count("images left out because no annotation file lists them", reading.tree.name(image))
        apply_id_lists(reading)


def _read_file(reading: Reading, file: Path, finder: "_ImageFinder") -> None:
    document = read_json(file)
    classes = _classes(reading, file, document)
    images: dict[str, Entry] = {}
    for where, image in _entries(reading, file, document, "images", "image"):
        with reading.checking(where):
            if images.setdefault(_id(image, "id"), image) is not image:
                raise LabelError("another image has the same id")
    annotations = defaultdict(list)
    for where, annotation in _entries(reading, file, document, "annotations", "annotation"):
        with reading.checking(where):
            if (image_id := _id(annotation, "image_id")) not in images:
                raise LabelError(f"no image has id {image_id}")
            annotations[image_id].append((where, annotation))

    written = [str(image.get("file_name") or "") for image in images.values()]
    part = stem_part(file.stem) or path_part(reading.tree.name(file))
    paths = finder.locate(file, written, part)
    for (image_id, image), file_name, path in zip(images.items(), written, paths, strict=True):
        with reading.checking(f"{file}, image {image_id}"):
            if path is None:
                raise LabelError(f"cannot find {file_name!r}" if file_name else "`file_name` is missing")
            name = reading.tree.name(path)
            recording = str(image.get("recording") or "") or None
            if not reading.wants(name, recording):
                continue
            size = _size(image, path)
            labels = []
            for where, annotation in annotations[image_id]:
                with reading.checking(where):
                    labels.append(_label(reading, annotation, classes, size))
            reading.add(Sample(name, path, *size, tuple(labels), part=part or path_part(name), recording=recording))


def _entries(reading: Reading, file: Path, document: Entry, key: str, noun: str) -> Iterator[tuple[str, Entry]]:
    entries = document.get(key)
    if not isinstance(entries, list):
        raise LabelError(f"has no `{key}` list")
    for position, entry in enumerate(entries, 1):
        if not isinstance(entry, dict):
            reading.problem(f"{file}, entry {position} of `{key}`: is not an object")
        else:
            yield f"{file}, {noun} {entry['id']}" if "id" in entry else f"{file}, entry {position} of `{key}`", entry


def _id(entry: Entry, key: str) -> str:
    """An id as text, since exporters mix 1, 1.0 and "1"."""
    if entry.get(key) is None:
        raise LabelError(f"`{key}` is missing")
    return str(entry[key]).strip().removesuffix(".0")


def _classes(reading: Reading, file: Path, document: Entry) -> dict[str, str]:
    classes: dict[str, str] = {}
    parents = {"_background_", "__background__"}
    for where, category in _entries(reading, file, document, "categories", "category"):
        with reading.checking(where):
            name = str(category.get("name") if category.get("name") is not None else "").strip()
            if not name:
                raise LabelError("`name` is missing")
            if classes.setdefault(_id(category, "id"), name) != name:
                raise LabelError("another category has the same id")
            if category.get("supercategory") != name:
                parents.add(str(category.get("supercategory")))
    # Roboflow lists the project and labelme the background as a category. It still counts if a label uses it.
    order = sorted(classes, key=lambda key: (len(key), key))
    reading.declare(classes[key] for key in order if classes[key] not in parents)
    return classes


def _size(image: Entry, path: Path) -> Size:
    if not image.get("width") or not image.get("height"):
        return image_size(path)
    return checked_size(whole(image["width"], "width", 1), whole(image["height"], "height", 1))


def _label(reading: Reading, annotation: Entry, classes: dict[str, str], size: Size) -> Label:
    if (category := _id(annotation, "category_id")) not in classes:
        raise LabelError(f"no category has id {category}")
    outline = annotation.get("segmentation")
    mask = _mask(outline, size)
    box = annotation.get("bbox") or (mask and coco_mask.toBbox(mask).tolist())
    if not isinstance(box, list) or len(box) != 4:
        raise LabelError(f"`bbox` must be [x, y, width, height], not {box!r:.60}")
    crowd = flag(annotation.get("iscrowd"), "`iscrowd`") or flag(annotation.get("ignore"), "`ignore`")
    attributes = annotation.get("attributes")
    if isinstance(attributes, dict) and "occluded" in attributes:  # CVAT's mark.
        if mask is None and number(attributes.get("rotation") or 0, "rotation") % 180:
            raise LabelError("the box is rotated; export it as a polygon")
        if crowd and isinstance(outline, dict):
            reading.count("CVAT brush masks read as single objects, although CVAT marks them as crowds")
            crowd = False
    loose = isinstance(attributes, dict) and flag(attributes.get("loose"), "`loose`")
    xyxy = corners(*(number(value, "bbox value") for value in box))
    return reading.label(xyxy, classes[category], size, mask, crowd, loose)


def _mask(outline: object, size: Size) -> Rle | None:
    if not outline or outline == [[]]:
        return None
    if isinstance(outline, dict):
        return outlines.from_rle(outline, size)
    if not isinstance(outline, list):
        raise LabelError(f"`segmentation` must be polygons or an RLE, not {outline!r:.40}")
    return outlines.from_polygons(outline if isinstance(outline[0], list) else [outline], size)


class _ImageFinder:
    """COCO does not say what `file_name` is relative to, and every tool chooses differently."""

    def __init__(self, tree: Tree) -> None:
        self.found: set[Path | None] = set()
        self._tree = tree
        self._by_name: dict[tuple[str, str | None], list[Path]] = defaultdict(list)

    def locate(self, file: Path, written: list[str], part: str | None) -> list[Path | None]:
        """One folder serves the whole file, so that a missing image is never replaced by a namesake from another."""
        # Label Studio writes paths and URLs of its own server.
        bare = [unquote(name).replace("\\", "/").rpartition("/")[2] for name in written]
        paths = self._in_best_folder(file, written)
        if not any(paths):
            paths = self._in_best_folder(file, bare)
        if not any(paths):
            paths = [self._only_namesake(name, part) for name in bare]
        self.found.update(paths)
        return paths

    def _in_best_folder(self, file: Path, names: list[str]) -> list[Path | None]:
        subset = re.sub(r"^instances_", "", file.stem, flags=re.IGNORECASE)
        below = (f"images/{subset}", f"{subset}/images", subset, "images", "", "data", "JPEGImages")
        bases = [file.parent] if file.parent == self._tree.root else [file.parent, file.parent.parent, self._tree.root]
        best: list[Path | None] = [None] * len(names)
        for folder in filter(None, (self._tree.locate(base / step) for base in bases for step in below)):
            paths = [self._tree.locate(normalised(folder, name)) if name else None for name in names]
            if paths.count(None) < best.count(None):
                best = paths
            if all(best):
                break
        return best

    def _only_namesake(self, name: str, part: str | None) -> Path | None:
        if not self._by_name:
            for image in self._tree.files(IMAGE_SUFFIXES):
                for key in {path_part(self._tree.name(image)), "any"}:
                    self._by_name[fold(image.name), key].append(image)
        keys = (part, None) if part else ("any",)
        matches = next(filter(None, (self._by_name.get((fold(name), key)) for key in keys)), [])
        return matches[0] if len(matches) == 1 else None
