import runpy
from enum import IntEnum

import pytest

from toposieve.engine import driver, slots, tables


def cache_file():
    return runpy.run_path(driver.__file__)["solve_rows"]._cache._cache_file._index_name


@pytest.mark.parametrize(
    "change",
    [
        (tables, "COST", 4),
        (slots, "Slot", IntEnum("Slot", {slot.name: slot + 1 for slot in slots.Slot})),
    ],
)
def test_a_driver_compiled_for_other_constants_is_not_reused(change, monkeypatch):
    before = cache_file()
    assert cache_file() == before
    monkeypatch.setattr(*change)
    assert cache_file() != before
