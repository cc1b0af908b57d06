"""Writing results as JSON Lines, over nothing but earlier results."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TextIO

from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.media.video import Frame


class Lines(ExitStack):
    """Writes records that start with `first_key` to `target`, or to standard output for `-`.

    Earlier results stay until `begin`, or until there is a new one to write.
    """

    def __init__(self, target: str | Path, inputs: Sequence[Path], first_key: str) -> None:
        super().__init__()
        self._path = Path(target)
        self._file: TextIO | None = sys.stdout if str(target) == "-" else None
        if self._file:
            return
        if self._path.is_dir():
            raise UsageError(f"{target}: is a folder, so results cannot be written to it")
        if self._path.is_file():
            ours = f'{{"{first_key}": '.encode()
            with self._path.open("rb") as file:
                start = file.read(len(ours))
            # `--jsonl *.png`, with the name forgotten, would otherwise destroy the first image.
            if start not in (ours, b"") or any(item.exists() and self._path.samefile(item) for item in inputs):
                raise UsageError(f"{target}: is an input or holds something other than results, so it is left as it is")

    def begin(self) -> TextIO:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.enter_context(self._path.open("w", encoding="utf-8"))
        return self._file

    def write(self, record: dict[str, Any]) -> None:
        print(json.dumps(record), file=self.begin(), flush=True)


def result_line(source: str, frame: Frame, found: Detections) -> dict[str, Any]:
    place = {"source": source, "frame": frame.index, "time": frame.time_s}
    return {**place, "width": found.width, "height": found.height, "detections": found.to_records()}
