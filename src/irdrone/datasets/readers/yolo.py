"""YOLO: one text file per image, with a box or polygon per row in fractions of the frame."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from irdrone.core.errors import InputError
from irdrone.datasets.readers import outlines
from irdrone.datasets.readers.id_lists import apply_id_lists
from irdrone.datasets.readers.names import class_name, fold, folder_part, innermost_role
from irdrone.datasets.readers.pairing import Pairs, is_mask, pair, report, stills
from irdrone.datasets.readers.reading import Reading, Size
from irdrone.datasets.readers.text import LabelError, numbers, read_lines, starts_with_numbers, whole
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.readers.yolo_config import Config
from irdrone.datasets.records import Label
from irdrone.media.images import IMAGE_SUFFIXES

# Tools let a shape overhang the frame a little. Values further out are pixels or keypoint flags.
OVERHANG = 0.05
_NAME_FILES = ("classes.txt", "predefined_classes.txt", "labels.txt", "_darknet.labels")


def find(tree: Tree) -> Pairs:
    files = [file for file in tree.files([".txt"]) if fold(file.name) not in _NAME_FILES]
    folders = {file.parent for file in files}
    images = [image for image in tree.files(IMAGE_SUFFIXES) if image.parent in folders or not is_mask(tree, image)]
    return pair(tree, images, files)


def read(reading: Reading, pairs: Pairs, config: Config | None = None) -> None:
    tree = reading.tree
    if not pairs:
        raise InputError(f"{config.path if config else tree.root}: none of the images has a YOLO label file")
    report(reading, replace(pairs, orphans=[file for file in pairs.orphans if starts_with_numbers(file)]), "image")
    names = config.names if config and config.names else _listed_names(reading)
    reading.declare(names.values())
    parts = _configured_parts(reading, pairs, config) if config and config.sources else None
    images = list(parts) if parts is not None else [*pairs.labels, *_empty_frames(reading, pairs)]
    labelled_folders = {image.parent for image in pairs.labels}
    for still in stills(reading, sorted(images, key=str)):
        file = pairs.labels.get(still.path)
        with reading.checking(file):
            labels = []
            for where, line in read_lines(file) if file else ():
                with reading.checking(where):
                    labels.append(_label(reading, numbers(line), names, still.size))
            sample = still.sample(labels)
            reading.add(sample if parts is None else replace(sample, part=parts[still.path]))
        if file is None:
            reading.count("images with no label file, read as empty frames", still.name)
            if still.path.parent not in labelled_folders:
                reading.note(f"no image in {tree.name(still.path.parent)} has a label file; check that all are empty")
    if not names:
        reading.unnamed_class()
    if parts is None:
        apply_id_lists(reading, set(pairs.labels.values()))


def _label(reading: Reading, row: Sequence[float], names: dict[int, str], size: Size) -> Label:
    index, values = whole(row[0], "class"), row[1:]
    if names and index not in names:
        raise LabelError(f"class {index} has no name; the names go from {min(names)} to {max(names)}")
    # A tracker's row has as many values as a triangle. Only its whole-number id tells them apart.
    if len(values) == 6 and values[5].is_integer():
        raise LabelError(
            "this looks like `class x y w h confidence id`; remove the last two values, "
            "or repeat a point if it is a triangle"
        )
    if len(values) == 5:
        raise LabelError("this looks like `class x y w h confidence`; remove the last value")
    if len(values) < 4 or len(values) % 2:
        raise LabelError(f"a row is `class x y w h` or a class and three or more points, not {len(row)} values")
    if outside := [value for value in values if not -OVERHANG <= value <= 1 + OVERHANG]:
        raise LabelError(f"{outside[0]:g} is outside 0 to 1; YOLO values are fractions of the frame, not pixels")
    points = [value * size[axis % 2] for axis, value in enumerate(values)]
    name = names[index] if names else reading.unnamed_class(index)
    if len(points) == 4:
        x, y, width, height = points
        return reading.label((x - width / 2, y - height / 2, x + width / 2, y + height / 2), name, size)
    box = min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])
    return reading.label(box, name, size, outlines.from_polygons([points], size))


def _listed_names(reading: Reading) -> dict[int, str]:
    """Names from `classes.txt` and its kin. labelImg leaves one in each folder, and a later one may be longer."""
    names: dict[int, str] = {}
    for file in reading.tree.files([".txt", ".names", ".labels"]):
        if fold(file.name) in _NAME_FILES or fold(file.suffix) == ".names":
            with reading.checking(file):
                for index, (where, line) in enumerate(read_lines(file)):
                    if names.setdefault(index, class_name(line)) != class_name(line):
                        raise InputError(f"{where}: class {index} is {line!r} here, {names[index]!r} in another list")
    return names


def _empty_frames(reading: Reading, pairs: Pairs) -> list[Path]:
    """Images with no label file, except those in folders such as `previews/` that are no part of the layout."""
    tree = reading.tree
    labelled = {image.parent for image in pairs.labels}
    empty = []
    for image in pairs.bare:
        folders = tree.folders(image)
        usual = innermost_role(folders) == "pixels" or (folders and folder_part(folders[-1]))
        if usual or image.parent in labelled:
            empty.append(image)
        else:
            reading.count("images left out because they are outside the folders of frames", tree.name(image))
    return empty


def _configured_parts(reading: Reading, pairs: Pairs, config: Config) -> dict[Path, str | None]:
    listed = defaultdict(set)
    for part, source in config.sources:
        listed[source].add(part)
    parts = {}
    for image in (*pairs.labels, *pairs.bare):
        name = reading.tree.name(image)
        given: set[str | None] = {part for source in (image, *image.parents) for part in listed.get(source, ())}
        if given:
            parts[image] = reading.one_part(name, given)
        else:
            reading.count(f"images left out because {config.path.name} does not list them", name)
    return parts
