"""Where results may go: never over what exists, and never into a dataset."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from irdrone.core.errors import UsageError


def is_inside(path: Path, folder: Path) -> bool:
    return path.resolve().is_relative_to(folder.resolve())


def refuse_inside(path: Path, dataset_root: Path) -> None:
    if is_inside(path, dataset_root):
        raise UsageError(f"{path}: is inside the dataset, which is never changed; name a place outside {dataset_root}")


def refuse_existing(path: Path) -> None:
    if os.path.lexists(path):
        raise UsageError(f"{path}: already exists, and is not overwritten")


@contextmanager
def new_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder whose content moves to `out`, which is new or empty, unless the block fails."""
    existed = os.path.lexists(out)
    if existed and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(f"{out}: already exists and is not an empty folder; nothing is overwritten")
    # Inside `out`, because that may be a mount point or the working directory, which cannot be replaced.
    scratch = out / ".partial"
    scratch.mkdir(parents=True)
    try:
        yield scratch
        for entry in list(scratch.iterdir()):
            entry.rename(out / entry.name)
    finally:
        shutil.rmtree(scratch)
        if not existed and not any(out.iterdir()):
            out.rmdir()
