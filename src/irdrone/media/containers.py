"""Whether a video file is whole, from its container's structure.

OpenCV ends a cut video as it ends a whole one, and its frame count is a guess from the duration. But every container
gives the length of each of its parts, so a cut shows as a part that runs past the end of the file.
"""

import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media import mp4
from irdrone.media.reading import CUT_OFF, DAMAGED, jpeg_header, read_at, size_of

_SEGMENT, _CLUSTER, _TRACKS, _TRACK, _VIDEO = 0x18538067, 0x1F43B675, 0x1654AE6B, 0xAE, 0xE0
_PIXEL_WIDTH, _PIXEL_HEIGHT = 0xB0, 0xBA
_ASF_HEADER, _ASF_DATA = bytes.fromhex("3026b2758e66cf11"), bytes.fromhex("3626b2758e66cf11")
_MULTIPART = re.compile(rb"\s*--.*\s+(.+\s+)?content-type: *image/jpeg", re.IGNORECASE)  # A saved HTTP stream.
_JPEG_END = re.compile(rb"\xff\xd9[\0\xff\s]*(--[ -~]*\s*)?\Z")


@dataclass(frozen=True)
class Container:
    """A kind of video file.

    Attributes:
        check_whole: given the file and the number of frames decoded from it, raises InputError if any are missing.
        stated_size: the frame's width and height in the header, or zeros where only the codec knows them.
        starts_anywhere: a whole file may open with frames that depend on others from before its start.
        timed: its frames have timestamps.
    """

    check_whole: Callable[[BinaryIO, int], None]
    stated_size: Callable[[BinaryIO], tuple[int, int]] = lambda file: (0, 0)
    starts_anywhere: bool = False
    timed: bool = True


def identify(file: BinaryIO) -> Container:
    """Know the container by its content, and refuse frames past the pixel limit before FFmpeg probes one.

    Anything else is refused: FFmpeg would follow a playlist to other files and hosts.
    """
    file.seek(0)
    head = file.read(400)
    if head[4:8] in mp4.TOP_LEVEL:
        container = Container(mp4.check_whole, mp4.stated_size)
    elif head.startswith(b"\x1a\x45\xdf\xa3"):
        container = Container(_check_matroska, _matroska_size)
    elif head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        container = Container(_check_avi, lambda file: struct.unpack("<II", read_at(file, 64, 8)))
    elif head.startswith(_ASF_HEADER):
        container = Container(_check_asf)
    elif head.startswith(b"FLV\x01"):
        container = Container(_check_flv)
    elif head.startswith(b"\0\0\x01\xba"):
        container = Container(_check_program_stream, starts_anywhere=True)
    elif head.startswith(b"IMKH"):  # Hikvision's, whatever its suffix.
        container = Container(partial(_check_program_stream, offset=40), starts_anywhere=True)
    elif head.startswith((b"DHAV", b"DAHUA")):
        container = Container(_check_dav, starts_anywhere=True)
    elif head.startswith(b"\xff\xd8\xff") or _MULTIPART.match(head):
        container = Container(_check_mjpeg, _mjpeg_size, timed=False)
    elif head.startswith((b"\0\0\x01", b"\0\0\0\x01")):  # Bare H.264 or H.265, in which no part has a length.
        container = Container(lambda file, frames: None, starts_anywhere=True, timed=False)
    elif b"GGG" in (head[::188], head[4::192]):
        container = Container(_check_transport_stream, starts_anywhere=True)
    else:
        raise InputError("not an MP4, MOV, AVI, Matroska, WebM, MPEG, WMV, FLV, DAV, H.264, H.265, MJPEG or FLIR video")
    check_size(*container.stated_size(file))
    return container


def _element(file: BinaryIO, offset: int) -> tuple[int, int, int | None]:
    """A Matroska element's id, the offset of its content, and its length, which a live recording leaves unknown."""
    fields = []
    for longest in (4, 8):
        width = 9 - read_at(file, offset, 1)[0].bit_length()
        if width > longest:
            raise InputError(DAMAGED)
        fields.append(int.from_bytes(read_at(file, offset, width)))
        offset += width
    all_ones = (1 << 7 * width) - 1
    length = fields[1] & all_ones
    return fields[0], offset, None if length == all_ones else length


def _matroska_size(file: BinaryIO) -> tuple[int, int]:
    offset, name, found = 0, 0, {_PIXEL_WIDTH: 0, _PIXEL_HEIGHT: 0}
    while name != _CLUSTER and not all(found.values()) and offset < size_of(file):
        name, offset, length = _element(file, offset)
        if name in found:
            found[name] = int.from_bytes(read_at(file, offset, min(length or 0, 8)))
        if name not in (_SEGMENT, _TRACKS, _TRACK, _VIDEO):
            offset += length or 0
    return found[_PIXEL_WIDTH], found[_PIXEL_HEIGHT]


def _check_matroska(file: BinaryIO, frames: int) -> None:
    offset, end = 0, size_of(file)
    while offset < end:
        name, offset, length = _element(file, offset)
        if length is None:
            continue
        if offset + length > end:
            raise InputError(CUT_OFF if end == size_of(file) else DAMAGED)
        if name == _SEGMENT:
            end = offset + length
        elif name != _CLUSTER:
            offset += length


def _check_avi(file: BinaryIO, frames: int) -> None:
    offset, end = 0, size_of(file)
    while offset < end:
        name, length = struct.unpack("<4sI", read_at(file, offset, 8))
        if not all(32 <= byte < 127 for byte in name):
            raise InputError(DAMAGED)
        is_list = name in (b"RIFF", b"LIST")
        unknown = is_list and length in (0, 0xFFFFFFFF)  # Written to a pipe.
        after = offset + 8 + length
        if not unknown and after > size_of(file):
            raise InputError(CUT_OFF)
        if name == b"RIFF" and not unknown:  # Past 1 GB more RIFF parts follow. Anything else is a camera's padding.
            file.seek(after + length % 2)
            end = size_of(file) if file.read(4) == b"RIFF" else after
        # Only the lists of frames are entered: writers are careless with the lengths of metadata.
        enter = is_list and (name == b"RIFF" or unknown or read_at(file, offset + 8, 4) in (b"movi", b"rec "))
        offset = offset + 12 if enter else after + length % 2


def _check_asf(file: BinaryIO, frames: int) -> None:
    offset, name = 0, b""
    while name != _ASF_DATA:
        name, length = struct.unpack("<8s8xQ", read_at(file, offset, 24))
        offset += max(length, 24)
    if offset > size_of(file):
        raise InputError(CUT_OFF)


def _check_flv(file: BinaryIO, frames: int) -> None:
    offset = int.from_bytes(read_at(file, 5, 4)) + 4
    while offset != size_of(file):
        tag = read_at(file, offset, 4)
        if tag[0] & 0x1F not in (8, 9, 18):
            raise InputError(DAMAGED)
        offset += 15 + int.from_bytes(tag[1:])


def _check_program_stream(file: BinaryIO, frames: int, offset: int = 0) -> None:
    while offset != size_of(file):
        code = read_at(file, offset, 4)
        if code[:3] == b"\0\0\0":  # Padding between packs.
            offset += 4 if code[3] == 0 else 1
        elif code[:3] != b"\0\0\x01":
            raise InputError(DAMAGED)
        elif code[3] == 0xB9:
            offset += 4
        elif code[3] == 0xBA:
            is_mpeg2 = read_at(file, offset + 4, 1)[0] >> 6 == 1
            offset += 14 + (read_at(file, offset + 13, 1)[0] & 7) if is_mpeg2 else 12
        else:
            offset += 6 + int.from_bytes(read_at(file, offset + 4, 2))


def _check_transport_stream(file: BinaryIO, frames: int) -> None:
    first, packet = (0, 188) if read_at(file, 0, 377)[::188] == b"GGG" else (4, 192)
    if size_of(file) % packet:
        raise InputError(CUT_OFF)
    file.seek(0)
    while block := file.read(packet * 4096):
        if block[first::packet].strip(b"G"):
            raise InputError(DAMAGED)


def _check_dav(file: BinaryIO, frames: int) -> None:
    offset = 1024 if read_at(file, 0, 5) == b"DAHUA" else 0
    while offset != size_of(file):
        name, length = struct.unpack("<4s8xI", read_at(file, offset, 16))
        if name != b"DHAV" or length < 24:
            file.seek(offset)
            if any(b"DHAV" in block for block in iter(partial(file.read, 1 << 20), b"")):
                raise InputError(DAMAGED)
            return  # A recorder's padding or index.
        offset += length


def _mjpeg_size(file: BinaryIO) -> tuple[int, int]:
    file.seek(0)
    file.seek(max(file.read(400).find(b"\xff\xd8"), 0))
    return jpeg_header(file).size


def _check_mjpeg(file: BinaryIO, frames: int) -> None:
    file.seek(max(size_of(file) - (1 << 16), 0))
    if not _JPEG_END.search(file.read()):
        raise InputError(CUT_OFF)
