"""Detecting in files, with results as JSON Lines and as annotated images and videos."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from irdrone.core.console import Report, progress
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError
from irdrone.inference import scout
from irdrone.inference.detector import Detector
from irdrone.inference.lines import Lines
from irdrone.inference.pictures import Pictures
from irdrone.media.sources import find_sources, read_frames
from irdrone.media.video import Frame


@dataclass
class Summary:
    """What `detect` did. `errors` has one entry for each file that could not be read to its end, or drawn."""

    files: int = 0
    frames: int = 0
    detections: int = 0
    errors: list[InputError] = field(default_factory=list)


def detect(
    sources: str | Path | Sequence[str | Path],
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
    detector = detector if isinstance(detector, Detector) else Detector(detector)
    paths = find_sources([sources] if isinstance(sources, str | Path) else sources, Path(out) if out else None)
    lines = Lines(jsonl, paths) if jsonl else None
    pictures = Pictures(Path(out), paths) if out else None
    summary = Summary(files=len(paths))

    def results(number: int, path: Path, report: Report) -> Iterator[tuple[np.ndarray, Detections]]:
        for frame in read_frames(path):
            try:
                grey = detector.card.input_rule(frame.pixels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            found = scout.detect(detector.runtime, grey, detector.conf)
            summary.frames += 1
            summary.detections += len(found)
            if lines:
                lines.write(path, frame, found)
            report(number, f"{path.name}, frame {frame.index}")
            if on_result:
                on_result(path, frame, found)
            in_colour = frame.pixels.dtype == np.uint8 and frame.pixels.shape[2:] == (3,)
            yield frame.pixels if in_colour else grey, found

    # A bar would garble results that go to the same terminal.
    with lines or nullcontext(), progress(len(paths), show=not (str(jsonl) == "-" and sys.stdout.isatty())) as report:
        for number, path in enumerate(paths):
            try:
                if pictures:
                    pictures.write(path, results(number, path, report))
                else:
                    for _ in results(number, path, report):
                        pass
            except InputError as error:
                summary.errors.append(error.with_traceback(None))
                if on_error:
                    on_error(error)
    return summary
