"""WGS 84 positions and local directions in Earth-centred, Earth-fixed (ECEF) coordinates, in metres."""

import math

import numpy as np

_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694_379_990_14e-3


def to_ecef(latitude: float, longitude: float, altitude_m: float) -> np.ndarray:
    normal_m, up = _normal_m(latitude), enu_axes(latitude, longitude)[2]
    return (normal_m + altitude_m) * up - np.array([0, 0, _ECCENTRICITY_SQUARED * normal_m * up[2]])


def from_ecef(point: np.ndarray) -> tuple[float, float, float]:
    """Latitude, longitude and altitude."""
    x, y, z = point.tolist()
    latitude = 0.0
    for _ in range(6):  # Each pass gains two digits.
        lifted = z + _ECCENTRICITY_SQUARED * _normal_m(latitude) * math.sin(math.radians(latitude))
        latitude = math.degrees(math.atan2(lifted, math.hypot(x, y)))
    return latitude, math.degrees(math.atan2(y, x)), math.hypot(x, y, lifted) - _normal_m(latitude)


def enu_axes(latitude: float, longitude: float) -> np.ndarray:
    """(3, 3): unit vectors that point east, north and up at this place."""
    north = enu_direction(90 - longitude, latitude + 90)
    up = enu_direction(90 - longitude, latitude)
    return np.array([np.cross(north, up), north, up])


def enu_direction(bearing_deg: float, elevation_deg: float) -> np.ndarray:
    """A unit vector's parts to the east, to the north and upwards."""
    bearing, elevation = math.radians(bearing_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.sin(bearing), level * math.cos(bearing), math.sin(elevation)])


def _normal_m(latitude: float) -> float:
    """The prime vertical radius of curvature."""
    return _RADIUS_M / math.sqrt(1 - _ECCENTRICITY_SQUARED * math.sin(math.radians(latitude)) ** 2)
