"""Detecting in files, with results as JSON Lines and as annotated images and videos."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from irdrone.core.console import progress
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError
from irdrone.core.input_rule import InputRule
from irdrone.inference.detector import Detector
from irdrone.inference.lines import Lines, result_line
from irdrone.inference.pictures import Pictures
from irdrone.media.sources import find_sources, read_frames
from irdrone.media.video import Frame

Sources = str | Path | Sequence[str | Path]
Analysis = Callable[[Path, Frame, np.ndarray], tuple[Frame, Detections, str | None]]


@dataclass
class Summary:
    """What `detect` or `track` did. `errors` has an entry for each file that could not be read to its end, or drawn."""

    files: int = 0
    frames: int = 0
    detections: int = 0
    alerts: int = 0
    errors: list[InputError] = field(default_factory=list)


class Batch(ExitStack):
    """The files that `sources` name, with the outputs and the summary that they share."""

    def __init__(
        self,
        sources: Sources,
        rule: InputRule,
        jsonl: str | Path | None,
        out: str | Path | None,
        on_error: Callable[[InputError], None] | None,
    ) -> None:
        super().__init__()
        self.paths = find_sources([sources] if isinstance(sources, str | Path) else sources, Path(out) if out else None)
        self.summary = Summary(files=len(self.paths))
        self._rule, self._on_error, self._done = rule, on_error, 0
        self._lines = self.enter_context(Lines(jsonl, self.paths, "source")) if jsonl else None
        self._pictures = Pictures(Path(out), self.paths) if out else None
        # A bar would garble results that go to the same terminal.
        self._report = self.enter_context(progress(len(self.paths), not (str(jsonl) == "-" and sys.stdout.isatty())))

    def run(self, path: Path, analyse: Analysis) -> bool:
        """Analyse a file's frames, and say whether it was read to its end.

        `analyse` takes each frame and its grey levels, and gives the frame to report, the result and a caption.
        """
        try:
            if self._pictures:
                self._pictures.write(path, self._results(path, analyse))
            else:
                for _ in self._results(path, analyse):
                    pass
        except InputError as error:
            self.summary.errors.append(error.with_traceback(None))
            if self._on_error:
                self._on_error(error)
            return False
        finally:
            self._done += 1
        return True

    def _results(self, path: Path, analyse: Analysis) -> Iterator[tuple[np.ndarray, Detections, str | None]]:
        for raw in read_frames(path):
            try:
                grey = self._rule(raw.pixels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            frame, found, caption = analyse(path, raw, grey)
            self.summary.frames += 1
            self.summary.detections += len(found)
            if self._lines:
                self._lines.write(result_line(str(path), frame, found))
            self._report(self._done, f"{path.name}, frame {frame.index}")
            in_colour = frame.pixels.dtype == np.uint8 and frame.pixels.shape[2:] == (3,)
            yield frame.pixels if in_colour else grey, found, caption


def detect(
    sources: Sources,
    detector: Detector | str | Path | None = None,
    *,
    jsonl: str | Path | None = None,
    out: str | Path | None = None,
    on_result: Callable[[Path, Frame, Detections], None] | None = None,
    on_error: Callable[[InputError], None] | None = None,
) -> Summary:
    """Run a detector or a model (by default the bundled one) over images, videos, folders and globs.

    A file that cannot be read is recorded in the summary, and the others go on.

    Args:
        jsonl: a file, or `-` for standard output, that gets one line per frame.
        out: a folder for annotated images and videos. No file in it is overwritten.
        on_result: called for each frame.
        on_error: called for each failed file, as it fails.
    """
    ready = detector if isinstance(detector, Detector) else Detector(detector)

    def analyse(path: Path, frame: Frame, grey: np.ndarray) -> tuple[Frame, Detections, None]:
        found = ready(grey)
        if on_result:
            on_result(path, frame, found)
        return frame, found, None

    with Batch(sources, ready.card.input_rule, jsonl, out, on_error) as batch:
        for path in batch.paths:
            batch.run(path, analyse)
    return batch.summary
