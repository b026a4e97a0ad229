"""A screen reads its table as `init` does. The inputs in `faults` are synthetic."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import spellings
from saved_tables import SAVINGS
from spellings import drawn, rounded

import toposieve
from toposieve.formats.sheets.vocabulary import Vocabulary
from toposieve.formats.steady_states import read_steady_states

FAULTS = Path(__file__).with_name("faults")


def screened(folder, model, data, **options):
    data = FAULTS / folder / data if isinstance(data, str) else data
    return toposieve.screen(FAULTS / folder / model, data, **options).iloc[0]


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ("plain.csv", {"replicates": "L"}),
        ("units.csv", {"replicates": "L"}),
        ("units.csv", {"noise": 0.1}),
    ],
)
def test_screen_dose(data, options):
    found = screened("screen_dose", "coop.ant", data, **options)
    assert (found.verdict, found.invariants) == ("not rejected", 1)


def test_screen_blank():
    assert screened("screen_blank", "bind.ant", "data.csv", noise=0.03).verdict == "no invariant"
    found = screened("screen_blank", "bind.ant", "units.csv", noise=0.03)
    assert (found.verdict, found.rows) == ("not rejected", 12)


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("ligand", "'ligand' is not in the model"),
        ("L (high)", "has a part, 'high'"),
        ("treatment", "'treatment' differs between rows"),
        ("time", "give --time"),
        ("gel", "scale of its own"),
        ("C_1", "cannot use 'C_1'"),
    ],
)
def test_a_column_that_may_matter_is_never_dropped(heading, cause):
    data = pd.read_csv(FAULTS / "screen_dose" / "plain.csv").rename(columns={"L": heading})
    with pytest.raises(toposieve.InputError, match=cause):
        screened("screen_dose", "coop.ant", data, noise=0.1)
    assert screened("screen_dose", "coop.ant", data, noise=0.1, ignore=heading).rows == 21


def is_read(tmp_path, seed, is_odd):
    """Fails if it is read as anything but the steady states, up to one unit for all."""
    rng, names, columns = np.random.default_rng(seed), ("L", "R", "C"), {}
    values, errors = rng.uniform(1, 9, (6, 3)), rng.uniform(0.01, 0.1, (6, 3))
    for name, value, error in zip(names, values.T, errors.T, strict=True):
        unit, factor = drawn(rng, spellings.UNITS[1:], spellings.ODD_UNITS, is_odd)
        mark, is_relative = drawn(rng, spellings.DEVIATIONS, spellings.ODD_DEVIATIONS, is_odd)
        stem = rng.choice([name, f"[{name}]", name.lower()])
        columns[unit.format(stem)] = value * factor
        columns[mark.format(stem)] = error * (100 if is_relative else value * factor)
    header = rng.permutation(list(columns)).tolist()
    rows = [header, *([rounded(columns[x][row]) for x in header] for row in range(6))]
    saving = rng.choice(sorted(set(SAVINGS) - {"upper case", *["Windows"] * is_odd}))
    path = SAVINGS[saving](tmp_path / str(seed), rows)
    try:
        (found,) = read_steady_states(path, Vocabulary(names), None, same_units=True).values()
    except toposieve.InputError:
        if not is_odd:
            raise
        return False
    found = found.columns(names)
    assert found.values / found.values[0, 0] == pytest.approx(values / values[0, 0]), seed
    assert found.errors == pytest.approx(errors), seed
    return True


def test_layouts_are_read_rightly_or_refused(tmp_path):
    assert all(is_read(tmp_path, seed, False) for seed in range(200))
    assert 30 < sum(is_read(tmp_path, seed, True) for seed in range(300)) < 270
