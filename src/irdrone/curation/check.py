"""Auditing a dataset before anything is trained on it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from irdrone.core import boxes
from irdrone.core.files import unused
from irdrone.curation.contact_sheet import draw_sheet
from irdrone.curation.destinations import is_inside, refuse_inside
from irdrone.curation.leakage import find_leaks
from irdrone.curation.report import Counts, Report, SizeBin
from irdrone.curation.similarity import survey
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.records import PARTS, Dataset, Sample
from irdrone.media.images import write_image

_SIZE_EDGES_PX = (0, 4, 8, 12, 16, 24, 32, 48, 64, 96)
_FEW_NEGATIVES = 0.02
_SLIVER_PX = 1


def check_dataset(
    data: str | Path,
    *,
    split: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
    out: str | Path | None = None,
    sheet: bool = False,
) -> Report:
    """Read every label and decode every frame of a dataset, and report on it. The dataset is not changed.

    Args:
        data, split, class_map: as for `open_dataset`.
        out: a folder outside the dataset. It gets the contact sheet, under a name that is not yet taken.
        sheet: with no `out`, write the contact sheet to the working directory, unless that is inside the dataset.

    Raises:
        InputError: there is no dataset to read. Faults within one go into the report instead.
    """
    problems: list[str] = []
    dataset = open_dataset(data, split, class_map, on_problem=lambda error: problems.append(str(error)))
    if out is not None:
        refuse_inside(Path(out), dataset.root)
        Path(out).mkdir(parents=True, exist_ok=True)
    samples = dataset.samples
    frames = survey(samples)
    leaks = find_leaks(samples, frames.signatures)
    members = {part or "unassigned": [sample for sample in samples if sample.part == part] for part in (*PARTS, None)}
    report = Report(
        **vars(_count(samples, dataset.classes)),
        layout=dataset.layout,
        masks=sum(label.mask is not None for sample in samples for label in sample.labels),
        parts={part: _count(chosen, dataset.classes) for part, chosen in members.items() if chosen},
        sizes=_histogram(samples),
        leaks=leaks,
        problems=list(dict.fromkeys(problems + frames.problems)),
        warnings=[
            *(f"{leak}; scores there will flatter a model, so make a split with `data split`" for leak in leaks),
            *_shared_recordings(samples),
            *_gaps(dataset),
            *_odd_labels(samples),
        ],
        notes=list(dataset.notes),
    )
    readable = [sample for sample, good in zip(samples, frames.readable, strict=True) if good]
    if not readable or (out is None and not sheet):
        return report
    path = unused(Path(out or "") / f"{dataset.root.name[:48].lstrip('.')}-check.png")
    if is_inside(path, dataset.root):
        return _noted(report, "no contact sheet: the working directory is inside the dataset, so give --out")
    try:
        write_image(path, draw_sheet(replace(dataset, samples=tuple(readable)), report))
    except OSError as error:
        if out is not None:
            raise
        return _noted(report, f"no contact sheet in the working directory ({error.strerror}), so give --out")
    return replace(report, contact_sheet=str(path))


def _noted(report: Report, note: str) -> Report:
    return replace(report, notes=[*report.notes, note])


def _count(samples: Sequence[Sample], classes: Sequence[str]) -> Counts:
    objects = Counter(label.class_id for sample in samples for label in sample.labels)
    empty = sum(not sample.labels for sample in samples)
    return Counts(len(samples), objects.total(), empty, {name: objects[index] for index, name in enumerate(classes)})


def _histogram(samples: Sequence[Sample]) -> list[SizeBin]:
    xyxy = np.array([label.xyxy for sample in samples for label in sample.labels], float).reshape(-1, 4)
    # Rounded, so that a box of 8 px that was stored as a fraction of its frame does not fall to 7.999.
    counts, _ = np.histogram(np.sqrt(boxes.areas(xyxy)).round(2), [*_SIZE_EDGES_PX, np.inf])
    return [SizeBin(*row) for row in zip(_SIZE_EDGES_PX, (*_SIZE_EDGES_PX[1:], None), counts.tolist(), strict=True)]


def _shared_recordings(samples: Sequence[Sample]) -> Iterator[str]:
    parts = defaultdict(set)
    for sample in samples:
        if sample.recording:
            parts[sample.recording].add(sample.part or "train")
    if shared := [recording for recording in parts if len(parts[recording]) > 1]:
        yield f"recordings with frames in more than one part: {len(shared)} (first: {shared[0]})"


def _gaps(dataset: Dataset) -> Iterator[str]:
    """What training or scoring needs, and will not find."""
    counts = {
        part: _count([sample for sample in dataset.samples if (sample.part or "train") == part], dataset.classes)
        for part in PARTS
    }
    train = counts["train"]
    if train.empty_images < _FEW_NEGATIVES * train.images:
        yield (
            f"missing negatives: {train.empty_images} of {train.images} training frames are empty; "
            "add frames with no target, or the model will not learn what to ignore"
        )
    if train.images and (absent := [name for name, objects in train.classes.items() if not objects]):
        yield f"classes with no object in the training frames: {', '.join(absent)}"
    for part in ("val", "test"):
        if counts[part].images and not counts[part].objects:
            yield f"the {part} part has no objects, so it cannot measure recall"


def _odd_labels(samples: Sequence[Sample]) -> Iterator[str]:
    """Labels that are valid, but most likely a slip of the mouse."""
    doubled, slivers, filled = [], [], []
    for sample in samples:
        corners = [label.xyxy for label in sample.labels]
        if len(set(corners)) < len(corners):
            doubled.append(sample.name)
        if any(round(min(x2 - x1, y2 - y1), 2) < _SLIVER_PX for x1, y1, x2, y2 in corners):
            slivers.append(sample.name)
        if (0, 0, sample.width, sample.height) in corners:
            filled.append(sample.name)
    for what, names in (
        ("the same box twice", doubled),
        ("a box thinner than a pixel", slivers),
        ("an object that fills the frame, as an inverted mask gives", filled),
    ):
        if names:
            yield f"frames with {what}: {len(names)} (first: {names[0]})"
