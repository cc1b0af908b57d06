"""Choosing the reader from what is on disk."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from irdrone.core.errors import InputError
from irdrone.datasets.readers import anti_uav, box_lines, coco, halmstad, mask_folders, mot, voc, yolo, yolo_config
from irdrone.datasets.readers.names import role
from irdrone.datasets.readers.reading import Reading
from irdrone.datasets.readers.tree import Tree
from irdrone.media.images import IMAGE_SUFFIXES
from irdrone.media.video import VIDEO_SUFFIXES


def root_of(path: Path) -> Path:
    """The folder that a dataset's samples are named from."""
    if path.is_dir():
        return path
    in_annotations = path.suffix.lower() == ".json" and role(path.parent.name) == "labels"
    return path.parent.parent if in_annotations else path.parent


def read(reading: Reading, path: Path) -> str:
    """Read a folder, a `data.yaml` or a COCO file, and return the name of its layout."""
    if path.is_dir():
        return _read_folder(reading)
    if path.suffix.lower() in yolo_config.SUFFIXES:
        _read_configured(reading, path)
        return "yolo"
    if path.suffix.lower() == ".json":
        coco.read(reading, [path], whole_folder=False)
        return "coco"
    raise InputError(f"{path}: is not a dataset; give its folder, a YOLO data.yaml or a COCO JSON file")


def _read_folder(reading: Reading) -> str:
    """Of several copies of the labels, take the one that says most: masks and class names before bare boxes."""
    tree = reading.tree
    readers: dict[str, Callable[[], None]] = {}
    pairs = yolo.find(tree)
    if pairs and (config := yolo_config.find(tree)):
        readers["yolo"] = partial(_read_configured, reading, config)
    if files := coco.find(tree):
        readers["coco"] = partial(coco.read, reading, files)
    if matlab := halmstad.find(tree):
        readers["halmstad"] = partial(halmstad.read, reading, matlab)
    if tracked := anti_uav.find(tree):
        readers["anti-uav"] = partial(anti_uav.read, reading, tracked)
    if rows := box_lines.find(tree):
        name, read_rows = ("mot", mot.read) if mot.is_mot(rows) else ("box-lines", box_lines.read)
        readers[name] = partial(read_rows, reading, rows)
    if masks := mask_folders.find(tree):
        readers["masks"] = partial(mask_folders.read, reading, masks)
    if documents := voc.find(tree):
        readers["voc"] = partial(voc.read, reading, documents)
    if pairs:
        readers.setdefault("yolo", partial(yolo.read, reading, pairs))
    if not readers and (config := yolo_config.find(tree)):
        readers["yolo"] = partial(_read_configured, reading, config)
    if not readers:
        raise InputError(f"{tree.root}: {_why_no_labels(tree)}")
    layout, *others = readers
    if others:
        reading.note(f"read as {layout}; the folder also holds labels that were not read: {', '.join(others)}")
    readers[layout]()
    return layout


def _read_configured(reading: Reading, path: Path) -> None:
    config = yolo_config.read(reading, path)
    root, tops = reading.tree.root, config.tops()
    if not all(top.is_relative_to(root) for top in tops):
        reading.tree = Tree(Path(os.path.commonpath(tops)), tops)
    yolo.read(reading, yolo.find(reading.tree), config)


def _why_no_labels(tree: Tree) -> str:
    images, videos = len(tree.files(IMAGE_SUFFIXES)), len(tree.files(VIDEO_SUFFIXES))
    if not images and not videos:
        return "holds no images or videos; give the folder that holds both them and their labels"
    return (
        f"holds {images} images and {videos} videos, but no labels for them in a known layout "
        "(COCO, YOLO, Pascal VOC, masks, Anti-UAV, MOT, one box per line or MATLAB)"
    )
