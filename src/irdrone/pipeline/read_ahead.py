"""Reading and preparing files' frames before their turn."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from irdrone.core.errors import InputError
from irdrone.inference.pool import room_for, thread_pool
from irdrone.media.sources import is_clip, read_frames
from irdrone.media.video import Frame

Result = TypeVar("Result")


@dataclass
class _Part(Generic[Result]):
    """Some of a file's frames, and the fault that follows them."""

    frames: list[tuple[Frame, Result]] = field(default_factory=list)
    error: InputError | None = None


class ReadAhead(ExitStack, Generic[Result]):
    """Gives the frames of `paths` in order, each with what `prepare` made of it on a thread of `pool`.

    The pool also decodes the images. A clip's frames have to be decoded one after another, on a thread of their own.
    """

    def __init__(
        self, paths: Sequence[Path], prepare: Callable[[Path, Frame], Result], pool: Executor, workers: int
    ) -> None:
        super().__init__()
        self._prepare, self._pool, self._workers = prepare, pool, workers
        self._jobs = self.enter_context(closing(self._submit_all(paths)))
        self._reader = self.enter_context(thread_pool(1))
        self._coming: deque[Future[tuple[int, bool, Future[_Part[Result]]] | None]] = deque()
        self._room, self._turn = 1, -1
        self.callback(setattr, self, "_turn", len(paths))  # Jobs that are still in the pool then do nothing.

    def next_file(self) -> Iterator[tuple[Frame, Result]]:
        """The next file's frames, with `InputError` as from `read_frames`. The rest of the last file is dropped."""
        self._turn += 1
        return self._frames()

    def _frames(self) -> Iterator[tuple[Frame, Result]]:
        last = False
        while not last:
            while len(self._coming) < self._room:
                self._coming.append(self._reader.submit(next, self._jobs, None))
            job = self._coming.popleft().result()
            assert job is not None
            if job[0] == self._turn:
                last, part = job[1], job[2].result()
                for frame, prepared in part.frames:
                    self._room = room_for(frame.pixels.nbytes, self._workers)
                    yield frame, prepared
                if part.error:
                    raise part.error

    def _submit_all(self, paths: Sequence[Path]) -> Generator[tuple[int, bool, Future[_Part[Result]]], None, None]:
        """For each job: the number of its file, whether it is that file's last, and its result to come."""
        for number, path in enumerate(paths):
            if not is_clip(path):
                yield number, True, self._pool.submit(self._prepared, number, path, read_frames(path))
                continue
            fault = None
            try:
                for frame in read_frames(path):
                    if number < self._turn:
                        break
                    yield number, False, self._pool.submit(self._prepared, number, path, [frame])
            except InputError as error:
                fault = error
            yield number, True, self._pool.submit(_Part, error=fault)

    def _prepared(self, number: int, path: Path, frames: Iterable[Frame]) -> _Part[Result]:
        part: _Part[Result] = _Part()
        try:
            for frame in frames if number >= self._turn else ():
                part.frames.append((frame, self._prepare(path, frame)))
        except InputError as error:
            part.error = error
        return part
