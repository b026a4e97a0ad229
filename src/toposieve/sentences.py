"""Lists within sentences."""

from collections.abc import Sequence


def joined(words: Sequence[str], conjunction: str = "and") -> str:
    *first, last = words
    return f"{', '.join(first)} {conjunction} {last}" if first else last
