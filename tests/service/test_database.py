"""A database that is damaged, old, or on a full disk, and what is found in it meanwhile."""

import errno
import json
import resource
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from service.rig import PATIENCE_S, Hook, free_port

import irdrone
from irdrone.service.store import Store

# As release 0.1.0 wrote it.
VERSION_1 = """
CREATE TABLE events (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, event TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL,
    record TEXT NOT NULL, not_a_drone INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX events_by_kind ON events (event, seq);
CREATE TABLE outbox (receiver TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (receiver, seq)) WITHOUT ROWID;
CREATE TABLE zones (camera TEXT PRIMARY KEY, zones TEXT NOT NULL, replaced TEXT NOT NULL);
PRAGMA application_id = 1230128215;
PRAGMA user_version = 1;
"""


def alert(number):
    return {"event": "alert", "source": "gate", "time": 0, "id": f"id-{number}", "padding": "x" * 900}


def version_1(folder, count=40):
    """The first alert is marked, and the last waits for a receiver."""
    with closing(sqlite3.connect(folder / "alerts.sqlite")) as database, database:
        database.executescript(VERSION_1)
        rows = [(n, f"id-{n}", json.dumps(alert(n)), n == 1) for n in range(1, count + 1)]
        database.executemany("INSERT INTO events VALUES (?, ?, 'alert', 'gate', 0, ?, ?)", rows)
        database.execute("INSERT INTO outbox VALUES ('hook', ?)", [count])
        database.execute("INSERT INTO zones VALUES ('gate', '[1]', '[]')")
    return folder / "alerts.sqlite"


def without_a_page(data):
    start = data.index(b'"id": "id-20"') // 4096 * 4096
    return data[:start] + b"\xff" * 4096 + data[start + 4096 :]


@contextmanager
def no_file_can_grow():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def watch(folder, hook, meanwhile):
    """Watch a camera that is down, until `meanwhile()` is true."""
    settings = {"storage": {"folder": folder}, "webhook": [{"url": hook.url}]}
    deadline_s = time.monotonic() + PATIENCE_S

    def wait(_):
        assert time.monotonic() < deadline_s, "waited in vain"
        time.sleep(0.02)
        return meanwhile()

    stop = SimpleNamespace(wait=wait)
    irdrone.watch(f"rtsp://127.0.0.1:{free_port()}/a", settings=settings, events=folder / "log/e.jsonl", stop=stop)


def heard(hook):
    return {(it["event"], it["source"]): it for it in hook.accepted if not it["event"].startswith("camera")}


def test_watching_goes_on_after_damage_and_says_so(tmp_path, start):
    (tmp_path / "alerts.sqlite").write_text("something else entirely")
    (tmp_path / "alerts-damaged.sqlite").write_text("an earlier one")
    hook = start(Hook())
    watch(tmp_path, hook, lambda: ("storage_restored", "database") in heard(hook))
    assert "kept as alerts-damaged-2.sqlite" in heard(hook)["storage_failed", "database"]["reason"]
    kept = {path.name: path.read_text() for path in tmp_path.glob("alerts-damaged*")}
    assert kept == {"alerts-damaged.sqlite": "an earlier one", "alerts-damaged-2.sqlite": "something else entirely"}


@pytest.mark.parametrize(
    ("spoil", "rescued"),
    [
        (without_a_page, 34),
        (lambda data: data.replace(b'"id": "id-20"', b'"id": \xffid-20"'), 39),
        (lambda data: data[:-4096], 30),
    ],
    ids=["page", "byte", "end"],
)
def test_what_can_be_read_of_a_damaged_database_is_rescued(tmp_path, spoil, rescued):
    path = version_1(tmp_path)
    path.write_bytes(damaged := spoil(path.read_bytes()))
    with Store(tmp_path) as store:
        assert store.database.damage and store.database.damaged_files() == ["alerts-damaged.sqlite"]
        store.add(alert(41), [])
    with Store(tmp_path) as store:
        alerts = store.alerts(99)
        assert rescued < len(alerts) < 41 and alerts[-1]["not_a_drone"] and not store.database.damage
        assert store.edited_zones("gate", "[]") == "[1]"
        assert store.next_for("hook") == ((40, alert(40)) if alerts[1]["id"] == "id-40" else None)
    assert (tmp_path / "alerts-damaged.sqlite").read_bytes() == damaged


def test_damage_while_it_runs_does_not_stop_the_outbox(tmp_path):
    path = version_1(tmp_path)
    with Store(tmp_path) as store:
        path.write_bytes(bytes(path.stat().st_size))
        store.add(alert(41), ["hook"])
        assert store.next_for("hook") == (41, alert(41)) and store.database.damage
    with Store(tmp_path) as store:
        assert store.next_for("hook") == (41, alert(41))


@pytest.mark.parametrize("obstacle", ["none", "full disk", "reader"])
def test_version_1_opens_whole_even_if_it_cannot_be_migrated_yet(tmp_path, start, obstacle):
    reader = start(closing(sqlite3.connect(version_1(tmp_path))))
    if obstacle == "reader":
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
    with no_file_can_grow() if obstacle == "full disk" else nullcontext():
        store = start(Store(tmp_path))
        assert store.database.on_disk == (obstacle == "none")
        assert store.alerts(99) == [alert(n) | {"not_a_drone": n == 1} for n in range(40, 0, -1)]
        assert (store.next_for("hook"), store.edited_zones("gate", "[]")) == ((40, alert(40)), "[1]")
        assert store.alarms(9) == (0, [])  # An upgrade does not sound the alarm for every old alert.
        store.set_aside("hook", 40, "no")
    reader.rollback()
    store.add(alert(41), ["hook"])
    queries = "PRAGMA user_version", "SELECT count(*) FROM events", "SELECT * FROM outbox", "SELECT * FROM refused"
    assert [reader.execute(it).fetchall() for it in queries] == [[(2,)], [(41,)], [("hook", 41)], [("hook", 40, "no")]]


@pytest.mark.parametrize("no_room_for", ["folders", "bytes"])
def test_a_first_start_on_a_full_disk_delivers_and_saves_later(tmp_path, start, monkeypatch, no_room_for):
    hook, folder = start(Hook()), tmp_path / "new"
    full = start(ExitStack())

    def refuse(path, *_, **__):
        raise OSError(errno.ENOSPC, "No space left on device", str(path))

    def make_room_once_it_has_said_so():
        if ("storage_failed", "database") in heard(hook):
            full.close()
        return ("storage_restored", "database") in heard(hook)

    if no_room_for == "folders":
        full.enter_context(monkeypatch.context()).setattr(Path, "mkdir", refuse)
    else:
        full.enter_context(no_file_can_grow())
    watch(folder, hook, make_room_once_it_has_said_so)
    with closing(sqlite3.connect(folder / "alerts.sqlite")) as database:
        assert {it["id"] for it in hook.accepted} <= {it for (it,) in database.execute("SELECT id FROM events")}
    assert "storage_restored" in (folder / "log/e.jsonl").read_text()


@contextmanager
def half_saved(folder, kinds):
    """A store with an event of each of `kinds`, a second apart. The later half cannot be saved until the block ends."""
    with Store(folder) as store, ExitStack() as full:
        for n, kind in enumerate(kinds, 1):
            if n == len(kinds) // 2 + 1:
                full.enter_context(no_file_can_grow())
            with suppress(sqlite3.Error):
                store.add({"event": kind, "source": "gate", "time": n, "id": str(n)}, [])
        yield store
        full.close()
        store.save()


def ids(records):
    return "".join(it["id"] for it in records)


def test_acknowledgement_works_on_a_full_disk_and_outlasts_a_restart(tmp_path):
    kinds = ["alert", "camera_lost", "caution", "alert", "camera_restored", "camera_degraded", "camera_frozen", "alert"]
    with half_saved(tmp_path, kinds) as store:
        assert (store.alarms(4)[0], ids(store.alarms(4)[1])) == (6, "8764")
        assert [store.acknowledge(it) for it in ("7", "7", "3")] == [1, 0, 0]
        assert [store.acknowledge(it, earlier=True) for it in ("unknown", "2")] == [0, 2]
        assert [it for it in "12345678" if store.is_alarm(it)] == ["4", "6", "8"]
        waiting = store.alarms(9)
    with Store(tmp_path) as store:
        assert store.alarms(9) == waiting and (waiting[0], ids(waiting[1])) == (3, "864")


def test_alerts_are_paged_both_ways_and_found_by_time(tmp_path):
    with half_saved(tmp_path, ["alert", "caution", "alert", "camera_lost"] * 2) as store:
        assert (ids(store.alerts(9)), ids(store.alerts(9, cautions=True))) == ("7531", "765321")
        assert [ids(store.alerts(2, after=it)) for it in "1357"] == ["53", "75", "7", ""]
        assert [ids(store.alerts(2, until=it)) for it in (0.5, 3, 4.9, 6, 99)] == ["", "31", "31", "53", "75"]
        assert (store.alert("7")["time"], store.alert("3")["time"], store.alert("6")) == (7, 3, None)
