"""Tasks as bytes, for another process. What many of them share is pickled and opened only once."""

import pickle
from functools import lru_cache
from io import BytesIO
from typing import Any

import cloudpickle

from toposieve.problem.study import CustomScore, Shared

_MOST_OPEN = 64


class Sealer:
    """Without `sends_code`, it refuses users' own functions, which may rely on their process."""

    def __init__(self, sends_code: bool) -> None:
        self.sends_code = sends_code
        self._shared: dict[int, tuple[Shared, bytes]] = {}  # holding each keeps its id its own

    def __call__(self, value: Any) -> bytes:
        _Pickler(file := BytesIO(), self, value).dump(value)
        return file.getvalue()

    def once(self, value: Shared) -> bytes:
        if id(value) not in self._shared:
            self._shared[id(value)] = value, self(value)
        return self._shared[id(value)][1]


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: BytesIO, sealer: Sealer, whole: Any) -> None:
        super().__init__(file)
        self._sealer, self._whole = sealer, whole

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CustomScore) and not self._sealer.sends_code:
            raise pickle.PicklingError(f"{value.name} stays in this process")
        if isinstance(value, Shared) and value is not self._whole:
            return _opened, (self._sealer.once(value),)
        return super().reducer_override(value)


@lru_cache(_MOST_OPEN)
def _opened(sealed: bytes) -> Shared:
    return pickle.loads(sealed)
