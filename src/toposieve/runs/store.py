"""A run's SQLite file: its own copy of the inputs, its results, and the state of its searches."""

import hashlib
import sqlite3
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from toposieve.errors import InputError
from toposieve.runs.encoding import Encoded, decode, encode

FILE_NAME = "run.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TPSV")
_PART_SIZE = 2**28  # SQLite takes at most a gigabyte in one value
_SCHEMA = f"""
BEGIN;
CREATE TABLE inputs (name TEXT PRIMARY KEY, content BLOB NOT NULL, checksum INTEGER NOT NULL);
CREATE TABLE records (
    name TEXT,
    part INTEGER,
    structure TEXT NOT NULL,
    arrays BLOB NOT NULL,
    checksum INTEGER NOT NULL,
    PRIMARY KEY (name, part)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_REMEDY = "choose another folder, or delete this file to start afresh"


class Store:
    """Records are values by name; see `encoding`. Each write lands whole or not at all."""

    def __init__(self, folder: Path | None, create: bool = False) -> None:
        """Without a folder the store lives in memory."""
        self.folder = folder
        self._place = str(folder / FILE_NAME) if folder else ":memory:"
        absent = InputError(f"{folder}: no run here (it would have a {FILE_NAME})")
        if folder and not create and not (folder / FILE_NAME).is_file():
            raise absent
        with self._errors(), ExitStack() as on_failure:
            self._db = sqlite3.connect(self._place, timeout=30)
            on_failure.push(self)
            if not self._query("SELECT 1 FROM sqlite_master"):
                if not create:
                    raise absent
                self._db.executescript(_SCHEMA)
            self._check_format()
            on_failure.pop_all()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def load(self, name: str, default: Any = None) -> Any:
        parts = self._checked(
            "SELECT CAST(structure AS BLOB), arrays, checksum FROM records "
            "WHERE name = ? ORDER BY part",
            name,
        )
        if not parts:
            return default
        return decode(parts[0][0].decode(), b"".join(data for _, data in parts))

    def names(self, prefix: str = "") -> list[str]:
        sql = "SELECT name FROM records WHERE name >= ? AND name < ? AND part = 0 ORDER BY name"
        return [name for (name,) in self._query(sql, prefix, prefix + chr(sys.maxunicode))]

    def save(self, records: Mapping[str, Any], inputs: Mapping[str, bytes] | None = None) -> None:
        with self._errors(), self._db:
            for name, content in (inputs or {}).items():
                checksum = _checksum(name.encode(), content)
                self._db.execute("INSERT INTO inputs VALUES (?, ?, ?)", (name, content, checksum))
            for name, value in records.items():
                self._write(name, *(value if isinstance(value, Encoded) else encode(value)))

    def inputs(self) -> dict[str, bytes]:
        rows = self._checked(
            "SELECT CAST(name AS BLOB), content, checksum FROM inputs ORDER BY name"
        )
        return {name.decode(): content for name, content in rows}

    def input_hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(data).hexdigest() for name, data in self.inputs().items()}

    def _check_format(self) -> None:
        if self._query("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise InputError(f"{self._place}: this is not a toposieve run; choose another folder")
        if self._query("PRAGMA user_version")[0][0] > FORMAT_VERSION:
            raise InputError(f"{self._place}: a newer toposieve wrote this run; upgrade to open it")

    def _write(self, name: str, structure: str, data: bytes) -> None:
        self._db.execute("DELETE FROM records WHERE name = ?", (name,))
        for part, first in enumerate(range(0, max(len(data), 1), _PART_SIZE)):
            text, piece = "" if part else structure, data[first : first + _PART_SIZE]
            row = (name, part, text, piece, _checksum(text.encode(), piece))
            self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?, ?)", row)

    def _checked(self, sql: str, *arguments: str) -> list[tuple[bytes, bytes]]:
        """Rows of text, data and their checksum. SQLite itself notices no change within a value."""
        rows = self._query(sql, *arguments)
        for text, data, checksum in rows:
            if {type(text), type(data)} != {bytes} or _checksum(text, data) != checksum:
                raise InputError(f"{self._place}: this file is damaged; {_REMEDY}")
        return [row[:2] for row in rows]

    def _query(self, sql: str, *arguments: str) -> list[Any]:
        with self._errors():
            return self._db.execute(sql, arguments).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if code == sqlite3.SQLITE_IOERR_WRITE:
                raise OSError(
                    f"{self._place}: cannot write; is the disk or a quota full?"
                ) from None
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                raise OSError(f"{self._place}: {error}") from None
            cause = f"this file is damaged, or not a toposieve run ({error})"
            raise InputError(f"{self._place}: {cause}; {_REMEDY}") from None


def _checksum(text: bytes, data: bytes) -> int:
    return zlib.crc32(data, zlib.crc32(text))
