"""How numerical loops are compiled: once, kept on disk, and free of Python's lock."""

import zlib
from collections.abc import Callable
from functools import partial
from inspect import getfile
from pathlib import Path
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

# Nothing allocates, as counting references costs more than small loops do. Sums may be reordered,
# but NaN and inf keep their meaning, and dividing by 0 gives one of them instead of an exception.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},
}

compiled_part: Callable[[Any], Any] = register_jitable(**_OPTIONS)


def compiled(*uses: Any) -> Callable[[Any], Any]:
    """Numba's cache watches only the function's own file, so `uses` names what lies in others."""

    def decorate(function: Any) -> Any:
        sources = b"".join(Path(getfile(each)).read_bytes() for each in (compiled, *uses))
        function.__qualname__ += f"_{zlib.crc32(sources):08x}"
        return cached_njit(**_OPTIONS)(function)

    return decorate


def cached_njit(**options: Any) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        try:
            dispatcher: Any = njit(cache=True, nogil=True, **options)(function)
        except RuntimeError:  # the installation and the home folder are both read-only
            return njit(nogil=True, **options)(function)
        dispatcher._cache = _QuickCache(function)
        return dispatcher

    return decorate


class _QuickCache(FunctionCache):
    """Numba imports its whole compiler, and SciPy, to load code that only needs its runtime."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh = partial(rtsys.initialize, target_context)
        try:
            return super().load_overload(sig, target_context)
        finally:
            del target_context.refresh


@compiled_part
def dot(a: Any, b: Any, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += a[k] * b[k]
    return total
