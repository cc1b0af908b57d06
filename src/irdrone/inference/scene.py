"""One camera's memory of its scene, for training and inference alike."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO, Prepared
from irdrone.core.resample import shrink
from irdrone.core.transform import Transform
from irdrone.inference.camera_motion import SHRINK, CameraMotion

KEY_EVERY_S = 0.19  # Just under 0.2 s, so that rounded timestamps cost no frame.
MEMORY_S = 2.2
_KEYS = 11
_LAGS = 0.1, 0.2, 0.4, 0.7, 1.0  # The key frames that make the scene, as shares of the oldest one's age.
_OVERLAY_SHARE = 0.6
_LOCAL_PX = 56
_NO_BOXES = np.zeros((0, 4))


class _Key(NamedTuple):
    """A key frame's counts, their mean, and the transform from it to the newest key frame."""

    counts: np.ndarray
    mean: float
    transform: Transform


@dataclass
class _Seen:
    """A frame, and the transform to it from the newest key frame; None if the two do not line up.

    One that is not `measured` is the frame before's.
    """

    frame: Prepared
    small: np.ndarray
    time_s: float
    transform: Transform | None
    measured: bool = False


class _Scene:
    """The median of some key frames, where the newest of all saw it, and as it stands in the picture."""

    def __init__(self, keys: Sequence[_Key], newest: _Key) -> None:
        self._keys, self._newest = keys, newest
        self.moved = any(key.transform != Transform() for key in keys)

    @cached_property
    def aligned(self) -> np.ndarray:
        if not self.moved:
            return self.unaligned
        counts, mean, _ = self._newest
        # Roll and zoom are slow to warp, so three of five keys have to do.
        turned = any(key.transform.turn != 1 for key in self._keys)
        keys = self._keys[::2] if turned and len(self._keys) == 5 else self._keys
        return self._median([key.transform.warp(key.counts, _offset(counts, key.mean - mean)) for key in keys])

    @cached_property
    def unaligned(self) -> np.ndarray:
        return self._median([key.counts for key in self._keys])

    def brightening(self, counts: np.ndarray, transform: Transform) -> tuple[float, float]:
        """By how much a frame is brighter than `aligned` where they overlap, and than `unaligned`."""
        mean, centre = _mean(counts), complex(*counts.shape[::-1]) / 2
        whole_pixels = Transform(1, complex(np.round(transform(centre) - centre)))
        return mean - _mean(whole_pixels.warp(self.aligned, counts)), mean - self._newest.mean

    def _median(self, layers: list[np.ndarray]) -> np.ndarray:
        """Of 1, 3 or 5 layers, each first brought to the newest key frame's brightness."""
        layers = [_offset(layer, self._newest.mean - _mean(layer)) for layer in layers]
        if len(layers) == 5:  # Neither the least nor the greatest of four can be the median of five.
            a, b, c, d, e = layers
            layers = [cv2.max(cv2.min(a, b), cv2.min(c, d)), cv2.min(cv2.max(a, b), cv2.max(c, d)), e]
        if len(layers) == 1:
            return layers[0]
        a, b, c = layers
        return cv2.max(cv2.min(a, b), cv2.min(cv2.max(a, b), c))


class SceneMemory:
    """Call `update` with each frame in turn, and then `residual` if it is wanted.

    A key frame is kept every 0.2 s. The scene is the per-pixel median of five of them from the last 2.2 s, so what
    moves is not in it. A slower camera's frames are all key frames.
    """

    def __init__(self) -> None:
        self._keys: deque[_Key] = deque(maxlen=_KEYS)
        self._last: _Seen | None = None
        self._scene: _Scene | None = None
        self._first_s = self._key_s = 0.0

    def update(
        self, frame: Prepared, time_s: float, targets: np.ndarray = _NO_BOXES, held: np.ndarray = _NO_BOXES
    ) -> Transform | None:
        """Take the next frame, and return how the scene has moved since the last; None where that is not known.

        Args:
            targets: (N, 4) boxes of what was found in the last frame. The camera's motion is not judged by them.
            held: those under which the scene is to stay as it was, so that a target that stops does not fade into it.
        """
        last, small = self._last, shrink(frame.grey, SHRINK)
        frame = frame._replace(counts=frame.counts.copy())  # The caller may fill its array again.
        if (
            last is None
            or last.frame.counts.shape != frame.counts.shape
            or last.frame.counts.dtype != frame.counts.dtype
        ):
            self._last = _Seen(frame, small, time_s, None)
            return None
        if last.transform is None or last.time_s - self._key_s >= KEY_EVERY_S:
            self._add_key(last, targets, held)
        measured, before = self._camera.measure(small), last.transform or Transform()
        # Where the corners disagree, `residual` finds out whether the scene is still where it was.
        self._last = _Seen(frame, small, time_s, measured or before, measured is not None)
        return measured and before.inverse().then(measured)

    def residual(self, around: np.ndarray | None = None) -> np.ndarray | None:
        """The latest frame less the scene, (H, W) uint8 as `RESIDUAL_ZERO` describes; None while that is unknown.

        Given (N, 4) boxes, it is worked out only `around` them, which is quicker, and is zero elsewhere.
        """
        now, scene = self._last, self._scene
        if not (now and scene and now.transform) or now.time_s - self._first_s < KEY_EVERY_S:
            return None
        (height, width), brightening = now.frame.counts.shape, scene.brightening(now.frame.counts, now.transform)
        if around is None:
            residual, change = _residual(now, scene, brightening, 0, 0, width, height)
            if _is_another_scene(change, now):
                now.transform = None
                return None
            return residual
        residual = np.full((height, width), RESIDUAL_ZERO, np.uint8)
        grown = boxes.around(boxes.centres(around), 2 * boxes.sizes(around).max(1, keepdims=True) + _LOCAL_PX)
        for left, top, right, bottom in boxes.whole_pixels(grown, width, height).astype(int).tolist():
            residual[top:bottom, left:right] = _residual(now, scene, brightening, left, top, right, bottom)[0]
        return residual

    def _add_key(self, seen: _Seen, targets: np.ndarray, held: np.ndarray) -> None:
        counts = seen.frame.counts
        if seen.transform is None:
            self._keys.clear()
            self._first_s = seen.time_s
        elif len(held) and self._scene:
            scene, counts = seen.transform.warp(self._scene.aligned, counts), counts.copy()
            offset = _mean(counts) - _mean(scene)
            grown = boxes.around(boxes.centres(held), 1.3 * boxes.sizes(held) + 8)
            for left, top, right, bottom in np.maximum(grown, 0).astype(int).tolist():
                if (region := counts[top:bottom, left:right]).size:
                    region[:] = _offset(scene[top:bottom, left:right], offset)
        step = seen.transform or Transform()
        older = [key._replace(transform=key.transform.then(step)) for key in self._keys]
        self._keys = deque([*older, _Key(counts, _mean(counts), Transform())], _KEYS)
        self._scene = _Scene([self._keys[-1 - lag] for lag in _lags(len(self._keys) - 1)], self._keys[-1])
        self._camera, self._key_s, seen.transform = CameraMotion(seen.small, targets), seen.time_s, Transform()


def _lags(oldest: int) -> list[int]:
    """How many key frames ago the scene's were taken."""
    if oldest >= len(_LAGS):
        return [max(round(share * oldest), least) for least, share in enumerate(_LAGS, 1)]
    return [(oldest - 1) // 2, (oldest + 1) // 2, oldest] if oldest >= 2 else [oldest]


def _mean(counts: np.ndarray) -> float:
    return cv2.mean(counts)[0]


def _offset(counts: np.ndarray, offset: float) -> np.ndarray:
    if counts.dtype == np.uint8 and abs(offset) < 0.5:
        return counts
    return cv2.addWeighted(counts, 1, counts, 0, offset)


def _residual(
    now: _Seen, scene: _Scene, brightening: tuple[float, float], left: int, top: int, right: int, bottom: int
) -> tuple[np.ndarray, float]:
    """The residual in a box, and the size of its coarse detail."""
    frame, transform = now.frame, now.transform or Transform()
    counts, gain = frame.counts[top:bottom, left:right], RESIDUAL_GAIN * frame.levels_per_count * frame.boost

    def less(other: np.ndarray, brighter_by: float) -> np.ndarray:
        return cv2.addWeighted(counts, gain, other, -gain, RESIDUAL_ZERO - gain * brighter_by, dtype=cv2.CV_8U)

    residual = less(transform.then(Transform(1, -complex(left, top))).warp(scene.aligned, counts), brightening[0])
    if scene.moved or transform != Transform():
        # Text, reticles and dead pixels keep still in the picture, not in the scene.
        fixed = less(scene.unaligned[top:bottom, left:right], brightening[1])
        usual, other = (cv2.blur(cv2.absdiff(it, RESIDUAL_ZERO), (5, 5)) for it in (residual, fixed))  # type: ignore[call-overload]
        cv2.copyTo(fixed, cv2.compare(other, cv2.convertScaleAbs(usual, alpha=_OVERLAY_SHARE), cv2.CMP_LT), residual)
    # Taking out the local mean takes out the camera's gain control, and slow changes of the weather.
    local_mean, change = _coarse(shrink(residual, SHRINK))
    return cv2.addWeighted(residual, 1, cv2.resize(local_mean, residual.shape[::-1]), -1, RESIDUAL_ZERO), change


def _coarse(small: np.ndarray) -> tuple[np.ndarray, float]:
    """A shrunken image's local mean at an eighth of the frame's size, and the mean size of its detail at that scale."""
    coarse = shrink(shrink(small, 2), 2)
    local_mean = cv2.blur(coarse, (_LOCAL_PX // 8,) * 2)
    return local_mean, cv2.norm(coarse, local_mean, cv2.NORM_L1) / coarse.size


def _is_another_scene(change: float, seen: _Seen) -> bool:
    """Whether the residual's coarse detail, `change`, is about as strong as the frame's own."""
    detail = _coarse(seen.small)[1] * seen.frame.boost
    return change / RESIDUAL_GAIN > (0.6 * detail + 1) * (1 if seen.measured else 0.3)
