"""Where results are written: JSON Lines, MOT text and output folders. Nothing but earlier results is overwritten."""

import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import takewhile
from pathlib import Path
from typing import Any, TextIO

from irdrone.core import boxes
from irdrone.core.detections import Detections
from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import unused
from irdrone.media.video import Frame

_LONGEST_STEM_BYTES = 220  # File systems allow 255, and suffixes are still to come.


class Lines(ExitStack):
    """Writes records that start with `first_key` to `target`, or to standard output for `-`.

    Earlier results stay until `begin`, or until there is a new one to write.
    """

    def __init__(self, target: str | Path, inputs: Sequence[Path], first_key: str) -> None:
        super().__init__()
        self._path = Path(target)
        self._file: TextIO | None = sys.stdout if str(target) == "-" else None
        check_lines_file(target, inputs, first_key)
        if first_key == "event" and not self._file and _is_log(self._path):
            raise UsageError(f"{target}: is a log that irdrone watch appends to, so it is left as it is")

    def begin(self) -> TextIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.enter_context(self._path.open("w", encoding="utf-8"))
        return self._file

    def write(self, record: dict[str, Any]) -> None:
        print(json.dumps(record), file=self.begin(), flush=True)


def check_lines_file(target: str | Path, inputs: Sequence[Path], first_key: str) -> None:
    """Refuse a `target` that is an input, or that holds anything but records that start with `first_key`."""
    if str(target) == "-":
        return
    path, ours = Path(target), f'{{"{first_key}": '.encode()
    if path.is_dir():
        raise UsageError(f"{target}: is a folder, so results cannot be written to it")
    if path.is_file():
        with path.open("rb") as file:
            start = file.read(len(ours))
        # `--jsonl *.png`, with the name forgotten, would otherwise destroy the first image.
        if start not in (ours, b"") or any(item.exists() and path.samefile(item) for item in inputs):
            raise UsageError(f"{target}: is an input or holds something other than results, so it is left as it is")


def _is_log(path: Path) -> bool:
    """Whether any event has a time of day. Unlike a video's events, those cannot be made again."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return any(b', "utc": "' in line for line in file)


def result_line(source: str, frame: Frame, found: Detections) -> dict[str, Any]:
    place = {"source": source, "frame": frame.index, "time": frame.time_s}
    return {**place, "width": found.width, "height": found.height, "detections": found.to_records()}


def mot_rows(frame: int, found: Detections) -> Iterator[str]:
    assert found.track_id is not None
    for number, box, confidence in zip(found.track_id, found.xyxy, found.confidence, strict=True):
        place = ",".join(f"{value:g}" for value in (*box[:2], *boxes.sizes(box)))
        yield f"{frame + 1},{number},{place},{confidence:.4f},-1,-1,-1\n"


class OutputFolder:
    """Mirrors the folders of `inputs` under `out`. A name that is taken gains a number, so nothing is overwritten."""

    def __init__(self, out: Path, inputs: Sequence[Path]) -> None:
        if out.exists() and not out.is_dir():
            raise UsageError(f"{out}: is not a folder")
        out.mkdir(parents=True, exist_ok=True)
        if not os.access(out, os.W_OK):
            raise UsageError(f"{out}: may not be written to")
        self._out = out
        levels = zip(*(_folder_parts(path) for path in inputs if os.path.lexists(path)), strict=False)
        self._shared_parts = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))

    def free_name(self, source: Path, tag: str, suffix: str) -> Path:
        return unused(self.name(source, tag, suffix))

    def name(self, source: Path, tag: str, suffix: str) -> Path:
        """The first choice of a name, which may be taken. Its folder is made."""
        folder = self._out.joinpath(*_folder_parts(source)[self._shared_parts :])
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{source}: its output cannot go in {folder}: {error.strerror}") from error
        stem = source.stem
        while len(os.fsencode(stem)) > _LONGEST_STEM_BYTES:
            stem = stem[:-1]
        return folder / f"{stem}{tag}{suffix}"


def _folder_parts(path: Path) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parent.parts[1:]  # noqa: PTH100 (it removes `..` without following links)
