"""Where a target is: in which zone of the picture, and in which direction from the camera."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from irdrone.service.site import Zone


def watched(zones: Sequence[Zone], x: float, y: float) -> tuple[bool, str | None]:
    """Whether a point, in shares of the frame, may raise an alert, and the name of the watch zone that holds it.

    An ignore zone wins over a watch zone. Without any watch zone, the whole frame is one.
    """
    holding = [zone for zone in zones if cv2.pointPolygonTest(np.array(zone.points, np.float32), (x, y), False) >= 0]
    if any(zone.kind == "ignore" for zone in holding):
        return False, None
    if holding:
        return True, holding[0].name
    return all(zone.kind == "ignore" for zone in zones), None


def direction_deg(
    x: float, y: float, aspect: float, fov_deg: float, heading_deg: float, tilt_deg: float
) -> tuple[float, float]:
    """The bearing and elevation of a point, in shares of a frame whose height is `aspect` times its width.

    The camera is a pinhole with square pixels and no roll, and `fov_deg` spans its width.
    """
    span, tilt = 2 * math.tan(math.radians(fov_deg) / 2), math.radians(tilt_deg)
    right, up = (x - 0.5) * span, (0.5 - y) * aspect * span
    ahead, above = math.cos(tilt) - up * math.sin(tilt), math.sin(tilt) + up * math.cos(tilt)
    bearing = heading_deg + math.degrees(math.atan2(right, ahead))
    return round(bearing % 360, 2) % 360, round(math.degrees(math.atan2(above, math.hypot(right, ahead))), 2)
