"""The recent paths of tracks, for drawing."""

from collections import deque

import numpy as np

from irdrone.core import boxes
from irdrone.core.detections import Detections

_FRAMES = 75


class Trails:
    """Remembers where each track was in the last few seconds of a video."""

    def __init__(self) -> None:
        self._frames: deque[dict[int, np.ndarray]] = deque(maxlen=_FRAMES)

    def extend(self, found: Detections) -> list[np.ndarray]:
        """Add a frame, and return the (K, 2) centres of each of its tracks, oldest first."""
        if found.track_id is None:
            return []
        ids = found.track_id.tolist()
        self._frames.append(dict(zip(ids, boxes.centres(found.xyxy), strict=True)))
        return [np.array([frame[track] for frame in self._frames if track in frame]) for track in ids]
