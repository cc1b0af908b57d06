"""Emptying one receiver's outbox: in order while that works, and past any event that would hold up an alert."""

import math
import sqlite3
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass

from irdrone.service.journal import Journal
from irdrone.service.receiver import DeliveryError, Receiver, RefusedError, UnavailableError, reason_for
from irdrone.service.store import Entry, Record, Store

_FIRST_RETRY_S, _SLOWEST_RETRY_S = 0.25, 5.0
_SLOW_S = 1.0  # An alert waits this long for the answer to an earlier event.
_STUCK_S = 3.0  # An event that has failed for less than this may have met a hiccup, which must not upset the order.
_BACKLOG_S = 3.0  # An alert waits this long for its turn while earlier events leave the outbox.
_HOPELESS_S = 30.0  # An event that still fails this long after a later one was accepted is at fault itself.
_UNSTORED = 0  # The `seq` of a heartbeat or a track update, which have no place in the outbox.
_STALE_S = 3.0


@dataclass
class _Tried:
    """An event that was sent, and has not been accepted yet."""

    entry: Entry
    answer: Future[None] | None = None
    error: DeliveryError | None = None
    failing_since_s: float = math.inf
    passed_s: float = math.inf

    @property
    def is_alert(self) -> bool:
        return self.entry.record["event"] == "alert"

    @property
    def gives_way(self) -> bool:
        """Whether the trouble may lie with this event, so that a later one could fare better."""
        stuck = self.answer is not None or time.monotonic() - self.failing_since_s >= _STUCK_S
        return stuck and not isinstance(self.error, UnavailableError)


class DeliveryWorker:
    """Works in rounds. Most start with the oldest event, so a receiver that comes back gets its events in order."""

    def __init__(self, name: str, receiver: Receiver, store: Store, journal: Journal) -> None:
        self.name, self._receiver, self._store, self._journal = name, receiver, store, journal
        self._news = journal.news[name]
        self._tried: dict[int, _Tried] = {}  # The most recently tried comes last.
        self._refused_alert: str | None = None
        self._resume_s, self._deadline_s, self._busy_since_s = 0.0, math.inf, math.inf
        self.thread = threading.Thread(target=self._run, name=f"delivery to {name}", daemon=True)
        self.thread.start()

    def resend(self) -> int:
        """Send again what the receiver refused, and return how many events that is."""
        count = self._store.clear_refused(self.name, resend=True)
        self._news.set()
        return count

    def discard(self) -> int:
        """Give up on what the receiver refused, and return how many events that is."""
        count = self._store.clear_refused(self.name, resend=False)
        self._refused_alert = None
        self._news.set()
        return count

    def stop(self, deadline_s: float) -> None:
        """Have the thread end once nothing more can be delivered, or `time.monotonic` reaches `deadline_s`."""
        self._deadline_s = deadline_s
        self._news.set()

    def _run(self) -> None:
        retry_s = _FIRST_RETRY_S
        while time.monotonic() < self._deadline_s:
            self._news.clear()
            last_round = self._deadline_s < math.inf
            try:
                advanced = self._round()
                fault = next((str(it.error) for it in self._tried.values() if it.error), self._refused_alert)
            except (DeliveryError, OSError, sqlite3.Error) as error:
                advanced, fault = False, reason_for(error)
            self._journal.report("delivery", self.name, fault)
            self._busy_since_s = min(self._busy_since_s, time.monotonic()) if advanced else math.inf
            if advanced:
                retry_s = _FIRST_RETRY_S
            elif last_round and not self._unanswered():
                break
            else:
                self._news.wait(retry_s if fault else 1)
                retry_s = min(2 * retry_s, _SLOWEST_RETRY_S) if fault else _FIRST_RETRY_S
        self._receiver.close()

    def _round(self) -> bool:
        """Return whether an event has left the outbox."""
        late = [self._take_answer(it) for it in self._unanswered() if it.answer and it.answer.done()]
        if any(late):
            return True
        self._receiver.connect()
        if (last := self._tried.get(_UNSTORED)) and not last.answer and _is_stale(last.entry.record):
            del self._tried[_UNSTORED]  # There may be no further event whose success would end its fault.
        for entry in self._candidates():
            if time.monotonic() < self._resume_s or len(self._unanswered()) >= self._receiver.parallel:
                break
            if self._try(entry):
                return True
        return False

    def _candidates(self) -> Iterator[Entry]:
        """What to try, each because all before it have failed or are slow."""
        # A damaged database may have lost an event that is still being tried.
        if not (oldest := self._store.next_for(self.name) or next(iter(self._failed()), None)):
            yield from self._unstored()
            return
        first = (self._alerts_go_first(oldest) and self._store.next_for(self.name, "alert")) or oldest
        yield first
        if oldest.seq != first.seq:
            yield oldest
        if (alert := self._store.next_for(self.name, "alert")) and alert.seq not in (first.seq, oldest.seq):
            yield alert
        if alert and self._gives_way(alert):
            yield from [it for it in self._failed() if it.record["event"] == "alert" and it.seq != alert.seq][:1]
            while new := self._store.next_for(self.name, "alert", self._tried):
                yield new
                if isinstance(self._tried[new.seq].error, UnavailableError):
                    return
        if self._gives_way(oldest) and (not alert or self._gives_way(alert)) and not self._unanswered():
            yield from self._unstored()
            others = (it for it in self._failed() if it.record["event"] != "alert" and it.seq != oldest.seq)
            if other := self._store.next_for(self.name, skip=self._tried) or next(others, None):
                yield other

    def _alerts_go_first(self, oldest: Entry) -> bool:
        """Whether `oldest` is part of a long backlog, or could earn another Retry-After before an alert has a turn."""
        error = self._tried[oldest.seq].error if oldest.seq in self._tried else None
        put_off = isinstance(error, UnavailableError) and error.wait_s > 0
        return put_off or time.monotonic() - self._busy_since_s >= _BACKLOG_S

    def _failed(self) -> list[Entry]:
        """The stored events that wait for another try, starting with the one that has waited longest."""
        return [it.entry for seq, it in self._tried.items() if not it.answer and seq != _UNSTORED]

    def _unstored(self) -> Iterator[Entry]:
        waiting = self._journal.newest[self.name]
        for key in () if self._unanswered() else list(waiting):
            if (record := waiting.pop(key, None)) and not _is_stale(record):
                yield Entry(_UNSTORED, record)
                return

    def _gives_way(self, entry: Entry) -> bool:
        return entry.seq in self._tried and self._tried[entry.seq].gives_way

    def _unanswered(self) -> list[_Tried]:
        return [it for it in self._tried.values() if it.answer]

    def _try(self, entry: Entry) -> bool:
        """Return whether the event has left the outbox. A slow answer is left for a later round."""
        if entry.record["event"] not in self._journal.wanted[self.name]:  # It was, before the site file changed.
            self._store.delivered(self.name, entry.seq)
            return True
        tried = self._tried[entry.seq] = self._tried.pop(entry.seq, _Tried(entry))
        if tried.answer:
            return False
        answer: Future[None] = Future()
        tried.entry, tried.answer = entry, answer
        threading.Thread(target=self._send, args=[entry, answer], name=self.thread.name, daemon=True).start()
        if wait([answer], _SLOW_S if self._receiver.parallel > 1 else None).done:
            return self._take_answer(tried)
        answer.add_done_callback(lambda _: self._news.set())
        return False

    def _send(self, entry: Entry, answer: Future[None]) -> None:
        try:
            self._receiver.send(entry.record)
        except OSError as error:
            answer.set_exception(UnavailableError(reason_for(error)))
        except Exception as error:
            answer.set_exception(error)
        else:
            answer.set_result(None)

    def _take_answer(self, tried: _Tried) -> bool:
        """Return whether the event has left the outbox."""
        answer, tried.answer, now_s = tried.answer, None, time.monotonic()
        assert answer
        try:
            answer.result()
        except DeliveryError as error:
            tried.error, tried.failing_since_s = error, min(tried.failing_since_s, now_s)
            if isinstance(error, UnavailableError):
                self._resume_s, tried.passed_s = max(self._resume_s, now_s + error.wait_s), math.inf
            hopeless = not tried.is_alert and now_s - tried.passed_s >= _HOPELESS_S
            if tried.entry.seq == _UNSTORED or not (hopeless or isinstance(error, RefusedError)):
                return False
            self._set_aside(tried, str(error))
        else:
            self._accepted(tried)
        self._tried.pop(tried.entry.seq, None)
        return True

    def _accepted(self, tried: _Tried) -> None:
        if tried.entry.seq != _UNSTORED:
            self._store.delivered(self.name, tried.entry.seq)
        if tried.is_alert:
            self._refused_alert = None
        if _UNSTORED in self._tried and not self._tried[_UNSTORED].answer:  # A failed one is never sent again.
            del self._tried[_UNSTORED]
        for other in self._tried.values():
            if other.error:
                other.passed_s = min(other.passed_s, time.monotonic())

    def _set_aside(self, tried: _Tried, reason: str) -> None:
        seq, record = tried.entry
        self._store.set_aside(self.name, seq, reason)
        if tried.is_alert:
            self._refused_alert = f"it refused an alert: {reason}"
        if record["event"] != "delivery_refused":  # Or two receivers could keep each other busy for ever.
            details = {"reason": reason, "refused_event": record["event"], "refused_id": record["id"]}
            self._journal.publish("delivery_refused", self.name, keep=True, **details)


def _is_stale(record: Record) -> bool:
    return record["event"] == "track_update" and time.time() - record["time"] > _STALE_S
