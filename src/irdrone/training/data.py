"""Gathering the frames that a run trains and validates on."""

import json
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from itertools import chain, groupby, islice
from pathlib import Path

import numpy as np

from irdrone.core.card import ModelCard
from irdrone.core.console import tracked
from irdrone.core.errors import InputError, UsageError
from irdrone.core.input_rule import InputRule
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import map_classes, merge, open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import Sample
from irdrone.evaluation.playback import residuals
from irdrone.media.sources import find_sources, is_clip, is_video, read_frames

_VALIDATION_FRAMES = 100, 600  # Within these limits, as many as hold the pixels below.
_VALIDATION_PIXELS = 200e6
_NEGATIVE_VIDEO_STRIDE = 10


class FrameStore:
    """Frames after the input rule, in a nameless file in `folder` that vanishes with the process.

    The operating system keeps as much of it in memory as fits.

    Attributes:
        checksum: of all pixels, so that a resumed run can tell that its data is the same.
    """

    def __init__(self, frames: Iterable[tuple[Sample, np.ndarray]], rule: InputRule, folder: Path) -> None:
        samples: list[Sample] = []
        self._starts = [0]
        self._shapes: list[tuple[int, ...]] = []
        self.checksum = 0
        with tempfile.TemporaryFile(dir=folder) as file:
            for sample, pixels in frames:
                levels = rule(pixels)
                file.write(levels.data)
                self.checksum = zlib.crc32(levels.data, self.checksum)
                self._starts.append(self._starts[-1] + levels.size)
                self._shapes.append(levels.shape)
                samples.append(sample)
            file.flush()
            self._bytes = np.asarray(np.memmap(file, np.uint8, "r")) if samples else np.zeros(0, np.uint8)
        self.samples: Sequence[Sample] = samples

    def __getitem__(self, index: int) -> np.ndarray:
        """(H, W) uint8, or (H, W, 3) where the rule kept colour; read-only."""
        return self._bytes[self._starts[index] : self._starts[index + 1]].reshape(self._shapes[index])


@dataclass(frozen=True)
class TrainingData:
    """A store of `labelled` training frames, then target-free ones up to `trainable`, then the validation frames.

    Attributes:
        set_sizes: how many of the labelled frames each dataset gave.
        residuals: by their index in the store, those of the frames whose scene is known from the frames before them.
    """

    store: FrameStore
    classes: tuple[str, ...]
    labelled: int
    trainable: int
    set_sizes: tuple[int, ...]
    residuals: Mapping[int, np.ndarray]
    notes: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()

    def validation_frames(self) -> Iterator[tuple[Sample, np.ndarray, np.ndarray | None]]:
        """Each frame alone, and once more with its residual if it has one."""
        for index in range(self.trainable, len(self.store.samples)):
            yield self.store.samples[index], self.store[index], None
            if index in self.residuals:
                yield self.store.samples[index], self.store[index], self.residuals[index]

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
    card: ModelCard,
    cache: Path,
) -> TrainingData:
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
                (height, width), index = frame.pixels.shape[:2], frame.index if is_video(path) else None
                yield Sample(path.name, path, width, height, frame=index), frame.pixels
        yield from load_frames(val)

    rule = card.input_rule
    store = FrameStore(tracked(frames(), len(parts.train) + len(empty) + len(val), "loading"), rule, cache)
    first_val = len(store.samples) - len(val)
    thinning = [f"validating on {len(val)} of the val frames, evenly spread"] if len(val) < len(parts.val) else []
    notes = [*dataset.notes, parts.note, *thinning]

    known: dict[int, np.ndarray] = {}
    if card.channels > 1:
        # No held-out frame reaches a training frame's memory, and no test frame any.
        wanted = {sample: index for index, sample in enumerate(map(_place, store.samples))}
        played = chain(
            residuals(parts.train, rule, barred=(*parts.val, *parts.test)),
            residuals((*parts.train, *parts.val), rule, barred=parts.test, only=val),
            residuals([it for it in store.samples[len(parts.train) : first_val] if not _is_page(it)], rule),
        )
        kept = FrameStore(tracked(played, len(store.samples), "remembering scenes"), rule, cache)
        known = {wanted[_place(sample)]: kept[index] for index, sample in enumerate(kept.samples)}
        notes.append(f"{len(known)} of {len(store.samples)} frames have a real residual; the others get made-up ones")

    sets = groupby(parts.train, lambda sample: sample.name.partition("/")[0] if len(opened) > 1 else "")
    sizes, fingerprints = tuple(len(list(it)) for _, it in sets), tuple(one.fingerprint() for one in opened)
    return TrainingData(store, dataset.classes, len(parts.train), first_val, sizes, known, tuple(notes), fingerprints)


def _is_page(sample: Sample) -> bool:
    return sample.frame is None and is_clip(sample.path)


def _place(sample: Sample) -> tuple[str, Path, int | None]:
    return sample.name, sample.path, sample.frame


def _thinned(samples: Sequence[Sample]) -> list[Sample]:
    """Frames with and without labels are thinned apart, so that neither kind is lost."""
    affordable = _VALIDATION_PIXELS / np.mean([sample.width * sample.height for sample in samples])
    stride = -(-len(samples) // int(np.clip(affordable, *_VALIDATION_FRAMES)))
    kinds = ([sample.name for sample in samples if bool(sample.labels) == kind] for kind in (True, False))
    kept = {name for names in kinds for name in names[::stride]}
    return [sample for sample in samples if sample.name in kept]
