"""The stored events, with outboxes, acknowledgements and edited zones. docs/watch.md gives their format."""

import json
import sqlite3
import threading
from collections import deque
from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from irdrone.service.database import Database

Record = dict[str, Any]

KEPT_EVENTS = 100_000
MOST_UNSAVED = 10_000
# The events that call the operator until someone acknowledges them.
ALARMS = ("alert", "camera_lost", "camera_frozen", "camera_degraded")


class Entry(NamedTuple):
    """An event, and its place in the order."""

    seq: int
    record: Record


class _Unsaved(NamedTuple):
    seq: int
    record: Record
    receivers: Sequence[str]


class Store(ExitStack):
    """May be shared between threads. `add`, `delivered`, `set_aside` and `acknowledge` take effect even if unsaved.

    So on a full disk, events wait in memory and are still delivered and listed.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._lock = threading.RLock()
        self.callback(self._lock.release)
        self.database = self.enter_context(Database(folder))
        self.callback(self._lock.acquire)  # No thread is in a query while the database closes.
        self.path = self.database.path
        self._unsaved: deque[_Unsaved] = deque(maxlen=MOST_UNSAVED)
        # What has left each outbox since the last save, with the reason if it was refused.
        self._settled: dict[str, dict[int, str | None]] = {}
        self._acknowledged: set[int] = set()  # Since the last save.
        self._seq: int = self._rows("SELECT coalesce(max(seq), 0) FROM events")[0][0]

    def add(self, record: Record, receivers: Sequence[str]) -> None:
        """Add and `save` an event, before any delivery worker can see it."""
        with self._lock:
            self._seq += 1
            self._unsaved.append(_Unsaved(self._seq, record, receivers))
            self.save()

    def delivered(self, receiver: str, seq: int) -> None:
        with self._lock:
            self._settled.setdefault(receiver, {})[seq] = None

    def set_aside(self, receiver: str, seq: int, reason: str) -> None:
        """Move an event from the outbox to the refused ones."""
        with self._lock:
            self._settled.setdefault(receiver, {})[seq] = reason

    def save(self) -> None:
        """Write what has changed, in one transaction. Raises `sqlite3.Error` if it cannot."""
        with self._lock:
            if self._unsaved or self._settled or self._acknowledged or not self.database.on_disk:
                self.database.write(self._write_changes)
                self._unsaved.clear()
                self._settled.clear()
                self._acknowledged.clear()

    def next_for(self, receiver: str, event: str | None = None, skip: Collection[int] = ()) -> Entry | None:
        """The oldest event that `receiver` has not had, with this name if one is given, and not among `skip`."""
        query = """SELECT seq, record FROM outbox CROSS JOIN events USING (seq) WHERE receiver = ?
            AND event = coalesce(?, event) AND seq NOT IN (SELECT value FROM json_each(?)) ORDER BY seq LIMIT 1"""
        with self._lock:
            for seq, text in self._rows(query, receiver, event, json.dumps([*skip, *self._settled.get(receiver, ())])):
                return Entry(seq, json.loads(text))
            unsaved = (it for it in self._unsaved_for(receiver) if it.seq not in skip)
            return next((it for it in unsaved if event in (None, it.record["event"])), None)

    def waiting_for(self, receiver: str) -> int:
        query = "SELECT count(*) FROM outbox WHERE receiver = ? AND seq NOT IN (SELECT value FROM json_each(?))"
        with self._lock:
            saved = self._rows(query, receiver, json.dumps([*self._settled.get(receiver, ())]))[0][0]
            return saved + len(self._unsaved_for(receiver))

    def awaited(self) -> list[str]:
        """The receivers that have something in the outbox."""
        return [name for (name,) in self._rows("SELECT DISTINCT receiver FROM outbox")]

    def refused_count(self, receiver: str) -> int:
        with self._lock:
            unsaved = sum(reason is not None for reason in self._settled.get(receiver, {}).values())
            return unsaved + self._rows("SELECT count(*) FROM refused WHERE receiver = ?", receiver)[0][0]

    def refused(self, receiver: str, limit: int) -> list[Record]:
        """The newest of the saved events that `receiver` refused, each as `record` with its `reason`."""
        query = """SELECT record, reason FROM refused JOIN events USING (seq) WHERE receiver = ?
            ORDER BY seq DESC LIMIT ?"""
        return [{"record": json.loads(text), "reason": reason} for text, reason in self._rows(query, receiver, limit)]

    def clear_refused(self, receiver: str, *, resend: bool) -> int:
        """Forget what `receiver` refused, or to `resend` it put it back in the outbox. Return how much that was."""

        def change(db: sqlite3.Connection) -> int:
            if resend:
                db.execute("REPLACE INTO outbox SELECT receiver, seq FROM refused WHERE receiver = ?", [receiver])
            return db.execute("DELETE FROM refused WHERE receiver = ?", [receiver]).rowcount

        with self._lock:
            self.save()
            return self.database.write(change)

    def alerts(
        self,
        limit: int,
        before: str | None = None,
        camera: str | None = None,
        *,
        after: str | None = None,
        until: float | None = None,
        cautions: bool = False,
    ) -> list[Record]:
        """A page of alerts, newest first.

        Args:
            before: an event's id; the page is of those that came just before it.
            after: an event's id; the page is of those that came just after it.
            until: a Unix time; the page starts with the last one up to then.
        """
        kinds = ("alert", "caution") if cautions else ("alert",)
        wanted = f"event IN ({', '.join('?' * len(kinds))}) AND source = coalesce(?, source)"
        with self._lock:
            unsaved = [it for it in self._unsaved if it.record["event"] in kinds]
            unsaved = [it for it in unsaved if camera in (None, it.record["source"])]
            first = self._seq_of(after) + 1 if after else 0
            last = self._seq_of(before) - 1 if before else self._seq
            if until is not None:
                query = (
                    f"SELECT time, seq FROM events WHERE {wanted} AND time <= ? ORDER BY time DESC, seq DESC LIMIT 1"
                )
                times = [(it.record["time"], it.seq) for it in unsaved if it.record["time"] <= until]
                last = min(last, max([*times, *self._rows(query, *kinds, camera, until)], default=(0, 0))[1])
            query = f"""SELECT seq, record, not_a_drone FROM events WHERE {wanted} AND seq BETWEEN ? AND ?
                ORDER BY seq {"ASC" if after else "DESC"} LIMIT ?"""
            rows = self._rows(query, *kinds, camera, first, last, limit)
        found = {seq: _marked(json.loads(text), mark) for seq, text, mark in rows}
        found |= {it.seq: _marked(it.record, False) for it in unsaved if first <= it.seq <= last}
        nearest = sorted(found, reverse=not after)[:limit]
        return [found[seq] for seq in sorted(nearest, reverse=True)]

    def alert(self, alert_id: str) -> Record | None:
        query = "SELECT record, not_a_drone FROM events WHERE id = ? AND event = 'alert'"
        with self._lock:
            for text, mark in self._rows(query, alert_id):
                return _marked(json.loads(text), mark)
            unsaved = (it.record for it in self._unsaved if it.record["event"] == "alert")
            return next((_marked(it, False) for it in unsaved if it["id"] == alert_id), None)

    def has_alert(self, alert_id: str) -> bool:
        return self.alert(alert_id) is not None

    def alarms(self, limit: int) -> tuple[int, list[Record]]:
        """How many events wait to be acknowledged, and the newest of them, newest first."""
        waiting = "seq NOT IN (SELECT value FROM json_each(?))"
        query = f"SELECT record FROM unacknowledged CROSS JOIN events USING (seq) WHERE {waiting} ORDER BY seq DESC"
        with self._lock:
            done, unsaved = json.dumps([*self._acknowledged]), self._unsaved_alarms()[::-1]
            count = self._rows(f"SELECT count(*) FROM unacknowledged WHERE {waiting}", done)[0][0] + len(unsaved)
            rows = self._rows(f"{query} LIMIT ?", done, limit)
        return count, ([it.record for it in unsaved] + [json.loads(text) for (text,) in rows])[:limit]

    def is_alarm(self, event_id: str) -> bool:
        """Whether this event waits to be acknowledged."""
        with self._lock:
            seq = self._seq_of(event_id)
            return bool(self._alarms_between(seq, seq))

    def acknowledge(self, event_id: str, *, earlier: bool = False) -> int:
        """Acknowledge an event, and if `earlier` all before it. Return how many of them were waiting for that."""
        with self._lock:
            seq = self._seq_of(event_id)
            waiting = self._alarms_between(0 if earlier else seq, seq)
            self._acknowledged |= waiting
            with suppress(sqlite3.Error):  # A full disk must not keep the alarm sounding.
                self.save()
            return len(waiting)

    def mark(self, alert_id: str, not_a_drone: bool) -> None:
        self.save()
        self._change("UPDATE events SET not_a_drone = ? WHERE id = ?", not_a_drone, alert_id)

    def edited_zones(self, camera: str, configured: str) -> str | None:
        """The zones drawn on the page. They are dropped once the site file's, `configured`, have changed."""
        rows = self._rows("SELECT zones, replaced FROM zones WHERE camera = ?", camera)
        if rows and json.loads(rows[0][1]) == json.loads(configured):
            return rows[0][0]
        if rows:
            with suppress(sqlite3.Error):  # A full disk must not stop the start.
                self.forget_zones(camera)
        return None

    def keep_zones(self, camera: str, zones: str, configured: str) -> None:
        self._change("REPLACE INTO zones VALUES (?, ?, ?)", camera, zones, configured)

    def forget_zones(self, camera: str) -> None:
        self._change("DELETE FROM zones WHERE camera = ?", camera)

    def _rows(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self.database.read(query, *values)

    def _change(self, statement: str, *values: object) -> None:
        with self._lock:
            self.database.write(lambda db: db.execute(statement, values))

    def _write_changes(self, db: sqlite3.Connection) -> None:
        for seq, record, receivers in self._unsaved:
            columns = seq, *(record[key] for key in ("id", "event", "source", "time")), json.dumps(record)
            db.execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?, ?, ?, ?, 0)", columns)
            db.executemany("INSERT OR IGNORE INTO outbox VALUES (?, ?)", [(name, seq) for name in receivers])
            if record["event"] in ALARMS:
                db.execute("INSERT OR IGNORE INTO unacknowledged VALUES (?)", [seq])
        db.executemany("DELETE FROM unacknowledged WHERE seq = ?", [(seq,) for seq in self._acknowledged])
        for receiver, settled in self._settled.items():
            db.executemany("DELETE FROM outbox WHERE receiver = ? AND seq = ?", [(receiver, seq) for seq in settled])
            refused = [(receiver, reason, seq) for seq, reason in settled.items() if reason]
            db.executemany("REPLACE INTO refused SELECT ?, seq, ? FROM events WHERE seq = ?", refused)
        needed = "SELECT seq FROM outbox UNION ALL SELECT seq FROM refused"
        db.execute(f"DELETE FROM events WHERE seq <= ? AND seq NOT IN ({needed})", [self._seq - KEPT_EVENTS])
        db.execute("DELETE FROM unacknowledged WHERE seq <= ?", [self._seq - KEPT_EVENTS])

    def _unsaved_for(self, receiver: str) -> list[Entry]:
        settled = self._settled.get(receiver, {})
        return [Entry(seq, record) for seq, record, to in self._unsaved if receiver in to and seq not in settled]

    def _unsaved_alarms(self) -> list[_Unsaved]:
        return [it for it in self._unsaved if it.record["event"] in ALARMS and it.seq not in self._acknowledged]

    def _alarms_between(self, first: int, last: int) -> set[int]:
        saved = {seq for (seq,) in self._rows("SELECT seq FROM unacknowledged WHERE seq BETWEEN ? AND ?", first, last)}
        return (saved - self._acknowledged) | {it.seq for it in self._unsaved_alarms() if first <= it.seq <= last}

    def _seq_of(self, event_id: str) -> int:
        """0 for an event that is unknown, or so old that it was dropped."""
        saved = [seq for (seq,) in self._rows("SELECT seq FROM events WHERE id = ?", event_id)]
        return max(saved or [it.seq for it in self._unsaved if it.record["id"] == event_id], default=0)


def _marked(record: Record, not_a_drone: object) -> Record:
    return record | {"not_a_drone": bool(not_a_drone)}
