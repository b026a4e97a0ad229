"""Other people's suites. `python benchmarks/conformance.py` runs every case of them."""

import sys
from pathlib import Path

import numpy as np
import pytest

sys.path.append(str(Path(__file__).parents[2] / "benchmarks"))
import biomodels
import conformance

_PETAB = [f"v1.0.0/{n:04}" for n in range(1, 21)]
_PETAB += [f"v2.0.0/{n:04}" for n in range(1, 33) if n != 19]


def bad_outcomes(check, suites, names):
    outcomes = {name: conformance.outcome(check, suites, name) for name in names}
    return {name: outcome for name, outcome in outcomes.items() if outcome[0] != "passed"}


@pytest.mark.parametrize("case", _PETAB)
def test_petab_case(suites, case):
    conformance.check_petab(suites, case)


def test_a_sample_of_the_sbml_cases(suites):
    cases = conformance.sbml_cases(suites)
    assert len(cases) == 937
    assert bad_outcomes(conformance.check_sbml, suites, [*cases[::8], "00020"]) == {}


def test_published_problems(suites):
    cases = conformance.published_cases(suites)
    assert len(cases) == 20
    assert bad_outcomes(conformance.check_published, suites, cases) == {}


def test_a_poor_solution_is_noticed(suites):
    with pytest.raises(conformance.Wrong):
        conformance.check_published(suites, "Elowitz_Nature2000", rtol=1e-2)


@pytest.mark.skipif(sys.platform != "linux", reason="the peer runs in a forked process")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_biomodels_with_troughs_clamps_and_sharp_rates(suites, tmp_path):
    pytest.importorskip("roadrunner")
    times = np.linspace(0, 100, 101)
    models = biomodels.unpack(suites, tmp_path, [45, 408, 578, 711, 876])
    assert [biomodels.verdict(each, times, tmp_path) for each in models] == [("agrees", "")] * 5
