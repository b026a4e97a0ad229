"""Lists of names, cut short where they are long."""

from collections.abc import Iterable

from toposieve.sentences import joined

_MOST_LISTED = 12


def listed(names: Iterable[str]) -> str:
    *first, last = names
    if len(first) >= _MOST_LISTED:
        first, last = first[: _MOST_LISTED - 1], f"{len(first) + 2 - _MOST_LISTED} more"
    return joined([*first, last])
