"""Reading and writing video files."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from irdrone.core.errors import InputError
from irdrone.core.files import replacing

VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"})


@dataclass(frozen=True, eq=False)
class Frame:
    pixels: np.ndarray
    index: int
    time_s: float | None


@dataclass(frozen=True)
class VideoInfo:
    width: int
    height: int
    fps: float
    frames: int


def _open(path: str | Path) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(str(Path(path).absolute()), cv2.CAP_FFMPEG)
    if not capture.isOpened():
        raise InputError(f"{path}: not a readable video")
    return capture


def video_info(path: str | Path) -> VideoInfo:
    get = _open(path).get
    width, height = int(get(cv2.CAP_PROP_FRAME_WIDTH)), int(get(cv2.CAP_PROP_FRAME_HEIGHT))
    return VideoInfo(width, height, get(cv2.CAP_PROP_FPS), int(get(cv2.CAP_PROP_FRAME_COUNT)))


def read_video(path: str | Path) -> Iterator[Frame]:
    capture, index = _open(path), 0
    while (pixels := capture.read()[1]) is not None:
        yield Frame(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB), index, capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
        index += 1


class WebmWriter(ExitStack):
    def __init__(self, path: str | Path, fps: float) -> None:
        super().__init__()
        self._scratch, self._fps = self.enter_context(replacing(Path(path))), fps
        self._writer: cv2.VideoWriter | None = None

    def write(self, rgb: np.ndarray) -> None:
        if self._writer is None:
            self._writer = cv2.VideoWriter(self._scratch, cv2.VideoWriter.fourcc(*"VP80"), self._fps, rgb.shape[1::-1])
            self.callback(self._writer.release)
        self._writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
