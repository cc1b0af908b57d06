"""Tracking and alert figures as tables of text."""

from irdrone.evaluation.alert_scores import AlertScores
from irdrone.evaluation.tables import Table, figures
from irdrone.evaluation.track_scores import NOTHING
from irdrone.evaluation.video import VideoScores


def video_tables(video: VideoScores | None) -> list[Table]:
    if video is None:
        return []
    groups = {"all": video.overall, **(video.by_distance if len(video.by_distance) > 1 else {})}
    alerts = [_alert_row(name, group.alerts) for name, group in groups.items()]
    if video.within_budget:
        alerts.append(_alert_row("all, within the budget", video.within_budget))
    header = ["alert conf", "drones alerted", "median s", "repeats", "false", "per hour", "other clips alerted"]
    header += ["drones alerted or cautioned", "other cautions"]
    tables = [Table([f"Alerts in {60 * video.overall.hours:.1f} min", *header], alerts)]

    tracks = []
    for name, group in groups.items():
        it = group.tracks
        rates = figures(it.idf1, it.state_accuracy, it.drone_frames_on_target, it.strays_per_frame)
        tracks.append([name, str(group.clips), str(it.identity_switches), *rates])
    header = ["Tracks", "clips", "id switches", "IDF1", "state accuracy", "on target", "strays per frame"]
    tables.append(Table(header, tracks))

    names = {name for truth, row in video.confusion.items() for name in (truth, *row)}
    order = sorted(names, key=lambda name: (name == NOTHING, name))
    rows = [[truth, *(str(video.confusion.get(truth, {}).get(name, 0)) for name in order)] for truth in order]
    return [*tables, Table(["Tracks on this, called", *order], rows)]


def _alert_row(name: str, it: AlertScores) -> list[str]:
    return [
        name,
        f"{it.alert_conf:.2f}",
        f"{it.drones_alerted} of {it.drones}",
        *figures(it.median_time_to_alert_s, digits=2),
        str(it.repeated_alerts),
        str(it.false_alerts),
        f"{it.false_alerts_per_hour:.1f}",
        f"{it.other_clips_alerted} of {it.other_clips}",
        f"{it.drones_noticed} of {it.drones}",
        str(it.other_cautions),
    ]
