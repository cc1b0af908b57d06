"""False alerts on drone-free pictures: `python benchmarks/still_scenes.py PICTURES`.

Each is judged alone, and then filmed for 3 s at 25 fps with synthetic sensor noise and a sub-pixel shake, or a pan.
"""

import argparse
from collections import Counter

import numpy as np

import irdrone
from irdrone.core.resample import resample
from irdrone.media.images import read_image
from irdrone.media.sources import find_sources

FPS, FRAMES, NOISE_LEVELS, SHAKE_PX = 25, 75, 2.0, 0.25

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pictures")
parser.add_argument("--model")
parser.add_argument("--pan", type=float, default=0, help="pixels a frame")
arguments = parser.parse_args()
detector, paths, counts = irdrone.Detector(arguments.model), find_sources([arguments.pictures]), Counter()
for seed, path in enumerate(paths):
    grey, rng = detector.card.input_rule(read_image(path)), np.random.default_rng(seed)
    height, width = grey.shape[0], grey.shape[1] - round(arguments.pan * FRAMES)
    noise = NOISE_LEVELS * rng.standard_normal((height + FRAMES, width), np.float32)
    tracker, events = irdrone.Tracker(detector), set()
    for index, row in enumerate(rng.permutation(FRAMES)):
        x, y = rng.normal(0, SHAKE_PX, 2)
        frame = resample(grey, x + arguments.pan * index, y, 1, width, height) + noise[row : row + height]
        events |= {
            it.event for it in tracker.update(np.clip(frame, 0, 255).round().astype(np.uint8), index / FPS).events
        }
    counts.update([*events, *["alone"] * ("drone" in detector(grey).labels)])
print(f"of {len(paths)}: a drone in {counts['alone']} pictures; filmed, {counts['alert']} alert", end=" ")
print(f"and {counts['caution']} give a caution")
