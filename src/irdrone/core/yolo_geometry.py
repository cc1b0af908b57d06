"""The input of the papers' one-stage networks, shared by training and inference."""

import cv2
import numpy as np

GRANULE = 32  # The sides of an input are multiples of this.
MASK_STRIDE = 4  # Input pixels per cell of the mask prototypes.


def fitted_shape(height: int, width: int, size: int) -> tuple[int, int]:
    """The height and width of a frame whose longer side is brought to `size`."""
    zoom = size / max(height, width)
    return max(round(height * zoom), 1), max(round(width * zoom), 1)


def fitted(levels: np.ndarray, size: int | None) -> np.ndarray:
    """The frame with a longer side of `size`, or as it is for None. Shrinking averages, so no speck is skipped."""
    longer = max(levels.shape[:2])
    if size is None or size == longer:
        return levels
    shape = fitted_shape(levels.shape[0], levels.shape[1], size)
    return cv2.resize(levels, shape[::-1], interpolation=cv2.INTER_AREA if size < longer else cv2.INTER_LINEAR)


def as_batch(levels: np.ndarray) -> np.ndarray:
    """The (1, 3, H, W) input for a grey or RGB frame, padded below and to the right."""
    bottom, right = (-side % GRANULE for side in levels.shape[:2])
    padded = cv2.copyMakeBorder(levels, 0, bottom, 0, right, cv2.BORDER_REPLICATE)
    return np.stack([padded] * 3 if padded.ndim == 2 else cv2.split(padded))[None]
