"""TIFF, one page at a time. tifffile decodes the pages, but it would take a cut for the end of the stack."""

import json
import logging
import math
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import BinaryIO

import numpy as np
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TIFF, TiffFile, TiffPage

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media.reading import CUT_OFF, DAMAGED, read_at, size_of

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # Or each fault would be printed as well as raised.


def pages(file: BinaryIO) -> Iterator[TiffPage]:
    """The full-size pages, each checked to lie inside the file. No pixel is read."""
    count = 0
    with _as_input_error("the file is damaged or cut off"):
        for page in _listed_pages(file):
            if not len(page.dataoffsets) == len(page.databytecounts) > 0 or 0 in (*page.shaped, *page.databytecounts):
                raise InputError(DAMAGED)
            _check_inside(file, page)
            if not (page.is_reduced or page.is_mask):
                count, last = count + 1, page
                yield page
        if not count:
            raise InputError("the file holds no full-size image")
        if count == 1:
            yield from _unlisted_pages(file, last)


def orientation(page: TiffPage) -> int:
    return page.tags.valueof("Orientation", 1)


def decode(page: TiffPage) -> np.ndarray:
    """The page's stored values, with colour as RGB and no rotation."""
    with _as_input_error("a page is damaged, or its compression or sample type is not supported"):
        check_size(page.imagewidth, page.imagelength * page.imagedepth)
        check_size(page.tilewidth, page.tilelength * page.tiledepth)
        samples, bits = page.samplesperpixel, page.bitspersample
        if samples > 4 or bits > 64:
            raise InputError(f"a page of {samples} samples of {bits} bits per pixel is not supported")
        if len(page.dataoffsets) < math.prod(page.chunked):  # tifffile would fill in zeros.
            raise InputError(DAMAGED)
        planes = page.asarray(squeeze=False, maxworkers=1)
        pixels = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, samples)
        return _as_shown(pixels[..., 0] if samples == 1 else pixels, page)


def _as_shown(pixels: np.ndarray, page: TiffPage) -> np.ndarray:
    """Rendered pictures come as grey or RGB of 8 bits, whatever they are stored as."""
    if page.photometric == PHOTOMETRIC.PALETTE and page.bitspersample <= 8:
        colours = np.asarray(page.colormap).T
        return (colours >> 8 * (colours.max() > 255)).astype(np.uint8).take(pixels, axis=0)
    if page.bitspersample < 8:
        pixels = (pixels * (255 / (2**page.bitspersample - 1))).round().astype(np.uint8)
    if pixels.dtype != np.uint8:
        return pixels
    mode = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr"}.get(PHOTOMETRIC(page.photometric))
    if mode == "CMYK" or (mode and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG)):
        return np.array(Image.frombytes(mode, pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
    # Not `page.photometric`, which says the same where the tag is missing.
    return ~pixels if page.tags.valueof("PhotometricInterpretation") == PHOTOMETRIC.MINISWHITE else pixels


@contextmanager
def _as_input_error(cause: str) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError):
        raise
    except Exception as error:  # A damaged tag can make tifffile raise anything.
        raise InputError(cause) from error


def _listed_pages(file: BinaryIO) -> Iterator[TiffPage]:
    file.seek(0)
    tiff = TiffFile(file, is_lsm=False, is_ndpi=False, is_scanimage=False)  # For these it would load every page.
    form, offset, seen, size = tiff.tiff, tiff.pages.first.offset, set[int](), size_of(file)
    while offset:
        if offset in seen:
            raise InputError(DAMAGED)
        (tags,) = struct.unpack(form.tagnoformat, read_at(file, offset, form.tagnosize))
        table = read_at(file, offset + form.tagnosize, tags * form.tagsize + form.offsetsize)
        tiff.filehandle.seek(offset)
        page = TiffPage(tiff, index=len(seen)) if seen else tiff.pages.first
        for _, kind, count, value in struct.iter_unpack(form.tagheaderformat, table[: -form.offsetsize]):
            length = count * struct.calcsize(TIFF.DATA_FORMATS.get(kind, ""))
            if length > form.offsetsize and struct.unpack(form.offsetformat, value)[0] + length > size:
                raise InputError(CUT_OFF)  # tifffile would drop the tag.
        yield page
        seen.add(offset)
        (offset,) = struct.unpack(form.offsetformat, table[-form.offsetsize :])


def _check_inside(file: BinaryIO, page: TiffPage) -> None:
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(sum(page.databytecounts), *ends) > size_of(file):
        raise InputError(CUT_OFF)


def _unlisted_pages(file: BinaryIO, first: TiffPage) -> Iterator[TiffPage]:
    """ImageJ past 4 GB, and tifffile on request, list only a stack's first page. The others follow it, back to back."""
    stride = sum(first.databytecounts)
    if first.compression != COMPRESSION.NONE or first.dataoffsets[0] + 2 * stride > size_of(file):
        return  # One page, perhaps saved out of a stack by a program that kept the description.
    count = (first.parent.imagej_metadata or {}).get("images", 1)
    if '"truncated": true' in first.description:
        count = math.prod(json.loads(first.description)["shape"]) // first.size
    for index in range(1, count):
        page = copy(first)
        page.dataoffsets = tuple(offset + index * stride for offset in first.dataoffsets)
        _check_inside(file, page)
        yield page
