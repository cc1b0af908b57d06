"""Choosing the unmarked frames that an alert keeps, in case it turns out not to be a drone."""

from collections.abc import Iterator

import numpy as np

from irdrone.core import boxes
from irdrone.service.footage import Clip, Shot

_FRAMES = 5
_SMALLEST_SIDE_PX = 96  # That of a training crop.
_CLEARANCE_PX = 8


def frames_of(clip: Clip) -> Iterator[np.ndarray]:
    """A few frames that show the alert's target, spread over its clip."""
    views = [view for shot in clip.shots if (view := _alone(shot, clip.track_id)) is not None]
    for index in np.linspace(0, len(views) - 1, min(len(views), _FRAMES)).round().astype(int):
        yield views[index]


def _alone(shot: Shot, track_id: int) -> np.ndarray | None:
    """The frame, cropped to leave out any other tracked target: as a negative, a real drone would teach blindness."""
    own = np.asarray(shot.found.track_id) == track_id
    if not own.any():
        return None
    target, view = shot.found.xyxy[own][0], np.array([0, 0, shot.found.width, shot.found.height])
    for other in shot.found.xyxy[~own] + np.array([-1, -1, 1, 1]) * _CLEARANCE_PX:
        if not boxes.intersections(view[None], other[None]).any():
            continue
        sides = np.tile(view, (4, 1))
        np.fill_diagonal(sides, other[[2, 3, 0, 1]])  # Right of it, below it, left of it and above it.
        holds = (sides[:, :2] <= target[:2]).all(1) & (sides[:, 2:] >= target[2:]).all(1)
        sides = sides[holds & (boxes.sizes(sides).min(1) >= _SMALLEST_SIDE_PX)]
        if not len(sides):
            return None
        view = sides[boxes.areas(sides).argmax()]
    return shot.levels[view[1] : view[3], view[0] : view[2]]
