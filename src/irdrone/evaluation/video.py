"""Scoring tracks and alerts on labelled clips."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from irdrone.core import boxes
from irdrone.core.console import say, tracked
from irdrone.core.errors import UsageError
from irdrone.datasets.records import Dataset, Sample
from irdrone.evaluation.alert_scores import AlertLedger, AlertScores
from irdrone.evaluation.clips import Clip, follow, whole_clips
from irdrone.evaluation.track_scores import TrackScores, score_tracks, track_confusion
from irdrone.inference.detector import Detector
from irdrone.pipeline.track_files import DEFAULT_FPS, check_fps
from irdrone.pipeline.tracker import Tracker
from irdrone.tracking.alerts import checked_alert_conf

_CLIP_LAYOUTS = ("anti-uav", "box-lines", "halmstad", "mot")  # Numbered images in the others may be unrelated.
_APPARENT_SIZES = {"over 32 px": 32, "16 to 32 px": 16, "under 16 px": 0}


@dataclass(frozen=True)
class VideoSettings:
    """`alert_conf` and `motion` are `Tracker`'s, and `fps` is for clips that are folders of images.

    Attributes:
        false_alerts_per_hour: a budget to choose an `alert_conf` for.
    """

    alert_conf: float | None = None
    motion: bool = True
    fps: float = DEFAULT_FPS
    false_alerts_per_hour: float | None = None

    def __post_init__(self) -> None:
        checked_alert_conf(self.alert_conf)
        check_fps(self.fps)
        if self.false_alerts_per_hour is not None and not 0 <= self.false_alerts_per_hour < math.inf:
            raise UsageError(f"the budget of false alerts must be 0 or more, not {self.false_alerts_per_hour}")


@dataclass(frozen=True)
class ClipScores:
    clips: int
    hours: float
    alerts: AlertScores
    tracks: TrackScores


@dataclass(frozen=True)
class VideoScores:
    """Tracking and alerts on a set of clips.

    Attributes:
        by_distance: by the split file's `distance` column, or else by the median length of a clip's boxes.
        confusion: tracks by true class, and then by final label.
        within_budget: the alerts at the `alert_conf` that was chosen on these clips, if a budget was given.
    """

    overall: ClipScores
    by_distance: dict[str, ClipScores]
    confusion: dict[str, dict[str, int]]
    within_budget: AlertScores | None


def score_video(
    samples: Sequence[Sample],
    dataset: Dataset,
    detector: Detector,
    settings: VideoSettings,
) -> VideoScores | None:
    """Track through the whole clips among some of a dataset's samples; None if there are none."""
    recordings = whole_clips(samples) if dataset.layout in _CLIP_LAYOUTS else []
    budget = settings.false_alerts_per_hour
    if not recordings:
        if budget is not None:
            raise UsageError("a budget of false alerts needs labelled clips, and these frames form none")
        return None
    clips = [
        follow(frames, dataset.classes, Tracker(detector, motion=settings.motion), settings.fps)
        for frames in tracked(recordings, len(recordings), "tracking")
    ]
    groups = defaultdict(list)
    for clip, frames in zip(clips, recordings, strict=True):
        groups[frames[0].distance or _apparent_size(clip)].append(clip)
    wanted, alert_conf = detector.card.alert_classes, checked_alert_conf(settings.alert_conf)
    ledger = AlertLedger(clips, wanted)
    if budget is not None and budget * ledger.hours < 3:
        say(f"warning: these clips are too short to show fewer than {3 / ledger.hours:.0f} false alerts an hour")
    return VideoScores(
        score_clips(clips, wanted, alert_conf),
        {name: score_clips(groups[name], wanted, alert_conf) for name in sorted(groups)},
        track_confusion(clips),
        None if budget is None else ledger.within(budget, alert_conf),
    )


def score_clips(clips: Sequence[Clip], alert_classes: Collection[str], alert_conf: float) -> ClipScores:
    ledger = AlertLedger(clips, alert_classes)
    return ClipScores(len(clips), ledger.hours, ledger.at(alert_conf), score_tracks(clips, alert_classes))


def _apparent_size(clip: Clip) -> str:
    xyxy = np.array([truth.xyxy for frame in clip.frames for truth in frame.truths])
    if not len(xyxy):
        return "empty"
    length_px = np.median(boxes.sizes(xyxy).max(1))
    return next(name for name, least in _APPARENT_SIZES.items() if length_px >= least)
