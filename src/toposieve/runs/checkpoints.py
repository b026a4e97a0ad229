"""Saves a search's state as it goes, and finds it again."""

import logging
import time

from toposieve.runs.release import release_id
from toposieve.runs.search import Search
from toposieve.runs.store import Store

_SECONDS_BETWEEN_SAVES = 2
_WORK_PER_SAVE = 30  # large states are saved less often, so that saving stays a small share


class Checkpoint:
    """The state of one search with one setting. Making it puts the search where it had got to."""

    def __init__(self, store: Store, search: Search, name: str, setting: str) -> None:
        self._store, self._search = store, search
        family = f"state/{name}/{setting}/"
        self._key = family + release_id()
        if self._key in (saved := store.names(family)):
            search.state = store.load(self._key)
        elif saved:
            logging.getLogger("toposieve").warning(
                "Another release of toposieve began the search '%s'; it starts afresh.", name
            )
        self._next_save = time.monotonic() + _SECONDS_BETWEEN_SAVES
        self._is_due = False

    def absorb(self, results: list) -> None:
        self._is_due = False  # a state that is cut off halfway must not be saved
        self._search.absorb(results)
        self._is_due = True
        if (before := time.monotonic()) >= self._next_save:
            self.save()
            spent = time.monotonic() - before
            self._next_save = before + max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * spent)

    def save(self) -> None:
        is_due, self._is_due = self._is_due, False
        if is_due and self._store.folder:
            self._store.save({self._key: self._search.state})
