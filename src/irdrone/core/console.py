"""Progress and messages, which go to standard error."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")


def say(message: object) -> None:
    """Print one line. Control characters, which a file's name may hold, are spelled out."""
    print("".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(message)), file=sys.stderr)


def progress_bar(show: bool = True) -> "Progress":
    """A bar that shows only on a terminal, and clears itself."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    hidden = not (show and sys.stderr.isatty())
    console = Console(stderr=True)
    return Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2, disable=hidden
    )


def tracked(items: Iterable[Item], total: int, description: str) -> Iterable[Item]:
    """`items`, with a progress bar on a terminal."""
    if not sys.stderr.isatty():
        yield from items
        return
    with progress_bar() as bar:
        yield from bar.track(items, total, description=description)
