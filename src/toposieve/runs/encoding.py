"""Values as bytes: JSON for the structure and NumPy's format for arrays. Never pickles."""

import io
import json
import sys
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from toposieve.errors import InputError

_TAG = "@"


def encode(value: Any) -> tuple[str, bytes]:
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
            kind = type(item)
            parts = {field.name: getattr(item, field.name) for field in fields(item)}
            return {
                _TAG: "record",
                "module": kind.__module__,
                "name": kind.__name__,
                "fields": parts,
            }
        raise TypeError(f"a {type(item).__name__} cannot be stored")

    return json.dumps(value, default=spell), arrays.getvalue()


def decode(structure: str, data: bytes) -> Any:
    """Tuples come back as lists."""
    arrays = io.BytesIO(data)

    def revive(item: dict[str, Any]) -> Any:
        match item.get(_TAG):
            case "array":
                arrays.seek(item["offset"])
                return np.load(arrays, allow_pickle=False)
            case "table":
                return pd.DataFrame(dict(item["columns"]))
            case "record":
                return _record_type(item["module"], item["name"])(**item["fields"])
        return item

    return json.loads(structure, object_hook=revive)


def _record_type(module: str, name: str) -> Any:
    """Only our own dataclasses, which the search that saved them has already imported."""
    kind = getattr(sys.modules.get(module), name, None)
    if not (is_dataclass(kind) and kind.__module__.startswith("toposieve.")):
        raise InputError(f"the run holds a record of an unknown kind, '{name}'")
    return kind
