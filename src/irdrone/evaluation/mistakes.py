"""What goes wrong at the default threshold: the confusion matrix, and the worst misses and false alarms."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.datasets.records import Sample
from irdrone.evaluation.matching import FALSE, label_boxes, pair

WORST = 12
_STRETCH = 100  # Neighbouring frames of a recording share their mistakes, so this many give one example.


@dataclass(frozen=True)
class Mistake:
    """A missed target or a false alarm.

    Attributes:
        image: the frame's name in its dataset.
        confidence: a false alarm's own. For a miss, that of the most confident detection that touches it, or 0.
        iou: a false alarm's with the label nearest to it, and a miss's with that detection.
    """

    image: str
    xyxy: list[float]
    label: str
    confidence: float
    iou: float


class Example(NamedTuple):
    """A mistake, with what is needed to draw it. `reported` holds the boxes of all detections in its frame."""

    badness: tuple[float, float]
    mistake: Mistake
    sample: Sample
    reported: np.ndarray


class Worst:
    """The worst examples so far, one per image or stretch of a recording."""

    def __init__(self) -> None:
        self._kept: dict[object, Example] = {}

    def offer(self, place: object, example: Example) -> None:
        if place not in self._kept or example.badness > self._kept[place].badness:
            self._kept[place] = example
            ranked = sorted(self._kept.items(), key=lambda item: item[1].badness, reverse=True)
            self._kept = dict(ranked[:WORST])

    def examples(self) -> list[Example]:
        return list(self._kept.values())


class Mistakes:
    """Running results over frames.

    Attributes:
        confusion: counts by true class (rows) and reported class (columns). The last row and column are background.
    """

    def __init__(self, classes: int) -> None:
        self.confusion = np.zeros((classes + 1, classes + 1), int)
        self.misses, self.false_alarms = Worst(), Worst()
        self._frames = 0

    def add(self, sample: Sample, found: Detections, paired: np.ndarray) -> None:
        """`paired` is the result of `matching.pair` for the leading detections that reach the threshold."""
        false = np.flatnonzero(paired == FALSE)
        missed = [label for index, label in enumerate(sample.labels) if not label.crowd and index not in paired]
        hit = found.class_id[np.flatnonzero(paired >= 0)]
        np.add.at(self.confusion, (hit, hit), 1)
        # Hits are paired first, so that the diagonal agrees with precision and recall.
        mistaken = pair(found.xyxy[false], None, missed)
        for class_id, index in zip(found.class_id[false], mistaken, strict=True):
            self.confusion[missed[index].class_id if index >= 0 else -1, class_id] += 1
        for index, label in enumerate(missed):
            self.confusion[label.class_id, -1] += index not in mistaken

        place = (sample.recording, self._frames // _STRETCH) if sample.recording else self._frames
        self._frames += 1
        reported = found.xyxy[: len(paired)]
        for label, truth in zip(missed, label_boxes(missed), strict=True):
            overlaps = boxes.iou(truth[None], found.xyxy)[0]
            touching = ((float(found.confidence[at]), float(overlaps[at])) for at in np.flatnonzero(overlaps))
            miss = Mistake(sample.name, truth.tolist(), found.classes[label.class_id], *next(touching, (0.0, 0.0)))
            self.misses.offer(place, Example((-miss.confidence, float(boxes.areas(truth))), miss, sample, reported))
        for index in false[:1]:
            xyxy, confidence = found.xyxy[index], float(found.confidence[index])
            overlap = float(boxes.iou(xyxy[None], label_boxes(sample.labels)).max(initial=0))
            alarm = Mistake(sample.name, xyxy.tolist(), found.labels[index], confidence, overlap)
            self.false_alarms.offer(place, Example((confidence, -overlap), alarm, sample, reported))
