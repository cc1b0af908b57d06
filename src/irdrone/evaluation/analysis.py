"""The papers' analyses of one set of detections. This module knows no model."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from irdrone.core.detections import Detections
from irdrone.datasets.readers.names import natural_order
from irdrone.datasets.records import Sample
from irdrone.evaluation import papers_ap
from irdrone.evaluation.ledger import Ledger, record
from irdrone.evaluation.matching import pair
from irdrone.evaluation.mistakes import Mistake, Mistakes
from irdrone.evaluation.pixels import PixelScores, PixelSums
from irdrone.evaluation.scores import Scores, summarise
from irdrone.evaluation.video import VideoScores

# The first and last of the ledger's size classes in each.
_SIZES = {"<8": (0, 0), "8-16": (1, 1), "16-32": (2, 2), "small": (0, 2), "medium": (3, 3), "large": (4, 4)}
_CURVE_THRESHOLDS = np.arange(1, 100) / 100


@dataclass(frozen=True)
class PapersScores:
    """Figures by the papers' protocol, to set beside theirs. This AP is more generous than COCO's.

    Attributes:
        threshold: that of the best F1 on these very frames. Precision, recall and F1 are means over the classes there.
    """

    box_ap: float
    box_ap50: float
    mask_ap: float | None
    mask_ap50: float | None
    threshold: float
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class GroupScores(Scores):
    """The scores of some frames or targets. `papers` is None where `box_ap` is."""

    papers: PapersScores | None


@dataclass(frozen=True)
class Curve:
    """Precision, recall and F1 at each threshold, up to the last that any detection reaches."""

    threshold: list[float]
    precision: list[float]
    recall: list[float]
    f1: list[float]


@dataclass(frozen=True)
class Analysis(GroupScores):
    """All that `irdrone eval` finds. The inherited scores are those of the whole set.

    Attributes:
        pixels: None unless labels and detections all have masks.
        by_size: by the square root of a box's area in pixels. COCO's `small` is under 32, and `large` 96 or more.
        by_class: each of the model's classes, in its order.
        by_background: empty where the layout tells none apart.
        curves: for each class that has a target.
        confusion: counts by true class (rows) and reported class (columns) at the default threshold, in the order of
            `by_class`. The last row and column are the background.
        worst_misses: the targets that drew the least confidence, largest first.
        worst_false_alarms: the most confident ones.
        video: tracks and alerts; None unless the frames form clips.
    """

    pixels: PixelScores | None
    by_size: dict[str, GroupScores]
    by_class: dict[str, GroupScores]
    by_background: dict[str, GroupScores]
    curves: dict[str, Curve]
    confusion: list[list[int]]
    worst_misses: list[Mistake]
    worst_false_alarms: list[Mistake]
    video: VideoScores | None = None


def analyse(
    results: Iterable[tuple[Sample, Detections]],
    classes: Sequence[str],
    threshold: float,
    backgrounds: Mapping[str, str],
) -> tuple[Analysis, Mistakes]:
    """Analyse frames as they come, keeping few. The second result holds what is needed to draw the worst mistakes.

    Args:
        results: samples and their detections, down to a low confidence. The class ids of both index `classes`.
        backgrounds: for each sample's name, or empty.
    """
    pixels, mistakes, scenes = PixelSums(), Mistakes(len(classes)), []

    def observed() -> Iterator[tuple[Sample, Detections]]:
        for sample, found in results:
            kept = found.confidence >= threshold
            paired = pair(found.xyxy[kept], found.class_id[kept], sample.labels)
            pixels.add(sample, found, paired)
            mistakes.add(sample, found, paired)
            scenes.append(backgrounds.get(sample.name))
            yield sample, found

    ledger = record(observed(), papers=True)
    scene_of = np.array(scenes, object)
    scene_names = sorted(filter(None, set(scenes)), key=natural_order)
    analysis = Analysis(
        **vars(_group(ledger, threshold)),
        pixels=pixels.result(),
        by_size={name: _group(ledger.of_sizes(*span), threshold) for name, span in _SIZES.items()},
        by_class={name: _group(ledger.of_class(index), threshold) for index, name in enumerate(classes)},
        by_background={name: _group(ledger.of_frames(scene_of == name), threshold) for name in scene_names},
        curves={classes[one.targets["class_id"][0]]: _curve(one) for one in ledger.classes()},
        confusion=mistakes.confusion.tolist(),
        worst_misses=[example.mistake for example in mistakes.misses.examples()],
        worst_false_alarms=[example.mistake for example in mistakes.false_alarms.examples()],
    )
    return analysis, mistakes


def _group(ledger: Ledger, threshold: float) -> GroupScores:
    papers = None
    if box := ledger.mean_ap("papers_box", papers_ap.average_precision):
        mask_ap, mask_ap50 = ledger.mean_ap("papers_mask", papers_ap.average_precision) or (None, None)
        point = papers_ap.best_point([one.tally("papers_box") for one in ledger.classes()])
        papers = PapersScores(*box, mask_ap, mask_ap50, *point)
    return GroupScores(**vars(summarise(ledger, threshold)), papers=papers)


def _curve(ledger: Ledger) -> Curve:
    tally = ledger.tally()
    highest = np.concatenate([tally.hits, tally.false_positives]).max(initial=0)
    thresholds = _CURVE_THRESHOLDS[_CURVE_THRESHOLDS.astype(highest.dtype) <= highest]
    return Curve(thresholds.tolist(), *tally.curves(thresholds).round(4).tolist())
