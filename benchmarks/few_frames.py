"""Print a split file that trains on 200 frames of a video dataset: `python benchmarks/few_frames.py DATA CLIPS.csv`.

CLIPS.csv puts whole clips in train, val and test. Frames are taken evenly from each part.
"""

import csv
import sys

from irdrone.datasets.opening import open_dataset

FRAMES = {"train": 200, "val": 300, "test": 4000}

samples = open_dataset(sys.argv[1], sys.argv[2]).samples
rows = csv.writer(sys.stdout)
rows.writerow(["image", "split"])
for part, count in FRAMES.items():
    names = [sample.name for sample in samples if sample.part == part]
    rows.writerows((names[(2 * index + 1) * len(names) // (2 * count)], part) for index in range(count))
