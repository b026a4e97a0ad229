"""Lists within sentences."""

from collections.abc import Iterable

_MOST_LISTED = 12


def listed(names: Iterable[str]) -> str:
    *first, last = names
    if len(first) >= _MOST_LISTED:
        first, last = first[: _MOST_LISTED - 1], f"{len(first) + 2 - _MOST_LISTED} more"
    return f"{', '.join(first)} and {last}" if first else last
