"""From what the user names (files, folders and globs) to files, and from any one file to frames."""

import glob
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from irdrone.core.console import say
from irdrone.core.errors import InputError, UsageError
from irdrone.media.images import IMAGE_SUFFIXES, has_pages, read_pages
from irdrone.media.video import VIDEO_SUFFIXES, Frame, read_video

_WILDCARD = re.compile(r"[*?[]")
_LABELS_AND_NOTES = frozenset(
    {".txt", ".json", ".jsonl", ".ndjson", ".xml", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".mat", ".names", ".cache"}
    | {".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".log", ".srt", ".xmp", ".ini", ".db"}
    | {"readme", "license", "licence", "notice"}
)
_MOST_NAMED = 20


def find_sources(sources: Sequence[str | Path], exclude: Path | None = None) -> list[Path]:
    """The files that `sources` name, in the order given, each once.

    Folders and globs give their images and videos in natural order, without hidden files. A source that gives nothing
    stays in the list, so that `read_frames` reports it in its turn. Their other files, except labels and notes, are
    counted and named in a warning.

    Args:
        exclude: the output folder. Folders and globs skip it, unless they are themselves inside it.

    Raises:
        UsageError: for an empty name, which an unset shell variable gives and `Path` takes for the current folder.
    """
    found: dict[Path, Path] = {}
    others: dict[Path, Path] = {}
    for name in sources:
        if name == "":
            raise UsageError("a source's name is empty")
        source = Path(name)
        media = []
        for path in _expand(source, exclude and _real(exclude)):
            if path == source or _is_media(path) or os.path.isdir(path):  # noqa: PTH112
                media.append(path)
            elif (path.suffix or path.name).lower() not in _LABELS_AND_NOTES:
                others.setdefault(_real(path), path)
        for path in media or [source]:
            found.setdefault(_real(path), path)
    _warn_of([path for real, path in others.items() if real not in found])
    return list(found.values())


def is_video(path: str | Path) -> bool:
    """Whether the name ends in a video suffix, in any letter case."""
    return Path(path).suffix.lower() in VIDEO_SUFFIXES


def is_clip(path: str | Path) -> bool:
    """Whether a file is a video, or an image of several pages."""
    return is_video(path) or has_pages(path)


def read_frames(path: str | Path) -> Iterator[Frame]:
    """The frames of a video, or the pages of an image.

    Raises:
        InputError: in one line that names `path`, after any frames that could be read.
    """
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where a parent may not be searched)
        cause = "the folder holds no images or videos" if os.access(path, os.R_OK) else "permission denied"
        raise InputError(f"{path}: {cause}")
    if not os.path.lexists(path) and _WILDCARD.search(str(path)):
        raise InputError(f"{path}: no such file, and no image or video matches it as a pattern")
    if is_video(path):
        yield from read_video(path)
    else:
        for index, pixels in enumerate(read_pages(path)):
            yield Frame(pixels, index, None)


def _expand(source: Path, exclude: Path | None) -> list[Path]:
    # The part of the source that exists is taken literally, so `flight [2]/*.png` works.
    root = next((path for path in (source, *source.parents) if os.path.lexists(path)), source)
    if exclude and _real(root).is_relative_to(exclude):
        exclude = None
    if root == source:
        return sorted(_walk(source, exclude), key=_natural) if os.path.isdir(source) else [source]  # noqa: PTH112
    files = []
    # Path.glob would match hidden files.
    for match in glob.glob(str(source.relative_to(root)), root_dir=root, recursive=True):  # noqa: PTH207
        path = root / match
        if exclude and _real(path).is_relative_to(exclude):
            continue
        if os.path.isdir(path):  # noqa: PTH112
            files += _walk(path, exclude)
        elif not path.name.startswith("."):
            files.append(path)
    return sorted(files, key=_natural)


def _walk(folder: Path, exclude: Path | None) -> list[Path]:
    """The visible files under a folder, and any folder there that cannot be listed, so that it gets reported."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(
        folder, onerror=lambda error: files.append(Path(error.filename)), followlinks=True
    ):
        real = _real(Path(parent))
        if real in seen or (exclude and real.is_relative_to(exclude)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        files.extend(Path(parent, name) for name in names if not name.startswith("."))
    return files


def _is_media(path: Path) -> bool:
    return path.suffix.lower() in IMAGE_SUFFIXES or is_video(path)


def _warn_of(left_out: list[Path]) -> None:
    if not left_out:
        return
    names = [str(path) for path in left_out[:_MOST_NAMED]]
    rest = Counter(path.suffix.lower() or "no suffix" for path in left_out[_MOST_NAMED:])
    names += [f"{count} more ({suffix})" for suffix, count in rest.most_common()]
    files = (
        "1 file was left out, as it is" if len(left_out) == 1 else f"{len(left_out)} files were left out, as they are"
    )
    say(f"warning: {files} not of a known image or video type: {', '.join(names)}")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # Path.resolve raises on a loop of links.


def _natural(path: Path) -> tuple[list[list[int | str]], str]:
    """A sort key that puts 2.png before 10.png, whatever the letter case."""
    parts = (re.split(r"(\d+)", part.casefold()) for part in path.parts)
    return [[int(run) if index % 2 else run for index, run in enumerate(runs)] for runs in parts], str(path)
