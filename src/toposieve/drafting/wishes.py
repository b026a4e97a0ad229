"""What the user asks of `init`, beyond the files."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    maybe: list[str]
    observe: Mapping[str, str]
    scaled: list[str]
    fix: list[str]
    ignore: list[str]
    noise: float | None
    span: float
    equilibrate: bool
