"""Matching label files to the images or videos that they describe, by folder and name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from irdrone.datasets.readers.names import fold, folder_part, innermost_role, path_part, role, without_role, words
from irdrone.datasets.readers.reading import Reading
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label, Sample
from irdrone.media.images import IMAGE_SUFFIXES, image_size

LABEL_ENDING = re.compile(r"[_.-](labels?|gt|masks?|pixels0)$", re.IGNORECASE)
Place = tuple[str, ...]


@dataclass
class Pairs:
    """The outcome of matching.

    Attributes:
        labels: the label file of each image or video that has exactly one.
        bare: images or videos with none.
        orphans: label files that describe nothing.
        clashes: why a match is ambiguous, for each image or video that is affected.
        superseded: label files that give way to those in a `final_labels` folder.
    """

    labels: dict[Path, Path] = field(default_factory=dict)
    bare: list[Path] = field(default_factory=list)
    orphans: list[Path] = field(default_factory=list)
    clashes: dict[Path, str] = field(default_factory=dict)
    superseded: list[Path] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.labels or self.clashes)


def place(tree: Tree, path: Path) -> Place:
    """A file's folders without their roles, so `images/train` and `train/labels` are one place."""
    return tuple(filter(None, map(without_role, tree.folders(path))))


def pair(tree: Tree, targets: Sequence[Path], label_files: Sequence[Path]) -> Pairs:
    """Match files of one name in one place."""
    pairs = Pairs()
    if not label_files:
        pairs.bare = list(targets)
        return pairs
    final = {file.parent.parent for file in label_files if words(file.parent.name) == ("final", "labels")}
    index: dict[tuple[Place, str], list[Path]] = defaultdict(list)
    for target in targets:
        index[place(tree, target), fold(target.stem)].append(target)
    places = {file: place(tree, file) for file in label_files}
    moved = _other_places(index.keys(), places)
    claims = defaultdict(list)
    for file in label_files:
        if file.parent.parent in final and words(file.parent.name) == ("labels",):
            pairs.superseded.append(file)
            continue
        where = moved.get(places[file], places[file])
        matches = next(filter(None, (index.get((where, stem)) for stem in _stems(file))), [])
        matches = [match for match in matches if match.stem == file.stem] or matches
        matches = [match for match in matches if fold(match.name) == fold(file.stem)] or matches
        if not matches:
            pairs.orphans.append(file)
        for match in matches:
            claims[match].append(file)
            if len(matches) > 1:
                pairs.clashes[match] = f"{file}: may describe {' or '.join(map(tree.name, matches))}; rename one"
    for target in targets:
        files = claims.get(target, [])
        if len(files) > 1:
            pairs.clashes[target] = f"{target}: has several label files: {' and '.join(map(tree.name, files))}"
        elif not files:
            pairs.bare.append(target)
        elif target not in pairs.clashes:
            pairs.labels[target] = files[0]
    return pairs


def _stems(file: Path) -> list[str]:
    """The names that a label file's target may have: `a.jpg.txt` and `a_mask.png` both describe `a`."""
    stem = fold(file.stem)
    base, dot, suffix = stem.rpartition(".")
    return [stem, base if dot + suffix in IMAGE_SUFFIXES else LABEL_ENDING.sub("", stem)]


def _other_places(targets: Iterable[tuple[Place, str]], places: dict[Path, Place]) -> dict[Place, Place]:
    """Match folders with unconventional names, such as `thermal/` and `labels/`, where only one match is possible."""
    labelled = set(places.values())
    occupied = set()
    unlabelled = defaultdict(list)
    for where, stem in targets:
        occupied.add(where)
        if where not in labelled:
            unlabelled[_part(where), stem].append(where)
    options = defaultdict(set)
    for file, where in places.items():
        for stem in _stems(file) if where not in occupied else ():
            options[where].update(unlabelled.get((_part(where), stem), [])[:2])
    return {where: found.pop() for where, found in options.items() if len(found) == 1}


def _part(where: Place) -> str | None:
    return path_part("/".join((*where, "")))


def is_mask(tree: Tree, image: Path) -> bool:
    """Whether an image lies in a folder of labels, or is named as a mask."""
    return innermost_role(tree.folders(image)) == "labels" or LABEL_ENDING.search(image.stem) is not None


def report(reading: Reading, pairs: Pairs, target: str) -> None:
    """Tell the user about the label files that will not be read."""
    name = reading.tree.name
    for message in dict.fromkeys(pairs.clashes.values()):
        reading.problem(message)
    for file in pairs.orphans:
        reading.count(f"label files left out because they have no {target}", name(file))
    for file in pairs.superseded:
        reading.count("label files left out in favour of final_labels", name(file))


@dataclass(frozen=True)
class Still:
    """An image whose labels are about to be read."""

    name: str
    path: Path
    size: tuple[int, int]
    recording: str | None

    def sample(self, labels: Iterable[Label]) -> Sample:
        return Sample(self.name, self.path, *self.size, tuple(labels), None, path_part(self.name), self.recording)


def stills(reading: Reading, images: Iterable[Path]) -> Iterator[Still]:
    """The images that are wanted and readable. In `<flight>/images/`, each of several flights is a recording."""
    recordings = {image: _recording(reading.tree.folders(image)) for image in images}
    several = len(set(recordings.values())) > 1
    for image, folder in recordings.items():
        name, recording, size = reading.tree.name(image), folder if several else None, None
        if reading.wants(name, recording):
            with reading.checking(image):
                size = image_size(image)
        if size is not None:
            yield Still(name, image, size, recording)


def _recording(folders: list[str]) -> str | None:
    if not folders or role(folders[-1]) != "pixels":
        return None
    return "/".join(folder for folder in folders[:-1] if not folder_part(folder)) or None
