"""The share of true boxes, sampled at 1.5 fps from 30 fps clips, that join a confirmed track.

python benchmarks/slow_camera.py DATA SPLIT.csv
"""

import sys
from collections import Counter
from dataclasses import replace

import irdrone
from irdrone.datasets.opening import open_dataset
from irdrone.evaluation.clips import as_detections, whole_clips

dataset = open_dataset(*sys.argv[1:3])
detector = irdrone.Detector()
detector.card = replace(detector.card, classes=dataset.classes)
counts: Counter[str] = Counter()
for samples in whole_clips([sample for sample in dataset.samples if sample.part == "test"]):
    tracker, ids = irdrone.Tracker(detector), set()
    for sample in samples[::20]:
        found = tracker.update_detections(as_detections(sample, dataset.classes), sample.frame / 30).found
        ids.update(found.track_id.tolist())
        counts.update(boxes=len(sample.labels), tracked=len(found))
    counts.update(clips=1, tracks=len(ids))
print(f"{counts['tracked'] / counts['boxes']:.1%} of {counts['boxes']} boxes;", end=" ")
print(f"{counts['tracks']} tracks in {counts['clips']} clips")
