"""Dealing frames out to parts of given shares, so that frames which belong together stay together."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from irdrone.core.errors import InputError
from irdrone.curation.similarity import join_similar
from irdrone.datasets.readers.names import natural_order
from irdrone.datasets.records import Sample

# The first keeps clear of what `data check` calls a leak. The second only just does, and makes smaller groups.
_JOIN_CORRELATIONS = (0.85, 0.94)
# The least that a part may get of its share: to be content with a grouping, and to accept it at all.
FAIR, _BEARABLE = 0.4, 0.1


def deal_groups(
    samples: Sequence[Sample], signatures: np.ndarray | None, shares: np.ndarray, seed: int
) -> tuple[np.ndarray, str]:
    """Each sample's index into `shares`, by the strictest grouping that fills every part, and that grouping in words.

    Args:
        signatures: None to group by recording alone.
    """
    fallback = None
    for groups, how in _groupings(samples, signatures):
        dealt = _deal(samples, groups, shares, seed)
        if fill(dealt, shares) >= FAIR:
            return dealt, how
        if fallback is None and fill(dealt, shares) >= _BEARABLE:
            fallback = dealt, how
    if fallback is None:
        raise InputError(
            f"these {len(samples)} frames come from too few separate views or recordings to fill {len(shares)} parts; "
            "add more, or accept some leakage with --by time"
        )
    return fallback


def deal_stretches(samples: Sequence[Sample], shares: np.ndarray) -> np.ndarray:
    """Cut each recording, or each folder of stills in order of name, into one stretch per share."""
    runs = defaultdict(list)
    for index in sorted(range(len(samples)), key=lambda index: natural_order(samples[index].name)):
        runs[samples[index].recording or samples[index].path.parent].append(index)
    dealt = np.zeros(len(samples), int)
    for run in runs.values():
        dealt[run] = np.searchsorted(np.cumsum(shares), (np.arange(len(run)) + 0.5) / len(run))
    if not fill(dealt, shares):
        raise InputError(f"the recordings or folders are too short to cut into {len(shares)} parts")
    return dealt


def fill(dealt: np.ndarray, shares: np.ndarray) -> float:
    """How much of its share the poorest part got."""
    return float((np.bincount(dealt, minlength=len(shares)) / max(len(dealt), 1) / shares).min())


def _groupings(samples: Sequence[Sample], signatures: np.ndarray | None) -> Iterator[tuple[np.ndarray, str]]:
    """Group numbers for the samples, strictest first."""
    keys = [f"clip {sample.recording}" if sample.recording else f"still {sample.name}" for sample in samples]
    recordings = np.unique(keys, return_inverse=True)[1]
    recorded = any(sample.recording for sample in samples)
    if signatures is not None:
        for threshold in _JOIN_CORRELATIONS:
            how = f"{'recordings and ' * recorded}frames that correlate above {threshold} stay together"
            yield join_similar(signatures, recordings, threshold), how
    if recorded:
        yield recordings, "recordings stay together"


def _deal(samples: Sequence[Sample], groups: np.ndarray, shares: np.ndarray, seed: int) -> np.ndarray:
    """Give each group to the part where it least unbalances the frames, the empty frames and the classes."""
    groups = np.unique(groups, return_inverse=True)[1]
    count = len(np.unique(groups))
    classes = max((label.class_id + 1 for sample in samples for label in sample.labels), default=0)
    content = np.zeros((count, 1 + classes))
    for sample, group in zip(samples, groups, strict=True):
        content[group, list({label.class_id + 1 for label in sample.labels}) or 0] += 1
    content /= np.maximum(content.sum(0), 1)
    # The number of frames weighs as much as all the kinds of content together.
    content = np.column_stack([np.bincount(groups) / len(groups), content / content.shape[1] ** 0.5])

    # Large groups go first and small ones even the parts out. The noise lets the seed reach the large ones too.
    order = np.argsort(-content[:, 0] * np.random.default_rng(seed).lognormal(0, 0.7, count))
    held, part_of = np.zeros((len(shares), content.shape[1])), np.zeros(count, int)
    for position, group in enumerate(order):
        cost = (2 * held + content[group]) @ content[group] / shares  # The growth of Σ (held - share)² / share.
        starved = held[:, 0] == 0
        if starved.sum() >= count - position:
            cost[~starved] = np.inf
        part_of[group] = cost.argmin()
        held[part_of[group]] += content[group]
    return part_of[groups]
