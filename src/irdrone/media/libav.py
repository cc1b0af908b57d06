"""Decoding with the FFmpeg libraries inside OpenCV's wheel, for the video that OpenCV's own reader would spoil.

That reader narrows samples of 9 to 15 bits, and scales every frame to the size of the first. The other bindings on PyPI
bundle GPL encoders. Only the leading fields of FFmpeg's structures are used, which versions 7 to 9 share.
"""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from ctypes import CDLL, POINTER, Structure, byref, c_char_p, c_int, c_int64, c_uint8, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from irdrone.core.errors import InputError
from irdrone.core.input_rule import check_size
from irdrone.media.reading import DAMAGED

_VIDEO, _FULL_RANGE, _BICUBIC, _UNITY = 0, 2, 4, 1 << 16
_AVFORMATS = range(61, 64)  # Those of FFmpeg 7 to 9. In any other the fields may lie elsewhere, which would crash.
_PLANAR = re.compile(r"(?:gray|yuva?\d+p|gbra?p)(9|1[0-6])(le|be)")
_PACKED = re.compile(r"(ya16|rgb48|bgr48|rgba64|bgra64)(le|be)")
_GREY_SPREAD = 2  # In 8-bit levels: how much compression may have coloured a frame that had no colour.


class _Rational(Structure):
    _fields_ = (("num", c_int), ("den", c_int))


class _Stream(Structure):
    _fields_ = (("_class", c_void_p), ("_ids", c_int * 2), ("codecpar", c_void_p), ("_", c_void_p), ("tick", _Rational))


class _Format(Structure):
    _fields_ = (("_pointers", c_void_p * 5), ("_", c_int), ("count", c_int), ("streams", POINTER(POINTER(_Stream))))


class _Packet(Structure):
    _fields_ = (("_buffer", c_void_p), ("_times", c_int64 * 2), ("_", c_void_p), ("_size", c_int), ("stream", c_int))


class _Frame(Structure):
    _fields_ = (
        *(("data", POINTER(c_uint8) * 8), ("linesize", c_int * 8), ("_extended", c_void_p)),
        *(("width", c_int), ("height", c_int), ("_samples", c_int), ("format", c_int)),
        *(("_", c_int * 4), ("pts", c_int64)),
    )


class _Opaque(Structure):
    pass


_RESULTS = {
    "av_frame_alloc": POINTER(_Frame),
    "av_packet_alloc": POINTER(_Packet),
    "avcodec_alloc_context3": POINTER(_Opaque),
    "sws_getContext": POINTER(_Opaque),
    "sws_getCoefficients": POINTER(_Opaque),
    "av_guess_frame_rate": _Rational,
    "av_get_pix_fmt_name": c_char_p,
}


def available() -> bool:
    """False on Windows, where OpenCV's wheel hides FFmpeg inside a library of its own, and with an unknown FFmpeg."""
    return _library() is not None


def frame_rate(path: Path) -> float:
    """The rate that the codec's own headers state, or FFmpeg's default."""
    with _opened(path) as (av, container, index, _):
        rate = av.av_guess_frame_rate(container, container.contents.streams[index], None)
    return rate.num / max(rate.den, 1)


def decode(path: Path) -> Iterator[tuple[np.ndarray, float, bool]]:
    """Each frame at its own size, unrotated, with its timestamp in seconds and whether a packet before it was bad.

    A frame of over 8 bits that has no colour comes as its stored (H, W) uint16 values, and any other as RGB uint8.
    """
    with _opened(path) as (av, container, index, codec), ExitStack() as cleanup:
        stream = container.contents.streams[index].contents
        decoder = _owned(cleanup, av.avcodec_alloc_context3(codec), av.avcodec_free_context)
        packet = _owned(cleanup, av.av_packet_alloc(), av.av_packet_free)
        frame = _owned(cleanup, av.av_frame_alloc(), av.av_frame_free)
        _check(av.avcodec_parameters_to_context(decoder, c_void_p(stream.codecpar)))
        _check(av.avcodec_open2(decoder, codec, None))
        more, failed = True, False
        while more:
            more = av.av_read_frame(container, packet) >= 0
            if not more or packet.contents.stream == index:
                failed |= av.avcodec_send_packet(decoder, packet if more else None) < 0
                while av.avcodec_receive_frame(decoder, frame) >= 0:
                    stamp_s = max(frame.contents.pts, 0) * stream.tick.num / stream.tick.den
                    yield _pixels(frame.contents, decoder), stamp_s, failed
                    failed = False
            av.av_packet_unref(packet)


@cache
def _library() -> Any:
    """Symbols are looked up through OpenCV's extension module, which links to them."""
    try:
        av = CDLL(getattr(cv2, "_native", cv2).__file__)  # Some builds are the extension alone, with no package.
        for name, result in _RESULTS.items():
            getattr(av, name).restype = result
        return av if av.avformat_version() >> 16 in _AVFORMATS else None
    except (AttributeError, OSError):
        return None


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, Any, int, c_void_p]]:
    """The library, the container, the number of its video stream, and the codec for that."""
    av, container, codec = _library(), POINTER(_Format)(), c_void_p()
    _check(av.avformat_open_input(byref(container), os.fsencode(path.absolute()), None, None))
    try:
        _check(av.avformat_find_stream_info(container, None))
        streams = range(container.contents.count)
        found = (av.av_find_best_stream(container, _VIDEO, index, -1, byref(codec), 0) for index in streams)
        yield av, container, _check(next((index for index in found if index >= 0), -1)), codec  # The first, as OpenCV.
    finally:
        av.avformat_close_input(byref(container))


def _check(status: int) -> int:
    if status < 0:
        raise InputError(DAMAGED)
    return status


def _owned(cleanup: ExitStack, pointer: Any, free: Any) -> Any:
    cleanup.callback(free, byref(pointer))
    return pointer


def _pixels(frame: _Frame, decoder: Any) -> np.ndarray:
    check_size(frame.width, frame.height)
    layout, grey = _library().av_get_pix_fmt_name(frame.format).decode(), None
    if match := _PLANAR.fullmatch(layout):
        grey = _planar_grey(frame, match)
    elif _PACKED.fullmatch(layout):
        grey = _common_plane(_converted(frame, decoder, b"rgb48le", "<u2"), 16)
    return _converted(frame, decoder, b"rgb24", "u1") if grey is None else grey.astype(np.uint16)


def _converted(frame: _Frame, decoder: Any, layout: bytes, dtype: str) -> np.ndarray:
    av, size, matrix, levels = _library(), (frame.width, frame.height), c_int64(), c_int64()
    av.av_opt_get_int(decoder, b"colorspace", 0, byref(matrix))
    av.av_opt_get_int(decoder, b"color_range", 0, byref(levels))
    with ExitStack() as cleanup:
        target = _owned(cleanup, av.av_frame_alloc(), av.av_frame_free).contents
        target.width, target.height, target.format = *size, av.av_get_pix_fmt(layout)
        if not (scaler := av.sws_getContext(*size, frame.format, *size, target.format, _BICUBIC, None, None, None)):
            raise InputError(DAMAGED)
        cleanup.callback(av.sws_freeContext, scaler)
        table = av.sws_getCoefficients(matrix.value)
        av.sws_setColorspaceDetails(scaler, table, levels.value == _FULL_RANGE, table, True, 0, _UNITY, _UNITY)
        _check(av.sws_scale_frame(scaler, byref(target), byref(frame)))
        return _plane(target, 0, 3 * frame.width, frame.height, dtype).reshape(frame.height, frame.width, 3).copy()


def _plane(frame: _Frame, index: int, width: int, height: int, dtype: str) -> np.ndarray:
    """A view of FFmpeg's memory, which the next frame overwrites."""
    rows = np.ctypeslib.as_array(frame.data[index], (height, _check(frame.linesize[index])))
    return rows[:, : width * np.dtype(dtype).itemsize].view(dtype)


def _planar_grey(frame: _Frame, layout: re.Match[str]) -> np.ndarray | None:
    """The first plane, unless the other two add colour to it."""
    bits, dtype = int(layout[1]), "<u2" if layout[2] == "le" else ">u2"
    first = _plane(frame, 0, frame.width, frame.height, dtype)
    if layout[0].startswith("gray"):
        return first
    shift_x, shift_y = c_int(), c_int()
    _library().av_pix_fmt_get_chroma_sub_sample(frame.format, byref(shift_x), byref(shift_y))
    size = -(-frame.width >> shift_x.value), -(-frame.height >> shift_y.value)
    others = [_plane(frame, index, *size, dtype) for index in (1, 2)]
    if layout[0].startswith("gbr"):
        return _common_plane(np.dstack([first, *others]), bits)
    return first if max(map(np.ptp, others)) <= _GREY_SPREAD << bits - 8 else None


def _common_plane(rgb: np.ndarray, bits: int) -> np.ndarray | None:
    return rgb[..., 0] if np.ptp(rgb, axis=2).max() <= _GREY_SPREAD << bits - 8 else None
