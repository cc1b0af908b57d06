"""Writing results as JSON Lines, over nothing but earlier results."""

import json
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TextIO

from irdrone.core.detections import Detections
from irdrone.core.errors import UsageError
from irdrone.media.video import Frame

_START = b'{"source": '


class Lines(ExitStack):
    """Writes to `target`, or to standard output for `-`. Earlier results stay until there is a new one to write."""

    def __init__(self, target: str | Path, inputs: Sequence[Path]) -> None:
        super().__init__()
        self._path = Path(target)
        self._file: TextIO | None = sys.stdout if str(target) == "-" else None
        if self._file:
            return
        if self._path.is_dir():
            raise UsageError(f"{target}: is a folder, so results cannot be written to it")
        if self._path.is_file():
            with self._path.open("rb") as file:
                start = file.read(len(_START))
            # `--jsonl *.png`, with the name forgotten, would otherwise destroy the first image.
            if start not in (_START, b"") or any(item.exists() and self._path.samefile(item) for item in inputs):
                raise UsageError(f"{target}: is an input or holds something other than results, so it is left as it is")

    def write(self, source: Path, frame: Frame, found: Detections) -> None:
        if self._file is None:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._file = self.enter_context(self._path.open("w", encoding="utf-8"))
        place = {"source": str(source), "frame": frame.index, "time": frame.time_s}
        line = {**place, "width": found.width, "height": found.height, "detections": found.to_records()}
        print(json.dumps(line), file=self._file, flush=True)
