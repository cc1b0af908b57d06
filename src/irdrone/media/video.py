"""Reading video files, frame by frame."""

import re
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path
from statistics import median
from typing import BinaryIO

import cv2
import numpy as np

from irdrone.core.console import say
from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media import containers, flir, libav
from irdrone.media.reading import DAMAGED, open_capture, opened, read_at, size_of, swap_red_and_blue
from irdrone.media.size_changes import size_changes
from irdrone.media.webm import WebmWriter

__all__ = ["VIDEO_SUFFIXES", "Frame", "VideoInfo", "WebmWriter", "read_video", "video_info"]

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".asf", ".avi", ".flv", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".ts", ".webm"}
    | {".wmv", ".vob", ".dav", ".264", ".h264", ".265", ".h265", ".hevc", ".mjpeg", ".mjpg", ".seq", ".csq"}
)

_DEFAULT_FPS = 25.0
_RETRIES = 300  # A damaged stream recovers at its next key frame, which is seldom further off than this.
_GREY_8, _GREY_16 = b"Y800", b"Y1\0\x10"  # FFmpeg's tags for the two pixel formats that OpenCV can pass on untouched.
# A tag's last byte is a bit count: planar samples of 9 or more, or packed colour of 48 or 64 in all.
_DEEP = re.compile(rb"[YG][1-4].[\x09-\x20]|(RGB|BGR|RBA|BRA)[\x30\x40]", re.DOTALL)
_COLOUR_10 = re.compile(rb"[YG][34].[\x09\x0a]", re.DOTALL)
_LOSES_DEPTH = (
    "this pixel format would lose its depth; convert it with: ffmpeg -i INPUT -c:v ffv1 -pix_fmt gray16le OUTPUT.mkv"
)

_Decoded = tuple[np.ndarray, float, bool]  # Pixels, their timestamp in seconds, and whether data before them was bad.


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a video or page of an image.

    Attributes:
        pixels: (H, W) grey or (H, W, C) in RGB order, at the stored depth.
        index: counts from 0.
        time_s: seconds since the video's first frame; None for an image.
    """

    pixels: np.ndarray
    index: int
    time_s: float | None


@dataclass(frozen=True)
class VideoInfo:
    """What a video's header says. `fps` is above 0. `frames` is an estimate for progress bars, and 0 if unknown."""

    width: int
    height: int
    fps: float
    frames: int


def video_info(path: str | Path) -> VideoInfo:
    """The first frame's upright size, and the rate and length. Only `read_video` finds out whether a video is whole."""
    with opened(path) as file:
        if _is_flir(file):
            return _flir_info(file)
        container = containers.identify(file)
        with _capturing(Path(path), file, container) as (_, info):
            return info


def read_video(path: str | Path) -> Iterator[Frame]:
    """Each frame in turn, upright and at its own size: RGB or grey uint8, or the stored uint16 of deeper grey.

    Raises:
        InputError: if the file is unreadable or past the pixel limit. If it is cut off or damaged, the error follows
            the frames that could be read.
    """
    with opened(path) as file:
        count, first_s, time_s = 0, 0.0, 0.0
        try:
            for pixels, stamp_s, step_s in _flir_frames(file) if _is_flir(file) else _frames(Path(path), file):
                if not count:
                    first_s = stamp_s
                else:  # The last frames of an AVI with B-frames have no timestamp, and joined streams start again.
                    time_s = stamp_s - first_s if stamp_s - first_s > time_s else time_s + step_s
                yield Frame(pixels, count, round(time_s, 6))
                count += 1
        except InputError as error:
            raise InputError(f"{error} (frames read: {count})" if count else error) from None


def keep_depth(capture: cv2.VideoCapture) -> None:
    """Have grey frames passed on as stored. Refuse other raw data, of which 8 bits would leave a few levels."""
    tag = _tag(capture, cv2.CAP_PROP_CODEC_PIXEL_FORMAT)
    if tag in (_GREY_8, _GREY_16):
        capture.set(cv2.CAP_PROP_CONVERT_RGB, 0)
    elif _is_narrowed(capture) and not _COLOUR_10.fullmatch(tag):
        raise InputError(_LOSES_DEPTH)


def _is_flir(file: BinaryIO) -> bool:
    return read_at(file, 0, len(flir.SIGNATURE)) == flir.SIGNATURE


def _flir_info(file: BinaryIO) -> VideoInfo:
    blocks = flir.blocks(file)
    first = [next(blocks)]
    with suppress(InputError):
        first.extend(islice(blocks, 30))
    stamps_s = filter(None, (flir.stamp_s(file, block) for block in first))
    steps_s = [after - before for before, after in pairwise(stamps_s)]
    fps = 1 / step_s if (step_s := median(steps_s or [0])) > 0 else _DEFAULT_FPS
    return VideoInfo(
        *flir.frame_size(file, first[0]), round(fps, 2) or fps, size_of(file) * len(first) // first[-1].end
    )


def _flir_frames(file: BinaryIO) -> Iterator[tuple[np.ndarray, float, float]]:
    step_s, start_s = 1 / _flir_info(file).fps, 0.0
    for index, block in enumerate(flir.blocks(file)):
        if stamp_s := flir.stamp_s(file, block):
            start_s = start_s or stamp_s - index * step_s  # The first blocks may have no time.
        yield flir.counts(file, block), stamp_s and stamp_s - start_s, step_s


def _frames(path: Path, file: BinaryIO) -> Iterator[tuple[np.ndarray, float, float]]:
    """Each frame's pixels, its timestamp, and the usual step between two of them."""
    container, count, lost = containers.identify(file), 0, False
    with _capturing(path, file, container) as (capture, info):
        for pixels, stamp_s, failed in _decode(path, capture):
            lost |= failed and (count > 0 or not container.starts_anywhere)
            yield pixels, stamp_s if container.timed else count / info.fps, 1 / info.fps
            count += 1
    container.check_whole(file, count)
    if lost or not count:
        raise InputError(DAMAGED if count else "no frame can be decoded")


def _decode(path: Path, capture: cv2.VideoCapture) -> Iterator[_Decoded]:
    """With OpenCV, up to where it would narrow or squeeze a frame."""
    count = 0
    if not (_is_narrowed(capture) and libav.available()):
        if _is_narrowed(capture):
            say(f"warning: {path}: on this system it is read at 8 bits, which is too few for raw counts")
        keep_depth(capture)
        with closing(size_changes(path, _tag(capture, cv2.CAP_PROP_FOURCC))) as changes:
            while (failures := _grab(capture)) is not None:
                if next(changes, False):
                    if libav.available():
                        break
                    say(f"warning: {path}: if its size changes, on this system frames are scaled to the first one's")
                decoded, pixels = capture.retrieve()
                if not decoded:
                    raise InputError(DAMAGED)
                yield swap_red_and_blue(pixels), capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, failures > 0
                count += 1
            else:
                return
    turns = -round(capture.get(cv2.CAP_PROP_ORIENTATION_META) / 90)
    for pixels, stamp_s, failed in islice(libav.decode(path), count, None):
        yield np.ascontiguousarray(np.rot90(pixels, turns)), stamp_s, failed


@contextmanager
def _capturing(
    path: Path, file: BinaryIO, container: containers.Container
) -> Iterator[tuple[cv2.VideoCapture, VideoInfo]]:
    capture = open_capture(path)
    try:
        if not capture.isOpened():
            if not cv2.videoio_registry.hasBackend(cv2.CAP_FFMPEG):
                raise InputError("this build of OpenCV has no FFmpeg, and so reads no video")
            container.check_whole(file, sys.maxsize)  # A cut is the likeliest cause.
            raise InputError("the file is damaged, or holds no video in a supported codec")
        width, height = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        check_size(width, height)
        fps = capture.get(cv2.CAP_PROP_FPS) if container.timed or not libav.available() else libav.frame_rate(path)
        fps = fps if 0 < fps < 1000 else _DEFAULT_FPS  # With no rate in the file, FFmpeg gives that of its clock.
        frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        yield capture, VideoInfo(width, height, fps, int(frames) if 0 < frames < 2**30 else 0)
    finally:
        capture.release()


def _tag(capture: cv2.VideoCapture, name: int) -> bytes:
    return (int(capture.get(name)) & 0xFFFFFFFF).to_bytes(4, "little")


def _is_narrowed(capture: cv2.VideoCapture) -> bool:
    tag = _tag(capture, cv2.CAP_PROP_CODEC_PIXEL_FORMAT)
    return tag != _GREY_16 and any(map(_DEEP.fullmatch, (tag, tag[::-1])))  # Big-endian formats reverse the tag.


def _grab(capture: cv2.VideoCapture) -> int | None:
    """Advance a frame, and return how many tries failed first; None at the end. A bad frame looks like the end."""
    return next((failures for failures in range(_RETRIES) if capture.grab()), None)
