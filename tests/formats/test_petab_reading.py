import math
import subprocess
import sys
from importlib.resources import files

import pytest
from petab_files import DECAY, write_problem, write_tsv

from toposieve.errors import InputError
from toposieve.formats.models import open_model
from toposieve.formats.problems import read_candidates, read_problem
from toposieve.formats.tables import read_table
from toposieve.problem.expression import number, symbol, symbols_in
from toposieve.problem.space import Hypothesis
from toposieve.problem.study import Parameter, Period, Prior

A, K = symbol("A"), symbol("k")
V1_PARAMETERS = "parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate"
V2_PARAMETERS = "parameterId|lowerBound|upperBound|nominalValue|estimate"
V1_MEASUREMENTS = "observableId|simulationConditionId|time|measurement"
OBSERVABLES = "observableId|observableFormula|noiseFormula"
CHANGES = "conditionId|targetId|targetValue"
PERIODS = "experimentId|time|conditionId"


@pytest.fixture
def read(tmp_path):
    return lambda *args, **tables: read_problem(write_problem(tmp_path, *args, **tables))


@pytest.fixture
def faults(read, tmp_path):
    def of(*args, **tables):
        with pytest.raises(InputError) as caught:
            read(*args, **tables)
        return [each.replace(str(tmp_path), "").lstrip("/\\") for each in caught.value.faults]

    return of


def test_only_the_state_outlives_a_version_1_pre_equilibration(read):
    problem = read(
        model=DECAY + "twice = 2 * dose; untouched = 3 * k",
        condition="conditionId|dose|A|B\nbefore|5|7|1\nduring|NaN||k",
        measurement=f"{V1_MEASUREMENTS}|preequilibrationConditionId\ny|during|1|1|before",
    )
    assert problem.study.experiments[0].periods == (
        Period(-math.inf, {"dose": number(5), "A": number(7), "B": number(1)}),
        Period(0, {"B": K, "dose": number(1), "twice": number(2)}),
    )


def test_version_2_periods_are_sorted_and_merged(read):
    problem = read(
        2,
        condition=[f"{CHANGES}\nmore|A|A + k", f"{CHANGES}\nstop|dose|0"],
        experiment=f"{PERIODS}\ne|5|more\ne|-inf|more\ne|5|stop",
        measurement="observableId|experimentId|time|measurement\ny|e|6|1",
    )
    assert problem.study.experiments[0].periods == (
        Period(-math.inf, {"A": K + 2}),
        Period(5, {"A": A + K, "dose": number(0)}),
    )


def test_placeholders_and_other_observables_are_filled_in(read):
    problem = read(
        observable=f"""{OBSERVABLES}
            y|observableParameter1_y * total|noiseParameter1_y + noiseParameter2_y * y
            total|A + B|1""",
        measurement=f"""{V1_MEASUREMENTS}|observableParameters|noiseParameters
            y|c|1|1|k|0.1;0.2
            y|c|2|1|3|0.1;k""",
    )
    total, (first, second) = A + symbol("B"), problem.study.measurements
    assert (first.formula, first.noise) == (K * total, 0.1 + 0.2 * (K * total))
    assert (second.formula, second.noise) == (3 * total, 0.1 + K * (3 * total))


def test_a_condition_may_set_a_name_that_only_an_observable_has(read, faults):
    tables = {
        "condition": "conditionId|gain\nc|k\nother|",
        "observable": f"{OBSERVABLES}\ny|gain * A|1\nz|A|1",
    }
    study = read(measurement=f"{V1_MEASUREMENTS}\ny|c|1|1\nz|other|1|1", **tables).study
    assert study.experiments[0].periods == (Period(0, {"gain": K}),)
    (fault,) = faults(measurement=f"{V1_MEASUREMENTS}\ny|c|1|1\ny|other|1|1", **tables)
    assert "'gain' has no value in 'other'" in fault


def test_the_mapping_table_names_global_and_local_things(tmp_path):
    path = write_problem(
        tmp_path,
        2,
        mapping="petabEntityId|modelEntityId\nrate|k\nsubstrate|A\nlocal|convert.dose\nnote|",
        parameter=f"{V2_PARAMETERS}\nrate|1|2|1|true\nlocal|1|2|1|true",
        observable=f"{OBSERVABLES}\ny|substrate|1",
    )
    document = open_model(tmp_path / "model.ant").document
    document.getModel().getReaction(0).getKineticLaw().createLocalParameter().setId("dose")
    (tmp_path / "model.ant").write_text(document.toSBML())
    study = read_problem(path).study
    assert study.network.initial["k"] is symbol("rate")
    assert symbols_in(study.network.reactions[0].rate) == ["k", "local", "A"]
    assert study.measurements[0].formula is A


@pytest.mark.parametrize(
    ("version", "cells", "scale", "prior"),
    [
        (1, "log10|1|100||1||", "log10", None),
        (1, "log10|1|100||1|uniform|", "log10", Prior("uniform", (1, 100), "lin")),
        (
            1,
            "log10|1|100||1|parameterScaleNormal|1;2",
            "log10",
            Prior("normal", (1, 2), "log10", is_of_linear_value=False),
        ),
        (1, "lin|1|100||1|logLaplace|1;2", "lin", Prior("laplace", (1, 2), "log")),
        (2, "1|100||true||", "log10", Prior("uniform", (1, 100), "lin")),
        (2, "0|100||true||", "lin", None),
        (2, "1|100||true|log-uniform|1;10", "log10", Prior("uniform", (0, math.log(10)), "log")),
        (2, "0|inf||true|gamma|3;5", "lin", Prior("gamma", (3, 5), "lin")),
    ],
)
def test_scales_and_priors_follow_the_version(read, version, cells, scale, prior):
    header = {
        1: f"{V1_PARAMETERS}|objectivePriorType|objectivePriorParameters",
        2: f"{V2_PARAMETERS}|priorDistribution|priorParameters",
    }[version]
    (parameter,) = read(version, parameter=f"{header}\nk|{cells}").study.parameters
    assert (parameter.scale, parameter.prior) == (scale, prior)


def test_faults_in_all_tables_come_at_once_with_file_and_row(faults):
    found = faults(
        model=DECAY + "total := A + B",
        parameter=f"{V1_PARAMETERS}\nk|log10|0|10|1|1\nDose|lin|0|1|1|1",
        condition="conditionId|total|B\nc|1|nothing",
        observable=f"{OBSERVABLES}|observableTransformation\ny|A|0.1|log\nz|a|0.1|lin",
        measurement=f"{V1_MEASUREMENTS}\ny|c|1|0\ny|C|1|1\nw|c|1|1\ny|c|-1|1\ny|c|1|\nz|c|1|1",
        hypotheses="parameterId|prior\nk|2",
    )
    expected = [
        ("parameters.tsv, row 2", "lowerBound must be positive"),
        ("conditions.tsv, header", "'total' is defined by a rule"),
        ("conditions.tsv, row 2", "'nothing' is in neither"),
        ("observables.tsv, row 3", "did you mean 'A'"),
        ("measurements.tsv, row 2", "must be positive"),
        ("measurements.tsv, row 3", "did you mean 'c'"),
        ("measurements.tsv, row 4", "'w' is not in the observable table"),
        ("measurements.tsv, row 5", "before the start"),
        ("measurements.tsv, row 6", "needs a number"),
        ("parameters.tsv, row 3", "did you mean 'dose'"),
        ("hypotheses.tsv, row 2", "must be a probability"),
    ]
    assert len(found) == len(expected)
    for fault, (place, cause) in zip(found, expected, strict=True):
        assert fault.startswith(f"{place}: ") and cause in fault


@pytest.mark.parametrize(
    ("version", "tables", "cause"),
    [
        (1, {"model": "A -> ; k * q * A; A = 1"}, "'q' has no value"),
        (1, {"condition": "conditionId|k\nc|1"}, "'k' is in the parameter table"),
        (1, {"condition": "conditionId\nc\nc"}, "row 3: 'c' is already defined in"),
        (1, {"observable": f"{OBSERVABLES}\ny|A|0"}, "noise must be positive"),
        (1, {"observable": f"{OBSERVABLES}\ny|y + A|1"}, "'y' depends on itself"),
        (1, {"observable": f"{OBSERVABLES}\ny|A|noiseParameter1_y"}, "has 0 value(s), but 'y' has"),
        (1, {"observable": f"{OBSERVABLES}\ny|A|noiseParameter2_y"}, "without gaps"),
        (1, {"observable": f"{OBSERVABLES}\ny|A +* B|1"}, "cannot be read at '* B'"),
        (1, {"observable": f"{OBSERVABLES}|noiseDistribution\ny|A|1|poisson"}, "not 'poisson'"),
        (1, {"observable": f"{OBSERVABLES}|observableTransformaton\ny|A|1|log"}, "did you mean"),
        (1, {"parameter": f"{V1_PARAMETERS}\nk|lin|2|1|1|1"}, "is above upperBound"),
        (1, {"parameter": f"{V1_PARAMETERS}\nk|lin||||0"}, "needs a nominalValue"),
        (1, {"parameter": f"{V1_PARAMETERS}\nconvert|lin|||1|0"}, "the model computes 'convert'"),
        (1, {"measurement": "observableId|time|measurement\ny|1|1"}, "no column 'simulationC"),
        (2, {"condition": f"{CHANGES}\nc|A|1\nc|A|2"}, "row 3: 'A' is set twice"),
        (2, {"experiment": f"{PERIODS}\ne|0|c"}, "'c' is not in the condition table"),
        (2, {"mapping": "petabEntityId|modelEntityId\nx|convert.x"}, "is not in the model"),
        (2, {"parameter": f"{V2_PARAMETERS}|priorDistribution\nk|0|1||true|normal"}, "takes 2"),
        (1, {"hypotheses": "parameterId\nkk"}, "did you mean 'k'"),
        (1, {"hypotheses": "parameterId\nk\nk"}, "listed twice"),
        (1, {"hypotheses": "parameterId|hypothesisId\nk|loop\ndose|Loop"}, "is nearly 'loop'"),
        (1, {"hypotheses": "parameterId\nA"}, "is a species"),
        (1, {"hypotheses": "parameterId|off_value\nk|1"}, "did you mean 'offValue'"),
        (1, {"hypotheses": "parameterId|requires\nk|dose"}, "'dose', which is no hypothesis"),
        (1, {"hypotheses": "parameterId|requires\nk|dose\ndose|k"}, "k requires dose requires k"),
        (
            1,
            {"hypotheses": "parameterId|hypothesisId|prior\nk|h|.1\ndose|h|.2"},
            "different priors",
        ),
        (1, {"hypotheses": "parameterId\ndose", "condition": "conditionId|dose\nc|2"}, "condition"),
    ],
)
def test_each_fault_is_named_once(faults, version, tables, cause):
    (fault,) = faults(version, **tables)
    assert cause in fault


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("format_version: 2", "format_version: 3", "format_version"),
        ("measurement_files", "measurment_files", "did you mean 'measurement_files'"),
        ("measurements.tsv", "Measurements.csv", "no such file.*did you mean 'measurements.tsv'"),
        ("language: sbml", "language: pysb", "language 'pysb' is not supported"),
        ("model_files:", "extensions: {sciml: {required: true}}\nmodel_files:", "'sciml' is not"),
        ("model_files:", "model_files:\n  other: {location: problem.yaml}", "several models"),
        ("model_files:", "model_files: [", r"line \d+: not valid YAML"),
    ],
)
def test_faults_in_the_yaml_file(tmp_path, old, new, cause):
    path = write_problem(tmp_path, 2)
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_problem(path)


def test_a_table_that_is_wrong_throughout_is_not_read_to_its_end(faults):
    found = faults(measurement=V1_MEASUREMENTS + "\ny|other|1|1" * 1000)
    assert len(found) == 51 and "row 52: after so many faults" in found[-1]


def test_hypotheses_group_require_and_add_model_constants(read):
    problem = read(
        model=DECAY + "K = 4",
        hypotheses="""parameterId|offValue|hypothesisId|requires|prior
            k||route||
            dose|1e-3|route||0.2
            K|inf||route|""",
    )
    assert problem.space.hypotheses == (
        Hypothesis("route", {"k": 0, "dose": 1e-3}, prior=0.2),
        Hypothesis("K", {"K": math.inf}, requires=("route",)),
    )
    assert problem.study.parameters[1:] == (Parameter("dose", 1), Parameter("K", 4))


def test_every_file_read_is_listed(read, tmp_path):
    assert read().space is None
    assert sorted(read(hypotheses="parameterId\nk").files) == sorted(tmp_path.iterdir())


@pytest.mark.parametrize("measurement", [None, V1_MEASUREMENTS])
def test_without_measurements_each_condition_is_an_experiment(read, measurement):
    study = read(condition="conditionId|dose\nlow|1\nhigh|9", measurement=measurement).study
    assert [each.id for each in study.experiments] == ["low", "high"]
    assert study.measurements == ()


def test_candidates_may_use_conditions_that_were_not_measured(read, tmp_path):
    problem = read(condition="conditionId|dose\nc|1\nhigh|9", hypotheses="parameterId\nk")
    text = "observableId|simulationConditionId|time|noise\ny|high|4|\ny|high|5|0.7"
    study = read_candidates(problem, read_table(write_tsv(tmp_path / "next.tsv", text))).study
    assert [each.noise for each in study.measurements] == [number(0.1), number(0.7)]
    assert study.experiments[0].periods == (Period(0, {"dose": number(9)}),)
    assert (study.measurements[0].time, study.parameters) == (4, problem.study.parameters)


def test_ordinary_problems_load_without_the_slow_imports():
    path = files("toposieve") / "examples" / "tor_core" / "problem.yaml"
    script = (
        "import sys; from toposieve.formats.problems import read_problem; "
        "read_problem(sys.argv[1]); print(*{'petab', 'sympy', 'scipy'} & {*sys.modules})"
    )
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, check=True)
    assert done.stdout.strip() == b""
