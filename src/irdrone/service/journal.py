"""The way of every event: into the database and the outboxes, and then to the events file."""

import json
import math
import os
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO, Literal

from irdrone.pipeline.sinks import check_lines_file
from irdrone.service.database import unless_full
from irdrone.service.store import MOST_UNSAVED, Record, Store
from irdrone.service.worker import Worker

_HUNG_S = 30.0


class EventsFile:
    """Appends to a file, or writes to standard output for `-`. The file is opened each time, so it can be rotated."""

    def __init__(self, target: str | Path, inputs: Sequence[Path]) -> None:
        check_lines_file(target, inputs, "event")
        self._path = None if str(target) == "-" else Path(target)
        if self._path and not self._path.is_fifo():
            with unless_full():
                self._open().close()

    def write(self, record: Record) -> None:
        with self._open() as file:
            file.write(self._mend() + json.dumps(record).encode() + b"\n")

    def _open(self) -> BinaryIO:
        if not self._path:
            # Not sys.stdout: a thread that is stuck holding its lock would abort the interpreter's exit.
            return open(1, "wb", closefd=False)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        return self._path.open("ab")

    def _mend(self) -> bytes:
        """A full disk can leave half a line, which must not spoil the next."""
        if not (self._path and self._path.is_file() and self._path.stat().st_size):
            return b""
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return b"" if file.read() == b"\n" else b"\n"


def make_record(event: str, source: str, **details: object) -> Record:
    """An event that happened now, unless `details` has a `time`."""
    record: Record = {"event": event, "source": source, "time": time.time(), **details}
    unix_time = round(record["time"], 3)
    record |= {"time": unix_time, "utc": utc_text(unix_time), "id": uuid.uuid4().hex}
    return json.loads(json.dumps(record))  # As every reader of the database or a message will have it.


def utc_text(unix_time: float) -> str:
    return datetime.fromtimestamp(unix_time, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def summary(record: Record) -> str:
    """An event in one line, for a person."""
    detail = f"{record['label']} #{record['track_id']}" if "track_id" in record else record.get("reason")
    if "bearing_deg" in record:
        detail = f"{detail}, bearing {round(record['bearing_deg']) % 360}°"
    if "refused_event" in record:
        detail = f"{record['refused_event']} is set aside, since {detail}"
    return f"{record['event']}: {record['source']}{f': {detail}' if detail else ''}"


class Journal:
    """No method waits for a disk or a reader.

    Args:
        wanted: the names of the events that each receiver is to get.
        page_url: the page's address, for links to alerts.

    Attributes:
        faults: why each part of the storage, and each receiver, is failing now.
        newest: the heartbeats and track updates that wait for each receiver, by camera and track.
    """

    def __init__(
        self,
        store: Store,
        wanted: Mapping[str, Sequence[str]],
        file: EventsFile | None,
        on_event: Callable[[Record], None] | None,
        page_url: str | None = None,
    ) -> None:
        self._page_url = page_url
        self._store, self.wanted, self._file, self._on_event = store, wanted, file, on_event
        self._saver, self._printer = Worker("saving events", MOST_UNSAVED), Worker("writing events", MOST_UNSAVED)
        self._lock = threading.RLock()  # A report's own event can find the queues full, and cause another report.
        self._saving_since_s = math.inf
        self.faults: dict[tuple[str, str], str] = {}
        self.news = {receiver: threading.Event() for receiver in wanted}
        self.newest: dict[str, dict[tuple[str, int | None], Record]] = {receiver: {} for receiver in wanted}

    def publish(self, event: str, source: str, *, keep: bool = True, **details: object) -> Record:
        """Announce an event, which happened now unless it has a `time`. Only one to `keep` is stored and delivered."""
        record = make_record(event, source, **details)
        if self._page_url and (alert_id := record["id"] if event == "alert" else record.get("alert_id")):
            record["link"] = f"{self._page_url}?alert={alert_id}"
        if not self._saver.submit(lambda: self._take(record, keep)):
            self._print(record)
        return record

    def report(self, kind: Literal["storage", "delivery"], part: str, reason: str | None) -> None:
        """Say why a part failed, or with None that it worked. Only a change becomes an event."""
        with self._lock:
            was_failing = (kind, part) in self.faults
            others = {key: value for key, value in self.faults.items() if key != (kind, part)}
            self.faults = others | {(kind, part): reason} if reason else others
            if reason and not was_failing:
                self.publish(f"{kind}_failed", part, reason=reason)
            elif was_failing and not reason:
                self.publish(f"{kind}_restored", part)

    def save_soon(self) -> None:
        with self._lock:
            if time.monotonic() - self._saving_since_s > _HUNG_S:
                self.report(
                    "storage", "database", f"a write has not finished in {_HUNG_S:g} s, and holds up all events"
                )
        self._saver.submit_if_idle(lambda: self._save(self._store.save))

    def settle(self, deadline_s: float) -> None:
        """Wait until what was published is in the outboxes."""
        done = threading.Event()
        self._saver.submit(done.set)
        done.wait(deadline_s - time.monotonic())

    def finish(self, deadline_s: float) -> None:
        self._saver.submit(lambda: self._save(self._store.save))
        self._saver.finish(deadline_s)
        self._printer.finish(deadline_s)

    def _take(self, record: Record, keep: bool) -> None:
        # News that a receiver is down is of no use to that receiver.
        about = record["source"] if record["event"].startswith("delivery_") else None
        receivers = [name for name, events in self.wanted.items() if record["event"] in events and name != about]
        key = record["source"], record.get("track_id")
        if record["event"] == "track_ended":
            for waiting in self.newest.values():
                waiting.pop(key, None)
        if record["event"] in ("heartbeat", "track_update"):  # An old one is worthless, so only the newest waits.
            for name in receivers:
                self.newest[name][key] = record
        elif keep:
            self._save(lambda: self._store.add(record, receivers))
        for name in receivers:
            self.news[name].set()
        self._print(record)

    def _save(self, write: Callable[[], None]) -> None:
        self._saving_since_s, reason = time.monotonic(), None
        try:
            write()
        except sqlite3.Error as error:
            reason = str(error)
        finally:
            self._saving_since_s = math.inf
        with self._lock:
            if damage := self._store.database.damage:  # It is news even if the database was failing already.
                self._store.database.damage, self.faults = None, self.faults | {("storage", "database"): damage}
                self.publish("storage_failed", "database", reason=damage)
            self.report("storage", "database", reason)

    def _print(self, record: Record) -> None:
        if not self._printer.submit(lambda: self._write(record)):
            self.report("storage", "events", "whatever reads the events has stopped reading")

    def _write(self, record: Record) -> None:
        if self._file:
            try:
                self._file.write(record)
            except OSError as error:
                self.report("storage", "events", error.strerror or "writing failed")
            else:
                self.report("storage", "events", None)
        if self._on_event:
            self._on_event(record)
