"""Working on several frames at once: the threads, and a detector for each."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import cv2
import numpy as np

from irdrone.core.errors import UsageError
from irdrone.inference.detector import Detector
from irdrone.inference.stages import MOST_CALLS

_MOST_WORKERS = 4  # The steps around the networks hold the interpreter's lock, so more would only wait for it.
_MOST_WAITING_BYTES = 64_000_000
Item = TypeVar("Item")
Result = TypeVar("Result")


class DetectorPool:
    """A detector for each of `count` threads, with its share of the cores.

    Small networks gain far more from taking a frame per core than from spreading each frame over all of them.

    Attributes:
        ready: a detector with all the cores, for work that cannot be shared out.
        apart: whether the threads do get a detector each. A ready `Detector` serves them all as it is, and so does
            torch, which has one thread count for the whole process.
    """

    def __init__(self, detector: Detector | str | Path | None, threads: int | None = None, **settings: Any) -> None:
        if isinstance(detector, Detector) and (settings or threads is not None):
            raise UsageError(f"{next(iter(settings), 'threads')} goes with a model; a Detector has its own settings")
        ready = detector if isinstance(detector, Detector) else Detector(detector, threads=threads, **settings)
        self.ready = ready
        self.card, self.count = ready.card, worker_count(threads)
        if ready.runtime.name == "torch":  # On a GPU, the more threads wait, the fuller its batches are.
            self.count = MOST_CALLS if ready.device == "cuda" else 1
        self.apart = ready is not detector and ready.runtime.name != "torch" and self.count > 1
        share = (threads or cv2.getNumberOfCPUs()) // self.count
        self.open: Callable[[], Detector] = (
            partial(Detector, cast(str, detector), threads=share, **settings) if self.apart else lambda: ready
        )
        self._idle: list[Detector] = []

    def run(self, work: Callable[[Detector, np.ndarray], Result], levels: np.ndarray) -> Result:
        """Do `work` on a frame with a detector that is idle, or else with a new one."""
        try:
            detector = self._idle.pop()
        except IndexError:
            detector = self.open()
        try:
            return work(detector, levels)
        finally:
            self._idle.append(detector)


def worker_count(threads: int | None = None) -> int:
    return min(threads or cv2.getNumberOfCPUs(), _MOST_WORKERS)


def room_for(frame_bytes: int, workers: int) -> int:
    """How many frames of this size may be under way in one step of the pipeline: enough to keep the workers busy."""
    return min(max(_MOST_WAITING_BYTES // frame_bytes, workers + 1), 2 * workers + 2)


@contextmanager
def thread_pool(workers: int) -> Iterator[ThreadPoolExecutor]:
    """A pool that, when its block ends, finishes the jobs that have begun and drops the rest."""
    pool = ThreadPoolExecutor(workers, "irdrone")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(work: Callable[[Item], Result], items: Iterable[Item], workers: int) -> Iterator[Result]:
    """`map` on a pool. Unlike the pool's own, it takes only a few items ahead, so memory is bounded."""
    coming: deque[Future[Result]] = deque()
    with thread_pool(workers) as pool:
        for item in items:
            coming.append(pool.submit(work, item))
            if len(coming) > 2 * workers:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


@contextmanager
def one_opencv_thread() -> Iterator[None]:
    """For when the cores are busy already: OpenCV's own threads would spin against ours. It is process-wide."""
    before = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        if before > 1:  # Of calls that overlap, the first restores it.
            cv2.setNumThreads(before)
