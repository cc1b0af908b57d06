"""MOT: rows of `frame, id, x, y, w, h` and optionally `counted, class, visibility`, with frames from 1."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from irdrone.core.errors import InputError
from irdrone.datasets.readers import clips
from irdrone.datasets.readers.reading import Reading, corners
from irdrone.datasets.readers.text import LabelError, fields, numbers, read_lines, whole
from irdrone.datasets.records import Label


def is_mot(found: clips.Found) -> bool:
    """Whether most of these clips' text files end in a row of six or more values, where a lone box has four."""
    votes = 0
    for file in found.pairs.labels.values():
        with suppress(InputError):  # Either reader reports a file that cannot be read.
            for _, line in read_lines(file)[-1:]:
                votes += 1 if len(fields(line)) >= 6 else -1
    return votes >= 0


def read(reading: Reading, found: clips.Found) -> None:
    clips.read(reading, found, _labels)


def _labels(reading: Reading, clip: clips.Clip) -> list[list[Label]]:
    names = _names(reading, clip.label_file)
    frames: list[list[Label]] = [[] for _ in range(clip.length)]
    lines = read_lines(clip.label_file)
    positions = _positions(clip, [line for _, line in lines])
    if not lines:
        reading.count("clips whose label file has no row, read as empty frames", clip.recording)
    widest = max((len(fields(line)) for _, line in lines), default=0)
    for where, line in lines:
        with reading.checking(where):
            row = numbers(line)
            if not 6 <= len(row) <= 10:
                raise LabelError(f"a row is `frame, id, x, y, w, h` and up to four more values, not {len(row)} values")
            if "\t\t" in line and len(row) < widest:
                raise LabelError("a cell is empty")
            frame = whole(row[0], "frame", 1)
            if frame not in positions:
                raise LabelError(f"{clip.path.name} has no frame {frame}; it has {clip.length} frames")
            if not row[1].is_integer():
                raise LabelError(f"track id {row[1]:g} is not a whole number")
            # Ten columns end in world coordinates, not a class.
            index = whole(row[7], "class") if len(row) in (8, 9) and row[7] != -1 else 1
            if names and index not in names:
                raise LabelError(f"class {index} has no name; labels.txt names 1 to {len(names)}")
            name = names[index] if names else reading.unnamed_class(index, first=1)
            ignored = len(row) > 6 and row[6] == 0
            label = reading.label(corners(*row[2:6]), name, clip.size, crowd=ignored)
            frames[positions[frame]].append(replace(label, track_id=int(row[1]) if row[1] >= 0 else None))
    return frames


def _names(reading: Reading, label_file: Path) -> dict[int, str]:
    """CVAT writes the classes to `labels.txt`."""
    file = reading.tree.locate(label_file.with_name("labels.txt"))
    names = {index: line for index, (_, line) in enumerate(read_lines(file), 1)} if file else {}
    reading.declare(names.values())
    if not names:
        reading.unnamed_class(first=1)
    return names


def _positions(clip: clips.Clip, lines: list[str]) -> dict[int, int]:
    """Where each frame number is in the clip. Numbered images keep their numbers, so a missing one shifts no label."""
    counted = {index + 1: index for index in range(clip.length)}
    stems = [image.stem for image in clip.images]
    if not stems or not all(stem.isdecimal() for stem in stems):
        return counted
    first = int(stems[0])
    named = {int(stem) + (first == 0): index for index, stem in enumerate(stems)}
    if first <= 1:
        return named
    # Either the first images are missing, or the clip was cut from a longer one and its rows count afresh.
    used = set()
    for line in lines:
        with suppress(LabelError):
            used.add(whole(fields(line)[0], "frame"))
    if not used <= named.keys():
        return counted
    if used and used <= counted.keys():
        raise LabelError(f"frame {min(used)} may be an image's number or its position; number the images from 1")
    return named
