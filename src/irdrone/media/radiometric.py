"""The raw counts inside FLIR's and DJI's JPEGs. The picture beside them has a palette, and often a scale and text."""

import io
from typing import NamedTuple

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from irdrone.core.errors import InputError
from irdrone.media import flir

_FLIR_SEGMENT, _FLIR_HEADER_BYTES = b"FLIR\0", 8
_DJI_SENSORS = ((640, 512), (1280, 1024))


class Counts(NamedTuple):
    """(H, W) uint16 `pixels`. `short_picture` is for DJI's XT S, which leaves its pictures unfinished."""

    pixels: np.ndarray
    short_picture: bool = False


def embedded_counts(image: JpegImageFile) -> Counts | None:
    """None for an ordinary JPEG. Only the header is read."""
    parts = [data for marker, data in image.applist if marker == "APP1" and data.startswith(_FLIR_SEGMENT)]
    if parts:
        file = io.BytesIO(b"".join(part[_FLIR_HEADER_BYTES:] for part in parts))
        try:
            block = flir.block_at(file, 0)
            return Counts(flir.counts(file, block)) if block.has_counts else None
        except InputError as error:
            raise InputError(f"its raw counts cannot be read: {error}") from None
    # DJI states no size. The picture has the sensor's, or is enlarged from it.
    for wanted in ("APP3", "APP4"):
        data = b"".join(data for marker, data in image.applist if marker == wanted)
        for width, height in (image.size, (image.width // 2, image.height // 2), *_DJI_SENSORS):
            if data and len(data) == 2 * width * height:
                return Counts(np.frombuffer(data, "<u2").reshape(height, width).astype(np.uint16), wanted == "APP4")
    return None
