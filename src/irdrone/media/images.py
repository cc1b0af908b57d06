"""Reading and writing still images, with their stored values and depth.

A format is known by its content. JPEG, PNG and BMP go to Pillow, because OpenCV's libjpeg and libpng write to stderr.
"""

import io
import struct
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import BmpImagePlugin, ExifTags, Image, JpegImagePlugin, PngImagePlugin, PpmImagePlugin

from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import replacing
from irdrone.core.input_rule import check_size
from irdrone.media import flir, png
from irdrone.media.radiometric import embedded_counts
from irdrone.media.reading import CUT_OFF, DAMAGED, jpeg_header, opened, read_at, size_of, swap_red_and_blue

_WRITTEN_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff"})
IMAGE_SUFFIXES = _WRITTEN_SUFFIXES | {".fff"}

_PLAIN_MODES = {"1": "L", "P": "RGB", "CMYK": "RGB"}
_STACKS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", flir.SIGNATURE)
_JPEG_END = b"\xff\xd9"


class _MorePictures(InputError):
    """A file goes on after the one picture that is read from it."""


class _Page(NamedTuple):
    """`decode` gives the pixels as stored, and `size` is their width and height."""

    decode: Callable[[], np.ndarray]
    size: tuple[int, int]
    orientation: int = 1

    def read(self) -> np.ndarray:
        return _upright(self.decode(), self.orientation)


def read_image(path: str | Path, *, counts: bool = True) -> np.ndarray:
    """The first page of an image, as `read_pages` gives it. Without `counts`, a radiometric JPEG gives its picture."""
    with opened(path) as file:
        pages = _pages(file, counts)
        first = next(pages)
        with suppress(_MorePictures):
            deque(pages, maxlen=0)  # A stack that is cut further on is still a cut file.
        return first.read()


def read_pages(path: str | Path) -> Iterator[np.ndarray]:
    """Each page in turn, upright, as (H, W) or (H, W, C) of the stored type. C is grey and alpha, RGB or RGBA.

    A radiometric JPEG gives its raw counts, which may have another size than its picture.

    Raises:
        InputError: at the first page that is unreadable, cut off or past the pixel limit.
    """
    with opened(path) as file:
        for page in _pages(file):
            yield page.read()


def has_pages(path: str | Path) -> bool:
    """Whether a file is a TIFF or FFF file of several pages. One that cannot be read is not."""
    with suppress(InputError), opened(path) as file:
        return read_at(file, 0, 4) in _STACKS and len(list(islice(_pages(file), 2))) > 1
    return False


def image_size(path: str | Path) -> tuple[int, int]:
    """The upright width and height of the first page as a viewer shows it, from the header alone."""
    with opened(path) as file:
        page = next(_pages(file, counts=False))
    return page.size[::-1] if page.orientation in (5, 6, 7, 8) else page.size


def write_image(path: str | Path, rgb_or_grey: np.ndarray) -> None:
    """Write atomically, in the format that the suffix names."""
    path = Path(path)
    if path.suffix.lower() not in _WRITTEN_SUFFIXES:
        raise UsageError(f"{path}: an image's name ends in one of {', '.join(sorted(_WRITTEN_SUFFIXES))}")
    encoded, data = cv2.imencode(path.suffix, swap_red_and_blue(rgb_or_grey))
    if not encoded:
        raise UsageError(f"{path}: this format cannot hold an array of shape {rgb_or_grey.shape}")
    with replacing(path) as scratch:
        scratch.write_bytes(data.data)


def _pages(file: BinaryIO, counts: bool = True) -> Iterator[_Page]:
    signature = read_at(file, 0, 4)
    if signature == flir.SIGNATURE:
        for block in flir.blocks(file):
            yield _Page(partial(flir.counts, file, block), flir.frame_size(file, block))
    elif signature in _STACKS:
        from irdrone.media import tiff  # tifffile is slow to import.

        for page in tiff.pages(file):
            yield _Page(partial(tiff.decode, page), (page.imagewidth, page.imagelength), tiff.orientation(page))
    else:
        yield from _single_page(file, _open_header(file), counts)


def _single_page(file: BinaryIO, image: Image.Image, counts: bool) -> Iterator[_Page]:
    raw = embedded_counts(image) if counts and isinstance(image, JpegImagePlugin.JpegImageFile) else None
    if raw is None:
        yield _Page(partial(_decode_single, file, image), image.size, _orientation(image))
        if _holds_more(file, image):
            remedy = "name it .mjpeg" if image.format == "JPEG" else "convert it to a video or a TIFF stack"
            raise _MorePictures(f"only the first of its pictures was read; {remedy}")
        return
    picture_at = file.tell()
    yield _Page(lambda: raw.pixels, (raw.pixels.shape[1], raw.pixels.shape[0]), _orientation(image))
    if not raw.short_picture and _JPEG_END not in read_at(file, picture_at, size_of(file) - picture_at):
        raise InputError(CUT_OFF)


def _holds_more(file: BinaryIO, image: Image.Image) -> bool:
    """Whether a recording has been given a picture's format. A JPEG's preview or depth map does not count."""
    if image.format == "JPEG":
        data = read_at(file, 0, size_of(file))
        return "mp" not in image.info and data.count(_JPEG_END + data[:12]) > 1
    if image.format == "PPM":
        data = read_at(file, 0, size_of(file))
        header = data[: image.tile[0][2]]  # type: ignore[attr-defined]
        return data.find(header, len(header)) > 0
    return getattr(image, "n_frames", 1) > 1


def _open_header(file: BinaryIO) -> Image.Image:
    """Not `Image.open`: that has a pixel limit of its own, and tries formats that start other programs."""
    head = read_at(file, 0, 2)
    file.seek(0)
    match head:
        case b"\xff\xd8":
            return jpeg_header(file)
        case b"\x89P":
            return PngImagePlugin.PngImageFile(file)
        case b"BM":
            return BmpImagePlugin.BmpImageFile(file)
        case b"P2" | b"P3" | b"P5" | b"P6":
            return PpmImagePlugin.PpmImageFile(file)
    raise InputError("not a PNG, TIFF, JPEG, BMP, PGM or FFF image")


def _decode_single(file: BinaryIO, image: Image.Image) -> np.ndarray:
    check_size(*image.size)
    if image.format == "PPM":  # Pillow would rescale 14-bit values to fill 16 bits.
        return _decode_with_opencv(read_at(file, 0, size_of(file)))
    if image.format == "PNG":
        return _read_png(file)
    if image.format == "BMP":
        _check_bmp_length(file, image)
    return _to_array(image)


def _read_png(file: BinaryIO) -> np.ndarray:
    # Pillow stops at the last pixel, and checks no pixel chunk's CRC. Optional chunks only give libpng cause to warn.
    chunks, offset, name = [png.SIGNATURE], len(png.SIGNATURE), b""
    while name != b"IEND":
        length, name = struct.unpack(">I4s", read_at(file, offset, 8))
        chunk = read_at(file, offset, length + 12)
        offset += len(chunk)
        if name in (b"IHDR", b"PLTE", b"IDAT", b"IEND"):
            if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:]):
                raise InputError(DAMAGED)
            chunks.append(chunk)
    data = b"".join(chunks)
    pixels = _to_array(PngImagePlugin.PngImageFile(io.BytesIO(data)))
    if data[24] == 16 and pixels.dtype == np.uint8:  # Pillow narrows deep colour, but has shown that the data is sound.
        return _decode_with_opencv(data)
    return pixels


def _check_bmp_length(file: BinaryIO, image: Image.Image) -> None:
    """Pillow misses a cut in the last row's padding or in the end mark of run-length data."""
    start, header_size, bits, length = struct.unpack("<10xII10xH4xI", read_at(file, 0, 38))
    if image.info["compression"] not in (1, 2):
        length = (image.width * bits + 31) // 32 * 4 * image.height
    if header_size >= 40 and start + length > size_of(file):
        raise InputError(CUT_OFF)


def _to_array(image: Image.Image) -> np.ndarray:
    return np.array(image.convert(_PLAIN_MODES[image.mode]) if image.mode in _PLAIN_MODES else image)


def _decode_with_opencv(data: bytes) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("the file is damaged or cut off")
    return swap_red_and_blue(pixels)


def _orientation(image: Image.Image) -> int:
    if image.format != "JPEG" or "exif" not in image.info:
        return 1
    exif = Image.Exif()
    try:
        exif.load(image.info["exif"])
        return exif.get(ExifTags.Base.Orientation, 1)
    except (SyntaxError, ValueError, struct.error):  # Bad metadata does not spoil the pixels.
        return 1


def _upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return np.ascontiguousarray(pixels)
