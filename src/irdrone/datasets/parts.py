"""Which frames a run trains on, selects on and is scored on."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from irdrone.datasets.records import Dataset, Sample

VAL_SHARE_BESIDE_TEST = 0.06
VAL_SHARE_ALONE = 0.15
# With fewer recordings than this, holding a whole one out would cost training too much of its variety.
MIN_RECORDINGS = 5


@dataclass(frozen=True)
class Parts:
    """Disjoint sets of samples, each in the dataset's order.

    Attributes:
        val: for choosing checkpoints and thresholds.
        test: never trained or selected on; empty where the dataset holds nothing out.
        note: one line on how they were chosen.
    """

    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    note: str


def partition(dataset: Dataset) -> Parts:
    """Split a dataset for training, the same way whatever the seed or the order of its samples.

    Published train, val and test parts are kept. A lone held-out part, whatever its name, is what people report
    on, so it becomes `test`, and `val` is a slice of the training frames. Frames with no part count as training frames.
    """
    train, val, test = (
        tuple(sample for sample in dataset.samples if (sample.part or "train") == part)
        for part in ("train", "val", "test")
    )
    if dataset.partitioned or (val and test):
        return _described(train, val, test, "as given")
    held_out = val or test
    if not train:
        return _described((), (), held_out, "every frame is held out")
    chosen = _slice(train, VAL_SHARE_BESIDE_TEST if held_out else VAL_SHARE_ALONE)
    how = f"the given {'val' if val else 'test'} part is the test set" if held_out else "no held-out part is given"
    return _described(
        tuple(sample for sample in train if sample.name not in chosen),
        tuple(sample for sample in train if sample.name in chosen),
        held_out,
        f"{how}, and val is a slice of the training frames",
    )


def _described(train: tuple[Sample, ...], val: tuple[Sample, ...], test: tuple[Sample, ...], how: str) -> Parts:
    return Parts(train, val, test, f"{len(train)} train, {len(val)} val and {len(test)} test frames: {how}")


def _slice(samples: Sequence[Sample], share: float) -> set[str]:
    """The names of about `share` of the samples, never all of them."""
    groups = sorted(_groups(samples, share), key=lambda group: _rank(group[0]))
    if len(groups) < 2:
        return set()
    wanted = max(1, round(len(samples) * share))
    labelled = [group for group in groups if _has_target(group)]
    # Both sides need a target. Where only one group has any, training needs it more.
    kept = labelled[-1] if labelled else groups[-1]
    first = min(labelled[:-1], key=lambda group: len(group) > 2 * wanted, default=[])
    chosen = {sample.name for sample in first}
    for group in groups:
        if group is not kept and group is not first and len(chosen) + len(group) / 2 <= wanted:
            chosen.update(sample.name for sample in group)
    return chosen or {sample.name for sample in min((group for group in groups if group is not kept), key=len)}


def _groups(samples: Sequence[Sample], share: float) -> list[list[Sample]]:
    """Samples that stay on one side together, since neighbouring frames are near copies of each other."""
    groups = []
    recordings = defaultdict(list)
    for sample in sorted(samples, key=_time_order):
        if sample.recording is None and sample.frame is None:
            groups.append([sample])
        else:
            recordings[sample.recording or str(sample.path)].append(sample)
    if sum(map(_has_target, recordings.values())) >= MIN_RECORDINGS:
        return groups + list(recordings.values())
    for frames in recordings.values():
        groups += _runs(frames, max(1, round(len(frames) * share)))
    return groups


def _runs(frames: list[Sample], length: int) -> list[list[Sample]]:
    """Cut a recording into runs. One cut falls amid its targets, so that even a brief pass reaches both sides."""
    targets = [index for index, frame in enumerate(frames) if _has_target([frame])]
    offset = targets[len(targets) // 2] % length if targets else 0
    cuts = sorted({0, *range(offset, len(frames), length), len(frames)})
    return [frames[start:end] for start, end in pairwise(cuts)]


def _time_order(sample: Sample) -> tuple[int, int, str]:
    # Shorter names first, so that 9.jpg comes before 10.jpg.
    return sample.frame or 0, len(sample.name), sample.name


def _has_target(samples: Sequence[Sample]) -> bool:
    return any(not label.crowd for sample in samples for label in sample.labels)


def _rank(sample: Sample) -> bytes:
    return hashlib.sha256(sample.name.encode(errors="surrogateescape")).digest()
