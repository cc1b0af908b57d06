"""Which frames a run trains on, selects on and is scored on."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from irdrone.datasets.records import Dataset, Sample

VAL_SHARE_BESIDE_TEST = 0.06
VAL_SHARE_ALONE = 0.15
WANTED_VAL_FRAMES = 60  # A threshold chosen on fewer is mostly luck, so small sets give up a larger share.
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
    share = min(max(VAL_SHARE_BESIDE_TEST, WANTED_VAL_FRAMES / len(train)), VAL_SHARE_ALONE)
    chosen = _slice(train, share if held_out else VAL_SHARE_ALONE)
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
    groups = []
    recordings = defaultdict(list)
    for sample in sorted(samples, key=_time_order):
        if sample.recording is None and sample.frame is None:
            groups.append([sample])
        else:
            recordings[sample.recording or str(sample.path)].append(sample)
    # Neighbouring frames are near copies, so they stay on one side: a recording, or else one run of it.
    if sum(map(_has_target, recordings.values())) >= MIN_RECORDINGS:
        return _whole_groups([*groups, *recordings.values()], share)
    chosen = _whole_groups(groups, share)
    for frames in recordings.values():
        chosen |= _run(frames, share)
    held_out = [sample for sample in samples if sample.name in chosen]
    targets = [[sample] for sample in samples if _has_target([sample])]
    # Targets too few for any recording to spare one are shared out singly.
    if not _has_target(held_out):
        chosen |= _whole_groups(targets, share)
    return chosen or _whole_groups([[sample] for sample in samples], share)


def _whole_groups(groups: list[list[Sample]], share: float) -> set[str]:
    if len(groups) < 2:
        return set()
    groups = sorted(groups, key=lambda group: _rank(group[0]))
    wanted = max(1, round(sum(map(len, groups)) * share))
    labelled = [group for group in groups if _has_target(group)]
    # Both sides need a target. Where only one group has any, training needs it more.
    kept = labelled[-1] if labelled else groups[-1]
    first = min(labelled[:-1], key=lambda group: len(group) > 2 * wanted, default=[])
    chosen = {sample.name for sample in first}
    for group in groups:
        if group is not kept and group is not first and len(chosen) + len(group) / 2 <= wanted:
            chosen.update(sample.name for sample in group)
    return chosen or {sample.name for sample in min((group for group in groups if group is not kept), key=len)}


def _run(frames: list[Sample], share: float) -> set[str]:
    """The run of a recording whose share of the targets is fairest. At an end, it borders on training only once."""
    if len(frames) < 2:
        return set()
    length = max(1, round(len(frames) * share))
    before = [0, *accumulate(_has_target([frame]) for frame in frames)]
    wanted = max(1, round(before[-1] * share)) if before[-1] > 1 else 0

    def unfairness(start: int) -> tuple[bool, int]:
        targets = before[start + length] - before[start]
        return targets == before[-1] or (wanted > 0 and targets == 0), abs(targets - wanted)

    start = min(reversed(range(len(frames) - length + 1)), key=unfairness)
    return {frame.name for frame in frames[start : start + length]}


def _time_order(sample: Sample) -> tuple[int, int, str]:
    # Shorter names first, so that 9.jpg comes before 10.jpg.
    return sample.frame or 0, len(sample.name), sample.name


def _has_target(samples: Sequence[Sample]) -> bool:
    return any(not label.crowd for sample in samples for label in sample.labels)


def _rank(sample: Sample) -> bytes:
    return hashlib.sha256(sample.name.encode(errors="surrogateescape")).digest()
