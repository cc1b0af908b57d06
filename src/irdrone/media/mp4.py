"""Whether an MP4 or QuickTime file is whole. Its frames have no headers, so only its index shows that some are lost."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from irdrone.core.errors import InputError
from irdrone.media.reading import CUT_OFF, DAMAGED, read_at, size_of

TOP_LEVEL = {b"ftyp", b"styp", b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"free", b"skip", b"wide", b"pnot", b"uuid"}

_PARENTS = {b"mdia", b"minf", b"stbl", b"edts"}
_MAX_SAMPLES = 20_000_000  # A week at 30 fps. It bounds what a damaged index can make us allocate.
_Boxes = dict[bytes, tuple[int, int]]


def stated_size(file: BinaryIO) -> tuple[int, int]:
    """The first video track's width and height."""
    track = _video_track(file)
    return struct.unpack(">HH", read_at(file, track[b"stsd"][0] + 40, 4)) if b"stsd" in track else (0, 0)


def check_whole(file: BinaryIO, frames: int) -> None:
    """Raise InputError if a box is cut, or if the index shows more than the `frames` that were decoded."""
    end, awaits_data, names = 0, False, set()
    for name, start, stop in _boxes(file, 0, size_of(file)):
        if stop > size_of(file):
            if name in TOP_LEVEL:
                raise InputError(CUT_OFF)
            break  # Some cameras append data that is no box.
        if name == b"sidx":
            _check_fragment_index(file, start, stop)
        end, awaits_data = stop, name == b"moof" or (awaits_data and name != b"mdat")
        names.add(name)
    if awaits_data or b"moov" not in names or (b"moof" in names and end < size_of(file)):
        raise InputError(CUT_OFF)
    if frames < (expected := _frames_shown(file, _video_track(file))):
        raise InputError(f"the file is damaged or cut off: its index lists {expected} frames")


def _boxes(file: BinaryIO, offset: int, end: int) -> Iterator[tuple[bytes, int, int]]:
    """Each box's name, and where its content starts and stops."""
    while offset + 8 <= end:
        length, name = struct.unpack(">I4s", read_at(file, offset, 8))
        start = offset + 8
        if length == 1:
            length, start = int.from_bytes(read_at(file, start, 8)), start + 8
        elif length == 0 and name == b"mdat":
            length = end - offset
        if offset + length < start:
            return
        offset += length
        yield name, start, offset


def _check_fragment_index(file: BinaryIO, start: int, stop: int) -> None:
    data = read_at(file, start, stop - start)
    gap, count = struct.unpack_from(">20xQ2xH" if data[:1] == b"\1" else ">16xI2xH", data)
    lengths = np.frombuffer(data, ">u4", count * 3, 32 if data[0] else 24)[::3] & 0x7FFFFFFF
    if stop + gap + int(lengths.sum()) > size_of(file):
        raise InputError(CUT_OFF)


def _flatten(file: BinaryIO, start: int, stop: int) -> _Boxes:
    """A track's boxes by name. The first of a name wins, as QuickTime nests a second handler box."""
    found: _Boxes = {}
    pending = [(start, stop)]
    while pending:
        for name, first, last in _boxes(file, *pending.pop()):
            if name in _PARENTS and name not in found:
                pending.append((first, last))
            found.setdefault(name, (first, last))
    return found


def _video_track(file: BinaryIO) -> _Boxes:
    """The boxes of the first video track, with the movie's header."""
    for name, start, stop in _boxes(file, 0, size_of(file)):
        if name != b"moov":
            continue
        movie = list(_boxes(file, start, stop))
        header = {name: (first, last) for name, first, last in movie if name == b"mvhd"}
        for track in (_flatten(file, first, last) for name, first, last in movie if name == b"trak"):
            if b"hdlr" in track and read_at(file, track[b"hdlr"][0] + 8, 4) == b"vide":
                return header | track
    return {}


def _frames_shown(file: BinaryIO, track: _Boxes) -> int:
    """How many frames a player is sure to show: those from the first key frame on that the edit list keeps."""

    def table(name: bytes, row: str, wide_row: str = "") -> np.ndarray:
        if name not in track:
            return np.zeros(0, row)
        version, count = struct.unpack(">B3xI", read_at(file, track[name][0], 8))
        dtype = np.dtype(wide_row if version and wide_row else row)
        return np.frombuffer(read_at(file, track[name][0] + 8, count * dtype.itemsize), dtype)

    def per_sample(name: bytes) -> np.ndarray:
        runs = table(name, ">u4,>i4")
        if runs["f0"].sum() > _MAX_SAMPLES:
            raise InputError(DAMAGED)
        return np.repeat(runs["f1"].astype(np.int64), runs["f0"])

    def timescale(name: bytes) -> int:
        data = read_at(file, track[name][0], 24)
        return max(1, int.from_bytes(data[20:24] if data[0] else data[12:16]))

    durations, delays, keys = per_sample(b"stts"), per_sample(b"ctts"), table(b"stss", ">u4")
    if not len(durations) or not track.keys() >= {b"mvhd", b"mdhd", b"stsz"}:
        return 0
    times = durations.cumsum() - durations
    times[: len(delays)] += delays[: len(times)]
    first_key = min(max(int(keys[0]), 1), len(times)) - 1 if len(keys) else 0
    shown = times >= times[first_key]

    common_length, count = struct.unpack(">4xII", read_at(file, track[b"stsz"][0], 12))
    shown[count:] = False
    if not common_length:  # A few bytes say "no change", for which MPEG-4 decoders give no frame.
        shown[:count] &= np.frombuffer(read_at(file, track[b"stsz"][0] + 12, 4 * count), ">u4")[: len(shown)] > 8

    edits = table(b"elst", ">u4,>i4,>i4", ">u8,>i8,>i4").tolist()
    if edits:
        tick = timescale(b"mdhd") / timescale(b"mvhd")
        # Lengths are rounded to the movie's ticks, so a frame in the last tick may or may not be shown.
        spans = [(start, start + (length - 1) * tick) for length, start, _ in edits if start >= 0]
        kept = np.zeros_like(shown)
        for start, stop in spans:
            kept |= (start <= times) & (times < stop)
        shown &= kept
    return int(shown.sum())
