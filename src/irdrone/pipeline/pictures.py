"""Writing annotated images and videos."""

import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.files import replacing, unused
from irdrone.inference.pool import room_for, worker_count
from irdrone.media import png, webm
from irdrone.media.drawing import annotate
from irdrone.media.sources import is_video
from irdrone.media.trails import Trails
from irdrone.media.video import video_info
from irdrone.pipeline.sinks import OutputFolder

Report = Callable[[], tuple[np.ndarray, Detections, str | None]]


class Pictures:
    """Annotated copies of `inputs`, in the folder `out`. They are drawn and encoded by `pool`, and saved in order."""

    def __init__(self, out: Path, inputs: Sequence[Path], pool: Executor) -> None:
        self._folder, self._pool = OutputFolder(out, inputs), pool
        self._images = _Backlog(pool, png.encode)

    def write(self, source: Path, results: Iterator[Report]) -> None:
        """A video becomes a WebM file, provided that it reads to its end; each page of an image becomes a PNG.

        Each of `results` reports a frame when it is called, and gives its picture, detections and caption. Every
        image that was reported is saved, also after Ctrl-C, but the last few only by later calls or by `finish`.
        """
        results = chain([next(results)], results)
        if not is_video(source):
            for page, report in enumerate(results):
                name = self._folder.name(source, f"-page{page}" if page else "", ".png")
                with _uninterrupted():
                    self._images.add(partial(_save, name), *report())
            return
        self.finish()
        frames, trails = _Backlog(self._pool, webm.encode), Trails()
        with webm.WebmWriter(self._folder.free_name(source, "", ".webm"), video_info(source).fps) as writer:
            for picture, found, caption in (report() for report in results):
                frames.add(writer.write_encoded, picture, found, caption, fixed_size=True, trails=trails.extend(found))
            frames.finish()

    def finish(self) -> None:
        with _uninterrupted():
            self._images.finish()


class _Backlog:
    """Pictures that are being drawn and encoded, each with the function that is to save it."""

    def __init__(self, pool: Executor, encode: Callable[[np.ndarray], Any]) -> None:
        self._pool, self._encode = pool, encode
        self._waiting: deque[tuple[Callable[[Any], None], Future[Any]]] = deque()

    def add(self, save: Callable[[Any], None], picture: np.ndarray, *marks: Any, **style: Any) -> None:
        self._waiting.append((save, self._pool.submit(lambda: self._encode(annotate(picture, *marks, **style)))))
        room = room_for(3 * picture.shape[0] * picture.shape[1], worker_count())
        while len(self._waiting) > room or (self._waiting and self._waiting[0][1].done()):
            self._save_oldest()

    def finish(self) -> None:
        while self._waiting:
            self._save_oldest()

    def _save_oldest(self) -> None:
        save, encoded = self._waiting[0]
        try:
            save(encoded.result())
            self._waiting.popleft()  # Only now, so that `finish` still finds a picture whose saving was cut short.
        except Exception:
            self._waiting.clear()  # Or `finish` would fail again, and hide the first fault.
            raise


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off Ctrl-C or SIGTERM until the block ends. A second one acts at once, in case the block is stuck."""
    held: list[int] = []

    def hold(handler: Callable[[int, Any], Any], number: int, frame: Any) -> None:
        if held:
            held.clear()
            handler(number, frame)
        else:
            held.append(number)

    try:
        with ExitStack() as handlers:
            for number in (signal.SIGINT, signal.SIGTERM):
                if threading.current_thread() is threading.main_thread() and callable(old := signal.getsignal(number)):
                    handlers.callback(signal.signal, number, old)
                    signal.signal(number, partial(hold, old))
            yield
    finally:
        if held:
            signal.raise_signal(held[0])


def _save(name: Path, data: bytes) -> None:
    with replacing(unused(name)) as scratch:
        scratch.write_bytes(data)
