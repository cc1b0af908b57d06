"""Progress and messages, which go to standard error."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")
Report = Callable[[float, str], None]


def say(message: object) -> None:
    print(_printable(message), file=sys.stderr)


def _printable(message: object) -> str:
    """One line. Control characters, which a file's name may hold, are spelled out."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(message))


@contextmanager
def progress(total: float, show: bool = True) -> Iterator[Report]:
    """A bar that shows only on a terminal, and clears itself. Yields a function of the amount done and a caption."""
    if not (show and sys.stderr.isatty()):
        yield lambda done, caption: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2) as bar:
        task = bar.add_task("", total=total)
        yield lambda done, caption: bar.update(task, completed=done, description=_printable(caption))


def tracked(items: Iterable[Item], total: int, description: str) -> Iterator[Item]:
    """`items`, with a progress bar."""
    with progress(total) as report:
        for done, item in enumerate(items):
            report(done, description)
            yield item
