"""The SQLite database of events, with the outbox of each receiver. docs/watch.md gives its format."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from irdrone.core.errors import InputError, UsageError

Record = dict[str, Any]

DATABASE_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"IRDW")
KEPT_EVENTS = 100_000
MOST_UNSAVED = 10_000
_SCHEMA = f"""
BEGIN;
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, event TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL,
    record TEXT NOT NULL, not_a_drone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_kind ON events (event, seq);
CREATE TABLE outbox (receiver TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (receiver, seq)) WITHOUT ROWID;
CREATE TABLE zones (camera TEXT PRIMARY KEY, zones TEXT NOT NULL, replaced TEXT NOT NULL);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {DATABASE_VERSION};
COMMIT;
"""


class _Unsaved(NamedTuple):
    seq: int
    record: Record
    receivers: Sequence[str]


class Store(ExitStack):
    """May be shared between threads. What `add` and `delivered` are told takes effect even if it cannot be saved.

    So on a full disk, events wait in memory and are still delivered and listed.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.path = folder / "alerts.sqlite"
        self._lock = threading.RLock()
        self._unsaved: deque[_Unsaved] = deque(maxlen=MOST_UNSAVED)
        self._delivered: dict[str, int] = {}
        self._changed = False
        folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        try:
            with ExitStack() as opening:
                self._claim(opening.enter_context(closing(sqlite3.connect(folder / "lock", timeout=2))))
                self._db = opening.enter_context(closing(sqlite3.connect(self.path, 0.25, check_same_thread=False)))
                self._prepare()
                self._seq: int = self._rows("SELECT coalesce(max(seq), 0) FROM events")[0][0]
                self.push(opening.pop_all())
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: {error}") from None

    def add(self, record: Record, receivers: Sequence[str]) -> None:
        """Add and `save` an event, before any delivery worker can see it."""
        with self._lock:
            self._seq += 1
            self._unsaved.append(_Unsaved(self._seq, record, receivers))
            self._changed = True
            self.save()

    def delivered(self, receiver: str, seq: int) -> None:
        with self._lock:
            self._delivered[receiver], self._changed = seq, True

    def save(self) -> None:
        """Write what has changed, in one transaction. Raises `sqlite3.Error` if it cannot."""
        with self._lock:
            if not self._changed:
                return
            with self._db as db:
                for seq, record, receivers in self._unsaved:
                    columns = seq, *(record[key] for key in ("id", "event", "source", "time")), json.dumps(record)
                    db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, 0)", columns)
                    db.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?)", [(name, seq) for name in receivers])
                db.executemany("DELETE FROM outbox WHERE receiver = ? AND seq <= ?", self._delivered.items())
                old = "DELETE FROM events WHERE seq <= ? AND seq NOT IN (SELECT seq FROM outbox)"
                db.execute(old, [self._seq - KEPT_EVENTS])
            self._unsaved.clear()
            self._changed = False

    def next_for(self, receiver: str) -> tuple[int, Record] | None:
        """The oldest event that `receiver` has not had, and its place in the order."""
        query = "SELECT seq, record FROM outbox JOIN events USING (seq) WHERE receiver = ? AND seq > ? ORDER BY seq"
        with self._lock:
            for seq, text in self._rows(f"{query} LIMIT 1", receiver, self._delivered.get(receiver, 0)):
                return seq, json.loads(text)
            return next(((it.seq, it.record) for it in self._unsaved_for(receiver)), None)

    def waiting_for(self, receiver: str) -> int:
        query = "SELECT count(*) FROM outbox WHERE receiver = ? AND seq > ?"
        with self._lock:
            saved = self._rows(query, receiver, self._delivered.get(receiver, 0))[0][0]
            return saved + len(self._unsaved_for(receiver))

    def awaited(self) -> list[str]:
        """The receivers that have something in the outbox."""
        return [name for (name,) in self._rows("SELECT DISTINCT receiver FROM outbox")]

    def alerts(self, limit: int, before: str | None = None, camera: str | None = None) -> list[Record]:
        """The newest alerts, or the newest that are older than the one whose id is `before`."""
        query = """SELECT record, not_a_drone FROM events WHERE event = 'alert' AND source = coalesce(?, source)
            AND seq < coalesce((SELECT seq FROM events WHERE id = ?), ?) ORDER BY seq DESC LIMIT ?"""
        with self._lock:
            unsaved = self._unsaved_alerts()
            if before in (ids := [it["id"] for it in unsaved]):
                unsaved, before = unsaved[ids.index(before) + 1 :], None
            rows = self._rows(query, camera, before, 0 if before else self._seq + 1, limit)
        newer = [it | {"not_a_drone": False} for it in unsaved if not before and camera in (None, it["source"])]
        return (newer + [json.loads(text) | {"not_a_drone": bool(marked)} for text, marked in rows])[:limit]

    def has_alert(self, alert_id: str) -> bool:
        with self._lock:
            saved = self._rows("SELECT 1 FROM events WHERE id = ? AND event = 'alert'", alert_id)
            return bool(saved) or any(it["id"] == alert_id for it in self._unsaved_alerts())

    def mark(self, alert_id: str, not_a_drone: bool) -> None:
        self.save()
        self._rows("UPDATE events SET not_a_drone = ? WHERE id = ?", not_a_drone, alert_id)

    def edited_zones(self, camera: str, configured: str) -> str | None:
        """The zones drawn on the page. They are dropped once the site file's, `configured`, have changed."""
        rows = self._rows("SELECT zones, replaced FROM zones WHERE camera = ?", camera)
        if rows and json.loads(rows[0][1]) == json.loads(configured):
            return rows[0][0]
        if rows:
            self.forget_zones(camera)
        return None

    def keep_zones(self, camera: str, zones: str, configured: str) -> None:
        self._rows("REPLACE INTO zones VALUES (?, ?, ?)", camera, zones, configured)

    def forget_zones(self, camera: str) -> None:
        self._rows("DELETE FROM zones WHERE camera = ?", camera)

    def close(self) -> None:
        with self._lock:
            super().close()

    def _rows(self, statement: str, *values: object) -> list[Any]:
        with self._lock, self._db as db:
            return db.execute(statement, values).fetchall()

    def _unsaved_for(self, receiver: str) -> list[_Unsaved]:
        return [it for it in self._unsaved if receiver in it.receivers and it.seq > self._delivered.get(receiver, 0)]

    def _unsaved_alerts(self) -> list[Record]:
        return [it.record for it in reversed(self._unsaved) if it.record["event"] == "alert"]

    def _claim(self, lock: sqlite3.Connection) -> None:
        """An open transaction on an empty database is a lock that works on any system, and ends with the process."""
        try:
            lock.execute("PRAGMA journal_mode = OFF")
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise UsageError(f"{self.path.parent}: another irdrone watch uses it; name another with --store") from None

    def _prepare(self) -> None:
        application, version = (self._rows(f"PRAGMA {name}")[0][0] for name in ("application_id", "user_version"))
        if application != _APPLICATION_ID and self._rows("SELECT 1 FROM sqlite_master"):
            raise InputError(f"{self.path}: is another program's database, so it is left as it is")
        if version > DATABASE_VERSION:
            raise InputError(f"{self.path}: database version {version} needs a newer irdrone")
        # Unlike a write-ahead log, this journal lets the database open on a full disk.
        self._db.executescript("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL")
        if not version:
            self._db.executescript(_SCHEMA)
