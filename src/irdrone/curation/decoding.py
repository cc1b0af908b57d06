"""Visiting every frame of a dataset, on all cores, without stopping at a bad file."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from irdrone.core.console import tracked
from irdrone.core.errors import InputError
from irdrone.datasets.frames import load_frames
from irdrone.datasets.records import Sample
from irdrone.media.images import read_pages
from irdrone.media.sources import is_video

_MAX_THREADS = 8  # Each holds a few copies of a frame.


def visit_frames(samples: Sequence[Sample], visit: Callable[[int, np.ndarray], None], description: str) -> list[str]:
    """Call `visit` with each sample's index and raw pixels, from several threads and in no fixed order.

    Returns:
        One message for each file that could not be read. Its frames from the fault onwards are not visited.
    """
    by_file = defaultdict(list)
    for index, sample in enumerate(samples):
        by_file[sample.path].append(index)

    def visit_file(indices: list[int]) -> str | None:
        indices.sort(key=lambda index: samples[index].frame or 0)
        try:
            for index, pixels in zip(indices, _pixels([samples[index] for index in indices]), strict=True):
                visit(index, pixels)
        except InputError as error:
            return str(error)
        return None

    # Once it has freed a block this large, glibc stops handing each frame's buffers back to the kernel, which otherwise
    # takes as long as the decoding.
    np.empty(16 << 20, np.uint8)
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
    try:
        return list(filter(None, tracked(pool.map(visit_file, by_file.values()), len(by_file), description)))
    finally:
        pool.shutdown(cancel_futures=True)


def _pixels(samples: list[Sample]) -> Iterator[np.ndarray]:
    """The frames of one file. Results of `detect` may name the pages of a TIFF stack, which no dataset does."""
    if is_video(samples[0].path) or samples[-1].frame is None:
        yield from (pixels for _, pixels in load_frames(samples))
        return
    pages = enumerate(read_pages(samples[0].path))
    for sample in samples:
        pixels = next((page for index, page in pages if index == (sample.frame or 0)), None)
        if pixels is None or pixels.shape[:2] != (sample.height, sample.width):
            raise InputError(f"{sample.path}: has no page {sample.frame or 0} of {sample.width}×{sample.height}")
        yield pixels
