"""The pixels behind samples."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing

import numpy as np

from irdrone.core.errors import InputError
from irdrone.datasets.records import Sample
from irdrone.media.images import read_image
from irdrone.media.video import read_video


def load_frames(samples: Iterable[Sample]) -> Iterator[tuple[Sample, np.ndarray]]:
    """Yield each sample with its raw pixels, in the given order.

    A run of ascending frames of one video decodes it once. Any other order starts the video again, because seeking
    is not frame-exact in every container.

    Raises:
        InputError: a file cannot be decoded, or its size is not the one that the labels were drawn on.
    """
    with closing(_VideoCursor()) as cursor:
        for sample in samples:
            pixels = read_image(sample.path) if sample.frame is None else cursor.advance_to(sample, sample.frame)
            if sample.frame is None and pixels.shape[:2] != (sample.height, sample.width):
                pixels = read_image(sample.path, counts=False)  # Labelling tools show a radiometric JPEG's picture.
            height, width = pixels.shape[:2]
            if (width, height) != (sample.width, sample.height):
                raise InputError(
                    f"{sample.path}: is {width}×{height}, but its labels are for {sample.width}×{sample.height}"
                )
            yield sample, pixels


class _VideoCursor:
    """A position in one open video."""

    def __init__(self) -> None:
        self._frames: Iterator = iter(())
        self._last: Sample | None = None

    def advance_to(self, sample: Sample, index: int) -> np.ndarray:
        last, self._last = self._last, sample
        if last is None or last.path != sample.path or index <= (last.frame or 0):
            self.close()
            self._frames = read_video(sample.path)
        for frame in self._frames:
            if frame.index == index:
                return frame.pixels
        raise InputError(f"{sample.path}: ends before frame {index}, which has labels")

    def close(self) -> None:
        if isinstance(self._frames, Generator):
            self._frames.close()
