"""What the user asks of `init`, beyond the files. `init` documents each."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Wishes:
    observe: Mapping[str, str]
    noise: float | None
    span: float
    equilibrate: bool
    maybe: list[str]
    inputs: list[str]
    scaled: list[str]
    offset: list[str]
    log: list[str]
    estimate: list[str]
    fix: list[str]
    ignore: list[str]
    units: list[str]
