"""The database's file: its lock, its versions, and going on when it is damaged or the disk is full."""

import errno
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from irdrone.core.errors import InputError, IrdroneError, UsageError
from irdrone.core.files import unused

Result = TypeVar("Result")

_APPLICATION_ID = int.from_bytes(b"IRDW")
# What each version adds to the one before it.
_MIGRATIONS = (
    f"""
    CREATE TABLE events (
        seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, event TEXT NOT NULL, source TEXT NOT NULL, time REAL NOT NULL,
        record TEXT NOT NULL, not_a_drone INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX events_by_kind ON events (event, seq);
    CREATE TABLE outbox (receiver TEXT NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (receiver, seq)) WITHOUT ROWID;
    CREATE TABLE zones (camera TEXT PRIMARY KEY, zones TEXT NOT NULL, replaced TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION_ID};
    """,
    """
    CREATE TABLE refused (
        receiver TEXT NOT NULL, seq INTEGER NOT NULL, reason TEXT NOT NULL, PRIMARY KEY (receiver, seq)
    ) WITHOUT ROWID;
    CREATE TABLE unacknowledged (seq INTEGER PRIMARY KEY);
    CREATE INDEX events_by_time ON events (event, time);
    """,
)
DATABASE_VERSION = len(_MIGRATIONS)
# Each table, and the condition that its sound rows meet.
_SOUND = {
    "events": "is_json(CAST(record AS BLOB))",
    "zones": "is_json(CAST(zones AS BLOB)) AND is_json(CAST(replaced AS BLOB))",
    "outbox": "1",
    "refused": "1",
    "unacknowledged": "1",
}


class Database(ExitStack):
    """For one thread at a time. Until the file can be written, a copy in memory answers queries and `write` fails.

    Attributes:
        damage: what became of a damaged file, until whoever reports that clears it.
        on_disk: whether the file is in use, and not the copy.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.path = folder / "alerts.sqlite"
        self.damage: str | None = None
        self._claimed = self._checked = self.on_disk = False
        self._db = _connect(":memory:")
        self.callback(lambda: self._db.close())
        try:
            with ExitStack() as failing:
                failing.callback(self.close)
                self._start()
                failing.pop_all()
        except sqlite3.Error as error:
            raise InputError(f"{self.path}: {error}") from None

    def read(self, query: str, *values: object) -> list[Any]:
        return self._mending(lambda: self._db.execute(query, values).fetchall())

    def write(self, change: Callable[[sqlite3.Connection], Result]) -> Result:
        """Make a change in one transaction. Raises `sqlite3.Error` if it cannot."""

        def commit() -> Result:
            try:
                if not self.on_disk:
                    self._open()
            except (OSError, IrdroneError) as error:
                raise sqlite3.OperationalError(getattr(error, "strerror", None) or str(error)) from None
            with self._db as db:
                return change(db)

        return self._mending(commit)

    def damaged_files(self) -> list[str]:
        return sorted(path.name for path in self.path.parent.glob("alerts-damaged*.sqlite"))

    def _start(self) -> None:
        try:
            with unless_full():
                self._mending(self._open)
        except sqlite3.Error as error:
            # A file that was not even read may hold events, whose numbers the new ones would take.
            if self.path.exists() and not (self._checked or self.damage or _is_damage(error)):
                raise
        if not (self.on_disk or self.damage):
            self._stand_in()

    def _open(self) -> None:
        if not self._claimed:
            self.path.parent.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._claim()
        with ExitStack() as opening:
            db = opening.enter_context(closing(_connect(self.path)))
            if not self._checked:  # It reads the whole file, and on a full disk this is tried several times a second.
                self._check(db)
                self._checked = True
            # Unlike a write-ahead log, this journal lets the database open on a full disk.
            db.executescript("PRAGMA journal_mode = PERSIST; PRAGMA synchronous = FULL")
            _migrate(db)
            if not db.execute("SELECT 1 FROM events UNION ALL SELECT 1 FROM zones LIMIT 1").fetchall():
                _copy_rows(self._db, db)  # Those that were rescued from a damaged file.
            opening.pop_all()
        self._db.close()
        self._db, self.on_disk = db, True

    def _claim(self) -> None:
        """An open transaction on an empty database is a lock that works on any system, and ends with the process."""
        path = self.path.with_name("lock")
        with suppress(FileExistsError):  # SQLite would not tell a full disk from a forbidden folder.
            path.touch(exist_ok=False)
        with ExitStack() as claiming:
            lock = claiming.enter_context(closing(sqlite3.connect(path, timeout=2, check_same_thread=False)))
            try:
                lock.execute("PRAGMA journal_mode = OFF")
                lock.execute("BEGIN EXCLUSIVE")
            except sqlite3.DatabaseError as error:
                if _code(error) == sqlite3.SQLITE_BUSY:
                    raise UsageError(
                        f"{path.parent}: another irdrone watch uses it; name another with --store"
                    ) from None
                raise InputError(f"{path}: {error}") from None
            self.push(claiming.pop_all())
        self._claimed = True

    def _check(self, db: sqlite3.Connection) -> None:
        application, version = (_pragma(db, name) for name in ("application_id", "user_version"))
        tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")}
        if application != _APPLICATION_ID and tables:
            raise InputError(f"{self.path}: is another program's database, so it is left as it is")
        if version > DATABASE_VERSION:
            raise InputError(f"{self.path}: database version {version} needs a newer irdrone")
        needed = {name for name in _SOUND if f"TABLE {name} " in "".join(_MIGRATIONS[:version])}
        unsound = (db.execute(f"SELECT 1 FROM {name} WHERE NOT ({_SOUND[name]})").fetchone() for name in needed)
        if not needed <= tables or _pragma(db, "quick_check(1)") != "ok" or any(unsound):
            raise _DamagedError

    def _mending(self, action: Callable[[], Result]) -> Result:
        """Do `action`, and if it finds the file damaged, keep that under another name and do it again without."""
        try:
            return action()
        except sqlite3.DatabaseError as error:
            if not _is_damage(error):
                raise
        self._stand_in()
        self._checked = False
        kept = unused(self.path.with_stem("alerts-damaged"))
        with suppress(OSError):  # Then the next write finds the damage again.
            self.path.rename(kept)
            self.damage = f"it was damaged, and is kept as {kept.name}; a new one has what could still be read"
            Path(f"{self.path}-journal").rename(f"{kept}-journal")
        return action()

    def _stand_in(self) -> None:
        """Go on in memory, with whatever can be read from the file."""
        self._db.close()
        self._db, self.on_disk = _connect(":memory:"), False
        _migrate(self._db)
        with suppress(sqlite3.Error), closing(_connect(f"{self.path.absolute().as_uri()}?mode=ro", uri=True)) as source:
            source.execute("PRAGMA writable_schema = ON")  # SQLite then reads a file that is cut short.
            _copy_rows(source, self._db)


class _DamagedError(sqlite3.DatabaseError):
    def __str__(self) -> str:
        return "the database is damaged"


@contextmanager
def unless_full() -> Iterator[None]:
    """Leave the rest of the block if the disk is full."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise


def _is_damage(error: sqlite3.Error) -> bool:
    return isinstance(error, _DamagedError) or _code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _code(error: sqlite3.Error) -> int:
    """The primary result code, which is the low byte of the extended one."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _connect(path: str | Path, uri: bool = False) -> sqlite3.Connection:
    db = sqlite3.connect(path, 0.25, check_same_thread=False, uri=uri)
    db.create_function("is_json", 1, _is_json, deterministic=True)
    return db


def _is_json(text: bytes | None) -> bool:
    """SQLite's own test passes broken UTF-8."""
    try:
        return isinstance(json.loads(text or b""), dict | list)
    except ValueError:
        return False


def _pragma(db: sqlite3.Connection, name: str) -> Any:
    return db.execute(f"PRAGMA {name}").fetchone()[0]


def _migrate(db: sqlite3.Connection) -> None:
    if steps := _MIGRATIONS[_pragma(db, "user_version") :]:
        db.executescript(f"BEGIN; {''.join(steps)} PRAGMA user_version = {DATABASE_VERSION}; COMMIT")


def _copy_rows(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    with target:
        for table in _SOUND:
            for row in _readable_rows(source, table):
                target.execute(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        for table in ("outbox", "refused", "unacknowledged"):  # Or a later event would take a lost one's place.
            target.execute(f"DELETE FROM {table} WHERE seq NOT IN (SELECT seq FROM events)")


def _readable_rows(db: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...]]:
    """From the start as far as any damage, and then from the end."""
    order = "receiver {0}, seq {0}" if table in ("outbox", "refused") else "rowid {0}"
    for direction in ("ASC", "DESC"):
        with suppress(sqlite3.Error):
            yield from db.execute(f"SELECT * FROM {table} WHERE {_SOUND[table]} ORDER BY {order.format(direction)}")
            return
