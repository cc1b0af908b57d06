"""Scoring a detector on a dataset."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.card import ModelCard
from irdrone.core.console import say, tracked
from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.opening import open_dataset
from irdrone.datasets.parts import partition
from irdrone.datasets.records import PARTS, Dataset, Sample
from irdrone.evaluation.analysis import Analysis, analyse
from irdrone.evaluation.backgrounds import backgrounds
from irdrone.evaluation.coco_ap import SCORING_CONF
from irdrone.evaluation.papers_ap import PAPERS_CONF
from irdrone.evaluation.scores import Scores, score
from irdrone.evaluation.video import VideoSettings, score_video
from irdrone.inference.detector import Detector
from irdrone.inference.families import detect_levels
from irdrone.inference.pool import DetectorPool, in_order, one_opencv_thread
from irdrone.inference.stages import Runtime
from irdrone.pipeline.track_files import DEFAULT_FPS


def evaluate(
    data: str | Path,
    detector: Detector | str | Path | None = None,
    *,
    split: str | Path | None = None,
    part: str | None = None,
    class_map: Mapping[str, str | None] | None = None,
    report: str | Path | None = None,
    alert_conf: float | None = None,
    motion: bool = True,
    fps: float | None = None,
    false_alerts_per_hour: float | None = None,
    **settings: Any,
) -> Analysis:
    """Score a detector or a model (by default the bundled one) on a dataset, and analyse its results.

    Classes are paired by name. Labelled objects of a class that the model lacks are background, so a drone reported
    on a bird is a false positive; so is a detection of a class that the dataset lacks.

    Args:
        split: a CSV file that replaces the dataset's own split.
        part: `train`, `val`, `test` or `all`; by default the held-out part. Where there is none, everything, or the
            validation slice if the model was trained on this dataset.
        report: an HTML file to write, with plots and pictures. It may replace an earlier report and nothing else.
        alert_conf: with `motion` and `fps`, as for `track`. Frames that form whole clips are also tracked through.
        false_alerts_per_hour: a budget, for which an `alert_conf` is chosen on these clips.
        settings: for a model, `Detector`'s `conf`, `runtime` and so on. A model is faster than a ready detector.
    """
    if part not in (None, "all", *PARTS):
        raise UsageError(f"the part is train, val, test or all, not {part!r}")
    tracking = VideoSettings(alert_conf, motion, DEFAULT_FPS if fps is None else fps, false_alerts_per_hour)
    pool = DetectorPool(detector, **settings)
    detector = pool.ready
    dataset = open_dataset(data, split, class_map)
    for note in dataset.notes:
        say(note)
    card, runtime = detector.card, detector.runtime
    part, chosen = _choose(dataset, part, card)
    samples = in_model_classes(chosen, dataset.classes, card.classes)
    if report is not None:
        from irdrone.evaluation.report import claim_report, write_report

        claim_report(Path(report), dataset.root)
    video = score_video(chosen, dataset, detector, tracking)

    def detect(frame: tuple[Sample, np.ndarray]) -> tuple[Sample, Detections]:
        conf = min(PAPERS_CONF, detector.conf)
        return frame[0], pool.run(lambda it, levels: detect_levels(it.runtime, levels, conf), card.input_rule(frame[1]))

    results = in_order(detect, tracked(load_frames(samples), len(samples), "scoring"), pool.count)
    with one_opencv_thread():
        analysis, mistakes = analyse(results, card.classes, detector.conf, backgrounds(dataset.samples))
    analysis = replace(analysis, video=video)
    if report is not None:
        split_note = f" of {Path(split).name}" if split else ""
        about = {"Model": f"{card.architecture}, run by {runtime.name}", "Data": dataset.root.name}
        about |= {"Part": part + split_note, "Training": card.commands[-1] if card.commands else "not recorded"}
        if card.training.keys() >= {"steps", "minutes", "device"}:
            about["Budget"] = "{steps} steps, which took {minutes} minutes on {device}".format_map(card.training)
        write_report(Path(report), analysis, mistakes, card.input_rule, about)
        say(f"wrote {report}")
    return analysis


def score_frames(
    runtime: Runtime, frames: Iterable[tuple[Sample, np.ndarray, np.ndarray | None]], threshold: float
) -> Scores:
    """The headline figures alone, for samples whose class ids are the model's, their levels and their residuals."""
    conf = min(SCORING_CONF, threshold)
    return score(
        ((sample, detect_levels(runtime, levels, conf, residual)) for sample, levels, residual in frames), threshold
    )


def _choose(dataset: Dataset, part: str | None, card: ModelCard) -> tuple[str, Sequence[Sample]]:
    parts = partition(dataset)
    if part is None:
        published = {sample.part for sample in dataset.samples} & {"val", "test"}
        learned = dataset.fingerprint() in card.training.get("datasets", ())
        part = "test" if parts.test else "val" if published or learned else "all"
    samples = dataset.samples if part == "all" else getattr(parts, part)
    if not samples:
        raise UsageError(f"{dataset.root}: has no {part} frames ({parts.note})")
    say(f"scoring {part}: {len(samples)} of {len(dataset.samples)} frames")
    return part, samples


def in_model_classes(samples: Sequence[Sample], theirs: Sequence[str], ours: Sequence[str]) -> list[Sample]:
    """The samples with class ids that index `ours`, paired by name. Labels of other classes are dropped."""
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
