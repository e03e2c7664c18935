"""The cache's database, which many processes share. Whatever goes wrong with it costs a miss.

A key has several entries, since one function may have been seen with different callees. Each entry is compressed JSON
behind a checksum that covers its key too, so that damage which SQLite does not notice still gives no wrong result.
"""

from __future__ import annotations

import hashlib
import json
import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

DEFAULT_LIMIT = 1 << 30

_FILE = "results-1.sqlite"
_MOST_ENTRIES_A_KEY = 16
_BYTES_BETWEEN_WRITES = 1 << 20
_BYTES_A_ROW = 150  # What SQLite takes for an entry, besides its data.
_SECONDS_TO_WAIT = 5
_SECONDS_A_SNAPSHOT = 0.1
_CHECKSUM_BYTES = 16
_LOOK_UP = "SELECT used, id, checksum, data FROM entries JOIN contents USING (id) WHERE key = ?"
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    id INTEGER PRIMARY KEY, key BLOB, checksum BLOB, size INTEGER, used REAL, UNIQUE (key, checksum));
CREATE INDEX IF NOT EXISTS by_age ON entries (used);
CREATE TABLE IF NOT EXISTS contents (id INTEGER PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS totals (id INTEGER PRIMARY KEY, size INTEGER, most INTEGER);
INSERT OR IGNORE INTO totals VALUES (0, 0, {DEFAULT_LIMIT});
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON entries BEGIN UPDATE totals SET size = size + new.size; END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET size = size - old.size; DELETE FROM contents WHERE id = old.id; END;
PRAGMA user_version = 1;
COMMIT;
"""


class Usage(NamedTuple):
    """How full a cache is. Sizes are in bytes."""

    entries: int
    size: int
    limit: int


def default_folder() -> Path:
    """The user's cache: in `PASSMGR_CACHE_DIR`, or else in the system's place for caches."""
    import platformdirs

    return Path(os.environ.get("PASSMGR_CACHE_DIR") or platformdirs.user_cache_path("passmgr")) / "results"


class Store:
    """One process's handle on a folder. It connects on first use, and must be closed before the process forks."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.problem = ""
        """What last went wrong, if anything did."""
        self._connection: sqlite3.Connection | None = None
        self._is_given_up = False
        self._read_since = 0.0
        self._new: list[tuple[bytes, bytes]] = []
        self._new_bytes = 0
        self._used: list[int] = []

    def entries(self, key: bytes) -> Iterator[tuple[int, Any]]:
        """The number and the contents of each sound entry, the last used first."""
        for _, number, checksum, data in sorted(self._rows(key), key=_time_of_use, reverse=True):
            if isinstance(data, bytes) and _checksum(key, data) == checksum:
                yield number, json.loads(zlib.decompress(data).decode())

    def pause(self) -> None:
        """Look-ups share a transaction, which keeps SQLite from emptying its log. End that, if it is old."""
        if self._connection is not None and time.monotonic() - self._read_since > _SECONDS_A_SNAPSHOT:
            with self._forgiving():
                self._connection.rollback()

    def touch(self, number: int) -> None:
        """Note that an entry was of use."""
        self._used.append(number)

    def add(self, key: bytes, contents: object) -> None:
        """Hold an entry for `write`."""
        data = zlib.compress(json.dumps(contents, separators=(",", ":")).encode(), 1)
        self._new.append((key, data))
        self._new_bytes += len(data)

    @property
    def should_write(self) -> bool:
        """Whether enough is held to repay a transaction."""
        return self._new_bytes > _BYTES_BETWEEN_WRITES

    def discard(self) -> None:
        """Forget what is held."""
        self._new, self._new_bytes, self._used = [], 0, []

    def write(self) -> None:
        """Store what is held, all or nothing, and make room for it."""
        new, used, now = self._new, self._used, time.time()
        self.discard()
        if not (new or used) or self._is_given_up:
            return
        with self._forgiving(), self._transaction() as database:
            database.executemany("UPDATE entries SET used = ? WHERE id = ?", [(now, number) for number in used])
            for key, data in new:
                checksum = _checksum(key, data)
                database.execute("DELETE FROM entries WHERE key = ? AND checksum = ?", (key, checksum))
                row = None, key, checksum, len(data) + _BYTES_A_ROW, now
                number = database.execute("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", row).lastrowid
                database.execute("INSERT OR REPLACE INTO contents VALUES (?, ?)", (number, data))
                surplus = "SELECT id FROM entries WHERE key = ? ORDER BY used DESC, id DESC LIMIT -1 OFFSET ?"
                database.execute(f"DELETE FROM entries WHERE id IN ({surplus})", (key, _MOST_ENTRIES_A_KEY))
            _make_room(database)

    def close(self) -> None:
        """Let go of the database, until it is next needed."""
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(sqlite3.Error):
                connection.close()

    # For `passmgr cache`. These raise `OSError` or `sqlite3.Error`.

    def usage(self) -> Usage:
        """How full it is. Asking makes no file."""
        if not (self.folder / _FILE).exists():
            return Usage(0, 0, DEFAULT_LIMIT)
        return Usage(*self._open().execute("SELECT (SELECT count(*) FROM entries), size, most FROM totals").fetchone())

    def set_limit(self, limit: int) -> None:
        """Bound the size for every process that uses the folder."""
        with self._transaction() as database:
            database.execute("UPDATE totals SET most = ?", (limit,))
            _make_room(database)

    def clear(self) -> None:
        """Remove every entry, and the whole database if it is damaged."""
        try:
            if (self.folder / _FILE).exists():
                with self._transaction() as database:
                    database.execute("DELETE FROM entries")
        except sqlite3.Error as error:
            if not _is_damage(error):
                raise
            self._remove_files()

    def _open(self) -> sqlite3.Connection:
        if self._connection is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._connection = sqlite3.connect(self.folder / _FILE, _SECONDS_TO_WAIT, isolation_level=None)
            self._connection.execute("PRAGMA synchronous = NORMAL")
            if self._connection.execute("PRAGMA user_version").fetchone() == (0,):
                _create_tables(self._connection)
        return self._connection

    def _rows(self, key: bytes) -> list[Any]:
        if not self._is_given_up:
            with self._forgiving():
                database = self._open()
                if not database.in_transaction:
                    database.execute("BEGIN")
                    self._read_since = time.monotonic()
                return database.execute(_LOOK_UP, (key,)).fetchall()
        return []

    @contextmanager
    def _forgiving(self) -> Iterator[None]:
        """After trouble, go on without the cache. A damaged database is removed, so that the next run starts anew."""
        try:
            yield
        except (sqlite3.Error, OSError, UnicodeError) as error:
            self.problem, self._is_given_up = getattr(error, "strerror", None) or str(error), True
            self.close()
            if _is_damage(error):
                with suppress(OSError):
                    self._remove_files()

    def _transaction(self) -> sqlite3.Connection:
        database = self._open()
        database.rollback()  # Of look-ups.
        database.execute("BEGIN IMMEDIATE")
        return database

    def _remove_files(self) -> None:
        self.close()
        for suffix in ("-wal", "-shm", ""):
            (self.folder / (_FILE + suffix)).unlink(missing_ok=True)


def _create_tables(database: sqlite3.Connection) -> None:
    """SQLite does not wait for a lock when it changes its journal, and all compilers of a build start at once."""
    for _ in range(20):
        try:
            database.executescript(_SCHEMA)
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            database.rollback()
            time.sleep(0.02)
    database.executescript(_SCHEMA)


def _make_room(database: sqlite3.Connection) -> None:
    for (excess,) in database.execute("SELECT size - most FROM totals WHERE size > most").fetchall():
        oldest = []
        for number, size in database.execute("SELECT id, size FROM entries ORDER BY used, id"):
            oldest.append((number,))
            if (excess := excess - size) <= 0:
                break
        database.executemany("DELETE FROM entries WHERE id = ?", oldest)


def _time_of_use(row: tuple[object, ...]) -> float:
    return row[0] if isinstance(row[0], float) else 0.0  # No checksum covers it.


def _is_damage(error: Exception) -> bool:
    codes = sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CONSTRAINT
    return isinstance(error, UnicodeError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in codes


def _checksum(key: bytes, data: bytes) -> bytes:
    return hashlib.sha256(key + data).digest()[:_CHECKSUM_BYTES]
