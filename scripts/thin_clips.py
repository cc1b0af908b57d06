"""Print a split file that takes some frames of a video dataset, evenly from each part.

    python scripts/thin_clips.py DATA CLIPS.csv TRAIN VAL TEST

CLIPS.csv puts whole clips in train, val and test, and the three numbers say how many frames each gives.
"""

import csv
import sys

from irdrone.datasets.opening import open_dataset
from irdrone.datasets.records import PARTS

data, clips, *counts = sys.argv[1:]
samples = open_dataset(data, clips).samples
rows = csv.writer(sys.stdout)
rows.writerow(["image", "split"])
for part, count in zip(PARTS, map(int, counts), strict=True):
    names = [sample.name for sample in samples if sample.part == part]
    rows.writerows((names[(2 * index + 1) * len(names) // (2 * count)], part) for index in range(count))
