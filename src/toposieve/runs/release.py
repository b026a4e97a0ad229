"""Tells releases apart, since only the code that began a search can carry it on."""

import hashlib
from functools import cache
from pathlib import Path

_SEARCHING = (
    "problem",
    "formats",
    "structure",
    "engine",
    "optimize",
    "sampling",
    "runs",
    "scoring",
    "predicting",
    "fitting",
    "filtering",
    "ranking",
    "screening",
    "suggesting",
)


@cache
def release_id() -> str:
    """Changes with any source file that a search depends on, whatever the version number says."""
    package, content = Path(__file__).parents[1], hashlib.sha256()
    for part in _SEARCHING:
        for file in sorted((package / part).rglob("*.py"), key=Path.as_posix):
            content.update(file.read_bytes().replace(b"\r", b""))
    return content.hexdigest()[:12]
