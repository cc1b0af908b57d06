"""The headline figures for one set of detections. This module knows no model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

import numpy as np

from irdrone.core.detections import Detections
from irdrone.datasets.records import Sample
from irdrone.evaluation.coco_ap import average_precision
from irdrone.evaluation.ledger import Ledger, record
from irdrone.evaluation.matching import OperatingPoint


@dataclass(frozen=True)
class Scores:
    """Accuracy on a set of frames.

    Attributes:
        box_ap: COCO AP50-95; None, like the other APs, where labels are absent or loose.
        mask_ap: the same for masks; None unless labels and detections all have them.
        default: precision and recall at the model's threshold.
        best: the same at the threshold of best F1 on these very frames, which flatters.
    """

    frames: int
    targets: int
    box_ap: float | None
    box_ap50: float | None
    mask_ap: float | None
    mask_ap50: float | None
    default: OperatingPoint
    best: OperatingPoint

    @property
    def merit(self) -> float:
        """The one figure that training selects by: the mean of box and mask AP, or F1 where there is no AP."""
        aps = [ap for ap in (self.box_ap, self.mask_ap) if ap is not None]
        return sum(aps) / len(aps) if aps else self.best.f1

    def headline(self) -> dict[str, float]:
        """The figures that a training run records, at the threshold of best F1."""
        figures = {"frames": self.frames, "box_ap": self.box_ap, "mask_ap": self.mask_ap, **asdict(self.best)}
        return {name: round(value, 4) for name, value in {**figures, "merit": self.merit}.items() if value is not None}


@dataclass(frozen=True)
class MixedScores(Scores):
    """For frames of which some have loose labels. The APs cover the others, so F1 counts in the merit too."""

    @property
    def merit(self) -> float:
        return (super().merit + self.best.f1) / 2


def score(results: Iterable[tuple[Sample, Detections]], threshold: float) -> Scores:
    """Score samples and their detections, which use the same class ids."""
    ledger = record(results)
    whole, tight = summarise(ledger, threshold), ledger.targets["box"]
    if tight.all() or not tight.any():
        return whole
    part = summarise(ledger.of_frames(~np.isin(np.arange(ledger.frames), ledger.targets["frame"][~tight])), threshold)
    return MixedScores(**vars(part) | {name: vars(whole)[name] for name in ("frames", "targets", "default", "best")})


def summarise(ledger: Ledger, threshold: float) -> Scores:
    box_ap, box_ap50 = ledger.mean_ap("box", average_precision) or (None, None)
    mask_ap, mask_ap50 = ledger.mean_ap("mask", average_precision) or (None, None)
    tally = ledger.tally()
    return Scores(tally.frames, tally.targets, box_ap, box_ap50, mask_ap, mask_ap50, tally.at(threshold), tally.best())
