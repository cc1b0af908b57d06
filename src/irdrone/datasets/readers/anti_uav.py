"""Anti-UAV JSON: per frame, whether the drone is there (`exist`) and its box (`gt_rect`)."""

from irdrone.datasets.readers import clips
from irdrone.datasets.readers.names import fold
from irdrone.datasets.readers.reading import Reading, corners
from irdrone.datasets.readers.text import LabelError, flag, mentions, number, read_json
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label


def find(tree: Tree) -> clips.Found:
    files = [
        file
        for file in tree.files([".json"])
        if fold(file.stem) in ("ir_label", "infrared") or mentions(file, rb'"(gt_rect|exist)"\s*:\s*\[')
    ]
    return clips.find(tree, files)


def read(reading: Reading, found: clips.Found) -> None:
    reading.declare(["drone"])
    clips.read(reading, found, _labels)


def _labels(reading: Reading, clip: clips.Clip) -> list[list[Label]]:
    document = read_json(clip.label_file)
    boxes, exist = document.get("gt_rect"), document.get("exist")
    if not isinstance(boxes, list):
        raise LabelError("has no `gt_rect` list")
    if exist is not None and (not isinstance(exist, list) or len(exist) != len(boxes)):
        raise LabelError(f"`exist` must be a list as long as `gt_rect`, which has {len(boxes)} entries")
    clip.check_length(len(boxes))
    frames: list[list[Label]] = [[] for _ in boxes]
    for index, box in enumerate(boxes):
        where = f"{clip.label_file}, frame {index}"
        with reading.checking(where):
            if not isinstance(box, list | None):
                raise LabelError(f"a box is [x, y, width, height], not {box!r:.60}")
            values = [number(value, "box value") for value in box or ()]
            present = any(values) if exist is None else flag(exist[index], "`exist`")
            if present != any(values):
                reading.count("frames where `exist` and `gt_rect` disagree, read as empty", where)
            elif present and len(values) != 4:
                raise LabelError(f"a box is [x, y, width, height], not {box!r:.60}")
            elif present:
                frames[index].append(reading.label(corners(*values), "drone", clip.size, loose=True))
    return frames
