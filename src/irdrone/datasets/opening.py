"""Opening a dataset as its publisher laid it out, renaming its classes, and mixing several."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from irdrone.core.errors import InputError, UsageError
from irdrone.datasets.parts import partition
from irdrone.datasets.readers import layouts
from irdrone.datasets.readers.names import class_name
from irdrone.datasets.readers.reading import Reading, renumbered
from irdrone.datasets.readers.split_file import SplitFile
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import PARTS, Dataset


def open_dataset(
    path: str | Path,
    split_file: str | Path | None = None,
    class_map: Mapping[str, str | None] | None = None,
    on_problem: Callable[[InputError], None] | None = None,
) -> Dataset:
    """Read the labels of a dataset, in whichever layout it has. Nothing is written.

    Args:
        path: a folder, a YOLO `data.yaml` or a COCO JSON file.
        split_file: a CSV file with a `split` column and an `image` (`Sample.name`) or `clip` (`Sample.recording`)
            column. It replaces the published parts, and what it does not list is left out.
        class_map: see `map_classes`.
        on_problem: receives each bad label or file, which is then left out. Without it, the first one is raised.

    Raises:
        InputError: a label is bad, or there is no dataset to read. The message names the file, the place and the cause.
        UsageError: the class map names a class that the dataset does not have.
    """
    given = Path(path)
    if not given.exists():
        raise InputError(f"{path}: no such file or folder")
    # A linked data.yaml describes the folder that the link is in.
    source = given.resolve() if given.is_dir() else given.parent.resolve() / given.name
    reading = Reading(Tree(layouts.root_of(source)), on_problem)
    split = reading.split = None if split_file is None else SplitFile(Path(split_file), reading.problem)
    layout = layouts.read(reading, source)
    if split is not None:
        for message in split.unmatched():
            reading.problem(message)
        for name, sample in reading.samples.items():
            key = name, sample.recording
            reading.samples[name] = replace(sample, part=split.claim(*key), distance=split.distance(*key))
    dataset = reading.finish(layout)
    if not dataset.samples and not reading.problems:
        raise InputError("; ".join((f"{path}: holds no labelled frames", *dataset.notes)))
    return map_classes(dataset, class_map) if class_map else dataset


def map_classes(dataset: Dataset, class_map: Mapping[str, str | None]) -> Dataset:
    """Rename or merge classes. A class mapped to None becomes background, and one that is not mapped stays.

    Raises:
        UsageError: a key names no class of the dataset.
    """
    targets: dict[str, str | None] = {}
    for key, value in class_map.items():
        old, new = class_name(key), None if value is None else class_name(value)
        if old not in dataset.classes:
            raise UsageError(f"the class map names {key!r}, but the classes are: {', '.join(dataset.classes)}")
        if new == "":
            raise UsageError(f"the class map gives {key!r} an empty name")
        if targets.setdefault(old, new) != new:
            raise UsageError(f"the class map gives {old!r} two different names")
    renamed = [targets.get(name, name) for name in dataset.classes]
    classes = tuple(dict.fromkeys(name for name in renamed if name is not None))
    samples = renumbered(dataset.samples, [None if name is None else classes.index(name) for name in renamed])
    notes = dataset.notes
    if removed := sum(len(sample.labels) for sample in dataset.samples) - sum(len(sample.labels) for sample in samples):
        notes += (f"objects that the class map turns into background: {removed}",)
    return replace(dataset, classes=classes, samples=tuple(samples), notes=notes)


def merge(datasets: Sequence[Dataset]) -> Dataset:
    """Mix datasets for one run.

    Classes of one name become one class, and `drone` comes first. Each dataset is partitioned by itself first, so what
    it holds out stays held out.
    Names of samples and recordings gain their dataset's folder name as a prefix.
    """
    if not datasets:
        raise UsageError("there is no dataset to merge")
    if len(datasets) == 1:
        return datasets[0]
    names = dict.fromkeys(name for dataset in datasets for name in dataset.classes)
    classes = tuple(sorted(names, key=lambda name: name != "drone"))
    samples = []
    notes = []
    prefixes: set[str] = set()
    for dataset in datasets:
        prefix = dataset.root.name
        while prefix in prefixes:
            prefix += "+"
        prefixes.add(prefix)
        parts = partition(dataset)
        part_of = {sample.name: part for part in PARTS for sample in getattr(parts, part)}
        samples += [
            replace(
                sample,
                name=f"{prefix}/{sample.name}",
                part=part_of[sample.name],
                recording=sample.recording and f"{prefix}/{sample.recording}",
            )
            for sample in renumbered(dataset.samples, [classes.index(name) for name in dataset.classes])
        ]
        notes += [f"{prefix}: {note}" for note in (*dataset.notes, parts.note)]
    layout = "+".join(dict.fromkeys(dataset.layout for dataset in datasets))
    return Dataset(datasets[0].root, layout, classes, tuple(samples), tuple(notes), partitioned=True)
