"""What every reader shares: opening an input, reporting its faults once, in one line, and the order of channels."""

import io
import os
import stat
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
from PIL import Image, JpegImagePlugin

from irdrone.core.errors import InputError
from irdrone.core.input_rule import OVER_THE_LIMIT

CUT_OFF = "the file is cut off"
DAMAGED = "the file is damaged"

# These are process-wide, but redirecting stderr around each call would swallow the output of other threads.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
if "OPENCV_LOG_LEVEL" not in os.environ:
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.TiffImagePlugin")  # Pillow's EXIF parser.
# glibc keeps freed memory up to twice the largest block freed so far. Without this one, which is never touched, each
# frame's buffers go back to the system, and faulting them in again can take longer than decoding a JPEG.
np.empty(12_000_000, np.uint8)


@contextmanager
def opened(path: str | Path) -> Iterator[BinaryIO]:
    """Open a regular, non-empty file. A fault of that file inside the block becomes an InputError that names it."""
    try:
        status = Path(path).stat()
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise InputError("not a regular file")
        if not status.st_size:
            raise InputError("the file is empty")
        with Path(path).open("rb") as file:
            yield file
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # Pillow reports a bad header as SyntaxError.
    except (OSError, ValueError, SyntaxError, struct.error, zlib.error, cv2.error) as error:
        cause = getattr(error, "strerror", None) or "the file is damaged or cut off"
        raise InputError(f"{path}: {cause[0].lower()}{cause[1:]}") from error


def open_capture(path: Path, *settings: int) -> cv2.VideoCapture:
    """An absolute path cannot pass for a URL. As bytes, it may hold a name that is not valid Unicode."""
    return cv2.VideoCapture(os.fsencode(path.absolute()), cv2.CAP_FFMPEG, settings)  # type: ignore[call-overload]


def jpeg_header(file: BinaryIO) -> Image.Image:
    """The JPEG that starts at the file's position, not yet decoded."""
    try:
        return JpegImagePlugin.JpegImageFile(file)
    except Image.DecompressionBombError as error:  # Pillow's limit, which is above ours.
        raise InputError(f"its size {OVER_THE_LIMIT}") from error


def size_of(file: BinaryIO) -> int:
    return len(file.getbuffer()) if isinstance(file, io.BytesIO) else os.fstat(file.fileno()).st_size


def read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    """Exactly `count` bytes. The check comes first, so that a damaged length allocates nothing."""
    if offset + count > size_of(file):
        raise InputError(CUT_OFF)
    file.seek(offset)
    return file.read(count)


def swap_red_and_blue(pixels: np.ndarray) -> np.ndarray:
    """Between OpenCV's order of channels and ours."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return pixels
    if pixels.dtype == np.uint8:  # Several times faster than NumPy, but not for every type.
        return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB if pixels.shape[2] == 3 else cv2.COLOR_BGRA2RGBA)
    return pixels.take([2, 1, 0, 3][: pixels.shape[2]], axis=2)
