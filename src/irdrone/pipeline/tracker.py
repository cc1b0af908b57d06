"""One camera's path from frames to events, which `track`, `watch` and `eval` all take."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.core.input_rule import Prepared
from irdrone.core.transform import Transform
from irdrone.datasets.pasting import total_brightness
from irdrone.inference.detector import Detector
from irdrone.inference.families import detect_levels
from irdrone.inference.scene import SceneMemory
from irdrone.inference.stages import Hints
from irdrone.pipeline.freeze import Freeze
from irdrone.tracking.alerts import AlertPolicy, Event, assess
from irdrone.tracking.config import TrackerConfig
from irdrone.tracking.manager import TrackManager, strengths
from irdrone.tracking.track import Track

_LONGEST_SHUTTER_S = 1.5
_MOVING_PX_PER_S = 12
_SEARCH_EVERY_S = 0.095


@dataclass(frozen=True)
class Update:
    """What one frame brought.

    Attributes:
        found: the confirmed tracks that were seen in it, oldest first, each with its `track_id` and its class so far.
        events: alerts, cautions, and the ends of tracks.
        threat: for each of `found`, the confidence that is compared with `alert_conf`.
        suspect: for each of `found`, whether it flies and could be of an alert class.
        detections: all that the model found, tracked or not, down to the faintest that can hold a track.
        frozen_s: for how long the picture has not changed.
    """

    found: Detections
    events: tuple[Event, ...]
    threat: np.ndarray
    suspect: np.ndarray
    detections: Detections
    frozen_s: float = 0.0


class Tracker:
    """Follows the targets of one video or camera, and raises one alert for each that is of an alert class.

    Args:
        detector: a `Detector`, which several trackers may share, or a model for one; by default the bundled model.
        alert_conf: the confidence at which a track raises its alert, 0..1.
        motion: whether the model also sees how each frame differs from the remembered scene.
        config: the numbers that tracking goes by.

    Attributes:
        watched: says of a box's centre, in shares of the frame, whether alerts and cautions are wanted there.
    """

    def __init__(
        self,
        detector: Detector | str | Path | None = None,
        *,
        alert_conf: float | None = None,
        motion: bool = True,
        config: TrackerConfig | None = None,
    ) -> None:
        self._policy, self.config = AlertPolicy(alert_conf), config or TrackerConfig()
        self.detector = detector if isinstance(detector, Detector) else Detector(detector)
        self.watched: Callable[[float, float], bool] = lambda x, y: True
        card = self.detector.card
        self._alerting = np.array([name in card.alert_classes for name in card.classes])
        self._subtracts = motion and card.channels > 1
        self._manager = TrackManager(self.config)
        self._frame, self._time_s = -1, -math.inf
        self._last: Update | None = None
        self._forget()

    @property
    def alert_conf(self) -> float:
        return self._policy.alert_conf

    def update(self, frame: np.ndarray | Prepared, time_s: float) -> Update:
        """Take the next frame, an array as `Detector` takes it, and its time in seconds from any fixed moment."""
        frame = frame if isinstance(frame, Prepared) else self.detector.card.input_rule.prepare(np.asarray(frame))
        events = self._begin(time_s, frame.grey.shape)
        self._freeze.update(frame.grey, time_s)
        if self._last and self._shutter_is_closed():
            return replace(self._last, events=(), frozen_s=self._freeze.frozen_s)

        # The scene stays as it was under a track that has travelled, so that it does not fade when it stops.
        held = _boxes([it.last_xyxy for it in self._manager.tracks if it.id and it.travelled and not it.misses])
        motion = self._scene.update(frame, time_s, self._last.detections.xyxy if self._last else held, held)
        events += self._ending(self._manager.predict(time_s, motion))
        found = self._detect(frame)
        brightness = [total_brightness(frame.grey, xyxy) for xyxy in found.xyxy] if "bird" in found.classes else []
        self._last = self._link(found, brightness, events)
        return self._last

    def update_detections(self, found: Detections, time_s: float) -> Update:
        """Take detections made elsewhere, with the model's classes, in place of a frame."""
        if found.classes != self.detector.card.classes:
            raise UsageError(f"the detections' classes must be the model's: {', '.join(self.detector.card.classes)}")
        events = self._begin(time_s, (found.height, found.width))
        return self._link(found, (), events + self._ending(self._manager.predict(time_s, Transform())))

    def finish(self) -> tuple[Event, ...]:
        """End the tracks that are left, as at the end of a video. Later frames start new ones, with new ids."""
        self._forget()
        return self._ending(self._manager.finish())

    def _forget(self) -> None:
        self._scene, self._freeze = SceneMemory(), Freeze()
        self._shape: tuple[int, ...] = ()
        self._searched_s = -math.inf
        self._last = None

    def _begin(self, time_s: float, shape: tuple[int, ...]) -> tuple[Event, ...]:
        if not math.isfinite(time_s) or (self._shape and time_s < self._time_s):
            raise UsageError(f"a frame's time must be finite, and not before the last one's, but is {time_s}")
        ended = self.finish() if shape != self._shape else ()
        self._frame, self._time_s, self._shape = self._frame + 1, float(time_s), shape
        return ended

    def _detect(self, frame: Prepared) -> Detections:
        """While all tracks are where they should be, the whole frame is searched only ten times a second."""
        runtime, conf, held = self.detector.runtime, self.detector.conf, [it for it in self._manager.held() if it.id]
        hints = Hints(_boxes([track.xyxy for track in held]), self.config.hold_strength * conf)
        if self._time_s - self._searched_s < _SEARCH_EVERY_S and self._manager.settled():
            known = np.array([track.confidence for track in held], np.float32)
            residual = self._scene.residual(hints.xyxy) if self._subtracts and held else None
            found = detect_levels(runtime, frame.levels, conf, residual, hints._replace(known=known))
            if np.count_nonzero(found.confidence >= self.config.start_strength * conf) >= np.count_nonzero(
                known >= conf
            ):
                return found
        self._searched_s = self._time_s
        return detect_levels(runtime, frame.levels, conf, self._scene.residual() if self._subtracts else None, hints)

    def _shutter_is_closed(self) -> bool:
        """A thermal camera repeats its last frame meanwhile, which would bring a moving track to a halt."""
        return 0 < self._freeze.repeated_s < _LONGEST_SHUTTER_S and any(
            it.id and not it.misses and abs(it.kalman.velocity_px_per_s) > _MOVING_PX_PER_S
            for it in self._manager.tracks
        )

    def _link(self, found: Detections, brightness: Sequence[tuple[float, float]], events: tuple[Event, ...]) -> Update:
        matches = self._manager.update(found, strengths(found.confidence, self.detector.conf), brightness)
        matches = sorted((it for it in matches if it.track.id), key=lambda it: it.track.id or 0)
        assessed = [assess(track, self._alerting) for track, _ in matches]
        for (track, _), (threat, suspect, share) in zip(matches, assessed, strict=True):
            allowed = self.watched(track.last_place.real / found.width, track.last_place.imag / found.height)
            if allowed and (name := self._policy.decide(track.id or 0, threat, suspect)):
                events += (self._event(name, track, threat if name == "alert" else share),)
        scores = np.array([track.posterior.probabilities for track, _ in matches]).reshape(-1, len(found.classes))
        ids, rows = np.array([(track.id, row) for track, row in matches], int).reshape(-1, 2).T
        tracked = replace(found.take(rows), class_id=scores.argmax(1), class_scores=scores, track_id=ids)
        threats, suspects = np.array([it.threat for it in assessed]), np.array([it.suspect for it in assessed], bool)
        return Update(tracked, events, threats, suspects, found, self._freeze.frozen_s)

    def _ending(self, tracks: list[Track]) -> tuple[Event, ...]:
        for track in tracks:
            self._policy.forget(track.id or 0)
        return tuple(
            self._event("track_ended", it, it.posterior.certainty() * it.posterior.probabilities.max()) for it in tracks
        )

    def _event(self, name: str, track: Track, confidence: float) -> Event:
        label = self.detector.card.classes[track.posterior.probabilities.argmax()]
        xyxy = tuple(round(value, 2) for value in track.last_xyxy.tolist())
        return Event(name, self._time_s, track.id or 0, self._frame, label, round(float(confidence), 4), xyxy)


def _boxes(rows: Sequence[Sequence[float] | np.ndarray]) -> np.ndarray:
    return np.array(rows).reshape(-1, 4)
