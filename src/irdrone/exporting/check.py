"""Comparing what an export finds with what its source finds."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.errors import ExportError, UsageError
from irdrone.core.input_rule import RESIDUAL_ZERO
from irdrone.datasets.records import Label, Sample
from irdrone.datasets.synthetic import scene
from irdrone.evaluation.coco_ap import SCORING_CONF
from irdrone.evaluation.ledger import SIZE_EDGES_PX, Ledger, record
from irdrone.evaluation.scores import score
from irdrone.evaluation.tables import Table, figures
from irdrone.exporting.calibration import as_if_moving
from irdrone.inference.families import detect_levels
from irdrone.inference.stages import Runtime

AP_BUDGET, RECALL_BUDGET = 0.01, 0.03
SCENES = 16
_SIZES = [f"{low}-{high}" for low, high in pairwise((0, *SIZE_EDGES_PX))] + [f"{SIZE_EDGES_PX[-1]}+"]
_FEWEST_REFERENCES, _MOST_MOVERS = 20, 8
_LEEWAY = 0.75  # A detection on the threshold may fall a little short of it on the other side, and still agree.

_Results = Sequence[tuple[Sample, Detections]]


@dataclass(frozen=True)
class Budget:
    """What an export may lose: of `Scores.merit`, and of each size's targets, rounded up to a whole target."""

    ap: float = AP_BUDGET
    recall: float = RECALL_BUDGET

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 0 <= value <= 1:
                raise UsageError(f"the {name} budget must be from 0 to 1, not {value}")


class Row(NamedTuple):
    """One figure of both models over some targets, and how far the export's may fall below the source's."""

    name: str
    targets: int
    source: float
    export: float
    allowed: float

    @property
    def fails(self) -> bool:
        return self.source - self.export > self.allowed + 1e-9


@dataclass(frozen=True)
class Check:
    """How an export compares with its source.

    Attributes:
        frames: what both were run on, in words.
        labelled: whether the rows measure accuracy. If not, they measure agreement with the source.
    """

    frames: str
    labelled: bool
    rows: list[Row]

    def table(self) -> Table:
        header = ["Accuracy" if self.labelled else "Agreement", "targets", "source", "export", "may lose"]
        return Table(header, [[row.name, str(row.targets), *figures(*row[2:])] for row in self.rows])

    def require(self) -> None:
        """Raise `ExportError` unless every row is within its budget."""
        losses = [
            f"{row.name} falls from {row.source:.3f} to {row.export:.3f} and may lose {row.allowed:.3f}"
            for row in self.rows
            if row.fails
        ]
        if losses:
            raise ExportError(f"nothing was written, because on {self.frames} {'; '.join(losses)}")


def synthetic_frames() -> Iterator[tuple[Sample, np.ndarray]]:
    """Scenes with drones of many sizes. They get no labels, since the model may have learned something else."""
    for seed in range(SCENES):
        yield Sample(f"scene {seed}", Path(), 480, 384), scene(seed, 8, 480, 384, (6, 56))[0]


def compare(
    source: Runtime, export: Runtime, frames: Iterable[tuple[Sample, np.ndarray]], words: str, budget: Budget
) -> Check:
    """By the frames' labels; or by agreement where the source hits none, as then any export would equal it."""
    card, before, after = source.card, [], []
    in_video: tuple[list[tuple[Sample, Detections]], ...] = [], []
    for sample, pixels in frames:
        levels, conf = card.input_rule(pixels), min(SCORING_CONF, card.threshold)
        before.append((sample, detect_levels(source, levels, conf)))
        after.append((sample, detect_levels(export, levels, conf)))
        if card.channels > 1:
            residual = _residual_of(levels, before[-1][1].xyxy[:_MOST_MOVERS])
            for runtime, results in zip((source, export), in_video, strict=True):
                results.append((sample, detect_levels(runtime, levels, conf, residual)))
    video = []
    if card.channels > 1:
        own, kept = (record(_labelled_by(in_video[0], results, card.threshold)) for results in in_video)
        video = [_row("kept in video", own, kept, _LEEWAY * card.threshold, budget)] if len(own.targets) else []
    rows = _recalls(record(before), record(after), card.threshold, budget)
    if not any(row.source for row in rows):
        return Check(words, False, _agreement(before, after, card.threshold, budget, words) + video)
    theirs, ours = score(before, card.threshold), score(after, card.threshold)
    name = "F1" if theirs.box_ap is None else "AP"
    return Check(words, True, [*rows, *video, Row(name, theirs.targets, theirs.merit, ours.merit, budget.ap)])


def _residual_of(levels: np.ndarray, xyxy: np.ndarray) -> np.ndarray:
    """A made-up residual in which these whole-pixel boxes have moved."""
    moving, residual = as_if_moving(levels), np.full_like(levels, RESIDUAL_ZERO)
    for left, top, right, bottom in xyxy.astype(int).tolist():
        residual[top:bottom, left:right] = moving[top:bottom, left:right]
    return residual


def _agreement(before: _Results, after: _Results, threshold: float, budget: Budget, words: str) -> list[Row]:
    """Each side's confident detections are the other's labels. A timid model's best few stand in for those."""
    confidence = np.sort(np.concatenate([found.confidence for _, found in before]))
    if not len(confidence):
        raise ExportError(f"the model finds nothing on {words}, so no export can be checked; give data that it knows")
    bar = min(threshold, float(confidence[-_FEWEST_REFERENCES:][0]))
    kept, own = record(_labelled_by(before, after, bar)), record(_labelled_by(before, before, bar))
    rows = _recalls(own, kept, _LEEWAY * bar, budget)
    if before[0][1].mask_crops is not None:
        rows.append(_row("masks kept", own, kept, _LEEWAY * bar, budget, "mask"))
    back, own = record(_labelled_by(after, before, bar)), record(_labelled_by(after, after, bar))
    return rows + ([_row("also in the source", own, back, _LEEWAY * bar, budget)] if len(own.targets) else [])


def _labelled_by(judge: _Results, judged: _Results, bar: float) -> Iterator[tuple[Sample, Detections]]:
    for (sample, truth), (_, found) in zip(judge, judged, strict=True):
        labels = []
        for at in np.flatnonzero(truth.confidence >= bar):
            mask = truth.mask_crops[at].to_rle(truth.height, truth.width) if truth.mask_crops else None
            labels.append(Label(tuple(truth.xyxy[at].tolist()), int(truth.class_id[at]), mask))
        yield replace(sample, labels=tuple(labels)), found


def _recalls(before: Ledger, after: Ledger, threshold: float, budget: Budget) -> list[Row]:
    return [
        _row(f"recall at {_SIZES[size]} px", before.of_sizes(size, size), after.of_sizes(size, size), threshold, budget)
        for size in np.unique(before.targets["size"]).tolist()
    ]


def _row(name: str, before: Ledger, after: Ledger, threshold: float, budget: Budget, column: str = "point") -> Row:
    count = len(before.targets)
    source, export = (ledger.tally(column).at(threshold).recall for ledger in (before, after))
    return Row(name, count, source, export, math.ceil(round(budget.recall * count, 6)) / count)
