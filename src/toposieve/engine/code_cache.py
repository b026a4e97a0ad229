"""Keeps machine code on disk, so that a model is compiled once and not in every process.

A file is named after all that its code depends on, and starts with a checksum. One that is
missing, damaged or cannot be written only costs the time of compiling.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from secrets import token_hex

from platformdirs import user_cache_path

_SUFFIX = ".toposieve-code"  # nothing else in the folder is ever deleted
_MOST_BYTES, _MOST_FILES = 200_000_000, 1000
_CHECKSUM = sha256().digest_size


def cached(key: str, make: Callable[[], bytes]) -> bytes:
    """What `make` returns, or once returned for this `key` with this very source of the engine."""
    folder = os.environ.get("TOPOSIEVE_CACHE", user_cache_path("toposieve", appauthor=False))
    if not folder:
        return make()
    name = sha256(_source_digest() + key.encode())
    path = Path(folder, name.hexdigest() + _SUFFIX)

    def checksum(code: bytes) -> bytes:
        return sha256(name.digest() + code).digest()

    with suppress(OSError):
        content = path.read_bytes()
        if content[:_CHECKSUM] == checksum(content[_CHECKSUM:]):
            with suppress(OSError):
                path.touch()
            return content[_CHECKSUM:]
    code = make()
    with suppress(OSError):
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = path.with_stem(token_hex())
        draft.write_bytes(checksum(code) + code)
        draft.replace(path)
        _drop_least_recent(path.parent)
    return code


@cache
def _source_digest() -> bytes:
    engine = Path(__file__).parent
    files = [*sorted(engine.glob("*.py")), engine.parent / "problem" / "expression.py"]
    return sha256(b"".join(map(Path.read_bytes, files))).digest()


def _drop_least_recent(folder: Path) -> None:
    files = [(each.stat(), each.path) for each in os.scandir(folder) if each.name.endswith(_SUFFIX)]
    total = 0
    for count, (about, path) in enumerate(sorted(files, key=lambda each: -each[0].st_mtime_ns)):
        total += about.st_size
        if total > _MOST_BYTES or count >= _MOST_FILES:
            os.remove(path)
