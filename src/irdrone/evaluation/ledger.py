"""What is kept of scored frames: a few bytes for each detection and target, and no box, mask or pixel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.datasets.records import Sample
from irdrone.evaluation import coco_ap, papers_ap
from irdrone.evaluation.matching import AP_IOUS, FALSE, IGNORED, Tally, label_boxes, pair

SIZE_EDGES_PX = (8, 16, 32, 96)  # Of the square root of a box's area. A size class is an index between them.
_BATCH = 64

# Each column of outcomes, with the rule that fills it and whether that compares masks.
_COCO = {"box": (coco_ap.pair_frames, False), "mask": (coco_ap.pair_frames, True)}
_PAPERS = {"papers_box": (papers_ap.pair_frames, False), "papers_mask": (papers_ap.pair_frames, True)}
_Rules = dict[str, tuple[Callable[[Sequence[tuple[Sample, Detections]], bool], list[np.ndarray]], bool]]
_ROW = [("frame", np.int32), ("class_id", np.int16), ("size", np.int8)]


@dataclass(frozen=True)
class Ledger:
    """Two tables, from which the figures of any class, size or set of frames follow.

    Attributes:
        detections: in falling `confidence`, each with its `frame`, `class_id` and `size`, and its outcomes: `point` by
            `matching.pair`, and a column for each kind of AP with one outcome per IoU. An outcome is `FALSE`,
            `IGNORED`, or the size class of the target that was hit.
        targets: each with its `frame`, `class_id` and `size`, and whether its frame was scored by `box` and `mask`.
    """

    frames: int
    detections: np.ndarray
    targets: np.ndarray

    def of_class(self, class_id: int) -> "Ledger":
        return Ledger(self.frames, *(rows[rows["class_id"] == class_id] for rows in (self.detections, self.targets)))

    def of_frames(self, chosen: np.ndarray) -> "Ledger":
        """`chosen` has a boolean for each frame that was recorded."""
        return Ledger(int(chosen.sum()), *(rows[chosen[rows["frame"]]] for rows in (self.detections, self.targets)))

    def of_sizes(self, first: int, last: int) -> "Ledger":
        """As in COCO, a hit has the size of its target, and a false positive its own."""
        detections = self.detections.copy()
        for column in set(detections.dtype.names or ()) & {"point", *_COCO, *_PAPERS}:
            outcomes = detections[column]
            sizes = np.where(outcomes == FALSE, detections["size"][:, None], outcomes)
            outcomes[(sizes < first) | (sizes > last)] = IGNORED
        sizes = self.targets["size"]
        return replace(self, detections=detections, targets=self.targets[(sizes >= first) & (sizes <= last)])

    def classes(self) -> list["Ledger"]:
        """One for each class that has a target."""
        return [self.of_class(class_id) for class_id in np.unique(self.targets["class_id"])]

    def tally(self, column: str = "point") -> Tally:
        """Hits and false positives at an IoU of 0.5."""
        confidence, outcome = self.detections["confidence"], self.detections[column][:, 0]
        return Tally(confidence[outcome >= 0], confidence[outcome == FALSE], len(self.targets), self.frames)

    def mean_ap(self, column: str, integrate: Callable[[np.ndarray, int], float]) -> tuple[float, float] | None:
        """AP50-95 and AP50 as means over the classes, or None unless there are targets and all could be scored."""
        if not (len(self.targets) and self.targets[column.removeprefix("papers_")].all()):
            return None
        table = [
            [integrate(outcomes[outcomes != IGNORED] >= 0, len(one.targets)) for outcomes in one.detections[column].T]
            for one in self.classes()
        ]
        return float(np.mean(table)), float(np.mean(table, 0)[0])


def record(results: Iterable[tuple[Sample, Detections]], papers: bool = False) -> Ledger:
    """Pair each frame's detections with its labels, which use the same class ids; with `papers`, by their rule too."""
    rules: _Rules = {**_COCO, **_PAPERS} if papers else {**_COCO}
    remaining, frames, batches = iter(results), 0, []
    while batch := list(islice(remaining, _BATCH)):
        batches.append((_detection_rows(batch, frames, rules), _target_rows(batch, frames)))
        frames += len(batch)
    detections, targets = (np.concatenate(rows) for rows in zip(*batches, strict=True))
    batches.clear()
    return Ledger(frames, detections[np.argsort(-detections["confidence"], kind="stable")], targets)


def scorable(sample: Sample, found: Detections, masks: bool) -> bool:
    """Whether overlap means anything in this frame: no target is loose and, for masks, both sides have them."""
    targets = [label for label in sample.labels if not label.crowd]
    outlined = found.mask_crops is not None and all(label.mask for label in targets)
    return not any(label.loose for label in targets) and (outlined or not masks)


def _detection_rows(batch: Sequence[tuple[Sample, Detections]], first: int, rules: _Rules) -> np.ndarray:
    outcomes = [("point", np.int8, 1), *((column, np.int8, len(AP_IOUS)) for column in rules)]
    layout = np.dtype([*_ROW, ("confidence", np.float32), *outcomes])
    tables = [np.full(len(found), IGNORED, layout) for _, found in batch]
    for frame, (rows, (sample, found)) in enumerate(zip(tables, batch, strict=True), first):
        rows["frame"], rows["class_id"], rows["confidence"] = frame, found.class_id, found.confidence
        rows["size"] = size_classes(found.xyxy)
        rows["point"] = _outcomes(pair(found.xyxy, found.class_id, sample.labels), sample)[:, None]
    for column, (pair_frames, masks) in rules.items():
        chosen = [index for index, (sample, found) in enumerate(batch) if scorable(sample, found, masks)]
        frames = [(_outlined(batch[index][0]) if masks else batch[index][0], batch[index][1]) for index in chosen]
        for index, (sample, _), paired in zip(chosen, frames, pair_frames(frames, masks), strict=True):
            if column in _PAPERS:  # That rule knows no crowds, so it borrows ours.
                paired[(paired == FALSE) & (tables[index]["point"] == IGNORED)] = IGNORED
            tables[index][column] = _outcomes(paired, sample)
    return np.concatenate(tables)


def _target_rows(batch: Sequence[tuple[Sample, Detections]], first: int) -> np.ndarray:
    rows = []
    for frame, (sample, found) in enumerate(batch, first):
        kinds = scorable(sample, found, masks=False), scorable(sample, found, masks=True)
        sizes = zip(sample.labels, size_classes(label_boxes(sample.labels)), strict=True)
        rows += [(frame, label.class_id, size, *kinds) for label, size in sizes if not label.crowd]
    return np.array(rows, [*_ROW, ("box", bool), ("mask", bool)])


def _outlined(sample: Sample) -> Sample:
    return replace(sample, labels=tuple(label for label in sample.labels if label.mask))


def _outcomes(paired: np.ndarray, sample: Sample) -> np.ndarray:
    """Label indices become size classes. `IGNORED` and `FALSE`, being -2 and -1, index themselves."""
    return np.append(size_classes(label_boxes(sample.labels)), [IGNORED, FALSE])[paired]


def size_classes(xyxy: np.ndarray) -> np.ndarray:
    # Rounded, so that a 32 px box stays one after a format has stored it as fractions of the frame.
    return np.searchsorted(SIZE_EDGES_PX, np.sqrt(boxes.areas(xyxy)).round(2), side="right")
