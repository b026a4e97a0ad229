"""The other tables that people write mean the same however they are saved and ordered."""

import gzip
from itertools import product

import numpy as np
import pytest
from drafts import written
from saved_tables import SAVINGS

import toposieve
from toposieve.formats.candidates import read_planned
from toposieve.formats.hypotheses import read_hypotheses
from toposieve.formats.invariants import read_invariants
from toposieve.formats.tables import read_table

MODEL = """
    unit time_unit = 60 second
    one: A => B; k1 * dose * A; two: B => ; k2 * B; A = 10; B = 0; k1 = 0.1; k2 = 0.2; dose = 1
"""
DATA = "dose,time,A,sd\n0.5,2.5,8.75,0.5\n2,2.5,6.5,0.25"
# Under each heading of the clean table: its other spellings.
CANDIDATES = [
    [
        "observable|observableId|Readout",
        "condition|simulationConditionId|Treatment",
        "time|t|Time (min)",
        "noise|SD|expected noise",
    ],
    ["obs_A", "dose_2", 7.5, 0.25],
    ["obs_A", "dose_0_5", 30.0, 0.75],
]
HYPOTHESES = [
    ["parameterId|parameter id", "offValue|Off Value", "hypothesisId", "prior|Prior"],
    ["k1", 0.0, "one", 0.25],
    ["k2", 0.0025, "two", 0.5],
]
VECTORS = [["k1", "k2"], [0.25, 1.5], [0.0125, 0.5]]
BOUNDS = [
    ["names|Names", "projections", "bmin|BMin", "bmax", "islog|isLog", "p0"],
    ["k1", 0.0, 0.01, 2.5, 1, 0.5],
    ["k2", "Inf", 0.25, 4.0, 0, 1.5],
]
CONDITIONS = [["condition|Treatment", "dose|[dose]|dose(0)"], ["low", 0.5], ["high", 2.5]]
INVARIANTS = [["model|Model", "invariant|Invariant"], ["one", "A*B = k*C"], ["two", "A - B^2"]]
SUBSPACES = [
    ["model_subspace_id", "model_subspace_petab_yaml", "k1", "k2"],
    ["small", "problem.yaml", 0.25, "0;estimate"],
    ["large", "problem.yaml", 1.5, "estimate"],
]


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("problem")
    model, data = written(folder, {"m.ant": MODEL, "d.csv": DATA})
    return toposieve.init(model, data, out=folder / "out")


def versions(folder, rows):
    """The clean table, and then the same in every way of saving, spelt and ordered at random."""
    rng, spellings = np.random.default_rng(0), [each.split("|") for each in rows[0]]
    yield SAVINGS["commas"](folder / "clean", [[each[0] for each in spellings], *rows[1:]])
    for count, saving in enumerate([*SAVINGS] * 2):
        header, order = [str(rng.choice(x)) for x in spellings], rng.permutation(len(spellings))
        shuffled = [[row[index] for index in order] for row in (header, *rows[1:])]
        yield SAVINGS[saving](folder / f"table{count}", shuffled)


def assert_alike(results):
    clean, *others = results
    assert others == [clean] * len(others)


def test_candidates(problem, tmp_path):
    files = toposieve.load(problem).files
    studies = [read_planned(files, path).study for path in versions(tmp_path, CANDIDATES)]
    found = [[(x.experiment, x.time, x.noise.value) for x in each.measurements] for each in studies]
    assert_alike([[("dose_2", 7.5, 0.25), ("dose_0_5", 30, 0.75)], *found])


def test_candidates_are_converted_to_the_models_time(problem, tmp_path):
    (path,) = written(tmp_path, {"c.csv": "observable,condition,Time (h)\nobs_A,dose_2,0.5"})
    assert read_planned(toposieve.load(problem).files, path).study.measurements[0].time == 30


def test_hypotheses(problem, tmp_path):
    study = toposieve.load(problem).study
    assert_alike([repr(read_hypotheses(x, study)[1]) for x in versions(tmp_path, HYPOTHESES)])


def test_parameter_vectors(problem, tmp_path):
    loaded = toposieve.load(problem)
    assert_alike([loaded.score(x)["chi2"].tolist() for x in versions(tmp_path, VECTORS)])


@pytest.mark.parametrize("rows", [BOUNDS, CONDITIONS])
def test_tables_of_parameters_and_conditions(tmp_path, rows):
    def text(path):
        out = toposieve.init(model, [data, path], out=path.with_suffix(".out")).path.parent
        return [each.read_text() for each in sorted(out.glob("*.tsv"))]

    labelled = "condition,time,A\nlow,1,9\nhigh,1,7" if rows is CONDITIONS else DATA
    model, data = written(tmp_path, {"m.ant": MODEL, "d.csv": labelled})
    assert_alike(list(map(text, versions(tmp_path, rows))))


def test_petab_measurements(problem, tmp_path):
    table = read_table(problem.path.with_name("measurements.tsv"))
    cells = [[table.to_number(x) or x for x in row.cells] for row in table.rows]
    index = problem.path.with_name("other.yaml")

    def measurements(path):
        index.write_text(problem.path.read_text().replace("measurements.tsv", path.as_posix()))
        return toposieve.load(index).study.measurements

    assert_alike(list(map(measurements, versions(tmp_path, [table.columns, *cells]))))


def test_invariants(tmp_path):
    names = dict.fromkeys(("one", "two"), ("A", "B", "C"))
    found = [read_invariants(path, names, names) for path in versions(tmp_path, INVARIANTS)]
    assert list(found[0]) == ["one", "two"]
    assert_alike(found)


def test_petab_select_model_spaces(problem):
    index, spaces = problem.path.with_name("select.yaml"), []
    for path in versions(problem.path.parent, SUBSPACES):
        index.write_text(f"criterion: AIC\nmodel_space_files: [{path.name}]")
        if "K1" in read_table(path, expected=SUBSPACES[0][:2]).columns:  # ids keep their case
            with pytest.raises(toposieve.InputError, match="K1"):
                toposieve.load(index)
        else:
            space = toposieve.load(index).space
            labels = [
                space.labels(np.array(row)) for s in space.subspaces for row in product(*s.allowed)
            ]
            spaces.append(sorted(map(sorted, labels)))
    assert len(spaces[0]) == 3 and len(spaces) > len(SAVINGS)
    assert_alike(spaces)


def test_a_gzipped_model_gives_the_same_problem(tmp_path):
    model, data = written(tmp_path, {"m.ant": MODEL, "d.csv": DATA})
    sbml = toposieve.init(model, [data], out=tmp_path / "plain").path.with_name("model.xml")
    (packed := tmp_path / "m.xml.gz").write_bytes(gzip.compress(sbml.read_bytes()))
    drafts = [toposieve.init(x, [data], out=tmp_path / x.suffix[1:]) for x in (sbml, packed)]
    assert toposieve.load(drafts[0]).score().equals(toposieve.load(drafts[1]).score())
