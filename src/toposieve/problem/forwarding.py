"""A base for whatever wraps an evaluator."""

from collections.abc import Callable
from functools import partial
from typing import Any


class Forwarding:
    """Has every attribute of `inner`. Calls of it and of its methods pass `_through`."""

    inner: Any

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._through(self.inner, *arguments, **options)

    def __getattr__(self, name: str) -> Any:
        if name == "inner" or name.startswith("__"):  # asked for by copy and pickle
            raise AttributeError(name)
        found = getattr(self.inner, name)
        is_method = hasattr(found, "__self__") or isinstance(found, _Forwarded)
        return _Forwarded(self._through, found) if is_method else found

    def _through(self, method: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        return method(*arguments, **options)


class _Forwarded(partial):
    """A method that passes through a wrapper, which a further wrapper still takes for a method."""
