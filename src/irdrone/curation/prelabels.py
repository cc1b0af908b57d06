"""The results of `detect --jsonl` as a dataset, for people to correct."""

import json
import os
from pathlib import Path
from typing import Any

from irdrone.core.errors import InputError
from irdrone.datasets.readers import outlines
from irdrone.datasets.readers.reading import Reading, Size, checked_size
from irdrone.datasets.readers.text import LabelError, number, read_lines, whole
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Dataset, Label, Sample
from irdrone.media.sources import is_video

LAYOUT = "detections"


def is_results_file(path: Path) -> bool:
    return path.suffix.lower() in (".jsonl", ".ndjson") and not path.is_dir()


def read_results(path: Path) -> Dataset:
    """One sample per line. A relative `source` is looked for from the working directory, then beside the file.

    Raises:
        InputError: a line is not a result. The message names it and the cause.
    """
    reading = Reading(Tree(Path(path.resolve().anchor)))
    for where, line in read_lines(path):
        with reading.checking(where):
            try:
                record = json.loads(line)
            except json.JSONDecodeError as error:
                raise LabelError(f"is not valid JSON: {error.msg}") from None
            reading.add(_sample(reading, record, path.parent))
    if not reading.samples:
        raise InputError(f"{path}: holds no results")
    return reading.finish(LAYOUT)


def _sample(reading: Reading, record: object, folder: Path) -> Sample:
    written = _field(record, "source", str)
    source = next(filter(os.path.exists, (Path(written), folder / written)), Path(written)).absolute()
    frame = whole(_field(record, "frame"), "`frame`")
    size = checked_size(whole(_field(record, "width"), "`width`", 1), whole(_field(record, "height"), "`height`", 1))
    labels = tuple(_label(reading, detection, size) for detection in _field(record, "detections", list))
    name = reading.tree.name(source)
    if is_video(source) or frame:
        return Sample(f"{name}#{frame}", source, *size, labels, frame)
    return Sample(name, source, *size, labels)


def _label(reading: Reading, detection: object, size: Size) -> Label:
    corners = _field(detection, "xyxy", list)
    if len(corners) != 4:
        raise LabelError(f"`xyxy` holds four numbers, not {len(corners)}")
    assert isinstance(detection, dict)
    mask = None if detection.get("mask") is None else outlines.from_rle(_field(detection, "mask", dict), size)
    return reading.label(
        [number(value, "`xyxy` value") for value in corners], _field(detection, "label", str), size, mask
    )


def _field(record: object, key: str, kind: type = object) -> Any:
    if not isinstance(record, dict) or key not in record:
        raise LabelError(f"`{key}` is missing; expected what `irdrone detect --jsonl` writes")
    if not isinstance(record[key], kind):
        raise LabelError(f"`{key}` must be a {kind.__name__}, not {record[key]!r:.40}")
    return record[key]
