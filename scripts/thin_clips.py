"""Print a split file that takes some of Halmstad's frames, evenly from each part of its clips.

    python scripts/thin_clips.py HALMSTAD TRAIN VAL TEST

The three numbers say how many frames each part gives. Without them, the file lists whole clips.
"""

import csv
import re
import sys
from collections.abc import Sequence
from typing import TextIO

from irdrone.datasets.opening import open_dataset
from irdrone.datasets.records import PARTS

# Runs of consecutive clips, first to last, as neighbours were often cut from one recording.
HELD_OUT = {
    "val": {"AIRPLANE": [(19, 25)], "BIRD": [(17, 25)], "DRONE": [(22, 28), (111, 120)], "HELICOPTER": [(23, 30)]},
    "test": {
        "AIRPLANE": [(9, 17), (62, 65)],
        "BIRD": [(26, 37)],
        "DRONE": [(29, 40), (121, 140)],
        "HELICOPTER": [(13, 22)],
    },
}


def part_of(clip: str) -> str:
    kind, number = re.findall(r"IR_([A-Z]+)_(\d+)", clip)[-1]
    parts = (part for part, runs in HELD_OUT.items() for first, last in runs[kind] if first <= int(number) <= last)
    return next(parts, "train")


def write_split(data: str, counts: Sequence[int], file: TextIO) -> None:
    samples, rows = open_dataset(data).samples, csv.writer(file)
    parts = {sample.recording: part_of(sample.recording) for sample in samples}
    if not counts:
        rows.writerows([("clip", "split"), *parts.items()])
        return
    rows.writerow(["image", "split"])
    for part, count in zip(PARTS, counts, strict=True):
        names = [sample.name for sample in samples if parts[sample.recording] == part]
        rows.writerows((names[(2 * index + 1) * len(names) // (2 * count)], part) for index in range(count))


if __name__ == "__main__":
    write_split(sys.argv[1], [int(count) for count in sys.argv[2:]], sys.stdout)
