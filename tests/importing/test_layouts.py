"""One synthetic experiment in many layouts and spellings is the same problem, or is refused."""

import itertools

import numpy as np
import openpyxl
import pytest
import spellings
from drafts import written
from saved_tables import SAVINGS
from spellings import drawn, rounded

import toposieve

MODEL = """
    unit substance = 1e-9 mole; unit volume = litre; unit time_unit = 60 second
    unit nanomolar = 1e-9 mole / litre
    compartment cell = 1; species ERK in cell, pERK in cell
    on: ERK => pERK; k * EGF * ERK
    ERK = 10; pERK = 0; k = 0.1; EGF = 1; EGF has nanomolar
    pERK is "phospho-ERK"
"""
NAMES = {"ERK": ["ERK", "[ERK]", "erk"], "pERK": ["pERK", "[pERK]", "phospho-ERK"]}
REPLICATES = ["{}_{}", "{} rep{}", "{} ({})", "{} replicate {}"]
POINTS = list(itertools.product([0.5, 20.0], [0.0, 3.0, 15.0, 90.0], NAMES, [1, 2]))


def experiment(rng):
    """The value and deviation at each dose, time, quantity and replicate."""
    return {key: (rounded(rng.uniform(1, 9)), rounded(rng.uniform(0.1, 1))) for key in POINTS}


class Writer:
    def __init__(self, rng, data, is_odd):
        self.rng, self.data, self.is_odd = rng, data, is_odd
        self.form = rng.choice(["long", "wide", "wider"])

    def pick(self, kind):
        options = getattr(spellings, kind), getattr(spellings, f"ODD_{kind}")
        return drawn(self.rng, *options, self.is_odd)

    def table(self, keys):
        """Each table has spellings and units of its own."""
        rng, rows = self.rng, {}
        (time, per_minute), (dose, per_dose) = self.pick("TIMES"), self.pick("UNITS")
        (deviation, is_relative), (unit, factor) = self.pick("DEVIATIONS"), self.pick("UNITS")
        names = {name: str(rng.choice(each)) for name, each in NAMES.items()}
        numbered, has_label = rng.choice(REPLICATES), rng.random() < 0.3
        for key in keys:
            egf, minutes, name, replicate = key
            value, sd = self.data[key]
            shared = {time: rounded(minutes * per_minute)}
            if has_label:
                shared["condition"] = f"EGF={egf:g} nM"
            else:
                shared[dose.format("EGF")] = rounded(egf * per_dose)
            stem = "value" if self.form == "long" else names[name]
            if self.form == "wider":
                stem = numbered.format(stem, replicate)
            else:
                shared["replicate"] = replicate
            if self.form == "long":
                shared["observable"] = names[name]
            row = rows.setdefault(tuple(shared.values()), shared)
            row[unit.format(stem)] = rounded(value * factor)
            row[deviation.format(stem)] = rounded(100 * sd / value if is_relative else sd * factor)
        rows = list(rows.values())
        header = rng.permutation(list(rows[0])).tolist()
        return [header, *([rows[i][x] for x in header] for i in rng.permutation(len(rows)))]

    def files(self, folder):
        part = self.rng.choice([0, 2, 4] if self.form == "wider" else [0, 2, 3, 4])
        groups = {}
        for key in self.data:  # by dose, by quantity, by replicate, or all in one
            groups.setdefault((*key, None)[part], []).append(key)
        tables = [self.table(keys) for keys in groups.values()]
        if self.rng.random() < 0.25:
            book = openpyxl.Workbook()
            book.active.append(["Notes on the experiment"])
            for table in tables:
                sheet = book.create_sheet()
                for row in table:
                    sheet.append(row)
            book.save(folder / "book.xlsx")
            return [folder / "book.xlsx"]
        ways = sorted(set(SAVINGS) - {"upper case", *["Windows"] * self.is_odd})
        return [SAVINGS[self.rng.choice(ways)](folder / f"d{i}", x) for i, x in enumerate(tables)]


def understood(problem):
    study = toposieve.load(problem).study
    doses = {each.id: each.periods[0].changes["EGF"].value for each in study.experiments}
    rows = sorted(
        (x.formula.name, doses[x.experiment], round(x.time, 6), x.value, x.noise.value)
        for x in study.measurements
    )
    return study.parameter_ids, [row[0] for row in rows], np.array([row[1:] for row in rows])


def is_read(tmp_path, seed, is_odd):
    """Fails if it is read as anything but the experiment."""
    rng = np.random.default_rng(seed)
    data, folder = experiment(rng), tmp_path / str(seed)
    (model,) = written(folder, {"m.ant": MODEL})
    files = Writer(rng, data, is_odd).files(folder)
    try:
        problem = toposieve.init(model, files, out=folder / "out")
    except toposieve.InputError:
        if not is_odd:
            raise
        return False
    rows = sorted((name, dose, time, *pair) for (dose, time, name, _), pair in data.items())
    parameters, names, numbers = understood(problem)
    assert (parameters, names) == (["k"], [row[0] for row in rows]), seed
    assert numbers == pytest.approx(np.array([row[1:] for row in rows]), rel=1e-9), seed
    return True


def test_ordinary_layouts_are_all_read(tmp_path):
    assert all(is_read(tmp_path, seed, False) for seed in range(100))


def test_odd_layouts_are_read_rightly_or_refused(tmp_path):
    assert 20 < sum(is_read(tmp_path, seed, True) for seed in range(200)) < 180
