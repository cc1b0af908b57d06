"""Copying a dataset, or a detector's results, into a layout that other tools import."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from irdrone.core.errors import InputError, UsageError
from irdrone.core.input_rule import InputRule
from irdrone.curation import coco_writer, prelabels, yolo_writer
from irdrone.curation.decoding import visit_frames
from irdrone.curation.destinations import new_folder, refuse_inside
from irdrone.datasets.opening import map_classes, open_dataset
from irdrone.datasets.readers.names import fold
from irdrone.datasets.records import Dataset, Sample
from irdrone.media.images import write_image

_WRITERS = {"coco": coco_writer, "yolo": yolo_writer}
_WEB_SUFFIXES = {"JPEG": ".jpg", "PNG": ".png"}
_MAX_STEM_BYTES = 160
_RESERVED_STEMS = ("classes", "labels", "predefined_classes")  # Their YOLO label files would pass for class lists.


@dataclass(frozen=True)
class Conversion:
    """What `convert_dataset` wrote.

    Attributes:
        notes: what the reader assumed, and what the format could not hold.
        problems: one message per unreadable file, whose frames were left out.
    """

    images: int
    objects: int
    notes: list[str]
    problems: list[str]


def convert_dataset(
    data: str | Path,
    to: str,
    out: str | Path,
    *,
    boxes: bool = False,
    keep_depth: bool = False,
    every: int = 1,
    split: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
) -> Conversion:
    """Write labels and one image per frame in the layout `to`, which is `coco` or `yolo`.

    Args:
        data: a dataset as for `open_dataset`, or a `.jsonl` file of results, which become pre-labels.
        out: a new or empty folder outside the dataset.
        boxes: leave masks out. Otherwise they become polygons that cover exactly the same pixels.
        keep_depth: keep the values of frames deeper than 8 bits, which a browser shows as nearly black. Otherwise
            such frames are rendered as the networks see them.
        every: take only the video frames whose index is a multiple of this.

    Raises:
        InputError: a label is bad, or no frame can be read. Nothing is written then.
    """
    writer = _WRITERS.get(to.lower())
    if writer is None:
        raise UsageError(f"a dataset converts to {' or '.join(_WRITERS)}, not {to!r}")
    if every < 1:
        raise UsageError(f"--every is 1 or more, not {every}")
    dataset = _open(Path(data), Path(out), split, class_map)
    samples = [sample for sample in dataset.samples if (sample.frame or 0) % every == 0]
    if boxes:
        samples = [replace(s, labels=tuple(replace(label, mask=None) for label in s.labels)) for s in samples]
    stems = _stems(samples)
    copies: dict[int, Sample] = {}
    rendered: list[int] = []

    with new_folder(Path(out)) as root:

        def copy(index: int, pixels: np.ndarray) -> None:
            sample, deep = samples[index], pixels.dtype != np.uint8
            if deep and not keep_depth:
                pixels = InputRule()(pixels)
                rendered.append(index)
            stem = writer.image_folder(root, sample.part) / stems[index]
            copies[index] = replace(sample, path=_store(sample, pixels, stem, may_copy=not deep))

        problems = visit_frames(samples, copy, "converting")
        if not copies:
            raise InputError(f"{data}: no frame can be converted" + "".join(f"; {text}" for text in problems[:1]))
        written = [copies[index] for index in sorted(copies)]
        guessed = dataset.layout == prelabels.LAYOUT
        description = "Model-labelled by irdrone, and not yet corrected." if guessed else "Converted by irdrone."
        notes = [*dataset.notes, *writer.write_labels(root, dataset.classes, written, description)]
    if rendered:
        notes.append(f"deep frames rendered to 8 bits: {len(rendered)}; --keep-depth keeps their values")
    objects = sum(writer is coco_writer or not label.crowd for sample in written for label in sample.labels)
    return Conversion(len(written), objects, notes, problems)


def _open(data: Path, out: Path, split: str | Path | None, class_map: Mapping[str, str | None] | None) -> Dataset:
    if not prelabels.is_results_file(data):
        dataset = open_dataset(data, split, class_map)
        refuse_inside(out, dataset.root)
        return dataset
    if split is not None:
        raise UsageError("a split file applies to a dataset, not to results")
    return map_classes(prelabels.read_results(data), class_map or {})


def _stems(samples: Sequence[Sample]) -> list[str]:
    """A name for each frame that is safe in a URL and unique on any file system, since the tools want flat folders."""
    files = list(dict.fromkeys(sample.path for sample in samples))
    names = {file: file.stem for file in files}
    if len({fold(name) for name in names.values()}) < len(files):
        common = os.path.commonpath(files)
        names = {file: str(file.relative_to(common).with_suffix("")) for file in files}
    taken, stems = set(_RESERVED_STEMS), []
    for sample in samples:
        stem = re.sub(r"[^\w-]", "_", names[sample.path]).encode()[-_MAX_STEM_BYTES:].decode(errors="ignore")
        stem += "" if sample.frame is None else f"_{sample.frame:06}"
        options = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
        stems.append(next(option for option in options if fold(option) not in taken))
        taken.add(fold(stems[-1]))
    return stems


def _store(sample: Sample, pixels: np.ndarray, stem: Path, may_copy: bool) -> Path:
    """Copy a file that every tool shows as we read it, and write anything else without loss."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if may_copy and sample.frame is None and (suffix := _web_suffix(sample.path)):
        return shutil.copyfile(sample.path, stem.with_suffix(suffix))
    path = stem.with_suffix(".png" if pixels.dtype in (np.uint8, np.uint16) else ".tiff")
    write_image(path, pixels[..., 0] if pixels.shape[2:] == (2,) else pixels)
    return path


def _web_suffix(path: Path) -> str | None:
    """The suffix for a JPEG or PNG, unless it has an EXIF turn, which some tools apply and others do not."""
    try:
        with Image.open(path, formats=list(_WEB_SUFFIXES)) as image:
            turned = image.getexif().get(ExifTags.Base.Orientation, 1) != 1
            return None if turned else _WEB_SUFFIXES.get(image.format or "")
    except (OSError, SyntaxError, ValueError):  # Another format, or metadata that would trouble the tools too.
        return None
