"""Noticing that a video is about to change size. OpenCV would scale the new frames to the old size without a sign."""

import re
from collections.abc import Generator
from pathlib import Path

import cv2

from irdrone.media.reading import open_capture

# By OpenCV's name for a codec: the header in a key frame that states the size.
_HEADERS = {
    b"h264": rb"\0\0\x01[\x27\x47\x67](.+?)\0\0[\0\x01]",
    b"hevc": rb"\0\0\x01\x42\x01(.+?)\0\0[\0\x01]",
    b"MJPG": rb"\xff[\xc0-\xc2]\0[\x0b\x11]\x08(....)",
    b"mpg1": rb"\0\0\x01\xb3(...)",
    b"mpg2": rb"\0\0\x01\xb3(...)",
    b"FMP4": rb"\0\0\x01\x20(.+?)\0\0\x01",
    b"VP80": rb"\A...\x9d\x01\x2a(....)",
    b"VP90": rb"\A.\x49\x83\x42(.....)",
}
# The decoder skips packets that it cannot use, so the search has to keep well ahead of it.
_HEAD_START, _PACKETS_A_FRAME = 300, 2


def size_changes(path: Path, codec: bytes) -> Generator[bool, None, None]:
    """One item for each frame that is decoded. The last is True if the size may change in the frames ahead."""
    if codec not in _HEADERS:
        return
    header, first = re.compile(_HEADERS[codec], re.DOTALL), None
    packets, count = open_capture(path, cv2.CAP_PROP_FORMAT, -1), 0
    try:
        while packets.grab():
            if packets.get(cv2.CAP_PROP_LRF_HAS_KEY_FRAME) and (match := header.search(packets.retrieve()[1].data)):
                first = first or match[1]
                if match[1] != first:
                    yield True
                    return
            count += 1
            if count > _HEAD_START and count % _PACKETS_A_FRAME == 0:
                yield False
    finally:
        packets.release()
