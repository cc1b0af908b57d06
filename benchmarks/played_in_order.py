"""Score numbered frames as video, with the scene memory: `python benchmarks/played_in_order.py DATA`.

As a camera would, it plays all frames, whatever their part, and scores one part's. `--alone` plays only that part's.
Validation never plays test frames.
"""

import argparse
from collections import defaultdict

import irdrone
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.evaluation.backgrounds import backgrounds
from irdrone.evaluation.coco_ap import SCORING_CONF
from irdrone.evaluation.evaluate import in_model_classes
from irdrone.evaluation.ledger import record
from irdrone.evaluation.playback import residuals
from irdrone.evaluation.scores import summarise
from irdrone.inference.families import detect_levels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data")
parser.add_argument("--split")
parser.add_argument("--model")
parser.add_argument("--part", default="val", choices=["val", "test"])
parser.add_argument("--alone", action="store_true")
parser.add_argument("--precision", type=float, default=0.98)
arguments = parser.parse_args()
detector, dataset = irdrone.Detector(arguments.model), open_dataset(arguments.data, arguments.split)
parts, rule, scenes = partition(dataset), detector.card.input_rule, backgrounds(dataset.samples)
scored = in_model_classes(getattr(parts, arguments.part), dataset.classes, detector.card.classes)
played = scored if arguments.alone else dataset.samples if arguments.part == "test" else (*parts.train, *parts.val)
known = {sample.name: residual for sample, residual in residuals(played, rule, only=scored)}

results = defaultdict(list)
for sample, pixels in load_frames(scored):
    for mode, residual in (("single frames", None), ("video", known.get(sample.name))):
        found = detect_levels(detector.runtime, rule(pixels), SCORING_CONF, residual)
        for scene in {"all", scenes.get(sample.name, "all")}:
            results[scene, mode].append((sample, found))

print(
    f"| Scene | As | Frames | With memory | Box AP | Mask AP | Recall | Precision | Recall at {arguments.precision} |"
)
print("|---" * 9 + "|")
for (scene, mode), pairs in sorted(results.items()):
    ledger, remembered = record(pairs), sum(sample.name in known for sample, _ in pairs) * (mode == "video")
    scores, tally = summarise(ledger, detector.conf), ledger.tally()
    curve = (tally.at(thousandths / 1000) for thousandths in range(10, 1000))
    best = max((point.recall for point in curve if point.precision >= arguments.precision), default=0)
    figures = scores.box_ap or 0, scores.mask_ap or 0, scores.default.recall, scores.default.precision, best
    print(f"| {scene} | {mode} | {len(pairs)} | {remembered} | {' | '.join(f'{it:.3f}' for it in figures)} |")
