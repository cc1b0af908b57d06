"""Print a split file that takes some of Halmstad's frames, evenly from each part of its clips.

    python scripts/thin_clips.py HALMSTAD TRAIN VAL TEST

The three numbers say how many frames each part gives. Without them, the file lists whole clips.
"""

import csv
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from irdrone.core.errors import InputError
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.records import PARTS

# Held-out clips come in runs, first to last, as neighbours were often cut from one recording. All others train.
RUNS = {
    "val": {"AIRPLANE": [(19, 25)], "BIRD": [(17, 25)], "DRONE": [(22, 28), (111, 120)], "HELICOPTER": [(23, 30)]},
    "test": {
        "AIRPLANE": [(9, 17), (62, 65)],
        "BIRD": [(26, 37)],
        "DRONE": [(29, 40), (121, 140)],
        "HELICOPTER": [(13, 22)],
    },
    "unused": {
        "AIRPLANE": [(2, 2), (27, 34), (46, 48), (56, 56), (66, 70), (72, 72)],
        "BIRD": [(14, 16), (22, 22), (39, 39), (49, 59)],
        "DRONE": [(41, 55), (141, 157)],
        "HELICOPTER": [(33, 42)],
    },
}


def part_of(clip: str) -> str:
    if not (match := re.search(r"IR_(AIRPLANE|BIRD|DRONE|HELICOPTER)_(\d+)", clip)):
        return "unused"
    kind, number = match[1], int(match[2])
    parts = [part for part, runs in RUNS.items() for first, last in runs[kind] if first <= number <= last]
    return parts[-1] if parts else "train"


def write_split(data: str, counts: Sequence[int], file: TextIO) -> None:
    samples, rows = open_dataset(data).samples, csv.writer(file)
    parts = {
        clip: part for clip in dict.fromkeys(it.recording or "" for it in samples) if (part := part_of(clip)) in PARTS
    }
    if set(parts.values()) != set(PARTS):
        raise InputError(f"{data}: does not hold Halmstad's thermal clips")
    if not counts:
        rows.writerows([("clip", "split"), *parts.items()])
        return
    rows.writerow(["image", "split"])
    for part, count in zip(PARTS, counts, strict=True):
        names = [sample.name for sample in samples if parts.get(sample.recording) == part]
        rows.writerows((names[(2 * index + 1) * len(names) // (2 * count)], part) for index in range(count))


if __name__ == "__main__":
    write_split(sys.argv[1], [int(count) for count in sys.argv[2:]], sys.stdout)
