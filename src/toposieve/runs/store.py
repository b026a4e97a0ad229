"""A run's SQLite file: its own copy of the inputs, its results, and the state of its searches."""

import hashlib
import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from toposieve.errors import InputError
from toposieve.runs.encoding import decode, encode

FILE_NAME = "run.sqlite"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"TPSV")
_PART_SIZE = 2**28  # SQLite takes at most a gigabyte in one value
_SCHEMA = f"""
BEGIN;
CREATE TABLE inputs (name TEXT PRIMARY KEY, content BLOB NOT NULL);
CREATE TABLE records (
    name TEXT, part INTEGER, structure TEXT NOT NULL, arrays BLOB NOT NULL, PRIMARY KEY (name, part)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Store:
    """Records are values by name; see `encoding`. Each write lands whole or not at all."""

    def __init__(self, folder: Path | None, create: bool = False) -> None:
        """Without a folder the store lives in memory."""
        self.folder = folder
        self._place = str(folder / FILE_NAME) if folder else ":memory:"
        if folder and not create and not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder}: no run here (it would have a {FILE_NAME})")
        with self._errors():
            self._db = sqlite3.connect(self._place, timeout=30)
            if not self._query("SELECT 1 FROM sqlite_master"):
                self._db.executescript(_SCHEMA)
        if self._query("PRAGMA application_id") != [(_APPLICATION_ID,)]:
            raise InputError(f"{self._place}: this is not a toposieve run")
        if self._query("PRAGMA user_version")[0][0] > FORMAT_VERSION:
            raise InputError(f"{self._place}: a newer toposieve wrote this run; upgrade to open it")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def load(self, name: str, default: Any = None) -> Any:
        parts = self._query(
            "SELECT structure, arrays FROM records WHERE name = ? ORDER BY part", name
        )
        return decode(parts[0][0], b"".join(data for _, data in parts)) if parts else default

    def names(self, prefix: str = "") -> list[str]:
        rows = self._query("SELECT name FROM records WHERE part = 0 ORDER BY name")
        return [name for (name,) in rows if name.startswith(prefix)]

    def save(self, records: Mapping[str, Any]) -> None:
        with self._errors(), self._db:
            self._write(records)

    def keep_inputs(self, problem: Path, hypotheses: Path | None, files: Sequence[Path]) -> None:
        """Copy in the problem's files, or refuse them if the run was made from other ones."""
        paths = [Path(os.path.abspath(file)) for file in files]
        top = os.path.commonpath([path.parent for path in paths])

        def name_of(file: Path) -> str:
            return Path(os.path.abspath(file)).relative_to(top).as_posix()

        given = {name_of(path): path.read_bytes() for path in paths}
        if not (kept := self.inputs()):
            with self._errors(), self._db:
                self._db.executemany("INSERT INTO inputs VALUES (?, ?)", given.items())
                table = hypotheses and name_of(hypotheses)
                self._write({"problem": {"yaml": name_of(problem), "hypotheses": table}})
        elif _by_file_name(kept) != _by_file_name(given):
            changed = sorted({name for name, _ in _by_file_name(kept) ^ _by_file_name(given)})
            raise InputError(
                f"{self.folder}: this run was made from other inputs ({', '.join(changed)} "
                "changed); choose another folder for the results"
            )

    def inputs(self) -> dict[str, bytes]:
        return dict(self._query("SELECT name, content FROM inputs ORDER BY name"))

    def input_hashes(self) -> dict[str, str]:
        return {name: hashlib.sha256(data).hexdigest() for name, data in self.inputs().items()}

    def restore_inputs(self, folder: Path) -> tuple[Path, Path | None]:
        """Write the inputs under `folder`. Returns the problem's YAML file and its hypotheses."""
        if (names := self.load("problem")) is None:
            raise InputError(
                f"{self.folder}: this run holds no PEtab problem; run `filter` or `rank`"
            )

        def inside(name: str) -> Path:
            if not (folder / name).resolve().is_relative_to(folder.resolve()):
                raise InputError(f"{self._place}: the input '{name}' lies outside the run")
            return folder / name

        for name, content in self.inputs().items():
            inside(name).parent.mkdir(parents=True, exist_ok=True)
            inside(name).write_bytes(content)
        return inside(names["yaml"]), inside(names["hypotheses"]) if names["hypotheses"] else None

    def _write(self, records: Mapping[str, Any]) -> None:
        for name, value in records.items():
            structure, data = encode(value)
            self._db.execute("DELETE FROM records WHERE name = ?", (name,))
            for part, first in enumerate(range(0, max(len(data), 1), _PART_SIZE)):
                row = (name, part, "" if part else structure, data[first : first + _PART_SIZE])
                self._db.execute("INSERT INTO records VALUES (?, ?, ?, ?)", row)

    def _query(self, sql: str, *arguments: str) -> list[Any]:
        with self._errors():
            return self._db.execute(sql, arguments).fetchall()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise OSError(f"{self._place}: {error}; what was saved before is safe") from None
        except sqlite3.DatabaseError as error:
            raise InputError(f"{self._place}: {error}") from None


def _by_file_name(files: Mapping[str, bytes]) -> set[tuple[str, bytes]]:
    return {(Path(name).name, content) for name, content in files.items()}
