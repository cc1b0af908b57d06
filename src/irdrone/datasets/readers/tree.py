"""The files of a dataset, listed once."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from irdrone.core.errors import InputError
from irdrone.datasets.readers.names import fold


def normalised(path: Path, relative: str = "") -> Path:
    """Join a path written on any system, and remove `..` without following links."""
    return Path(os.path.normpath(path / relative.replace("\\", "/")))


class Tree:
    """Files under `tops` (by default the root), named from `root`. Hidden files and archive debris do not count."""

    def __init__(self, root: Path, tops: Sequence[Path] = ()) -> None:
        self.root = root
        self._tops = tops or [root]
        self._prefix = str(root).rstrip(os.sep) + os.sep
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def files(self, suffixes: Iterable[str]) -> list[Path]:
        """Files with one of these lower-case suffixes, in any letter case and in a fixed order."""
        return sorted((path for suffix in suffixes for path in self._by_suffix.get(suffix, ())), key=str)

    def name(self, path: Path) -> str:
        text = str(path)
        name = text.removeprefix(self._prefix) if text.startswith(self._prefix) else os.path.relpath(text, self.root)
        return name.replace(os.sep, "/")

    def folders(self, path: Path) -> list[str]:
        """The names of the folders from the root down to a file."""
        return self.name(path).split("/")[:-1]

    def locate(self, path: Path) -> Path | None:
        """The file or folder that a label or config file means by `path`, which may differ in letter case."""
        if os.path.exists(path):  # noqa: PTH110 (Path.exists raises on a name that is too long)
            return path
        parent = self.locate(path.parent) if path.parent != path else None
        if parent is None:
            return None
        if parent not in self._listings:
            self._listings[parent] = defaultdict(list)
            for entry in _entries(parent) if parent.is_dir() else ():
                self._listings[parent][fold(entry.name)].append(entry.name)
        matches = self._listings[parent].get(fold(path.name), [])
        if path.name in matches:
            return parent / path.name
        return parent / matches[0] if len(matches) == 1 else None

    @cached_property
    def _by_suffix(self) -> dict[str, list[Path]]:
        tops = set(self._tops)
        by_suffix = defaultdict(list)
        for top in tops:
            if tops.isdisjoint(top.parents):
                for path in _walk(top, frozenset()):
                    by_suffix[path.suffix.lower()].append(path)
        return by_suffix


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    real = folder.resolve()
    if real in above:  # A link back to a folder that is being listed.
        return
    for entry in _entries(folder):
        if entry.name.startswith(".") or entry.name in ("__MACOSX", "lost+found"):
            continue
        if entry.is_dir():
            yield from _walk(folder / entry.name, above | {real})
        else:
            yield folder / entry.name


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        raise InputError(f"{folder}: cannot be listed: {error.strerror}") from error
