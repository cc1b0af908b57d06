"""A batch's labels, carried from their frames into its images."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from irdrone.core import boxes
from irdrone.core.masks import Mask
from irdrone.datasets.records import Label

OUTLINE = 32  # A true mask is kept as this many points along each side of its box.
_SHORTEST_PX = 2.0


class Target(NamedTuple):
    """One label in one image of a batch. An `ignored` one is neither target nor background."""

    image: int
    xyxy: np.ndarray
    class_id: int
    loose: bool = False
    ignored: bool = False
    outline: np.ndarray | None = None  # (OUTLINE, OUTLINE) in 0..1.


class Placement(NamedTuple):
    """A frame's point p lands on p × `zoom` + `shift` in image number `image`, of which it fills the box `window`.

    `zoom` and `shift` are x, y pairs. A negative zoom mirrors.
    """

    image: int
    zoom: np.ndarray
    shift: np.ndarray
    window: np.ndarray

    def carry(self, labels: Sequence[Label], least_share: float) -> Iterator[Target]:
        """The labels that show. Specks, crowds and those with less than `least_share` in view are ignored."""
        for label in labels:
            corners = np.sort(np.reshape(label.xyxy, (2, 2)) * self.zoom + self.shift, 0)
            seen = np.clip(corners, self.window[:2], self.window[2:])
            xyxy = seen.ravel()
            if (boxes.sizes(xyxy) <= 0).any():
                continue
            cut_off = boxes.areas(xyxy) < least_share * boxes.areas(corners.ravel())
            # A label that is a speck in its own frame is still a target, unless it was made smaller.
            speck = boxes.sizes(xyxy).max() < min(_SHORTEST_PX, 0.99 * boxes.sizes(np.array(label.xyxy)).max())
            if label.crowd or cut_off or speck:
                yield Target(self.image, xyxy, label.class_id, ignored=True)
                continue
            mask = _decoded(label.mask["counts"], *label.mask["size"]) if label.mask else None
            outline = _outline(mask, *(seen - self.shift) / self.zoom) if mask and mask.pixels.size else None
            yield Target(self.image, xyxy, label.class_id, label.loose, outline=outline)


@lru_cache(maxsize=16384)
def _decoded(counts: str, height: int, width: int) -> Mask:
    return Mask.from_rle({"size": [height, width], "counts": counts})


def _outline(mask: Mask, start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """The mask on a grid from one corner to the opposite one, in its frame's pixels."""
    step = (end - start) / OUTLINE
    x, y = start + step / 2 - 0.5 - (mask.x, mask.y)
    to_mask, flags = np.array([[step[0], 0, x], [0, step[1], y]]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(mask.pixels.astype(np.float32), to_mask, (OUTLINE, OUTLINE), flags=flags)


class Truth(NamedTuple):
    """The T targets of a batch, and its I ignored regions."""

    image: Tensor  # (T,).
    xyxy: Tensor  # (T, 4).
    class_id: Tensor  # (T,).
    loose: Tensor  # (T,) whether the box only holds the target.
    outlined: Tensor  # (T,) whether the mask is known.
    outline: Tensor  # (T, OUTLINE, OUTLINE).
    ignored_image: Tensor  # (I,).
    ignored_xyxy: Tensor  # (I, 4).

    @classmethod
    def of(cls, targets: Sequence[Target], device: torch.device | str = "cpu") -> "Truth":
        def column(values: list, kind: type, *shape: int) -> Tensor:
            return torch.from_numpy(np.array(values, kind).reshape(-1, *shape)).to(device)

        kept, ignored = ([it for it in targets if it.ignored == kind] for kind in (False, True))
        blank = np.zeros((OUTLINE, OUTLINE), np.float32)
        return cls(
            column([it.image for it in kept], np.int64),
            column([it.xyxy for it in kept], np.float32, 4),
            column([it.class_id for it in kept], np.int64),
            column([it.loose for it in kept], bool),
            column([it.outline is not None for it in kept], bool),
            column([blank if it.outline is None else it.outline for it in kept], np.float32, OUTLINE, OUTLINE),
            column([it.image for it in ignored], np.int64),
            column([it.xyxy for it in ignored], np.float32, 4),
        )
