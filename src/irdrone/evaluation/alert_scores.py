"""How well alerts do their job. A drone here is a labelled object of any alert class."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

from irdrone.evaluation.clips import Clip
from irdrone.tracking.alerts import AlertPolicy


@dataclass(frozen=True)
class AlertScores:
    """The alerts that tracks raise at one `alert_conf`.

    Attributes:
        repeated_alerts: those on a drone that had had one.
        false_alerts: those on anything but a drone.
        median_time_to_alert_s: from a drone's first labelled frame; None if none was alerted.
        other_clips: clips without a drone.
        drones_noticed: those with an alert or a caution.
        other_cautions: cautions on anything but a drone.
    """

    alert_conf: float
    drones: int
    drones_alerted: int
    repeated_alerts: int
    false_alerts: int
    false_alerts_per_hour: float
    median_time_to_alert_s: float | None
    drone_clips: int
    drone_clips_alerted: int
    other_clips: int
    other_clips_alerted: int
    drones_noticed: int
    other_cautions: int


class _Rise(NamedTuple):
    """A track reaches a new height of threat, or first becomes a suspect, on this drone or on none."""

    track_id: int
    threat: float
    suspect: bool
    time_s: float
    drone: int | None


class AlertLedger:
    """An alert changes nothing in a track, so one pass over the clips gives the alerts at every `alert_conf`."""

    def __init__(self, clips: Sequence[Clip], alert_classes: Collection[str]) -> None:
        self.hours = sum(duration_s(clip) for clip in clips) / 3600
        self._clips = [_rises(clip, alert_classes) for clip in clips]

    def at(self, alert_conf: float) -> AlertScores:
        tally: Counter[str] = Counter()
        waits_s: list[float] = []
        for first_seen_s, rises in self._clips:
            policy = AlertPolicy(alert_conf)
            raised = [(name, it) for it in rises if (name := policy.decide(it.track_id, it.threat, it.suspect))]
            alerts = [it for name, it in raised if name == "alert"]
            tally["noticed"] += len({it.drone for _, it in raised} - {None})
            tally["other cautions"] += sum(name == "caution" and it.drone is None for name, it in raised)
            on_drones = sorted((it for it in alerts if it.drone is not None), key=lambda it: -it.time_s)
            first = {it.drone: it.time_s - first_seen_s[it.drone] for it in on_drones if it.drone is not None}
            waits_s += first.values()
            tally["drones"] += len(first_seen_s)
            tally["repeated"] += len(on_drones) - len(first)
            tally["false"] += len(alerts) - len(on_drones)
            kind = "drone clips" if first_seen_s else "other clips"
            tally[kind] += 1
            tally[f"{kind} alerted"] += bool(first if first_seen_s else alerts)
        return AlertScores(
            alert_conf,
            tally["drones"],
            len(waits_s),
            tally["repeated"],
            tally["false"],
            tally["false"] / self.hours,
            median(waits_s) if waits_s else None,
            tally["drone clips"],
            tally["drone clips alerted"],
            tally["other clips"],
            tally["other clips alerted"],
            tally["noticed"],
            tally["other cautions"],
        )

    def within(self, false_alerts_per_hour: float, usual: float) -> AlertScores:
        """Of the hundredths that keep to the budget, the `alert_conf` nearest `usual` that alerts on most drones."""
        kept = [self.at(1.0)]
        for hundredths in range(99, 4, -1):
            if (scores := self.at(hundredths / 100)).false_alerts_per_hour > false_alerts_per_hour:
                break
            kept.append(scores)
        return max(kept, key=lambda it: (it.drones_alerted, -abs(it.alert_conf - usual)))


def duration_s(clip: Clip) -> float:
    count = len(clip.frames)
    return (clip.frames[-1].time_s - clip.frames[0].time_s) * count / (count - 1)


def _rises(clip: Clip, alert_classes: Collection[str]) -> tuple[dict[int, float], list[_Rise]]:
    first_seen_s: dict[int, float] = {}
    highest: dict[tuple[int, bool], float] = {}
    rises = []
    for time_s, truths, reports in clip.frames:
        for truth in truths:
            if truth.label in alert_classes:
                first_seen_s.setdefault(truth.identity, time_s)
        for report in reports:
            if report.threat > highest.get((report.track_id, report.suspect), -1):
                highest[report.track_id, report.suspect] = report.threat
                drone = next((identity for identity in report.on if identity in first_seen_s), None)
                rises.append(_Rise(report.track_id, report.threat, report.suspect, time_s, drone))
    return first_seen_s, rises
