"""Whether a class is read from the target or from its scene: `python benchmarks/pasted_targets.py DATA SPLIT.csv`.

Each held-out target is classed in its own frame, and again when pasted into a frame of each class, beside the target
that is there.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np

import irdrone
from irdrone.core import boxes
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.pasting import lift, paste
from irdrone.evaluation.matching import centred_in

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("split")
parser.add_argument("--model")
parser.add_argument("--part", default="test", choices=["val", "test"])
arguments = parser.parse_args()
detector, rng = irdrone.Detector(arguments.model, conf=0.1), np.random.default_rng(0)
dataset = open_dataset(arguments.data, arguments.split)

frames = defaultdict(list)
for sample, pixels in load_frames(it for it in dataset.samples if it.part == arguments.part and len(it.labels) == 1):
    (label,) = sample.labels
    frames[dataset.classes[label.class_id]].append((detector.card.input_rule(pixels), np.array(label.xyxy)))


def called(grey: np.ndarray, xyxy: np.ndarray) -> str | None:
    found = detector(grey)
    return next((name for name, on in zip(found.labels, centred_in(found.xyxy, xyxy[None]), strict=True) if on), None)


def pasted(grey: np.ndarray, xyxy: np.ndarray, scene: str) -> tuple[np.ndarray, np.ndarray]:
    host, there = frames[scene][rng.integers(len(frames[scene]))]
    aside = (boxes.sizes(xyxy)[0] + boxes.sizes(there)[0]) / 2 + 24
    step = boxes.centres(there) - boxes.centres(xyxy) + (aside if there[0] < host.shape[1] / 2 else -aside, 0)
    (x, y), (patch, left, top) = step.astype(int).tolist(), lift(grey, xyxy)
    return paste(host, patch, left + x, top + y), xyxy + np.array([x, y, x, y])


names = sorted(frames)
print(f"| Called its own class, and a drone | Targets | Own frame | {' | '.join(f'Scenes of {it}' for it in names)} |")
print("|---" * (len(names) + 3) + "|")
for name in names:
    tallies = [Counter(called(*frame) for frame in frames[name])]
    tallies += [Counter(called(*pasted(*frame, scene)) for frame in frames[name]) for scene in names]
    cells = [f"{tally[name] / tally.total():.0%}, {tally['drone'] / tally.total():.0%}" for tally in tallies]
    print(f"| {name} | {len(frames[name])} | {' | '.join(cells)} |", flush=True)
