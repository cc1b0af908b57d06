"""Running a tracker over labelled clips, and pairing what it reports with the labels."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.core.transform import Transform
from irdrone.datasets.frames import load_frames
from irdrone.datasets.records import Label, Sample
from irdrone.evaluation.matching import centred_in
from irdrone.evaluation.playback import position
from irdrone.media.video import read_video
from irdrone.pipeline.tracker import Tracker
from irdrone.tracking.config import TrackerConfig
from irdrone.tracking.manager import TrackManager

_SHORTEST_CLIP = 10


class Truth(NamedTuple):
    """A labelled object in one frame."""

    identity: int
    label: str
    xyxy: tuple[float, float, float, float]


class Report(NamedTuple):
    """A confirmed track in one frame. `on` holds the identities whose box it is centred in, nearest first."""

    track_id: int
    label: str
    xyxy: tuple[float, ...]
    threat: float
    on: tuple[int, ...]
    suspect: bool = False


class ClipFrame(NamedTuple):
    time_s: float
    truths: list[Truth]
    reports: list[Report]


@dataclass
class Clip:
    """What was labelled and what was reported in each frame of a recording."""

    name: str
    frames: list[ClipFrame] = field(default_factory=list)


def whole_clips(samples: Sequence[Sample]) -> list[list[Sample]]:
    """The recordings among the samples that are unbroken runs of frames."""
    recordings = defaultdict(list)
    for sample in samples:
        if sample.recording is not None:
            recordings[sample.recording].append(sample)
    return [
        frames
        for frames in recordings.values()
        if len(frames) >= _SHORTEST_CLIP
        and all(position(later) - position(earlier) == 1 for earlier, later in pairwise(frames))
    ]


def follow(samples: Sequence[Sample], classes: Sequence[str], tracker: Tracker, fps: float) -> Clip:
    """Track through one recording. `classes` are the dataset's, and `fps` is for frames that are image files."""
    clip, namer = Clip(samples[0].recording or ""), Identities(samples, classes)
    for sample, (pixels, time_s) in zip(samples, _timed_frames(samples, fps), strict=True):
        update, truths = tracker.update(pixels, time_s), namer.truths(sample, time_s)
        found, ignored = update.found, [label.xyxy for label in sample.labels if label.crowd]
        assert found.track_id is not None
        reports = []
        columns = found.xyxy, found.track_id, found.labels, update.threat, update.suspect
        for box, number, label, threat, suspect in zip(*columns, strict=True):
            on = tuple(truths[index].identity for index in _boxes_around(box, [truth.xyxy for truth in truths]))
            if on or not _boxes_around(box, ignored):
                reports.append(Report(int(number), label, tuple(box.tolist()), float(threat), on, bool(suspect)))
        clip.frames.append(ClipFrame(time_s, truths, reports))
    return clip


class Identities:
    """Tells a recording's labelled objects apart: by the labels' ids, by class if each has one object at a time, or
    else by linking their boxes."""

    def __init__(self, samples: Sequence[Sample], classes: Sequence[str]) -> None:
        frames = [_objects(sample) for sample in samples]
        self._classes = tuple(classes)
        self._given = all(label.track_id is not None for labels in frames for label in labels)
        self._lone = all(len({label.class_id for label in labels}) == len(labels) for labels in frames)
        self._manager = TrackManager(TrackerConfig())
        self._numbers: dict[object, int] = {}

    def truths(self, sample: Sample, time_s: float) -> list[Truth]:
        labels = _objects(sample)
        keys: list[object] = [(label.class_id, label.track_id if self._given else None) for label in labels]
        if not (self._given or self._lone):
            self._manager.predict(time_s, Transform())
            for track, index in self._manager.update(as_detections(sample, self._classes), np.full(len(labels), 2.0)):
                keys[index] = track
        return [
            Truth(self._numbers.setdefault(key, len(self._numbers)), self._classes[label.class_id], label.xyxy)
            for key, label in zip(keys, labels, strict=True)
        ]


def as_detections(sample: Sample, classes: tuple[str, ...]) -> Detections:
    """A frame's labels, as a perfect detector would report them."""
    labels = _objects(sample)
    xyxy = np.array([label.xyxy for label in labels], np.float32).reshape(-1, 4)
    class_id = np.array([label.class_id for label in labels], int)
    return Detections(xyxy, np.ones(len(labels), np.float32), class_id, None, classes, sample.height, sample.width)


def _objects(sample: Sample) -> list[Label]:
    return [label for label in sample.labels if not label.crowd]


def _boxes_around(box: np.ndarray, others: Sequence[tuple[float, ...]]) -> list[int]:
    xyxy = np.array(others).reshape(-1, 4)
    inside, offset = centred_in(box[None], xyxy)[0], np.abs(boxes.centres(box) - boxes.centres(xyxy))
    return [index for index in np.argsort(offset.sum(1)).tolist() if inside[index]]


def _timed_frames(samples: Sequence[Sample], fps: float) -> Iterator[tuple[np.ndarray, float]]:
    start = samples[0].frame
    if start is None:
        return ((pixels, index / fps) for index, (_, pixels) in enumerate(load_frames(samples)))
    frames = islice(read_video(samples[0].path), start, start + len(samples))
    return ((frame.pixels, frame.time_s or 0.0) for frame in frames)
