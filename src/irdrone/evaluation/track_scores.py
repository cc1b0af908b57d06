"""How well tracks follow their objects. A track is on an object when its centre is in the box grown by 3 px."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment

from irdrone.core import boxes
from irdrone.evaluation.clips import Clip, ClipFrame

NOTHING = "background"


@dataclass(frozen=True)
class TrackScores:
    """Identity figures cover objects of all classes. A figure is None where nothing is there to measure it on.

    Attributes:
        state_accuracy: Anti-UAV's: the mean over frames of the IoU of the likeliest drone track with the drone, or 1
            where there is rightly none; then the mean over the clips that show one drone.
        drone_frames_on_target: the share of labelled drones, frame by frame, that have a track called a drone on them.
        strays_per_frame: tracks called a drone that are on none.
    """

    identity_switches: int
    idf1: float | None
    state_accuracy: float | None
    drone_frames_on_target: float | None
    strays_per_frame: float


def score_tracks(clips: Sequence[Clip], alert_classes: Collection[str]) -> TrackScores:
    frames = [frame for clip in clips for frame in clip.frames]
    drones = held = strays = 0
    for _, truths, reports in frames:
        wanted = {truth.identity for truth in truths if truth.label in alert_classes}
        claims = [wanted.intersection(report.on) for report in reports if report.label in alert_classes]
        drones, held, strays = drones + len(wanted), held + len(set().union(*claims)), strays + claims.count(set())
    boxes_in_all = sum(len(frame.truths) + len(frame.reports) for frame in frames)
    states = [accuracy for clip in clips if (accuracy := _state_accuracy(clip, alert_classes)) is not None]
    return TrackScores(
        sum(map(_identity_switches, clips)),
        2 * sum(map(_identity_hits, clips)) / boxes_in_all if boxes_in_all else None,
        float(np.mean(states)) if states else None,
        held / drones if drones else None,
        strays / len(frames),
    )


def track_confusion(clips: Sequence[Clip]) -> dict[str, dict[str, int]]:
    """Counts by true class and then by final label. A track's true class is what it was on most often, and an object
    that never had a track counts under `background`."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for clip in clips:
        classes = {truth.identity: truth.label for frame in clip.frames for truth in frame.truths}
        reports = [report for frame in clip.frames for report in frame.reports]
        seen_on: dict[int, Counter[str]] = defaultdict(Counter)
        for report in reports:
            seen_on[report.track_id][classes[report.on[0]] if report.on else NOTHING] += 1
        for track_id, label in {report.track_id: report.label for report in reports}.items():
            counts[seen_on[track_id].most_common(1)[0][0]][label] += 1
        for identity in classes.keys() - {identity for report in reports for identity in report.on}:
            counts[classes[identity]][NOTHING] += 1
    return {name: dict(row) for name, row in sorted(counts.items())}


def _identity_hits(clip: Clip) -> int:
    """IDTP: the frames that objects share with their tracks, under the best one-to-one pairing of the two."""
    shared = Counter((it, report.track_id) for frame in clip.frames for report in frame.reports for it in report.on)
    if not shared:
        return 0
    rows, columns = (np.unique(ids, return_inverse=True)[1] for ids in zip(*shared, strict=True))
    table = np.zeros((rows.max() + 1, columns.max() + 1), int)
    table[rows, columns] = list(shared.values())
    return int(table[linear_sum_assignment(table, maximize=True)].sum())


def _identity_switches(clip: Clip) -> int:
    """CLEAR MOT's: an object keeps its last track while that is on it, and any other pairing is a switch."""
    last: dict[int, int] = {}
    switches = 0
    for frame in clip.frames:
        pairs = [(it, report.track_id, rank) for report in frame.reports for rank, it in enumerate(report.on)]
        objects, tracks = set(), set()
        for identity, track_id, _ in sorted(pairs, key=lambda pair: (last.get(pair[0]) != pair[1], pair[2])):
            if identity not in objects and track_id not in tracks:
                objects.add(identity)
                tracks.add(track_id)
                switches += last.get(identity, track_id) != track_id
                last[identity] = track_id
    return switches


def _state_accuracy(clip: Clip, alert_classes: Collection[str]) -> float | None:
    drones = {truth.identity for frame in clip.frames for truth in frame.truths if truth.label in alert_classes}
    return float(np.mean([_state(frame, alert_classes) for frame in clip.frames])) if len(drones) == 1 else None


def _state(frame: ClipFrame, alert_classes: Collection[str]) -> float:
    truth = [truth.xyxy for truth in frame.truths if truth.label in alert_classes]
    claims = [report for report in frame.reports if report.label in alert_classes]
    if not (truth and claims):
        return float(not truth and not claims)
    return boxes.iou(np.array([max(claims, key=lambda report: report.threat).xyxy]), np.array(truth)).item()
