import math
import shutil
from importlib.resources import files
from pathlib import Path

import libsbml
import numpy as np
import pandas as pd
import pytest
from petab_files import DECAY, write_problem

import toposieve
from toposieve.exporting.export import write_submodel

pytestmark = pytest.mark.filterwarnings("ignore:::petab.*")
EXAMPLES = files("toposieve") / "examples"
FAULTS = Path(__file__).parent / "faults"
HILL = """
species A = 2, B = 0
make: -> B; v * Kn / (Kn + A^n) + w * A / (K + A)
lose: A -> ; d * A
Kn := K^n; K = 1; n = 2; v = 0.7; w = 0.3; d = 0.4
"""


def exported(problem, kept, out, values=None):
    choices = np.isin(problem.space.ids, kept).astype(np.int8)
    nominal = {each.id: each.nominal for each in problem.study.parameters}
    vector = np.array(list((nominal | (values or {})).values()))
    return write_submodel(problem, choices, vector, out)


def assert_valid(path):
    import petab.v1

    document = libsbml.readSBMLFromFile(str(path.with_name("model.xml")))
    document.checkConsistency()
    assert document.getNumErrors(libsbml.LIBSBML_SEV_ERROR) == 0
    if "parameter_file:" in path.read_text():
        assert not petab.v1.lint_problem(petab.v1.Problem.from_yaml(path))
    else:
        import petab.v2

        assert not petab.v2.Problem.from_yaml(path).validate().has_errors()


def test_a_tor_submodel_scores_as_its_witness_and_loses_its_dead_reactions(tmp_path):
    problem = toposieve.load(EXAMPLES / "tor_core" / "problem.yaml")
    table = pd.read_csv(EXAMPLES / "tor_core" / "known_viable.tsv", sep="\t")
    witness = table.filter(problem.study.parameter_ids).iloc[0]
    kept = [name for name in problem.space.ids if witness[name]]
    path = exported(problem, kept, tmp_path, witness.to_dict())
    assert_valid(path)
    submodel = toposieve.load(path)
    expected = problem.score(witness.to_frame().T, rtol=1e-9).chi2[0]
    assert submodel.score(rtol=1e-9).chi2[0] == pytest.approx(expected, rel=1e-6)
    off = set(problem.space.ids) - set(kept)
    assert {each.id for each in submodel.study.parameters if not each.estimated} == off
    assert len(submodel.study.network.reactions) < len(problem.study.network.reactions)


def test_an_infinite_off_value_is_written_as_its_limit(tmp_path):
    roadrunner = pytest.importorskip("roadrunner")
    root = write_problem(
        tmp_path,
        model=HILL,
        parameter="parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
        "K|log10|0.1|10|1|1\nv|log10|0.1|10|1|1",
        observable="observableId|observableFormula|noiseFormula\ny|-B * K / (K + A)|0.1\n"
        "z|-observableParameter1_z * observableParameter2_z|1",
        measurement="observableId|simulationConditionId|time|measurement|observableParameters\n"
        "y|c|1|1|\nz|c|1|1|-1;v",
        hypotheses="parameterId|offValue\nK|inf\nd|0",
    )
    path = exported(toposieve.load(root), ["d"], tmp_path / "out", {"v": 0.25})
    assert_valid(path)
    runner = roadrunner.RoadRunner(str(path.with_name("model.xml")))
    assert runner.simulate(0, 2, 2, ["[A]", "[B]"])[-1] == pytest.approx(
        [2 * math.exp(-0.8), 0.5], rel=1e-4
    )
    assert "K" not in pd.read_csv(path.with_name("observables.tsv"), sep="\t").observableFormula[0]
    assert toposieve.load(path).simulate().simulation[0] == pytest.approx(-0.25)


def test_version_2_stays_version_2_and_its_tables_come_out_clean(tmp_path):
    root = write_problem(
        tmp_path,
        2,
        condition="conditionId|targetId|targetValue\nmore|A|-k + A + 2",
        experiment="experimentId|time|conditionId\ne|0|\ne|0,5|more",
        observable="OBSERVABLEID|observableFormula|noiseFormula|observablePlaceholders\n"
        "y|a + b * A|0,1|a;b",
        measurement=[
            "observableId|experimentId|time|measurement|observableParameters\ny|e|1|1,5|-1,5;2",
            "observableId|experimentId|measurement|time|observableParameters\ny||0.5|2|0;k",
        ],
        hypotheses="parameterId|offValue\ndose|0.5",
    )
    problem = toposieve.load(root)
    path = exported(problem, [], tmp_path / "out")
    assert_valid(path)
    expected = problem.score(pd.DataFrame({"dose": [0.5]})).nllh[0]
    assert toposieve.load(path).score().nllh[0] == pytest.approx(expected)


@pytest.fixture(scope="module")
def ligand_run(tmp_path_factory):
    """A run whose inputs are gone."""
    folder = tmp_path_factory.mktemp("ligand")
    shutil.copytree(EXAMPLES / "ligand", folder / "inputs")
    result = toposieve.load(folder / "inputs" / "problem.yaml").filter(folder / "run", workers=1)
    shutil.rmtree(folder / "inputs")
    return folder / "run", result.viable.set_index("kept")


@pytest.mark.parametrize(("kept", "row"), [("k2, k1", "k1;k2"), (["k1", "k2"], "k1;k2"), ("", "")])
def test_a_run_exports_its_witnesses(ligand_run, kept, row):
    run, viable = ligand_run
    path = toposieve.export(run, kept)
    assert path.parents[1] == run / "export"
    assert toposieve.load(path).score().chi2[0] == pytest.approx(viable.chi2[row], abs=1e-4)


@pytest.mark.parametrize(
    ("kept", "cause"), [("k1", "no witness.*nearest viable one is --kept"), ("K1", "mean 'k1'")]
)
def test_other_submodels_are_refused(ligand_run, tmp_path, kept, cause):
    with pytest.raises(toposieve.InputError, match=cause):
        toposieve.export(ligand_run[0], kept, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_an_irrelevant_hypothesis_is_exported_as_asked(tmp_path):
    root = write_problem(
        tmp_path,
        model=DECAY + "B -> ; loss * B; loss = 2",
        hypotheses="parameterId|requires\nk|\nloss|k",
    )
    viable = toposieve.load(root).filter(tmp_path / "run", workers=1).viable
    assert viable[["kept", "irrelevant"]].values.tolist() == [["k", "loss"]]
    for kept, loss in [("k", 0), ("loss", 2)]:
        submodel = toposieve.load(toposieve.export(tmp_path / "run", kept))
        assert submodel.study.parameters[-1].nominal == loss
        assert submodel.score().chi2[0] == pytest.approx(viable.chi2[0], abs=1e-4)


def test_nothing_is_overwritten(tmp_path):
    problem = toposieve.load(write_problem(tmp_path, hypotheses="parameterId\nk"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(toposieve.InputError, match="nothing is overwritten"):
        exported(problem, [], tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("name", "kept", "chi2"),
    [
        ("export_event", [], 0),
        ("export_compartment", [], None),
        ("export_compartment", ["V"], None),
    ],
)
def test_an_export_is_valid_and_the_same_model(tmp_path, name, kept, chi2):
    problem = toposieve.load(FAULTS / name / "problem.yaml")
    values = {"w": 2} if name == "export_event" else {}
    path = exported(problem, kept, tmp_path, values)
    assert_valid(path)
    off = {
        n: x for h in problem.space.hypotheses if h.id not in kept for n, x in h.off_values.items()
    }
    expected = problem.score(pd.DataFrame([values | off])).chi2[0] if chi2 is None else chi2
    assert toposieve.load(path).score().chi2[0] == pytest.approx(expected, abs=1e-9)


def test_an_export_that_would_be_another_model_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr("toposieve.formats.sbml_editing.varying_names", lambda _: set())
    with pytest.raises(
        toposieve.InputError, match=r"differ from the root .*measurements.tsv, row 3"
    ):
        exported(toposieve.load(FAULTS / "export_event" / "problem.yaml"), [], tmp_path / "out")
    assert not (tmp_path / "out").exists()
