"""Text files such as `train.txt` that list the images of a part."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from pathlib import Path

from irdrone.datasets.readers.names import PART_WORDS, fold, innermost_role, stem_part, words
from irdrone.datasets.readers.reading import Reading
from irdrone.datasets.readers.text import LabelError, read_lines, starts_with_numbers
from irdrone.datasets.records import Sample
from irdrone.media.images import IMAGE_SUFFIXES


def apply_id_lists(reading: Reading, label_files: Collection[Path] = ()) -> None:
    """Take parts from the dataset's lists, unless its folders or a split file already give them."""
    if reading.split is not None or any(sample.part for sample in reading.samples.values()):
        return
    lists = _lists(reading, label_files)
    if not lists:
        return
    index = _by_ending(reading.samples.values())
    parts: dict[str, set[str | None]] = defaultdict(set)
    for file, part in lists.items():
        with reading.checking(file):
            for name in _listed(reading, file, index):
                parts[name].add(part)
    reading.note(f"parts come from {', '.join(map(reading.tree.name, lists))}")
    for name, sample in list(reading.samples.items()):
        if name in parts:
            reading.samples[name] = replace(sample, part=reading.one_part(name, parts[name]))
        elif "train" in lists.values():
            reading.count("images left out because no list names them", name)
            del reading.samples[name]


def _lists(reading: Reading, label_files: Collection[Path]) -> dict[Path, str]:
    """The part of each list of the main split: `train.txt` before `train_full.txt` before any other."""
    ranked: dict[tuple[int, bool], dict[Path, str]] = defaultdict(dict)
    for file in reading.tree.files([".txt"]):
        if file in label_files:
            continue
        part = "trainval" if "trainval" in words(file.stem) else stem_part(file.stem)
        rest = [word for word in words(file.stem) if word not in (*PART_WORDS, "trainval")]
        in_labels = innermost_role([file.parent.name]) == "labels" and file.parent != reading.tree.root
        if part and not (rest and in_labels) and not starts_with_numbers(file):
            side_task = fold(file.parent.name) in ("segmentation", "layout", "action")
            ranked[0 if not rest else 1 if rest == ["full"] else 2, side_task][file] = part
    lists = ranked[min(ranked)] if ranked else {}
    if "train" in lists.values():
        return {file: part for file, part in lists.items() if part != "trainval"}
    if "trainval" in lists.values():
        return {file: part.replace("trainval", "train") for file, part in lists.items() if part != "val"}
    return lists


def _listed(reading: Reading, file: Path, index: dict[str, list[Sample]]) -> list[str]:
    names = []
    lines = read_lines(file)
    for where, line in lines:
        with reading.checking(where):
            matches = next(filter(None, map(index.get, _endings(line.strip("\"',;")))), [])
            matches = _nearest(matches, file) if len(matches) > 1 else matches
            if len(matches) > 1:
                raise LabelError(f"{line!r} may mean {matches[0].name} or {matches[1].name}")
            if matches:
                names.append(matches[0].name)
            else:
                reading.count("list entries left out because they name no labelled image", where)
    if lines and not names:
        raise LabelError(f"is named like a list of images, but {lines[0][1]!r:.60} and the rest name none")
    return names


def _nearest(matches: list[Sample], file: Path) -> list[Sample]:
    """Up to two of the images closest to a list: collections of datasets repeat ids. `matches` is sorted by path."""
    for folder in file.parents:
        start = bisect_left(matches, folder, key=lambda sample: sample.path)
        if near := [sample for sample in matches[start : start + 2] if sample.path.is_relative_to(folder)]:
            return near
    return matches[:2]


def _by_ending(samples: Iterable[Sample]) -> dict[str, list[Sample]]:
    index = defaultdict(list)
    for sample in sorted(samples, key=lambda sample: sample.path):
        for ending in _endings(sample.name):
            index[ending].append(sample)
    return index


def _endings(entry: str) -> list[str]:
    """`a/b/c.jpg` gives `a/b/c`, `b/c` and `c`: lists hold bare ids, or paths from another machine."""
    text = fold(entry).replace("\\", "/")
    base, dot, suffix = text.rpartition(".")
    steps = (base if dot + suffix in {*IMAGE_SUFFIXES, ".xml"} else text).split("/")
    return ["/".join(steps[start:]) for start in range(len(steps))]
