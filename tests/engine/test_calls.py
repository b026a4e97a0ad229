"""`simulate` and `Problem.score`, as people call them."""

import numpy as np
import pandas as pd
import pytest
from petab_files import write_problem
from written_models import model_file

import toposieve
from toposieve import InputError
from toposieve.engine.solver import Processor

MODEL = "compartment c = 2; species A in c = 3; A -> ; c * k * A; k = 1; j = 5; twice := 2 * k"


@pytest.fixture
def compilations(monkeypatch):
    programs, load = [], Processor.load
    monkeypatch.setattr(Processor, "load", lambda self, p: programs.append(p) or load(self, p))
    return programs


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return model_file(tmp_path_factory.mktemp("model"), MODEL)


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    return toposieve.load(write_problem(tmp_path_factory.mktemp("problem")))


def test_rows_times_and_variables_come_in_the_order_asked_for(model):
    times, k = np.array([2, 0, 1, 2]), np.array([[0.5], [1], [0]])
    result = toposieve.simulate(model, times, pd.DataFrame({"k": k[:, 0]}), ["A", "[A]", "twice"])
    decay = 3 * np.exp(-k * times)
    np.testing.assert_allclose(result, np.stack([2 * decay, decay, 2 * k + 0 * times], 2), 1e-5)


def test_columns_may_set_initial_amounts_and_concentrations(model):
    for column, expected in (("A", 4), ("[A]", 8)):
        assert toposieve.simulate(model, [0], pd.DataFrame({column: [8]})).item() == expected


def test_a_repeated_call_compiles_nothing_but_an_edit_is_seen(tmp_path, compilations):
    path = model_file(tmp_path, MODEL)
    toposieve.simulate(path, [1])
    toposieve.simulate(str(path), [2, 3], pd.DataFrame({"k": [2, 3]}), rtol=1e-8, atol=1e-12)
    toposieve.simulate(path, [1], pd.DataFrame({"j": [1], "nllh": [0]}), workers=2)
    assert len(compilations) == 1
    path.write_text(MODEL.replace("= 3", "= 4"))
    assert toposieve.simulate(path, [0]).item() == 4


def test_scoring_compiles_once(tmp_path, compilations):
    problem = toposieve.load(write_problem(tmp_path))
    problem.score(), problem.simulate(), problem.score(pd.DataFrame({"k": [0, 1e3]}), rtol=1e-9)
    assert len(compilations) == 1


def test_workers_change_nothing(model, problem):
    table = pd.DataFrame({"k": np.linspace(0, 5, 333)})
    assert problem.score(table, workers=3).equals(problem.score(table))
    one, three = (toposieve.simulate(model, [1, 2], table, workers=n) for n in (1, 3))
    assert np.array_equal(one, three)


def test_scores_keep_the_index_and_ignore_result_columns(problem):
    table = pd.DataFrame({"kept": ["a;b", ""], "nllh": 0, "chi2": 0, "k": [0, 20]}, ["off", "fast"])
    scores = problem.score(table)
    assert (list(scores), list(scores.index)) == (["nllh", "chi2"], ["off", "fast"])
    assert scores.chi2.tolist() == pytest.approx([25, 225])
    assert scores.nllh.tolist() == pytest.approx(scores.chi2 / 2 + np.log(0.02 * np.pi) / 2)


def test_tables_without_rows_or_columns(model, problem):
    empty, bare = pd.DataFrame({"k": []}), pd.DataFrame(index=range(2))
    assert problem.score(empty).shape == (0, 2)
    assert problem.simulate(empty).empty
    assert toposieve.simulate(model, [0, 1], empty).shape == (0, 2, 1)
    assert problem.score(bare).nllh.tolist() == 2 * problem.score().nllh.tolist()


def test_a_failed_row_is_nan_and_is_reported(problem, caplog):
    scores = problem.score(pd.DataFrame({"k": [1, np.nan, 1]}))
    assert scores.nllh.isna().tolist() == [False, True, False]
    assert "1 of 3 simulations failed (parameter row 2)" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"times": []}, "times"),
        ({"times": [-1]}, "times"),
        ({"times": [np.nan]}, "times"),
        ({"times": ["soon"]}, "times"),
        ({"variables": ["[B]"]}, r"'\[B\]' names no species"),
        ({"variables": "[A]"}, "list"),
        ({"parameters": {"k": [1]}}, "DataFrame"),
        ({"parameters": pd.DataFrame({"kk": [1]})}, "'kk'"),
        ({"parameters": pd.DataFrame({"twice": [1]})}, "set by a rule"),
        ({"parameters": pd.DataFrame({"k": ["fast"]})}, "fast"),
        ({"parameters": pd.DataFrame({"A": [1], "[A]": [2]})}, "twice"),
        ({"rtol": 0}, "rtol"),
        ({"atol": -1}, "atol"),
        ({"workers": 0}, "workers"),
        ({"model": "nowhere.xml"}, "nowhere.xml"),
    ],
)
def test_bad_input_to_simulate_is_named(model, arguments, message):
    with pytest.raises(InputError, match=message):
        toposieve.simulate(**{"model": model, "times": [1], **arguments})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({"K": [1]}), "'K' is no parameter"),
        (pd.DataFrame([[1, 2]], columns=["k", "k"]), "same name"),
        (pd.DataFrame({"k": ["fast"]}), "fast"),
        (np.ones((1, 1)), "DataFrame"),
        ({"k": [1]}, "DataFrame"),
    ],
)
def test_bad_input_to_score_is_named(problem, table, message):
    with pytest.raises(InputError, match=message):
        problem.score(table)
