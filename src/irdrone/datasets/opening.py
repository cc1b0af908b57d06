"""Opening a dataset as its publisher laid it out, and mixing several."""

import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from irdrone.core.errors import InputError, UsageError
from irdrone.datasets.parts import partition
from irdrone.datasets.readers import coco
from irdrone.datasets.records import PARTS, Dataset


def open_dataset(
    path: str | Path,
    split_file: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
    on_problem: Callable[[InputError], None] | None = None,
) -> Dataset:
    """Read the labels of a dataset."""
    root = Path(path).resolve()
    classes, samples = coco.read(root)
    if not samples:
        raise InputError(f"{path}: no labels found")
    if split_file is not None:
        with Path(split_file).open(encoding="utf-8-sig", newline="") as file:
            parts = {row["image"]: row["split"] for row in csv.DictReader(file)}
        samples = [replace(sample, part=parts[sample.name]) for sample in samples if sample.name in parts]
    return Dataset(root, "coco", tuple(classes), tuple(samples))


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """Mix datasets for one run.

    Classes of one name become one class. Each dataset is partitioned by itself first, so what it holds out stays held
    out. Names of samples and recordings gain their dataset's folder name as a prefix.
    """
    if not datasets:
        raise UsageError("there is no dataset to merge")
    if len(datasets) == 1:
        return datasets[0]
    classes = tuple(dict.fromkeys(name for dataset in datasets for name in dataset.classes))
    samples = []
    notes = []
    prefixes: set[str] = set()
    for dataset in datasets:
        prefix = dataset.root.name
        while prefix in prefixes:
            prefix += "+"
        prefixes.add(prefix)
        class_ids = [classes.index(name) for name in dataset.classes]
        parts = partition(dataset)
        part_of = {sample.name: part for part in PARTS for sample in getattr(parts, part)}
        samples += [
            replace(
                sample,
                name=f"{prefix}/{sample.name}",
                labels=tuple(replace(label, class_id=class_ids[label.class_id]) for label in sample.labels),
                part=part_of[sample.name],
                recording=sample.recording and f"{prefix}/{sample.recording}",
            )
            for sample in dataset.samples
        ]
        notes += [f"{prefix}: {note}" for note in (*dataset.notes, parts.note)]
    layout = "+".join(dict.fromkeys(dataset.layout for dataset in datasets))
    return Dataset(datasets[0].root, layout, classes, tuple(samples), tuple(notes), partitioned=True)
