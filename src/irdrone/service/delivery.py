"""Emptying one receiver's outbox: in order, and trying each event until it is accepted."""

import sqlite3
import threading
import time
from typing import Protocol

from irdrone.service.journal import Journal
from irdrone.service.store import Record, Store

TIMEOUT_S = 10.0
_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.25, 5.0


class DeliveryError(Exception):
    """The message holds no URL and no secret."""


class Receiver(Protocol):
    def connect(self) -> bool:
        """Make sure of a standing connection, and return False if this kind has none."""

    def send(self, record: Record) -> None:
        """Return only once the event was accepted."""

    def close(self) -> None: ...


class DeliveryWorker:
    def __init__(self, name: str, receiver: Receiver, store: Store, journal: Journal) -> None:
        self.name, self._receiver, self._store, self._journal = name, receiver, store, journal
        self._stopping = threading.Event()
        self._deadline_s = float("inf")
        self.thread = threading.Thread(target=self._run, name=f"delivery to {name}", daemon=True)
        self.thread.start()

    def stop(self, deadline_s: float) -> None:
        """Have the thread end once the outbox is empty, a try fails, or `time.monotonic` reaches `deadline_s`."""
        self._deadline_s = deadline_s
        self._stopping.set()
        self._journal.news[self.name].set()

    def _run(self) -> None:
        news, retry_s = self._journal.news[self.name], _FIRST_RETRY_S
        while time.monotonic() < self._deadline_s:
            news.clear()
            last_round = self._stopping.is_set()
            try:
                connected = self._receiver.connect()
                sent = self._send_next()
            except (DeliveryError, OSError, sqlite3.Error) as error:
                self._journal.report("delivery", self.name, _reason(error))
                if last_round:
                    break
                self._stopping.wait(retry_s)
                retry_s = min(2 * retry_s, _SLOWEST_RETRY_S)
                continue
            if connected or sent:
                self._journal.report("delivery", self.name, None)
                retry_s = _FIRST_RETRY_S
            if not sent:
                if last_round:
                    break
                news.wait(1)
        self._receiver.close()

    def _send_next(self) -> bool:
        heartbeats = self._journal.heartbeats[self.name]
        if waiting := self._store.next_for(self.name):
            self._receiver.send(waiting[1])
            self._store.delivered(self.name, waiting[0])
        elif heartbeats:
            self._receiver.send(heartbeats.popitem()[1])
        else:
            return False
        return True


def _reason(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    return (error.strerror or "the connection failed") if isinstance(error, OSError) else str(error)
