"""Writing video that plays in a browser.

A lossy WebP picture is a VP8 key frame, so Pillow encodes the frames and this module wraps them as WebM. OpenCV's own
WebM writer takes eight times as long, crops odd sizes and writes to stderr.
"""

import io
import math
import struct
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType
from typing import NamedTuple, Self

import numpy as np
from PIL import Image

from irdrone.core.errors import UsageError
from irdrone.core.files import replacing

_QUALITY = 80
_MAX_SIDE = 16383
_IDS = {
    "EBML": "1A45DFA3", "DocType": "4282", "DocTypeVersion": "4287", "DocTypeReadVersion": "4285",
    "Segment": "18538067", "SeekHead": "114D9B74", "Seek": "4DBB", "SeekID": "53AB", "SeekPosition": "53AC",
    "Info": "1549A966", "TimestampScale": "2AD7B1", "Duration": "4489", "MuxingApp": "4D80", "WritingApp": "5741",
    "Tracks": "1654AE6B", "TrackEntry": "AE", "TrackNumber": "D7", "TrackUID": "73C5", "TrackType": "83",
    "CodecID": "86", "DefaultDuration": "23E383", "Video": "E0", "PixelWidth": "B0", "PixelHeight": "BA",
    "Cluster": "1F43B675", "Timestamp": "E7", "SimpleBlock": "A3",
    "Cues": "1C53BB6B", "CuePoint": "BB", "CueTime": "B3", "CueTrackPositions": "B7", "CueTrack": "F7",
    "CueClusterPosition": "F1",
}  # fmt: skip
_KEY_FRAME_OF_TRACK_1 = b"\x81\0\0\x80"


class KeyFrame(NamedTuple):
    size: tuple[int, int]
    data: bytes


def encode(rgb: np.ndarray) -> KeyFrame:
    """An (H, W, 3) uint8 frame, for `WebmWriter.write_encoded`. Frames may be encoded side by side."""
    image, file = Image.fromarray(rgb), io.BytesIO()
    if max(image.size) > _MAX_SIDE:
        return KeyFrame(image.size, b"")  # The writer refuses it, and names its file.
    image.save(file, "WEBP", quality=_QUALITY, method=0)
    data = file.getvalue()
    # With no alpha and no metadata, the file is a 12-byte RIFF header and one chunk.
    return KeyFrame(image.size, data[20 : 20 + int.from_bytes(data[16:20], "little")])


class WebmWriter:
    """A context manager that writes frames to `path`. Each keeps its size; the header has the first one's.

    The file appears when the block ends. It does not if the block raises or writes no frame.
    """

    def __init__(self, path: str | Path, fps: float) -> None:
        if not (math.isfinite(fps) and fps > 0):
            raise UsageError(f"{path}: the frame rate must be above 0, not {fps}")
        self._path, self._fps = Path(path), fps
        self._cleanup = ExitStack()
        self._size = (0, 0)
        self._frames = 0
        self._cues = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is not None:
            self._cleanup.__exit__(kind, error, traceback)
            return
        with self._cleanup:
            if self._frames:
                self._finish()

    def write(self, rgb: np.ndarray) -> None:
        """Add an (H, W, 3) uint8 frame."""
        self.write_encoded(encode(rgb))

    def write_encoded(self, frame: KeyFrame) -> None:
        if max(frame.size) > _MAX_SIDE:
            raise UsageError(f"{self._path}: WebM holds frames of up to {_MAX_SIDE} pixels a side")
        if not self._frames:
            self._start(frame.size)
        time_ms = _element("Timestamp", round(self._frames * 1000 / self._fps))
        if self._frames % math.ceil(self._fps) == 0:
            self._add_cue()
        self._file.write(_element("Cluster", time_ms, _element("SimpleBlock", _KEY_FRAME_OF_TRACK_1, frame.data)))
        self._frames += 1

    def _start(self, size: tuple[int, int]) -> None:
        self._size = size
        scratch = self._cleanup.enter_context(replacing(self._path))
        self._file = self._cleanup.enter_context(scratch.open("wb"))
        versions = _element("DocTypeVersion", 2), _element("DocTypeReadVersion", 2)
        self._file.write(_element("EBML", _element("DocType", b"webm"), *versions) + _element("Segment"))
        self._origin = self._file.tell()
        self._file.write(self._header(cues_position=0))

    def _add_cue(self) -> None:
        place = _element("CueTrack", 1), _element("CueClusterPosition", self._file.tell() - self._origin)
        time_ms = _element("CueTime", round(self._frames * 1000 / self._fps))
        self._cues += _element("CuePoint", time_ms, _element("CueTrackPositions", *place))

    def _finish(self) -> None:
        """Add the index that seeking needs, and fill in what the header could not know."""
        cues_position = self._file.tell() - self._origin
        self._file.write(_element("Cues", bytes(self._cues)))
        length = _length(self._file.tell() - self._origin)
        self._file.seek(self._origin - len(length))
        self._file.write(length + self._header(cues_position))

    def _header(self, cues_position: int) -> bytes:
        seek = _element("SeekID", bytes.fromhex(_IDS["Cues"])), _element("SeekPosition", cues_position)
        info = (
            _element("TimestampScale", 1_000_000),
            _element("Duration", struct.pack(">d", self._frames * 1000 / self._fps)),
            _element("MuxingApp", b"irdrone"),
            _element("WritingApp", b"irdrone"),
        )
        track = (
            *(_element(name, 1) for name in ("TrackNumber", "TrackUID", "TrackType")),
            _element("CodecID", b"V_VP8"),
            _element("DefaultDuration", round(1e9 / self._fps)),
            _element("Video", _element("PixelWidth", self._size[0]), _element("PixelHeight", self._size[1])),
        )
        return (
            _element("SeekHead", _element("Seek", *seek))
            + _element("Info", *info)
            + _element("Tracks", _element("TrackEntry", *track))
        )


def _element(name: str, *parts: bytes | int) -> bytes:
    """Numbers and lengths always take 8 bytes, so that the header can be rewritten in place."""
    content = b"".join(part.to_bytes(8) if isinstance(part, int) else part for part in parts)
    return bytes.fromhex(_IDS[name]) + _length(len(content)) + content


def _length(count: int) -> bytes:
    return b"\x01" + count.to_bytes(7)
