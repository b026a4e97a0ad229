import math

import antimony
import libsbml
import pytest
from petab_files import write_problem

import toposieve
from toposieve.errors import InputError
from toposieve.formats import limits
from toposieve.formats.models import open_model, read_model
from toposieve.problem.expression import NAN, TIME, apply, evaluate, number, symbol

DECAY = "species A = 2; J: A -> ; k * A; k = 0.5"
LEVEL_3 = 'xmlns="http://www.sbml.org/sbml/level3/version1/core" level="3" version="1"'
COMP = 'xmlns:comp="http://www.sbml.org/sbml/level3/version1/comp/version1" comp:required="true"'


@pytest.fixture
def saved(tmp_path):
    def save(text, name="model.ant"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def as_sbml(text, level=3, version=1):
    assert antimony.loadAntimonyString(text) >= 0
    document = libsbml.readSBMLFromString(antimony.getSBMLString(antimony.getMainModuleName()))
    assert document.setLevelAndVersion(level, version, False)
    return document


def test_species_start_in_the_units_that_formulas_see(saved):
    document = as_sbml("compartment c = 4; species A in c = 1; substanceOnly species B in c = 1")
    document.getModel().getSpecies("A").setInitialAmount(2)
    document.getModel().getSpecies("B").setInitialConcentration(3)
    network = read_model(saved(document.toSBML(), "model.xml"))
    assert [evaluate(network.initial[name], {"c": 4}) for name in "AB"] == [0.5, 12]


def test_stoichiometry_is_net_and_leaves_out_boundary_species(saved):
    network = read_model(saved("J: $S + E + 2 A -> E + 3 A + B; 1"))
    assert network.reactions[0].stoichiometry == {"A": number(1), "B": number(1)}
    assert network.initial["A"] is NAN


@pytest.mark.parametrize(("level", "version"), [(2, 4), (3, 1)])
def test_a_local_parameter_hides_the_global_one(saved, level, version):
    document = as_sbml(DECAY, level, version)
    law = document.getModel().getReaction(0).getKineticLaw()
    local = law.createParameter() if level == 2 else law.createLocalParameter()
    local.setId("k")
    local.setValue(7)
    assert read_model(saved(document.toSBML(), "model.xml")).reactions[0].rate is 7 * symbol("A")


def test_function_arguments_are_replaced_all_at_once(saved):
    network = read_model(saved("function f(x, y) x / y end\nx = 1; y = 2; z := f(y, x)"))
    assert network.rules["z"] is symbol("y") / symbol("x")


def test_model_time_is_not_a_parameter_named_time(saved):
    text = as_sbml("t = 5; x := time + t; y := rateOf(t)", 3, 2).toSBML()
    text = text.replace('id="t"', 'id="time"').replace("<ci> t </ci>", "<ci> time </ci>")
    network = read_model(saved(text, "model.xml"))
    assert network.rules == {"x": TIME + symbol("time"), "y": apply("rate_of", symbol("time"))}


def test_names_that_other_tools_reserve_are_ordinary(tmp_path):
    model = "species S = 1; S -> ; (t + E + I + q) * time * S; t = 0.1; E = 0.2; I = 0.3; q = 0.4"
    path = write_problem(
        tmp_path,
        model=as_sbml(model).toSBML().replace('"q"', '"lambda"').replace(" q ", " lambda "),
        parameter="parameterId|parameterScale|nominalValue|estimate\nlambda|lin|1.4|0",
        observable="observableId|observableFormula|noiseFormula\ny|-S^2 + 2^3^2 * t * time|1",
    )
    (value,) = toposieve.load(path).simulate(rtol=1e-9).simulation
    assert value - 51.2 == pytest.approx(-math.exp(-2))


def test_events_keep_their_flags(saved):
    text = (
        "x = 0; go: at time > 1, priority=2, t0=false, persistent=false, fromTrigger=false: x = 1"
    )
    (event,) = read_model(saved(text)).events
    assert (event.trigger, event.priority) == (TIME > 1, number(2))
    assert not (event.initially_true or event.persistent or event.values_from_trigger_time)


def test_submodels_in_other_files_are_flattened(saved, tmp_path):
    (tmp_path / "parts").mkdir()
    part = saved(as_sbml(f"model decay\n{DECAY}\nend").toSBML(), "parts/decay.xml")
    whole = saved(
        f"""<sbml {LEVEL_3} {COMP}><model id="whole"><listOfParameters>
          <parameter id="fast" value="3" constant="true"><comp:listOfReplacedElements>
            <comp:replacedElement comp:submodelRef="two" comp:idRef="k"/>
          </comp:listOfReplacedElements></parameter></listOfParameters>
          <comp:listOfSubmodels><comp:submodel comp:id="one" comp:modelRef="part"/>
            <comp:submodel comp:id="two" comp:modelRef="part"/></comp:listOfSubmodels></model>
          <comp:listOfExternalModelDefinitions><comp:externalModelDefinition comp:id="part"
            comp:source="parts/decay.xml" comp:modelRef="decay"/>
          </comp:listOfExternalModelDefinitions></sbml>""",
        "whole.xml",
    )
    assert open_model(whole).files == (whole, part)
    course = toposieve.simulate(whole, [1], variables=["[one__A]", "[two__A]"], rtol=1e-8)
    assert course[0, 0] == pytest.approx([2 * math.exp(-0.5), 2 * math.exp(-3)])
    part.unlink()
    with pytest.raises(InputError, match=r"decay\.xml: no such file"):
        read_model(whole)


def test_antimony_imports_count_as_files_read(saved):
    part = saved(f"model decay()\n{DECAY}\nend\n", "part.ant")
    whole = saved('import "part.ant"\nmodel *whole()\n  one: decay()\n  one.k = 3\nend')
    assert open_model(whole).files == (whole, part)
    assert read_model(whole).initial["one_k"] is number(3)


def with_fast_reaction():
    document = as_sbml(DECAY)
    document.getModel().getReaction(0).setFast(True)
    return document.toSBML()


def with_package(name):
    uri = f"http://www.sbml.org/sbml/level3/version1/{name}/version1"
    return f'<sbml {LEVEL_3} xmlns:{name}="{uri}" {name}:required="true"><model/></sbml>'


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x = 1; x' = -delay(x, 2)", "rule for 'x': delays are not supported"),
        ("x = 0; late: at 2 after time > 1: x = 1", "event 'late': delayed events are not"),
        ("x = 1; y = 1; 0 = x + y - 3", "algebraic rules are not supported"),
        (with_fast_reaction, "reaction 'J': fast reactions are not supported"),
        (with_package("qual"), "package 'qual' is not supported"),
        (with_package("invented"), "package 'invented' is not supported"),
        (lambda: as_sbml(DECAY, 1, 2).toSBML(), "level 1 is not supported"),
        (lambda: as_sbml(DECAY).toSBML().replace("<ci> k ", "<ci> K "), "did you mean 'k'"),
        (lambda: as_sbml(DECAY).toSBML()[:-30], r"line \d+"),
        ("<html></html>", "model"),
        ("A -> B; k1\nB -> ; ; k ) A", "line 2"),
        ("A -> B; κ * A", "must be ASCII.*line 1"),
        (" \n", "empty"),
    ],
    ids=lambda each: each[:24] if isinstance(each, str) else "sbml",
)
def test_what_cannot_be_simulated_is_refused_by_name(saved, text, cause):
    with pytest.raises(InputError, match=cause):
        read_model(saved(text() if callable(text) else text, "model.txt"))


def test_untidy_annotations_do_not_matter(saved):
    untidy = '<listOfSpecies sboTerm="x"><notes>plain</notes><annotation><a/></annotation>'
    text = as_sbml(DECAY).toSBML().replace("<listOfSpecies>", untidy)
    assert libsbml.readSBMLFromString(text).getNumErrors(libsbml.LIBSBML_SEV_ERROR)
    assert read_model(saved(text, "model.xml")).initial["A"] is number(2)


def test_a_delay_of_zero_is_no_delay(saved):
    assert len(read_model(saved("x = 0; at 0 after time > 1: x = 1")).events) == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", [f"# µM\n{DECAY}", lambda: as_sbml(DECAY).toSBML()])
def test_models_are_read_in_any_usual_encoding(tmp_path, encoding, text):
    text = text() if callable(text) else text
    (tmp_path / "model").write_text(f"\n{text}", encoding, newline="\r\n")
    assert math.isclose(read_model(tmp_path / "model").initial["k"].value, 0.5)


def test_a_model_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setitem(limits.LIMITS, "species", 1)
    with pytest.raises(InputError, match="2 species; the limit is 1"):
        read_model(saved("A -> B; 1"))
