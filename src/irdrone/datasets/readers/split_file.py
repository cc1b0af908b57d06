"""A CSV file that puts images or clips into train, val and test."""

import csv
import io
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from irdrone.core.errors import InputError
from irdrone.datasets.readers.names import PART_WORDS, fold
from irdrone.datasets.readers.text import read_text


@dataclass
class _Row:
    line: int
    key: str
    part: str
    distance: str | None
    claimed: bool = False


class SplitFile:
    """A `split` column beside an `image` column of sample names or a `clip` column of recordings."""

    def __init__(self, path: Path, problem: Callable[[str], None]) -> None:
        self.path = path
        self._rows: dict[str, _Row] = {}
        header, rows = _table(path)
        self._column = "image" if "image" in header else "clip"
        for name in (self._column, "split"):
            if header.count(name) > 1:
                raise InputError(f"{path}: has two `{name}` columns")
        for line, cells in rows:
            values = dict(zip(header, cells, strict=False))
            key = values.get(self._column, "").replace("\\", "/").removeprefix("./")
            part = PART_WORDS.get(fold(values.get("split", "")))
            distance = fold(values.get("distance", "")) or None
            if not key:
                problem(f"{path}, line {line}: the {self._column} is missing")
            elif part is None:
                problem(f"{path}, line {line}: the split is {values.get('split', '')!r}, not train, val or test")
            elif (earlier := self._rows.setdefault(key, _Row(line, key, part, distance))).part != part:
                problem(f"{path}, line {line}: {key} is in {part} here and in {earlier.part} on line {earlier.line}")
        if not self._rows:
            raise InputError(f"{path}: has no usable row below its header")
        self._folded = defaultdict(list)
        for row in self._rows.values():
            self._folded[fold(row.key)].append(row)
        self._videos = {key.rpartition("#")[0] for key in self._folded}

    def claim(self, name: str, recording: str | None) -> str | None:
        """The part of a frame, or None if it is not listed."""
        row = self._row(name if self._column == "image" else recording or "")
        if row is None:
            return None
        row.claimed = True
        return row.part

    def distance(self, name: str, recording: str | None) -> str | None:
        """What the optional `distance` column says of a frame."""
        row = self._row(name if self._column == "image" else recording or "")
        return row.distance if row else None

    def lists_clip(self, recording: str, video: str | None) -> bool:
        """Whether any frame of a clip may be listed."""
        if self._column == "clip":
            return self.claim("", recording) is not None
        return video is None or fold(video) in self._videos

    def unmatched(self) -> Iterator[str]:
        """A message for each row that no frame has claimed."""
        for row in self._rows.values():
            if not row.claimed:
                yield f"{self.path}, line {row.line}: the dataset has no labelled {self._column} {row.key!r}"

    def _row(self, key: str) -> _Row | None:
        if key in self._rows:
            return self._rows[key]
        alike = self._folded.get(fold(key), [])
        return alike[0] if len(alike) == 1 else None


def _table(path: Path) -> tuple[list[str], list[tuple[int, list[str]]]]:
    """The header, and the line number and cells of each row below it. The header decides the separator."""
    text = read_text(path)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        try:
            for _, cells in rows:
                header = [fold(cell) for cell in cells]
                if "split" in header and ("image" in header or "clip" in header):
                    return header, [row for row in rows if any(row[1]) and row[1] != cells]
        except csv.Error as error:
            raise InputError(f"{path}, line {reader.line_num}: is not valid CSV: {error}") from error
    raise InputError(f"{path}: needs a header row with a `split` column and an `image` or `clip` column")
