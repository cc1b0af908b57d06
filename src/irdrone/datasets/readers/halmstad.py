"""MATLAB Video Labeler files (`groundTruth` objects), as in the Halmstad drone detection set."""

from pathlib import Path

import numpy as np

from irdrone.core.errors import UsageError
from irdrone.datasets.readers import clips
from irdrone.datasets.readers.reading import Reading, corners
from irdrone.datasets.readers.text import LabelError
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label


def find(tree: Tree) -> clips.Found:
    return clips.find(tree, tree.files([".mat"]))


def read(reading: Reading, found: clips.Found) -> None:
    clips.read(reading, found, _labels)


def _labels(reading: Reading, clip: clips.Clip) -> list[list[Label]]:
    table = _label_data(clip.label_file)
    classes = [name for name in table.dtype.names or () if name != "Time"]
    reading.declare(classes)
    clip.check_length(len(table))
    frames: list[list[Label]] = [[] for _ in table]
    for name in classes:
        for index, boxes in enumerate(table[name]):
            if np.size(boxes) == 0:
                continue
            where = f"{clip.label_file}, frame {index}"
            if np.ndim(boxes) != 2 or boxes.shape[1] != 4 or boxes.dtype.kind not in "uif":
                reading.problem(f"{where}: {name} does not hold rows of x, y, w, h")
                continue
            for x, y, width, height in boxes.tolist():
                with reading.checking(where):
                    # MATLAB counts pixels from 1.
                    box = corners(x - 1, y - 1, width, height)
                    frames[index].append(reading.label(box, name, clip.size, loose=True))
    return frames


def _label_data(file: Path) -> np.ndarray:
    """A record per frame, with a field per class."""
    try:
        from matio import load_from_mat
    except ImportError as error:
        raise UsageError("reading MATLAB labels needs mat-io: pip install 'irdrone[train]'") from error
    try:
        variables = load_from_mat(str(file))
    except Exception as error:  # mat-io raises whatever the damage leads to.
        raise LabelError(f"is not a readable MATLAB file: {' '.join(str(error).split())}") from error
    try:
        return variables["gTruth"].properties["any"][0, 0]["LabelData"].ravel()
    except (AttributeError, IndexError, KeyError, TypeError, ValueError) as error:
        raise LabelError("holds no groundTruth object called gTruth") from error
