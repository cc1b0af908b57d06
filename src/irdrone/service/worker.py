"""Work that must not hold up detection."""

import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from irdrone.core.console import say


class Worker:
    """Runs jobs in order on a thread of its own. Unlike an executor it has a limit, and cannot keep a process alive."""

    def __init__(self, name: str, limit: int) -> None:
        self._name, self._limit = name, limit
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def submit(self, job: Callable[[], object]) -> bool:
        """Return whether there was room for it."""
        if room := self._jobs.qsize() < self._limit:
            self._jobs.put(job)
        return room

    def submit_if_idle(self, job: Callable[[], object]) -> None:
        """For a job that is asked for again and again, and must not queue up while it is slow."""
        if self._jobs.empty():
            self._jobs.put(job)

    def finish(self, deadline_s: float) -> None:
        """Wait for the jobs that were submitted, until `time.monotonic` reaches `deadline_s`."""
        self._jobs.put(None)
        self._thread.join(max(deadline_s - time.monotonic(), 0))

    def _run(self) -> None:
        while job := self._jobs.get():
            try:
                job()
            except Exception as error:  # The next alert still needs this thread.
                with suppress(OSError):  # The log may be on the full disk too.
                    say(f"error: {self._name}: {error!r}")
            del job  # It may hold a clip's frames.
