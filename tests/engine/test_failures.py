"""A failure names its cause."""

from math import inf
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from written_models import course, problem_of

import toposieve

FAULTS = Path(__file__).parent / "faults"


@pytest.mark.parametrize(
    ("model", "time", "cause"),
    [
        ("unnamed_failures/novalue.xml", 1, "'B' has no value"),
        ("unnamed_failures/sink.ant", inf, "'W' grows"),
        ("unnamed_failures/weibull.ant", 4, "the rate of 'x' is inf at time 0"),
        ("bouncing_ball/m.ant", 10, "the event '_E0' keeps firing at time 2.5586"),
    ],
)
def test_in_a_model_file(caplog, model, time, cause):
    variables = {"weibull": ["x"], "m": ["h"]}.get(Path(model).stem)
    assert np.isnan(toposieve.simulate(FAULTS / model, [time], None, variables)).any()
    assert cause in caplog.text


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("A -> ; k * A; x' = -x; x = 1; A = 1; k = 2 * q", "'q' has no value"),
        ("x' = piecewise(-300, time < 4, 300) * x; x = 1", "may grow back: 'x'"),
        ("x := 2 * y", "'y' has no value"),
        ("x' = -x; x = 1; y' = y^2; y = 1", "'y' grows"),
        ("use: A -> ; 1; feed: -> x; sqrt(A); A = 1; x = 0", "the rate of 'feed' is nan"),
        ("x' = -1; x = 1; y = 0; refill: at x < 0: x = 1e-300, y = y + 1", "'refill' keeps firing"),
        (
            "x' = piecewise(1, y > 5, 0); y' = 1; drain: A -> ; ceil(A) + 0.5; x = 0; y = 0; A = 1",
            "the switch on 'A' in the rate of 'drain'",
        ),
    ],
)
def test_in_other_forms(tmp_path, caplog, model, cause):
    assert np.isnan(course(tmp_path, model, [9])).all()
    assert cause in caplog.text


def test_the_row_whose_noise_is_zero(caplog):
    assert toposieve.load(FAULTS / "unnamed_failures" / "problem.yaml").score().nllh.isna().all()
    assert "measurements.tsv, row 2: the noise of 'o' at time 0 is 0" in caplog.text


def test_the_row_that_has_no_logarithm(tmp_path, caplog):
    points = [("o", 0.5, 1), ("o", 2, 1)]
    model = "x' = -k; x = 1; k = 1"
    problem = problem_of(tmp_path, model, ["k|lin|0|2|1|1"], ["o|x|1|log|normal"], points)
    assert problem.score(pd.DataFrame({"k": [0, 1, 1]})).nllh.isna().tolist() == [False, True, True]
    assert "in row 2, " in caplog.text
    assert "row 3: 'o' at time 2 is -1, which has no logarithm" in caplog.text


def test_dimensions_change_no_number_in_level_3():
    table = toposieve.load(FAULTS / "zero_dimensions" / "problem.yaml").simulate()
    assert table.simulation[0] == pytest.approx(1.557602, rel=1e-5)
