"""Saves a search's state as it goes, and finds it again."""

import logging
import time
from collections.abc import Mapping
from typing import Any

from toposieve.runs.encoding import Encoded, decode, digest, encode, exactly
from toposieve.runs.release import release_id
from toposieve.runs.search import Search
from toposieve.runs.store import Store

_SECONDS_BETWEEN_SAVES = 2
_WORK_PER_SAVE = 30  # large states are saved less often, so that saving stays a small share


class Checkpoints:
    """The states of a run's searches. They are written together, so a short search costs little."""

    def __init__(self, store: Store) -> None:
        self.store, self.unwritten = store, dict[str, Encoded]()
        self.next_write = time.monotonic() + _SECONDS_BETWEEN_SAVES

    def write(self) -> None:
        states, self.unwritten = self.unwritten, {}
        if states:
            self.store.save(states)


class Checkpoint:
    """The state of one search with one setting. Making it puts the search where it had got to."""

    def __init__(self, all_: Checkpoints, search: Search, name: str, settings: Any) -> None:
        self._all, self._search, self._key, self._has_news = all_, search, "", False
        self.finished: dict[int, Any] = {}  # results by place, in a round that was cut off
        if not all_.store.folder:
            return
        family = f"state/{name}/{digest(settings)}/"
        self._key = family + release_id()
        if self._key in all_.unwritten:
            search.state, self.finished = decode(*all_.unwritten[self._key])
        elif self._key in (saved := all_.store.names(family)):
            search.state, self.finished = all_.store.load(self._key)
        elif saved:
            logging.getLogger("toposieve").warning(
                "Another release of toposieve began the search '%s'; it starts afresh.", name
            )

    def absorb(self, results: list) -> None:
        self._has_news = False  # a state that is cut off halfway must not be saved
        self._search.absorb(results)
        self.finished, self._has_news = {}, True
        if (before := time.monotonic()) >= self._all.next_write:
            self.keep()
            self._all.write()
            spent = time.monotonic() - before
            self._all.next_write = before + max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * spent)

    def hold(self, finished: Mapping[int, Any]) -> None:
        self.finished |= finished
        self._has_news |= bool(finished)

    def keep(self) -> None:
        """Have the next write include the search as it stands."""
        has_news, self._has_news = self._has_news, False
        if has_news and self._key:
            self._all.unwritten[self._key] = encode(exactly([self._search.state, self.finished]))
