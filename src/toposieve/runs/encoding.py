"""Values as bytes: JSON for the structure and NumPy's format for arrays. Never pickles."""

import hashlib
import io
import json
import sys
from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from toposieve.errors import InputError

_TAG = "@"


class Encoded(NamedTuple):
    structure: str
    arrays: bytes


def encode(value: Any) -> Encoded:
    """Takes numbers, strings, None, lists, dicts by name, arrays, DataFrames and dataclasses."""
    arrays = io.BytesIO()

    def spell(item: Any) -> Any:
        if isinstance(item, np.generic):
            return item.item()
        if isinstance(item, np.ndarray):
            offset = arrays.tell()
            np.save(arrays, item, allow_pickle=False)
            return {_TAG: "array", "offset": offset}
        if isinstance(item, pd.DataFrame):
            columns = {name: item[name].to_numpy() for name in item}
            cells = {n: c.tolist() if c.dtype.kind in "OT" else c for n, c in columns.items()}
            return {_TAG: "table", "columns": list(cells.items())}
        if is_dataclass(item):
            return exactly(item)
        raise TypeError(f"a {type(item).__name__} cannot be stored")

    return Encoded(json.dumps(value, default=spell), arrays.getvalue())


def exactly(value: Any) -> Any:
    """Marks what JSON would blur, so that a search's own values come back as they were.

    Classes go by their module and name, which hold within one release only.
    """
    if isinstance(value, np.generic):
        return {_TAG: "scalar", "type": value.dtype.str, "value": value.item()}
    if is_dataclass(value) or hasattr(value, "_fields"):
        names = [each.name for each in fields(value)] if is_dataclass(value) else value._fields
        parts, kind = {name: exactly(getattr(value, name)) for name in names}, type(value)
        return {_TAG: "record", "module": kind.__module__, "name": kind.__name__, "fields": parts}
    if isinstance(value, dict):
        return {_TAG: "dict", "items": [[exactly(k), exactly(v)] for k, v in value.items()]}
    if isinstance(value, tuple):
        return {_TAG: "tuple", "items": list(map(exactly, value))}
    return list(map(exactly, value)) if isinstance(value, list) else value


def digest(value: Any) -> str:
    structure, arrays = encode(value)
    return hashlib.sha256(structure.encode() + arrays).hexdigest()[:20]


def decode(structure: str, data: bytes) -> Any:
    """Tuples come back as lists, unless they went through `exactly`."""
    arrays = io.BytesIO(data)

    def revive(item: dict[str, Any]) -> Any:
        match item.get(_TAG):
            case "array":
                arrays.seek(item["offset"])
                return np.load(arrays, allow_pickle=False)
            case "table":
                return pd.DataFrame(dict(item["columns"]))
            case "scalar":
                return np.array(item["value"], item["type"])[()]
            case "dict":
                return dict(item["items"])
            case "tuple":
                return tuple(item["items"])
            case "record":
                return _record_type(item["module"], item["name"])(**item["fields"])
        return item

    return json.loads(structure, object_hook=revive)


def _record_type(module: str, name: str) -> Any:
    """Only our own dataclasses, which the search that saved them has already imported."""
    kind = getattr(sys.modules.get(module), name, None)
    is_record = is_dataclass(kind) or hasattr(kind, "_fields")
    if not (isinstance(kind, type) and is_record and kind.__module__.startswith("toposieve.")):
        raise InputError(f"the run holds a record of an unknown kind, '{name}'")
    return kind
