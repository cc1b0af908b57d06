"""Positions of targets that several cameras see, from where their rays meet."""

import math
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from irdrone.service.geodesy import enu_axes, enu_direction, from_ecef, to_ecef
from irdrone.service.site import CameraSettings

_HISTORY_S, _LEAST_OVERLAP_S, _FRESH_S = 10.0, 1.0, 0.5
_OFFSET_M = 3.0  # One sigma, for a camera's surveyed place and for the flight during its stream's delay.
_SPEED_M_PER_S = 10.0
# How far two rays may miss each other, and how much that may vary, in sigmas. A wrong aim gives a steady miss.
_GATE, _DRIFT = 3.0, 1.5
# How far the miss may move in one direction, in sigmas, and how much more for each second that the view changes.
_TREND, _TREND_PER_S = 0.25, 0.07
_SAMPLES = 12
_WORST_ERROR = 0.5  # As a share of the range.
_CIRCLE_95, _INTERVAL_95 = 2.45, 1.96


class Position(NamedTuple):
    """The keys that a position adds to a `track_update`.

    Attributes:
        error_m: the radius of a horizontal circle that holds the target at least 95% of the time.
        altitude_error_m: the same, up or down.
        seen_by: the cameras' names.
        target_id: the id of the first alert for this target, from any of those cameras.
    """

    latitude: float
    longitude: float
    altitude_m: float
    error_m: float
    altitude_error_m: float
    seen_by: tuple[str, ...]
    target_id: str


class _Ray(NamedTuple):
    origin: np.ndarray
    direction: np.ndarray
    sigma_rad: float

    def sigma_m(self, range_m: float) -> float:
        return math.hypot(range_m * self.sigma_rad, _OFFSET_M)


@dataclass(eq=False)
class _Track:
    """`history` has rows of a time and an ECEF direction. `alert` is its time and id."""

    camera: str
    origin: np.ndarray
    sigma_rad: float
    history: deque[tuple[float, ...]] = field(default_factory=deque)
    suspect: bool = False
    alert: tuple[float, str] | None = None

    @property
    def first_s(self) -> float:
        return self.history[0][0]

    @property
    def last_s(self) -> float:
        return self.history[-1][0]

    def rays(self, times_s: Sequence[float]) -> list[_Ray]:
        known_s, *parts = np.array(self.history).T
        directions = np.column_stack([np.interp(times_s, known_s, part) for part in parts])
        return [_Ray(self.origin, it / np.linalg.norm(it), self.sigma_rad) for it in directions]


class Locator:
    """Holds the recent directions of every confirmed track. Each camera's thread may call it.

    Args:
        cameras: by name. Those without a position and a direction are left out.
    """

    def __init__(self, cameras: Mapping[str, CameraSettings]) -> None:
        self._poses = {
            name: (
                to_ecef(it.latitude, it.longitude, it.altitude_m or 0),
                enu_axes(it.latitude, it.longitude),
                math.radians(it.pointing_error_deg),
            )
            for name, it in cameras.items()
            if it.latitude is not None and it.longitude is not None and it.fov_deg is not None
        }
        self._tracks: dict[tuple[str, int], _Track] = {}
        self._lock = threading.Lock()

    def observe(self, camera: str, track_id: int, time_s: float, bearing_deg: float, elevation_deg: float) -> None:
        """Note where a track was seen. All cameras' times are on one clock."""
        if camera not in self._poses:
            return
        origin, axes, sigma_rad = self._poses[camera]
        with self._lock:
            history = self._tracks.setdefault((camera, track_id), _Track(camera, origin, sigma_rad)).history
            history.append((time_s, *(enu_direction(bearing_deg, elevation_deg) @ axes).tolist()))
            while len(history) > 2 and time_s - history[1][0] >= _HISTORY_S:
                history.popleft()

    def suspect(self, camera: str, track_id: int, alert_id: str | None = None) -> None:
        """Note a caution or an alert. Any other track can make a pairing ambiguous, but gives no position."""
        with self._lock:
            if track := self._tracks.get((camera, track_id)):
                track.suspect, track.alert = True, (track.last_s, alert_id) if alert_id else None

    def forget(self, camera: str, track_id: int) -> None:
        with self._lock:
            self._tracks.pop((camera, track_id), None)

    def locate(self, camera: str, track_id: int) -> Position | None:
        """Where a track that has alerted was when it was last seen, if other cameras show that beyond doubt."""
        with self._lock:
            tracks = {key: replace(it, history=it.history.copy()) for key, it in self._tracks.items()}
        if not (own := tracks.get((camera, track_id))):
            return None
        group = [own]
        for other in self._poses.keys() - {camera}:
            partner = _only_match(own, [it for it in tracks.values() if it.camera == other])
            if partner and partner.suspect and own.last_s - partner.last_s <= _FRESH_S:
                mutual = _only_match(partner, [it for it in tracks.values() if it.camera == camera]) is own
                if mutual and _overlap_s(own, partner) >= _LEAST_OVERLAP_S and _move_together(own, partner):
                    group.append(partner)
        return _position(group) if len(group) > 1 else None


def _only_match(track: _Track, others: Sequence[_Track]) -> _Track | None:
    matches = [other for other in others if _match(track, other)]
    return matches[0] if len(matches) == 1 else None


def _overlap_s(one: _Track, other: _Track) -> float:
    return min(one.last_s, other.last_s) - max(one.first_s, other.first_s)


def _match(one: _Track, other: _Track) -> bool:
    """Whether two cameras' tracks could be one target, for all the time that both were seen."""
    misses = _misses(one, other, 6)
    return bool(np.abs(misses).max() <= _GATE and np.ptp(misses) <= _DRIFT)


def _move_together(one: _Track, other: _Track) -> bool:
    """Stricter than `_match`, so that a rival is ruled out less readily than a partner is."""
    misses = _misses(one, other, _SAMPLES)
    if not np.isfinite(misses).all():
        return False
    trend = np.polyfit(np.linspace(0, 1, _SAMPLES), misses, 1)[0]
    return bool(abs(trend) <= _TREND + _TREND_PER_S * _overlap_s(one, other))


def _misses(one: _Track, other: _Track, count: int) -> np.ndarray:
    """At `count` even steps through the time that both were seen."""
    last_s = min(one.last_s, other.last_s)
    times_s = np.linspace(last_s - max(_overlap_s(one, other), 0), last_s, count).tolist()
    return np.array([_miss(*pair) for pair in zip(one.rays(times_s), other.rays(times_s), strict=True)])


def _miss(one: _Ray, other: _Ray) -> float:
    """The signed distance at which two rays pass, in sigmas. It is infinite if that is behind a camera."""
    normal, baseline = np.cross(one.direction, other.direction), other.origin - one.origin
    sine = float(np.linalg.norm(normal))
    if sine < _GATE * math.hypot(one.sigma_rad, other.sigma_rad):  # Very far, or in line with both cameras.
        return 0.0
    ranges_m = [float(np.cross(baseline, it.direction) @ normal) / sine**2 for it in (other, one)]
    if min(ranges_m) <= 0:
        return math.inf
    return float(baseline @ normal) / sine / math.hypot(one.sigma_m(ranges_m[0]), other.sigma_m(ranges_m[1]))


def _position(group: Sequence[_Track]) -> Position | None:
    """The point nearest to the rays, by least squares that are weighted by each ray's error at its range."""
    time_s = min(it.last_s for it in group)
    rays = [it.rays([time_s])[0] for it in group]
    origins = np.array([it.origin - rays[0].origin for it in rays])
    directions = np.array([it.direction for it in rays])
    across = np.eye(3) - directions[:, :, None] * directions[:, None, :]
    sigmas_m = np.ones(len(rays))
    for _ in range(3):
        weights = across / sigmas_m[:, None, None] ** 2
        if np.linalg.cond(weights.sum(0)) > 1e10:
            return None
        covariance = np.linalg.inv(weights.sum(0))
        point = covariance @ np.einsum("nij,nj->i", weights, origins)
        ranges_m = ((point - origins) * directions).sum(1)
        sigmas_m = np.array([ray.sigma_m(range_m) for ray, range_m in zip(rays, ranges_m, strict=True)])

    latitude, longitude, altitude_m = from_ecef(rays[0].origin + point)
    axes, flown_m = enu_axes(latitude, longitude), _SPEED_M_PER_S * (group[0].last_s - time_s)
    local = axes @ covariance @ axes.T + flown_m**2 * np.eye(3)
    error_m = _CIRCLE_95 * math.sqrt(np.linalg.eigvalsh(local[:2, :2])[-1])
    altitude_error_m = _INTERVAL_95 * math.sqrt(local[2, 2])
    misses_m = np.linalg.norm(np.einsum("nij,nj->ni", across, point - origins), axis=1)
    if (misses_m > _GATE * sigmas_m).any() or max(error_m, altitude_error_m) > _WORST_ERROR * ranges_m.min():
        return None
    return Position(
        latitude=round(latitude, 7),
        longitude=round(longitude, 7),
        altitude_m=round(altitude_m, 1),
        error_m=round(error_m, 1),
        altitude_error_m=round(altitude_error_m, 1),
        seen_by=tuple(sorted(it.camera for it in group)),
        target_id=min(it.alert for it in group if it.alert)[1],
    )
