"""FLIR's FFF blocks of raw counts. A `.fff` file or a radiometric JPEG holds one; `.seq` and `.csq` one per frame."""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
from PIL import PngImagePlugin

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media import png
from irdrone.media.reading import CUT_OFF, DAMAGED, read_at, size_of

SIGNATURE = b"FFF\0"

# A block's version is 100 to 199, and so tells its byte order.
_HEADER = re.compile(SIGNATURE + rb".{16}(?:(?P<big>\0\0\0[\x64-\xc7])|[\x64-\xc7]\0\0\0)", re.DOTALL)
_RAW_DATA, _CAMERA_INFO = 1, 32
_HEADER_BYTES, _ENTRY_BYTES, _RAW_HEADER_BYTES = 64, 32, 32
_MOST_ENTRIES = 4096
_TIME_AT = 900  # In the camera's record: seconds since 1970, then milliseconds.
_MOST_PADDING = 4096  # More than this between blocks, other than zeros, was a frame.
_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Block:
    """Where a block ends in its file, and the offset and length there of each type of record."""

    end: int
    records: dict[int, tuple[int, int]]

    @property
    def has_counts(self) -> bool:
        return _RAW_DATA in self.records


def blocks(file: BinaryIO) -> Iterator[Block]:
    """The blocks that hold a frame. No pixel is read. Damage between blocks is raised after the last of them."""
    offset, count, lost = 0, 0, False
    while offset < size_of(file):
        block = block_at(file, offset)
        if block.has_counts:
            count += 1
            yield block
        offset, skipped = _next_block(file, block.end)
        lost |= skipped > _MOST_PADDING
    if lost or not count:
        raise InputError(DAMAGED if lost else "the file holds no raw counts")
    if skipped and SIGNATURE.startswith(read_at(file, block.end, min(offset - block.end, len(SIGNATURE)))):
        raise InputError(CUT_OFF)


def block_at(file: BinaryIO, offset: int) -> Block:
    header = read_at(file, offset, _HEADER_BYTES)
    if not (match := _HEADER.match(header)):
        raise InputError(DAMAGED)
    order = ">" if match["big"] else "<"
    start, entries = struct.unpack_from(order + "II", header, 24)
    if entries > _MOST_ENTRIES:
        raise InputError(DAMAGED)
    directory = read_at(file, offset + start, entries * _ENTRY_BYTES)
    records: dict[int, tuple[int, int]] = {}
    end = offset + max(_HEADER_BYTES, start + len(directory))
    for kind, at, length in struct.iter_unpack(order + "H10xII12x", directory):
        if kind:
            records.setdefault(kind, (offset + at, length))
            end = max(end, offset + at + length)
    if end > size_of(file):
        raise InputError(CUT_OFF)
    return Block(end, records)


def frame_size(file: BinaryIO, block: Block) -> tuple[int, int]:
    """Width and height."""
    head = read_at(file, block.records[_RAW_DATA][0], 6)
    width, height = struct.unpack_from(_record_order(head) + "HH", head, 2)
    check_size(width, height)
    if not width * height:
        raise InputError(DAMAGED)
    return width, height


def counts(file: BinaryIO, block: Block) -> np.ndarray:
    """(H, W) uint16, from plain, PNG or JPEG-LS data."""
    width, height = frame_size(file, block)
    record = read_at(file, *block.records[_RAW_DATA])
    data = record[_RAW_HEADER_BYTES:]
    if data.startswith(png.SIGNATURE):
        return _from_png(data, (width, height))
    if data.startswith(b"\xff\xd8\xff"):
        import imagecodecs

        try:
            return imagecodecs.jpegls_decode(data, out=np.empty((height, width), np.uint16))
        except imagecodecs.JpeglsError as error:
            raise InputError(DAMAGED) from error
    return np.frombuffer(data, _record_order(record) + "u2", width * height).reshape(height, width).astype(np.uint16)


def stamp_s(file: BinaryIO, block: Block) -> float:
    """When the frame was taken, in seconds since 1970; 0 if the block does not say."""
    offset, length = block.records.get(_CAMERA_INFO, (0, 0))
    if length < _TIME_AT + 8:
        return 0.0
    record = read_at(file, offset, _TIME_AT + 8)
    seconds, milliseconds = struct.unpack_from(_record_order(record) + "II", record, _TIME_AT)
    return seconds + (milliseconds & 0xFFFF) / 1000


def _record_order(record: bytes) -> str:
    """A record starts with the number 2 in its own byte order, which need not be its block's."""
    return ">" if record.startswith(b"\0\x02") else "<"


def _next_block(file: BinaryIO, offset: int) -> tuple[int, int]:
    """Where the next block starts or the file ends, and how many bytes before that are not zero."""
    skipped = 0
    while offset < size_of(file):
        file.seek(offset)
        chunk = file.read(_CHUNK_BYTES + _HEADER_BYTES)
        found = _HEADER.search(chunk)
        step = found.start() if found else min(len(chunk), _CHUNK_BYTES)
        offset, skipped = offset + step, skipped + step - chunk.count(0, 0, step)
        if found:
            break
    return offset, skipped


def _from_png(data: bytes, size: tuple[int, int]) -> np.ndarray:
    image = PngImagePlugin.PngImageFile(io.BytesIO(data))
    if image.size != size or image.mode != "I;16":
        raise InputError(DAMAGED)
    stored = np.array(image)
    # Most cameras write these bytes in the wrong order for a PNG, but not all. In the right one a scene is smooth.
    as_stored, as_swapped = (np.abs(np.diff(it.astype(np.int32))).sum() for it in (stored, stored.byteswap()))
    return stored if 2 * as_stored < as_swapped else stored.byteswap()
