"""Reading and writing still images."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, ImageSequence

from irdrone.core.errors import InputError
from irdrone.core.files import replacing
from irdrone.core.input_rule import check_size

IMAGE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".tif", ".tiff"})


def read_image(path: str | Path) -> np.ndarray:
    """The first page."""
    return next(read_pages(path))


def read_pages(path: str | Path) -> Iterator[np.ndarray]:
    """Every page, as (H, W) or (H, W, C) in RGB order."""
    try:
        with Image.open(path) as image:
            for page in ImageSequence.Iterator(image) if image.format == "TIFF" else [image]:
                check_size(*page.size)
                page = ImageOps.exif_transpose(page)
                yield np.array(page.convert("RGB") if page.mode in ("P", "1", "CMYK") else page)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height after EXIF rotation."""
    try:
        with Image.open(path) as image:
            turned = image.format == "JPEG" and image.getexif().get(274, 1) > 4
            return (image.height, image.width) if turned else image.size
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from error


def write_image(path: str | Path, pixels: np.ndarray) -> None:
    """Write a grey or RGB array."""
    with replacing(Path(path)) as scratch:
        scratch.write_bytes(cv2.imencode(scratch.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1])
