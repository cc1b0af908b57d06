"""The pictures that INT8 ranges are measured on."""

from collections.abc import Iterable, Iterator, Sequence

import cv2
import numpy as np

from irdrone.core import boxes
from irdrone.core.card import ModelCard
from irdrone.core.input_rule import RESIDUAL_GAIN, RESIDUAL_ZERO
from irdrone.core.resample import resample
from irdrone.core.yolo_geometry import fitted
from irdrone.datasets.records import Sample

_PATCHES, _SIDE = 128, 192


def spread(count: int, most: int) -> slice:
    """At most `most` of `count` items, evenly."""
    return slice(None, None, max(-(-count // most), 1))


def calibration_indices(samples: Sequence[Sample]) -> list[int]:
    """Which of these training frames to calibrate on."""
    indices = [index for index, sample in enumerate(samples) if sample.labels]
    return indices[spread(len(indices), _PATCHES)]


def calibration_patches(frames: Iterable[tuple[Sample, np.ndarray]], card: ModelCard) -> Iterator[np.ndarray]:
    """A target of each frame with its surroundings, at the scale that the model sees; some in black-hot."""
    for number, (sample, levels) in enumerate(frames):
        seen = fitted(levels, card.input_size)
        centre = boxes.centres(np.array(sample.labels[0].xyxy)) * seen.shape[1] / levels.shape[1]
        side = min(_SIDE, max(seen.shape[:2]))
        x, y = np.rint(centre) - side // 2
        patch = resample(seen, x, y, 1, side, side)
        yield 255 - patch if number % 8 == 7 else patch


def as_if_moving(levels: np.ndarray) -> np.ndarray:
    """The residual if all that is small in a picture had moved, which spans the range of real ones."""
    return cv2.addWeighted(levels, RESIDUAL_GAIN, cv2.medianBlur(levels, 21), -RESIDUAL_GAIN, RESIDUAL_ZERO)
