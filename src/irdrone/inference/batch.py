"""Detecting in files, with results as JSON Lines and as annotated images and videos."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO

import numpy as np

from irdrone.core.console import tracked
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError, UsageError
from irdrone.inference.detector import Detector
from irdrone.inference.pictures import Pictures
from irdrone.media.images import IMAGE_SUFFIXES
from irdrone.media.sources import find_sources, read_frames
from irdrone.media.video import VIDEO_SUFFIXES, Frame


@dataclass
class Summary:
    """What `detect` did. `errors` has one entry for each file that could not be read to its end."""

    files: int = 0
    frames: int = 0
    detections: int = 0
    errors: list[InputError] = field(default_factory=list)


def detect(
    sources: str | Path | Sequence[str | Path],
    detector: Detector | None = None,
    *,
    jsonl: str | Path | None = None,
    out: str | Path | None = None,
    on_result: Callable[[Path, Frame, Detections], None] | None = None,
    on_error: Callable[[InputError], None] | None = None,
) -> Summary:
    """Run `detector` (by default the bundled model) over images, videos, folders and globs.

    A file that cannot be read is recorded in the summary, and the others go on.

    Args:
        jsonl: a file, or `-` for standard output, that gets one line per frame.
        out: a folder for annotated images and videos. No file in it is overwritten.
        on_result: called for each frame.
        on_error: called for each failed file, as it fails.
    """
    detector = detector or Detector()
    paths = find_sources([sources] if isinstance(sources, str | Path) else sources, Path(out) if out else None)
    pictures = Pictures(Path(out), paths) if out else None
    summary = Summary(files=len(paths))

    def results(path: Path, lines: TextIO | None) -> Iterator[tuple[np.ndarray, Detections]]:
        for frame in read_frames(path):
            try:
                grey = detector.card.input_rule(frame.pixels)
            except InputError as error:
                raise InputError(f"{path}: {error}") from error
            found = detector(grey)
            summary.frames += 1
            summary.detections += len(found)
            if lines:
                print(_line(path, frame, found), file=lines, flush=True)
            if on_result:
                on_result(path, frame, found)
            in_colour = frame.pixels.dtype == np.uint8 and frame.pixels.shape[2:] == (3,)
            yield frame.pixels if in_colour else grey, found

    with _open_lines(jsonl, paths) as lines:
        # A bar would garble results that go to the same terminal.
        for path in paths if lines and lines.isatty() else tracked(paths, len(paths), "detecting"):
            try:
                if pictures:
                    pictures.write(path, results(path, lines))
                else:
                    for _ in results(path, lines):
                        pass
            except InputError as error:
                summary.errors.append(error.with_traceback(None))
                if on_error:
                    on_error(error)
    return summary


def _line(path: Path, frame: Frame, found: Detections) -> str:
    place = {"source": str(path), "frame": frame.index, "time": frame.time_s}
    return json.dumps({**place, "width": found.width, "height": found.height, "detections": found.to_records()})


def _open_lines(jsonl: str | Path | None, inputs: Sequence[Path]) -> AbstractContextManager[TextIO | None]:
    if jsonl is None or str(jsonl) == "-":
        return nullcontext(sys.stdout if jsonl else None)
    path = Path(jsonl)
    # `--jsonl *.png` with the name forgotten would take the first image for the results.
    if path.resolve().suffix.lower() in IMAGE_SUFFIXES | VIDEO_SUFFIXES | {".onnx", ".safetensors"}:
        raise UsageError(f"{path}: results may not be written over an image, a video or a model")
    if path.is_dir() or (path.exists() and any(item.exists() and path.samefile(item) for item in inputs)):
        raise UsageError(f"{path}: is a folder or an input, so results may not be written to it")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.open("w", encoding="utf-8")
