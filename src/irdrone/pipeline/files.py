"""Detecting in files, with results as JSON Lines and as annotated images and videos."""

import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from irdrone.core.console import progress
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError
from irdrone.core.input_rule import InputRule, Prepared
from irdrone.inference.detector import Detector
from irdrone.inference.pool import DetectorPool, one_opencv_thread, thread_pool
from irdrone.media.sources import find_sources, is_clip
from irdrone.media.video import Frame
from irdrone.pipeline.pictures import Pictures
from irdrone.pipeline.read_ahead import ReadAhead, Result
from irdrone.pipeline.sinks import Lines, result_line

Sources = str | Path | Sequence[str | Path]
Analysis = Callable[[Path, Frame, Result], tuple[Frame, Detections, str | None]]


@dataclass
class Summary:
    """What `detect` or `track` did. `errors` has an entry for each file that could not be read to its end, or drawn."""

    files: int = 0
    frames: int = 0
    detections: int = 0
    alerts: int = 0
    errors: list[InputError] = field(default_factory=list)
    cautions: int = 0


class FileJob(ExitStack):
    """The files that `sources` name, with the outputs, the summary and the threads that they share.

    Those threads read, prepare and draw frames. All that a caller can observe happens on its own thread, in order.
    """

    def __init__(
        self,
        sources: Sources,
        jsonl: str | Path | None,
        out: str | Path | None,
        on_error: Callable[[InputError], None] | None,
        workers: int,
    ) -> None:
        super().__init__()
        self.paths = find_sources([sources] if isinstance(sources, str | Path) else sources, Path(out) if out else None)
        self.summary = Summary(files=len(self.paths))
        self._on_error, self._done, self._workers = on_error, 0, workers
        with ExitStack() as parts:
            self._lines = parts.enter_context(Lines(jsonl, self.paths, "source")) if jsonl else None
            parts.enter_context(one_opencv_thread())
            self._pool = parts.enter_context(thread_pool(workers))
            self._pictures = Pictures(Path(out), self.paths, self._pool) if out else None
            if self._pictures:
                parts.callback(self._pictures.finish)  # Also after a fault.
            # A bar would garble results that go to the same terminal.
            show = not (str(jsonl) == "-" and sys.stdout.isatty())
            self._report = parts.enter_context(progress(len(self.paths), show))
            self.push(parts.pop_all())

    def read(
        self, paths: Sequence[Path], rule: InputRule, prepare: Callable[[Prepared], Result]
    ) -> ReadAhead[tuple[np.ndarray, Result]]:
        """Start on `paths`. `prepare` takes a frame after the input rule, on any thread and in any order."""

        def prepare_frame(path: Path, frame: Frame) -> tuple[np.ndarray, Result]:
            try:
                prepared = rule.prepare(frame.pixels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            return prepared.levels, prepare(prepared)

        return self.enter_context(ReadAhead(paths, prepare_frame, self._pool, self._workers))

    def run(self, path: Path, files: ReadAhead[tuple[np.ndarray, Result]], analyse: Analysis[Result]) -> bool:
        """Analyse the frames of `path`, the next of `files`, and say whether it was read to its end.

        `analyse` takes each frame and what was prepared from it, and gives the frame to report, a result and a caption.
        """
        results = (
            partial(self._recorded, path, levels, *analyse(path, frame, prepared))
            for frame, (levels, prepared) in files.next_file()
        )
        try:
            if self._pictures:
                self._pictures.write(path, results)
            else:
                for report in results:
                    report()
        except InputError as error:
            self.summary.errors.append(error.with_traceback(None))
            if self._on_error:
                self._on_error(error)
            return False
        finally:
            self._done += 1
        return True

    def _recorded(
        self, path: Path, levels: np.ndarray, frame: Frame, found: Detections, caption: str | None
    ) -> tuple[np.ndarray, Detections, str | None]:
        self.summary.frames += 1
        self.summary.detections += len(found)
        if self._lines:
            self._lines.write(result_line(str(path), frame, found))
        self._report(self._done, f"{path.name}, frame {frame.index}")
        in_colour = frame.pixels.dtype == np.uint8 and frame.pixels.shape[2:] == (3,)
        return frame.pixels if in_colour else levels, found, caption


def detect(
    sources: Sources,
    detector: Detector | str | Path | None = None,
    *,
    jsonl: str | Path | None = None,
    out: str | Path | None = None,
    on_result: Callable[[Path, Frame, Detections], None] | None = None,
    on_error: Callable[[InputError], None] | None = None,
    **settings: Any,
) -> Summary:
    """Run a detector or a model (by default the bundled one) over images, videos, folders and globs.

    A file that cannot be read is recorded in the summary, and the others go on. A model is the faster to give, as it
    is opened once per core.

    Args:
        jsonl: a file, or `-` for standard output, that gets one line per frame.
        out: a folder for annotated images and videos. No file in it is overwritten.
        on_result: called for each frame, in order, on the caller's thread.
        on_error: likewise, for each failed file.
        settings: for a model, `Detector`'s `conf`, `runtime` and so on.
    """
    pool = DetectorPool(detector, **settings)

    def analyse(path: Path, frame: Frame, found: Detections) -> tuple[Frame, Detections, None]:
        if on_result:
            on_result(path, frame, found)
        return frame, found, None

    with FileJob(sources, jsonl, out, on_error, pool.count) as job:
        alone = len(job.paths) == 1 and not is_clip(job.paths[0])  # One image is better off with all the cores.
        work = pool.ready if alone else partial(pool.run, lambda it, levels: it(levels))
        files = job.read(job.paths, pool.card.input_rule, lambda frame: work(frame.levels))
        for path in job.paths:
            job.run(path, files, analyse)
    return job.summary
