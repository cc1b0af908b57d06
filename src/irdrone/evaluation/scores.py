"""All the figures for one set of detections. This module knows no model."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from irdrone.core.detections import Detections
from irdrone.datasets.records import Sample
from irdrone.evaluation.coco_ap import average_precision
from irdrone.evaluation.matching import OperatingPoint, Tally, match

SCORING_CONF = 0.01  # AP needs the whole precision-recall curve.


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


def score(samples: Sequence[Sample], found: Sequence[Detections], threshold: float) -> Scores:
    """Score one `Detections` per sample. Both use the same class ids."""
    pairs = zip(samples, found, strict=True)
    outcome = np.concatenate([match(item.xyxy, item.class_id, sample.labels) for sample, item in pairs])
    confidence = np.concatenate([item.confidence for item in found])
    targets = [label for sample in samples for label in sample.labels if not label.crowd]
    tally = Tally(confidence[outcome == 1], confidence[outcome == 0], len(targets), len(samples))

    tight = bool(targets) and not any(label.loose for label in targets)
    outlined = tight and all(label.mask for label in targets) and found[0].mask_crops is not None
    box_ap, box_ap50 = average_precision(samples, found, masks=False) if tight else (None, None)
    mask_ap, mask_ap50 = average_precision(samples, found, masks=True) if outlined else (None, None)
    return Scores(len(samples), len(targets), box_ap, box_ap50, mask_ap, mask_ap50, tally.at(threshold), tally.best())
