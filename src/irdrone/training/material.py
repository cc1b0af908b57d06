"""Gathering the frames that a run trains and validates on."""

import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from irdrone.core.console import tracked
from irdrone.core.errors import InputError, UsageError
from irdrone.core.input_rule import InputRule
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import map_classes, merge, open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import Sample
from irdrone.media.sources import find_sources, is_video, read_frames
from irdrone.training.frame_store import FrameStore

_VALIDATION_FRAMES = 100, 600  # Within these limits, as many as hold the pixels below.
_VALIDATION_PIXELS = 200e6
_NEGATIVE_VIDEO_STRIDE = 10


@dataclass(frozen=True)
class Material:
    """A store of `labelled` training frames, then target-free ones up to `trainable`, then the validation frames."""

    store: FrameStore
    classes: tuple[str, ...]
    labelled: int
    trainable: int
    notes: tuple[str, ...]
    fingerprints: tuple[str, ...]

    def validation_frames(self) -> Iterator[tuple[Sample, np.ndarray]]:
        return (
            (self.store.samples[index], self.store[index]) for index in range(self.trainable, len(self.store.samples))
        )

    def checksum(self) -> str:
        """Changes with any pixel, label or split, but not when the data is moved."""
        labels = [[astuple(label) for label in sample.labels] for sample in self.store.samples]
        text = json.dumps([self.classes, self.labelled, self.trainable, labels])
        return f"{zlib.crc32(text.encode(), self.store.checksum):08x}"


def gather(
    data: Sequence[Path],
    splits: Sequence[Path],
    class_map: Mapping[str, str | None],
    negatives: Sequence[Path],
    rule: InputRule,
    cache: Path,
) -> Material:
    """Decode all but the test frames into a file in `cache`. The Nth split file belongs to the Nth dataset."""
    if len(splits) > len(data):
        raise UsageError(f"{len(splits)} split files were given for {len(data)} datasets")
    paired = zip(data, [*splits, *[None] * len(data)], strict=False)
    opened = [open_dataset(path, split) for path, split in paired]
    dataset = map_classes(merge(opened), class_map)
    parts = partition(dataset)
    for name, samples in (("training", parts.train), ("validation", parts.val)):
        if all(label.crowd for sample in samples for label in sample.labels):
            raise InputError(f"{data[0]}: no {name} frame holds a labelled target ({parts.note})")
    val = _thinned(parts.val)
    empty = find_sources(negatives)
    barred = {sample.path for sample in (*parts.val, *parts.test, *(it for it in parts.train if it.labels))}
    if empty and (clashes := {path.resolve() for path in empty} & {path.resolve() for path in barred}):
        raise UsageError(f"{min(clashes)}: cannot be a negative, as the dataset labels it or holds it out")

    def frames() -> Iterator[tuple[Sample, np.ndarray]]:
        yield from load_frames(parts.train)
        for path in empty:
            stride = _NEGATIVE_VIDEO_STRIDE if is_video(path) else 1
            for frame in islice(read_frames(path), 0, None, stride):
                yield Sample(path.name, path, frame.pixels.shape[1], frame.pixels.shape[0]), frame.pixels
        yield from load_frames(val)

    store = FrameStore(tracked(frames(), len(parts.train) + len(empty) + len(val), "loading"), rule, cache)
    thinning = [f"validating on {len(val)} of the val frames, evenly spread"] if len(val) < len(parts.val) else []
    notes = (*dataset.notes, parts.note, *thinning)
    fingerprints = tuple(one.fingerprint() for one in opened)
    return Material(store, dataset.classes, len(parts.train), len(store.samples) - len(val), notes, fingerprints)


def _thinned(samples: Sequence[Sample]) -> list[Sample]:
    """Frames with and without labels are thinned apart, so that neither kind is lost."""
    affordable = _VALIDATION_PIXELS / np.mean([sample.width * sample.height for sample in samples])
    stride = -(-len(samples) // int(np.clip(affordable, *_VALIDATION_FRAMES)))
    kinds = ([sample.name for sample in samples if bool(sample.labels) == kind] for kind in (True, False))
    kept = {name for names in kinds for name in names[::stride]}
    return [sample for sample in samples if sample.name in kept]
