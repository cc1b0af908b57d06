"""When a track calls for an alert or a caution."""

from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from irdrone.core.errors import UsageError
from irdrone.tracking.track import Track

ALERT_CONF = 0.9


@dataclass(frozen=True)
class Event:
    """`event` is `alert`, `caution` or `track_ended`, and `time` is the frame's, in seconds.

    Attributes:
        label: the track's class so far.
        confidence: that the track is real and of that class, 0..1; for a caution, of an alert class.
        xyxy: its box, as last seen.
    """

    event: str
    time: float
    track_id: int
    frame: int
    label: str
    confidence: float
    xyxy: tuple[float, ...]

    def to_record(self, source: str) -> dict[str, Any]:
        """One line of an events file."""
        return {"event": self.event, "source": source} | asdict(self)


class Assessment(NamedTuple):
    """What a track amounts to.

    Attributes:
        threat: `share` where its likeliest class is an alert class, and 0 otherwise.
        suspect: whether it flies and could be of such a class.
        share: the confidence that it is real and of such a class.
    """

    threat: float
    suspect: bool
    share: float


def assess(track: Track, alerting: np.ndarray) -> Assessment:
    """`alerting` says of each class whether it is an alert class."""
    config, posterior = track.config, track.posterior
    chance = float(posterior.probabilities @ alerting)
    share = posterior.certainty() * chance
    could_be = chance >= config.caution_share or (chance > 0 and track.length_px < config.speck_px)
    suspect = could_be and track.travelled and posterior.clear_s >= config.caution_s
    return Assessment(share if alerting[posterior.probabilities.argmax()] else 0.0, suspect, share)


def checked_alert_conf(given: float | None) -> float:
    if given is not None and not 0 < given <= 1:
        raise UsageError(f"alert_conf must be above 0 and at most 1, not {given}")
    return ALERT_CONF if given is None else given


class AlertPolicy:
    """Each track gets at most one alert, and before that at most one caution."""

    def __init__(self, alert_conf: float | None = None) -> None:
        self.alert_conf = checked_alert_conf(alert_conf)
        self._raised: dict[int, str] = {}

    def decide(self, track_id: int, threat: float, suspect: bool) -> str | None:
        """The event that a track raises now, if any."""
        due = "alert" if threat >= self.alert_conf else "caution" if suspect else None
        if due is None or self._raised.get(track_id) in (due, "alert"):
            return None
        self._raised[track_id] = due
        return due

    def forget(self, track_id: int) -> None:
        self._raised.pop(track_id, None)
