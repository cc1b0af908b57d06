"""How often single frames report a drone, by what they hold: `python benchmarks/false_drones.py DATA SPLIT.csv`.

Later columns count only drones whose class score reaches a bar. Every fifth frame is taken.
"""

import argparse
from collections import defaultdict

import numpy as np

import irdrone
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset

BARS = 0, 0.8, 0.9, 0.95

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("split")
parser.add_argument("--model")
parser.add_argument("--part", default="val", choices=["val", "test"])
arguments = parser.parse_args()
detector, dataset = irdrone.Detector(arguments.model), open_dataset(arguments.data, arguments.split)
drone = detector.card.classes.index("drone")
samples = [sample for sample in dataset.samples if sample.part == arguments.part]
kinds = {sample.recording: dataset.classes[label.class_id] for sample in samples for label in sample.labels}

scores = defaultdict(list)
for sample, pixels in load_frames(samples[::5]):
    found, kind = detector(pixels), kinds.get(sample.recording, "nothing")
    for group in (kind,) if kind == "drone" else (kind, "no drone, in all"):
        scores[group].append(found.class_chances()[found.class_id == drone, drone].max(initial=-1))

print(f"| Clips of | Frames | Report a drone | {' | '.join(f'With a score of {it}' for it in BARS[1:])} |")
print("|---" * (len(BARS) + 2) + "|")
for group, best in sorted(scores.items()):
    print(f"| {group} | {len(best)} | {' | '.join(f'{np.mean(np.array(best) >= bar):.1%}' for bar in BARS)} |")
