"""One `x y w h` row per frame of a clip, as single-object tracking sets have it."""

import math
from dataclasses import replace

from irdrone.datasets.readers import clips
from irdrone.datasets.readers.names import fold
from irdrone.datasets.readers.reading import Reading, corners
from irdrone.datasets.readers.text import LabelError, numbers, read_lines, starts_with_numbers
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label
from irdrone.media.images import IMAGE_SUFFIXES


def find(tree: Tree) -> clips.Found:
    """Text files that belong to a clip. One named like an image is YOLO's, and `train.txt` lists `train/`."""
    images = {fold(image.stem) for image in tree.files(IMAGE_SUFFIXES)}
    files = [file for file in tree.files([".txt"]) if fold(file.stem) not in images and fold(file.stem) != "labels"]
    found = clips.find(tree, files)
    labels = {
        path: file
        for path, file in found.pairs.labels.items()
        if path not in found.images or fold(file.stem).startswith(("gt", "groundtruth")) or starts_with_numbers(file)
    }
    orphans = [file for file in found.pairs.orphans if starts_with_numbers(file)] if labels else []
    return replace(found, pairs=replace(found.pairs, labels=labels, orphans=orphans))


def read(reading: Reading, found: clips.Found) -> None:
    clips.read(reading, found, _labels)


def _labels(reading: Reading, clip: clips.Clip) -> list[list[Label]]:
    name = reading.unnamed_class()
    frames: list[list[Label]] = []
    for where, line in read_lines(clip.label_file):
        frames.append([])
        with reading.checking(where):
            row = numbers(line, allow_nan=True)
            if _is_absent(row):
                continue
            if len(row) != 4 or any(map(math.isnan, row)):
                raise LabelError(f"a row is `x y w h`, or `0 0 0 0` for an empty frame, not {line!r:.60}")
            frames[-1].append(reading.label(corners(*row), name, clip.size, loose=True))
    clip.check_length(len(frames))
    return frames


def _is_absent(row: list[float]) -> bool:
    """Sets mark an absent target with zeros, NaN or one negative number throughout."""
    return len(row) in (1, 4) and (all(map(math.isnan, row)) or (row[0] <= 0 and len(set(row)) == 1))
