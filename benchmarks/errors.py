"""Where a `scout` loses its targets, by scene and size: `python benchmarks/errors.py DATA`.

Each target counts under the first step that fails it at the default threshold. A rejected one was a candidate, but
heat and the refiner together gave it too little confidence. False alarms are on no target.
"""

import argparse
from collections import Counter, defaultdict

import numpy as np

import irdrone
from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.evaluation.backgrounds import backgrounds
from irdrone.evaluation.ledger import size_classes
from irdrone.evaluation.matching import MIN_IOU, centred_in, label_boxes
from irdrone.inference.families import family_of, scout

FATES = NOT_PROPOSED, REJECTED, LOOSE, MISNAMED, FOUND = (
    "Not proposed",
    "Rejected",
    "IoU under 0.5",
    "Other class",
    "Found",
)
SIZES = "under 8 px", "8 to 16 px", "16 to 32 px", "32 px and more"


def fate(truth: np.ndarray, name: str, candidates: np.ndarray, found: Detections) -> tuple[str, float]:
    """What became of the target with the (1, 4) box `truth`, and the IoU of its detection."""
    on = np.flatnonzero(centred_in(found.xyxy, truth))
    if not len(on):
        return REJECTED if centred_in(candidates, truth).any() else NOT_PROPOSED, 0
    overlaps = boxes.iou(found.xyxy[on], truth)[:, 0]
    if overlaps.max() < MIN_IOU:
        return LOOSE, 0
    return (FOUND, float(overlaps.max())) if found.labels[on[overlaps.argmax()]] == name else (MISNAMED, 0)


def size_of(xyxy: np.ndarray) -> str:
    return SIZES[min(size_classes(xyxy), len(SIZES) - 1)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="a dataset with tight boxes")
    parser.add_argument("--split")
    parser.add_argument("--model")
    parser.add_argument("--part", default="val", choices=["val", "test"])
    arguments = parser.parse_args()
    detector, dataset = irdrone.Detector(arguments.model), open_dataset(arguments.data, arguments.split)
    if family_of(detector.card) is not scout:
        parser.error(f"{detector.card.architecture} has no proposer and refiner to tell apart")
    scenes = backgrounds(dataset.samples)
    counts, overlaps = defaultdict(Counter), defaultdict(float)
    for sample, pixels in load_frames(getattr(partition(dataset), arguments.part)):
        grey, truth = detector.card.input_rule(pixels), label_boxes(sample.labels)
        candidates, heat = scout.propose(detector.runtime, grey, detector.conf)
        found = scout.refine_candidates(detector.runtime, grey, candidates, heat, detector.conf)
        for label, xyxy in zip(sample.labels, truth, strict=True):
            if label.crowd:
                continue
            outcome, overlap = fate(xyxy[None], dataset.classes[label.class_id], candidates, found)
            for group in ("all", scenes.get(sample.name), size_of(xyxy)):
                counts[group][outcome] += 1
                overlaps[group] += overlap
        for xyxy in found.xyxy[~centred_in(found.xyxy, truth).any(1)]:
            for group in ("all", scenes.get(sample.name), size_of(xyxy)):
                counts[group]["false"] += 1

    print(f"| | {' | '.join(FATES)} | Their mean IoU | False alarms |\n" + "|---" * (len(FATES) + 3) + "|")
    for group in filter(counts.__contains__, ("all", *sorted(set(scenes.values())), *SIZES)):
        row, tightness = counts[group], overlaps[group] / max(counts[group][FOUND], 1)
        print(f"| {group} | {' | '.join(str(row[it]) for it in FATES)} | {tightness:.2f} | {row['false']} |")


if __name__ == "__main__":
    main()
