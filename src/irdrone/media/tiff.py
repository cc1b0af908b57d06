"""TIFF, one page at a time.

Pillow narrows or refuses many deep sample types. OpenCV keeps them, but finds page N by walking the N before it, and
takes a cut for the last page. So the list of pages is walked here, and OpenCV gets each page as a file of its own.
"""

import math
import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import BinaryIO

import cv2
import numpy as np
from PIL.ExifTags import Base as Tag

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media.reading import CUT_OFF, DAMAGED, read_at, size_of

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_SHORT, _LONG, _BYTES, _LONG8 = 3, 4, 7, 16
_TYPE_SIZES = {1: 1, 2: 1, 3: 2, 4: 4, 5: 8, 6: 1, 7: 1, 8: 2, 9: 4, 10: 8, 11: 4, 12: 8, 13: 4, 16: 8, 17: 8, 18: 8}
_UNSIGNED_TYPES = {1, 2, _SHORT, _LONG, _BYTES, _LONG8}
_DEFLATE = (8, 32946)
_THUMBNAIL_OR_MASK = 0b101
_DECODING_TAGS = {
    *(Tag.ImageWidth, Tag.ImageLength, Tag.RowsPerStrip, Tag.TileWidth, Tag.TileLength, Tag.PlanarConfiguration),
    *(Tag.BitsPerSample, Tag.SamplesPerPixel, Tag.SampleFormat, Tag.ExtraSamples, Tag.FillOrder),
    *(Tag.PhotometricInterpretation, Tag.ColorMap, Tag.YCbCrSubSampling),
    *(Tag.Compression, Tag.Predictor, Tag.JPEGTables, Tag.T4Options, Tag.T6Options),
}


@dataclass(frozen=True, eq=False)
class Page:
    """A page's integer tags, and where in the file its strips or tiles lie. `order` is struct's byte order."""

    order: str
    tags: dict[int, np.ndarray]
    offsets: list[int]
    lengths: list[int]

    def get(self, tag: int, default: int = 0) -> int:
        return int(self.tags[tag][0]) if tag in self.tags else default

    @property
    def size(self) -> tuple[int, int]:
        return self.get(Tag.ImageWidth), self.get(Tag.ImageLength)

    @property
    def orientation(self) -> int:
        return self.get(Tag.Orientation, 1)


def pages(file: BinaryIO) -> Iterator[Page]:
    """The full-size pages, each checked to lie inside the file. No pixel is read."""
    count = 0
    for page in _directories(file):
        if not page.offsets or len(page.offsets) != len(page.lengths) or 0 in page.size:
            raise InputError(DAMAGED)
        if max(sum(page.lengths), *map(sum, zip(page.offsets, page.lengths, strict=True))) > size_of(file):
            raise InputError(CUT_OFF)
        if not page.get(Tag.NewSubfileType) & _THUMBNAIL_OR_MASK:
            count += 1
            last = page
            yield page
    if not count:
        raise InputError("the file holds no full-size image")
    if count == 1:
        yield from _unlisted_pages(file, last)


def decode(file: BinaryIO, page: Page) -> np.ndarray:
    """The page's stored values, with colour in OpenCV's order and no rotation."""
    check_size(*page.size)
    check_size(page.get(Tag.TileWidth), page.get(Tag.TileLength))
    samples, bits = page.get(Tag.SamplesPerPixel, 1), page.get(Tag.BitsPerSample, 1)
    if samples > 4 or bits > 64:
        raise InputError(f"a page of {samples} samples of {bits} bits per pixel is not supported")
    parts = [read_at(file, offset, length) for offset, length in zip(page.offsets, page.lengths, strict=True)]
    tags = {tag: values for tag, values in page.tags.items() if tag in _DECODING_TAGS}
    if page.get(Tag.Compression) in _DEFLATE:
        parts = [_inflate_checked(part, page) for part in parts]
    elif page.get(Tag.Compression, 1) == 1 and Tag.TileWidth in tags:  # libtiff refuses small raw 8-bit tiles.
        parts, tags[Tag.Compression] = [zlib.compress(part, 0) for part in parts], np.array(_DEFLATE[:1], np.uint16)
    if Tag.ExtraSamples in tags:  # Unless told that it has been done, libtiff multiplies colour by alpha.
        tags[Tag.ExtraSamples] = np.ones_like(tags[Tag.ExtraSamples])

    if samples == 1 or (samples > 2 and bits <= 8):
        pixels = _decode_parts(page.order, tags, parts)
    else:  # OpenCV narrows or scrambles most other pages of several samples.
        pixels = _decode_as_grey(page, tags, parts, samples)
        pixels = pixels[..., [2, 1, 0, 3][:samples]] if samples > 2 else pixels
    return pixels >> 16 - bits if 8 < bits < 16 else pixels  # OpenCV shifts packed 10 to 14-bit values up.


def _inflate_checked(part: bytes, page: Page) -> bytes:
    """Deflated data as a stream of stored blocks. libtiff stops short of the checksum, and so misses damage."""
    width, height = page.size
    rows = page.get(Tag.TileLength, min(page.get(Tag.RowsPerStrip, height), height))
    pixel_bytes = page.get(Tag.SamplesPerPixel, 1) * math.ceil(page.get(Tag.BitsPerSample, 1) / 8)
    inflater = zlib.decompressobj()
    data = inflater.decompress(part, page.get(Tag.TileWidth, width) * rows * pixel_bytes + 1)
    if not inflater.eof:
        raise InputError(DAMAGED)
    return zlib.compress(data, 0)


def _decode_as_grey(page: Page, tags: dict[int, np.ndarray], parts: list[bytes], samples: int) -> np.ndarray:
    one = np.ones(1, np.uint16)
    grey = tags | {Tag.SamplesPerPixel: one, Tag.PhotometricInterpretation: one, Tag.PlanarConfiguration: one}
    grey.pop(Tag.ExtraSamples, None)
    if page.get(Tag.PlanarConfiguration) == 2:
        step, spare = divmod(len(parts), samples)
        if spare:
            raise InputError(DAMAGED)
        return np.dstack([_decode_parts(page.order, grey, parts[at : at + step]) for at in range(0, len(parts), step)])
    if page.get(Tag.Predictor, 1) != 1:  # A predictor works across pixels, so the samples cannot pass for pixels.
        if samples == 2 and page.get(Tag.BitsPerSample) == 8 and Tag.TileWidth not in tags:
            return _decode_parts(page.order, tags, parts)
        if samples == 2 or page.get(Tag.PhotometricInterpretation) != 2:
            raise InputError("a page of several grey samples with a predictor is not supported")
        return _decode_parts(page.order, tags, parts)[..., [2, 1, 0, 3][:samples]]
    for tag in grey.keys() & {Tag.ImageWidth, Tag.TileWidth}:
        grey[tag] = np.array([page.get(tag) * samples])
    return _decode_parts(page.order, grey, parts).reshape(*page.size[::-1], samples)


def _directories(file: BinaryIO) -> Iterator[Page]:
    head = read_at(file, 0, 8)
    order, big = "<" if head.startswith(b"II") else ">", b"+" in head[2:4]
    pointer = struct.Struct(order + ("Q" if big else "I"))
    counter = struct.Struct(order + ("Q" if big else "H"))
    entry = struct.Struct(order + ("HHQ8s" if big else "HHI4s"))
    (offset,) = pointer.unpack(read_at(file, pointer.size, pointer.size))
    seen = set()
    while offset:
        if offset in seen:
            raise InputError(DAMAGED)
        seen.add(offset)
        (entries,) = counter.unpack(read_at(file, offset, counter.size))
        table = read_at(file, offset + counter.size, entries * entry.size + pointer.size)
        tags: dict[int, np.ndarray] = {}
        for tag, kind, count, value in entry.iter_unpack(table[: -pointer.size]):
            length = count * _TYPE_SIZES.get(kind, 0)
            if length > pointer.size:
                value = read_at(file, pointer.unpack(value)[0], length)
            if count and kind in _UNSIGNED_TYPES:
                tags[tag] = np.frombuffer(value, f"{order}u{_TYPE_SIZES[kind]}", count)
        offsets, lengths = (tags.get(tag, np.zeros(0, int)) for tag in _location_tags(tags))
        yield Page(order, tags, offsets.tolist(), lengths.tolist())
        (offset,) = pointer.unpack(table[-pointer.size :])


def _location_tags(tags: dict[int, np.ndarray]) -> tuple[int, int]:
    return (Tag.TileOffsets, Tag.TileByteCounts) if Tag.TileWidth in tags else (Tag.StripOffsets, Tag.StripByteCounts)


def _unlisted_pages(file: BinaryIO, first: Page) -> Iterator[Page]:
    """ImageJ past 4 GB, and tifffile on request, list only a stack's first page. The others follow it, back to back."""
    if first.get(Tag.Compression, 1) != 1:
        return
    stride = sum(first.lengths)
    if first.offsets[0] + 2 * stride > size_of(file):
        return  # One page saved out of a stack, by a program that kept the description.
    for index in range(1, _described_pages(first)):
        if first.offsets[0] + (index + 1) * stride > size_of(file):
            raise InputError(CUT_OFF)
        yield replace(first, offsets=[offset + index * stride for offset in first.offsets])


def _described_pages(first: Page) -> int:
    description = bytes(first.tags.get(Tag.ImageDescription, b""))
    if stack := re.match(rb"ImageJ=.*\nimages=(\d+)", description):
        return int(stack[1])
    if b'"truncated": true' in description and (shape := re.search(rb'"shape": \[([\d, ]+)\]', description)):
        values_per_page = math.prod(first.size) * max(first.get(Tag.SamplesPerPixel), 1)
        return math.prod(map(int, shape[1].split(b","))) // values_per_page
    return 1


def _decode_parts(order: str, tags: dict[int, np.ndarray], parts: list[bytes]) -> np.ndarray:
    """Decode strips or tiles by wrapping them in a one-page TIFF: header, parts, long tag values, tag table."""
    lengths = np.array([len(part) for part in parts])
    tags = tags | dict(zip(_location_tags(tags), (8 + lengths.cumsum() - lengths, lengths), strict=True))
    position = 8 + int(lengths.sum())
    long_values, table = [], [struct.pack(order + "H", len(tags))]
    for tag, values in sorted(tags.items()):
        kind = _BYTES if tag == Tag.JPEGTables else _SHORT if values.itemsize <= 2 else _LONG
        value = values.astype(f"{order}u{_TYPE_SIZES[kind]}").tobytes()
        if len(value) > 4:
            long_values.append(value)
            value, position = struct.pack(order + "I", position), position + len(value)
        table.append(struct.pack(order + "HHI4s", tag, kind, len(values), value))
    header = SIGNATURES[order == ">"] + struct.pack(order + "I", position)
    single = b"".join([header, *parts, *long_values, *table, bytes(4)])
    pixels = cv2.imdecode(np.frombuffer(single, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise InputError("a page is damaged, or its compression or sample type is not supported")
    return pixels
