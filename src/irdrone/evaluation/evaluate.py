"""Scoring a detector on a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from irdrone.core.card import ModelCard
from irdrone.core.console import say, tracked
from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import PARTS, Dataset, Sample
from irdrone.evaluation.scores import SCORING_CONF, Scores, score
from irdrone.inference import scout
from irdrone.inference.detector import Detector
from irdrone.inference.stages import Runtime


def evaluate(
    data: str | Path,
    detector: Detector | str | Path | None = None,
    *,
    split: str | Path | None = None,
    part: str | None = None,
    class_map: Mapping[str, str | None] | None = None,
) -> Scores:
    """Score a detector or a model (by default the bundled one) on a dataset.

    Classes are paired by name. Labelled objects of a class that the model lacks are background, so a drone reported
    on a bird is a false positive; so is a detection of a class that the dataset lacks.

    Args:
        split: a CSV file that replaces the dataset's own split.
        part: `train`, `val`, `test` or `all`; by default the held-out part. Where there is none, everything, or the
            validation slice if the model was trained on this dataset.
    """
    if part not in (None, "all", *PARTS):
        raise UsageError(f"the part is train, val, test or all, not {part!r}")
    detector = detector if isinstance(detector, Detector) else Detector(detector)
    dataset = open_dataset(data, split, class_map)
    for note in dataset.notes:
        say(note)
    samples = _in_model_classes(_choose(dataset, part, detector.card), dataset.classes, detector.card.classes)
    frames = tracked(load_frames(samples), len(samples), "scoring")
    return score_frames(detector.runtime, frames, detector.conf)


def score_frames(runtime: Runtime, frames: Iterable[tuple[Sample, np.ndarray]], threshold: float) -> Scores:
    """Score a model on samples, whose class ids are the model's, and their pixels."""
    samples: list[Sample] = []
    found: list[Detections] = []
    for sample, pixels in frames:
        samples.append(sample)
        found.append(scout.detect(runtime, runtime.card.input_rule(pixels), min(SCORING_CONF, threshold)))
    return score(samples, found, threshold)


def _choose(dataset: Dataset, part: str | None, card: ModelCard) -> Sequence[Sample]:
    parts = partition(dataset)
    if part is None:
        published = {sample.part for sample in dataset.samples} & {"val", "test"}
        learned = dataset.fingerprint() in card.training.get("datasets", ())
        part = "test" if parts.test else "val" if published or learned else "all"
    samples = dataset.samples if part == "all" else getattr(parts, part)
    if not samples:
        raise UsageError(f"{dataset.root}: has no {part} frames ({parts.note})")
    say(f"scoring {part}: {len(samples)} of {len(dataset.samples)} frames")
    return samples


def _in_model_classes(samples: Sequence[Sample], theirs: Sequence[str], ours: Sequence[str]) -> list[Sample]:
    labelled = {theirs[label.class_id] for sample in samples for label in sample.labels}
    if labelled and not set(theirs) & set(ours):
        raise UsageError(
            f"the model knows {', '.join(ours)} and the labels are {', '.join(theirs)}; pair them with "
            f"--class-map {theirs[0]}={ours[0]}, or make a class background with --class-map {theirs[0]}="
        )
    if unknown := sorted(labelled - set(ours)):
        say(f"counted as background, being no class of the model's: {', '.join(unknown)}")
    ids = {index: ours.index(name) for index, name in enumerate(theirs) if name in ours}
    return [
        replace(
            sample, labels=tuple(replace(it, class_id=ids[it.class_id]) for it in sample.labels if it.class_id in ids)
        )
        for sample in samples
    ]
