"""Naming and writing annotated images and videos."""

import os
from collections.abc import Iterator, Sequence
from itertools import chain, takewhile
from pathlib import Path

import numpy as np

from irdrone.core.detections import Detections
from irdrone.core.errors import InputError, UsageError
from irdrone.core.files import unused
from irdrone.media.drawing import annotate
from irdrone.media.images import write_image
from irdrone.media.sources import is_video
from irdrone.media.video import WebmWriter, video_info

_LONGEST_STEM_BYTES = 220  # File systems allow 255, and suffixes are still to come.


class Pictures:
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

    def write(self, source: Path, results: Iterator[tuple[np.ndarray, Detections]]) -> None:
        """A video becomes a WebM file, provided that it reads to its end; each page of an image becomes a PNG."""
        first = next(results)
        if is_video(source):
            with WebmWriter(self._free_name(source, "", ".webm"), video_info(source).fps) as writer:
                for picture, found in chain([first], results):
                    writer.write(annotate(picture, found, fixed_size=True))
            return
        for page, (picture, found) in enumerate(chain([first], results)):
            write_image(self._free_name(source, f"-page{page}" if page else "", ".png"), annotate(picture, found))

    def _free_name(self, source: Path, tag: str, suffix: str) -> Path:
        folder = self._out.joinpath(*_folder_parts(source)[self._shared_parts :])
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{source}: its picture cannot go in {folder}: {error.strerror}") from error
        stem = source.stem
        while len(os.fsencode(stem)) > _LONGEST_STEM_BYTES:
            stem = stem[:-1]
        return unused(folder / f"{stem}{tag}{suffix}")


def _folder_parts(path: Path) -> tuple[str, ...]:
    return Path(os.path.abspath(path)).parent.parts[1:]  # noqa: PTH100 (it removes `..` without following links)
