"""A mask image per image. Each 8-connected region of a mask is one object."""

from pathlib import Path

import cv2
import numpy as np

from irdrone.core.masks import Mask
from irdrone.datasets.readers import voc
from irdrone.datasets.readers.id_lists import apply_id_lists
from irdrone.datasets.readers.pairing import Pairs, Still, is_mask, pair, report, stills
from irdrone.datasets.readers.reading import Reading, corners
from irdrone.datasets.readers.text import LabelError
from irdrone.datasets.readers.tree import Tree
from irdrone.datasets.records import Label
from irdrone.media.images import IMAGE_SUFFIXES, read_image

# More regions than this means a photograph or noise, not a mask.
MAX_REGIONS = 2000


def find(tree: Tree) -> Pairs:
    images: list[Path] = []
    masks: list[Path] = []
    for file in tree.files(IMAGE_SUFFIXES):
        (masks if is_mask(tree, file) else images).append(file)
    return pair(tree, images, masks)


def read(reading: Reading, pairs: Pairs) -> None:
    report(reading, pairs, "image")
    name = reading.unnamed_class()
    for still in stills(reading, [*pairs.labels, *_known_empty(reading, pairs)]):
        file = pairs.labels.get(still.path)
        with reading.checking(file):
            reading.add(still.sample(_labels(reading, file, still, name) if file else ()))
    apply_id_lists(reading)


def _known_empty(reading: Reading, pairs: Pairs) -> list[Path]:
    """An image with no mask may never have been labelled. It is empty only if a VOC file beside it says so."""
    boxes = pair(reading.tree, [*pairs.labels, *pairs.bare], reading.tree.files([".xml"]) if pairs.bare else []).labels
    empty = []
    for image in pairs.bare:
        with reading.checking(image):
            if image in boxes and voc.parse(boxes[image]).find("object") is None:
                empty.append(image)
            else:
                reading.count("images left out because they have no mask", reading.tree.name(image))
    return empty


def _labels(reading: Reading, file: Path, still: Still, name: str) -> list[Label]:
    levels = _levels(read_image(file))
    height, width = levels.shape
    if (width, height) != still.size:
        raise LabelError(f"is {width}×{height}, but {still.name} is {still.size[0]}×{still.size[1]}")
    peak = levels.max()
    inside = levels > 0
    # Resizing or JPEG leaves a grey fringe around white regions. A flat region of a darker colour is a target.
    bright = levels.dtype == np.uint8 and peak > 200
    if bright and (inside & (levels < cv2.dilate(levels, np.ones((3, 3), np.uint8)))).any():
        inside = levels >= 128
    if ((levels > 0) & (levels < peak)).any():
        reading.count("masks with more than two values, read as target and background", reading.tree.name(file))
    count, regions, stats, _ = cv2.connectedComponentsWithStats(inside.view(np.uint8), connectivity=8)
    if count - 1 > MAX_REGIONS:
        raise LabelError(f"has {count - 1} separate regions, so it is not a mask")
    labels = []
    for index, (x, y, w, h, _) in enumerate(stats[1:].tolist(), 1):
        mask = Mask(x, y, regions[y : y + h, x : x + w] == index).to_rle(height, width)
        labels.append(reading.label(corners(x, y, w, h), name, still.size, mask))
    return sorted(labels, key=lambda label: label.xyxy)


def _levels(pixels: np.ndarray) -> np.ndarray:
    """One channel that is zero on the background, whether that is black or transparent."""
    if pixels.ndim == 2:
        return pixels
    if pixels.shape[2] in (1, 3):
        return pixels.max(2)
    colour, alpha = pixels[..., :-1].max(2), pixels[..., -1]
    return alpha if not colour.any() and not alpha.all() else np.where(alpha > 0, colour, 0)
