"""Rivals are straight lines and parabolas, whose fits and evidences have closed forms."""

import numpy as np
import pandas as pd
import pytest
import yaml
from drafts import written
from petab_files import write_problem, write_tsv
from scipy.special import logsumexp
from scipy.stats import chi2
from written_models import problem_of

import toposieve
from toposieve.errors import InputError

TIMES, VALUES = np.array([1.0, 2, 3, 4]), np.array([1.0, 2.1, 3.4, 4.9])
SIGMA, HALF_WIDTH = 0.2, 4
TERMS = {"a": ("a", TIMES), "b": ("2*b*time", TIMES**2), "c": ("3*c*time^2", TIMES**3)}


def rival(folder, terms, doubted="", noise=SIGMA, values=VALUES, name="y"):
    folder.mkdir(parents=True, exist_ok=True)
    rows = [f"{each}|lin|-{HALF_WIDTH}|{HALF_WIDTH}|0.1|1" for each in terms]
    rows += ["sd|log10|0.01|10|1|1"] * (noise == "sd") + ["unused|lin|0|1|0|0"] * (not terms)
    return write_problem(
        folder,
        model=f"x' = {'+'.join(TERMS[x][0] for x in terms) or '1.2 + unused'}; x = 0; unused = 0;"
        + "".join(f"{each} = 0.1;" for each in terms),
        parameter="parameterId|parameterScale|lowerBound|upperBound|nominalValue|estimate\n"
        + "\n".join(rows),
        observable=f"observableId|observableFormula|noiseFormula\n{name}|x|{noise}",
        measurement="observableId|simulationConditionId|time|measurement\n"
        + "\n".join(f"{name}|c|{t}|{y}" for t, y in zip(TIMES, values, strict=True)),
        hypotheses=doubted and f"parameterId\n{doubted}",
    )


def squares(terms):
    if not terms:
        return ((VALUES - 1.2 * TIMES) ** 2).sum()
    return np.linalg.lstsq(np.array([TERMS[each][1] for each in terms]).T, VALUES)[1][0]


def nllh(terms):
    return squares(terms) / SIGMA**2 / 2 + 2 * np.log(2 * np.pi * SIGMA**2)


def log_evidence(terms):
    design = np.array([TERMS[each][1] for each in terms]).reshape(-1, 4) / SIGMA
    width = np.linalg.slogdet(design @ design.T / (2 * np.pi))[1] / 2
    return -nllh(terms) - width - len(terms) * np.log(2 * HALF_WIDTH)


@pytest.fixture(scope="module")
def compared(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rivals")
    paths = [
        rival(folder / "fixed", ""),
        rival(folder / "bent", "ab", "b"),
        rival(folder / "square", "b"),
    ]
    rivals = toposieve.load(paths)
    rivals.filter(folder / "run", workers=1)
    rivals.rank(folder / "run", effort=0.05, vary_bounds=False, workers=1)
    return folder / "run"


def test_probabilities_match_the_closed_form(compared):
    logs = {
        "fixed": log_evidence(""),
        "bent": logsumexp([log_evidence("a"), log_evidence("ab")]) - np.log(2),
        "square": log_evidence("b"),
    }
    models = pd.read_csv(compared / "models.tsv", sep="\t").set_index("model")
    exact = pd.Series(logs)[models.index]
    assert list(models)[:2] == ["log_evidence", "probability"]
    assert abs(models["log_evidence"] - exact).max() < 0.1
    assert abs(models["probability"] - np.exp(exact - logsumexp(exact))).max() < 0.01

    ranking = toposieve.open_run(compared).ranking
    assert ranking.converged and ranking.ranking["probability"].sum() == pytest.approx(1)
    (support,) = ranking.support.itertuples()
    assert (support.model, support.hypothesisId) == ("bent", "b")
    joint = np.exp(log_evidence("ab") - np.log(2) - logsumexp(exact))
    assert support.probability == pytest.approx(joint, abs=0.01)


def test_every_table_begins_with_the_model(compared):
    for name in ("viable", "submodels", "claims", "ranking", "support", "models"):
        assert (compared / f"{name}.tsv").read_text().startswith("model\t")
    filtering = toposieve.open_run(compared).filtering
    assert filtering.models["status"].tolist() == ["viable", "viable", "no fit found"]
    assert f"square: no fit found; at best, χ² = {squares('b') / SIGMA**2:.6g}" in filtering.summary


def test_suggestions_the_report_and_exports_span_the_rivals(compared, tmp_path):
    candidates = pd.DataFrame({"observable": "y", "time": [0.01, 20]})
    table = toposieve.suggest(compared, candidates)
    assert (
        table["time"].tolist() == [20, 0.01] and table["bits"][0] > 0.03 > 0.01 > table["bits"][1]
    )
    assert {"fixed", "bent"} & set(table["separates"][0].split(";"))

    page = toposieve.write_report(compared).read_text()
    assert "the data favour fixed" in page and "What to measure next" in page
    assert 'href="models/bent/report.html"' in page
    assert "The model fits the data." in (compared / "models/fixed/report.html").read_text()

    for model, kept, terms in [(None, None, ""), ("bent", "b", "ab")]:
        path = toposieve.export(compared, kept, tmp_path / f"{model}", model=model)
        assert toposieve.load(path).score()["nllh"][0] == pytest.approx(nllh(terms), abs=0.01)
    with pytest.raises(InputError, match="one of the rivals with --model: fixed, bent, square"):
        toposieve.export(compared, model="bnet")
    with pytest.raises(InputError, match=r"compares rival models; name one of .*fixed"):
        toposieve.volume(compared)


def test_suggestions_reach_a_hypothesis_of_a_rival_that_no_measurement_sees(tmp_path):
    for name, doubted in (("plain", None), ("leaky", "parameterId\nsink")):
        (tmp_path / name).mkdir()
        model = "x' = a; w' = -sink*w; x = 0; w = 1; a = 1; sink = 0"
        parameters = ["a|lin|0|3|1|1", *["sink|lin|1|2|1|1"] * bool(doubted)]
        problem_of(
            tmp_path / name, model, parameters, ["y|x|0.2|lin|normal"], [("y", 1, 1)], doubted
        )
    rivals = toposieve.load([tmp_path / name / "problem.yaml" for name in ("plain", "leaky")])
    rivals.rank(tmp_path / "run", effort=0.02, vary_bounds=False, workers=1)
    table = toposieve.suggest(tmp_path / "run", variables="w", noise=0.01)
    # Only the leaky rival with its sink on, a quarter of the prior, lets w fall.
    assert table["separates"][0].startswith("leaky.sink")
    assert table["bits"][0] == pytest.approx(2 - 0.75 * np.log2(3), abs=0.08)


def test_predictions_span_the_rivals(compared):
    each = toposieve.predict(compared, "y", 30, split="model").set_index("given")
    models = toposieve.open_run(compared).ranking.models.set_index("model")
    assert abs(each["probability"] - models["probability"]).max() < 0.005
    (pooled,) = toposieve.predict(compared, "y", 30).itertuples()
    assert (
        each["low"].min() <= pooled.low < each.loc["fixed", "median"] + 1e-9 <= pooled.high + 1e-8
    )
    assert toposieve.predict(compared, "y", 30, split="b")["given"].tolist() == ["b on", "b off"]


def test_a_run_takes_no_other_models(compared):
    paths = [compared.parent / name / "problem.yaml" for name in ("fixed", "bent")]
    for other in (paths, paths[0]):
        with pytest.raises(InputError, match="made from other models"):
            toposieve.load(other).filter(compared)
    with pytest.raises(InputError, match="only run, filter and rank take rival models"):
        toposieve.load(paths).fit()


def test_with_estimated_noise_the_limit_follows_the_best_rival(tmp_path):
    paths = [rival(tmp_path / terms, terms, noise="sd") for terms in ("b", "ab")]
    found = toposieve.load(paths).filter(tmp_path / "run", workers=1)
    best = 2 * np.log(2 * np.pi * np.e * squares("ab") / 4)
    assert found.limit == pytest.approx(best + chi2.ppf(0.95, 1) / 2, abs=0.02)
    assert found.viable["model"].tolist() == ["ab"]
    assert (tmp_path / "run/models.tsv").read_text().startswith("model\tstatus")


def test_error_bars_are_rescaled_only_if_no_rival_fits(tmp_path):
    paths = [rival(tmp_path / terms, terms, noise=0.01) for terms in ("b", "a")]
    found = toposieve.load(paths).filter(workers=1)
    assert found.viable.empty and found.comparable["model"].tolist() == ["a"]
    assert found.error_factor == pytest.approx(np.sqrt(squares("a") / 4) / 0.01, 1e-3)


def test_a_model_without_hypotheses_gets_its_criteria(tmp_path):
    ranking = toposieve.load(rival(tmp_path, "ab")).rank(tmp_path / "run", by="aic", workers=1)
    (row,) = pd.read_csv(tmp_path / "run/models.tsv", sep="\t").itertuples()
    expected = 2 * nllh("ab") + np.array([4, 16, 2 * np.log(4)])
    assert [row.aic, row.aicc, row.bic] == pytest.approx(expected, abs=1e-3)
    assert row.probability == 1 and f"BIC {expected[2]:.3f}" in ranking.summary


def test_petab_select_with_several_problems(tmp_path):
    rival(tmp_path / "bent", "ab"), rival(tmp_path / "cubic", "ac")
    space = """model_subspace_id|model_subspace_petab_yaml|b|c
        M1|bent/problem.yaml|0;estimate|0
        M2|cubic/problem.yaml||estimate"""
    write_tsv(tmp_path / "space.tsv", space)
    document = {"criterion": "AIC", "method": "brute_force", "model_space_files": ["space.tsv"]}
    (path := tmp_path / "select.yaml").write_text(yaml.safe_dump(document))
    table = toposieve.rank(toposieve.load(path), tmp_path / "run", workers=1).ranking
    aic = pd.Series({x: 2 * nllh(x) + 2 * len(x) for x in ("a", "ab", "ac")}).sort_values()
    assert table["aic"].tolist() == pytest.approx(aic.tolist(), abs=1e-3)
    assert table["probability"].tolist() == pytest.approx(
        np.exp(-aic / 2 - logsumexp(-aic / 2)).tolist(), abs=1e-3
    )
    best = yaml.safe_load((tmp_path / "run/best_model.yaml").read_text())
    assert best["parameters"] == {"c": "estimate"} and aic.index[0] == "ac"
    assert best["model_subspace_petab_yaml"] == "../cubic/problem.yaml"
    assert toposieve.export(tmp_path / "run", "c", model="cubic").is_file()

    write_tsv(tmp_path / "space.tsv", space.replace("|b|c", "|b|cc").replace("||estimate", "||0"))
    with pytest.raises(InputError, match="'cc' is in none of the PEtab problems"):
        toposieve.load(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"values": [1.0, 2.1, 3.5, 4.9]}, r"row 4: 3.5 at time 3 is not in .*one.problem.yaml"),
        ({"noise": 0.3}, "row 2: the error bar differs"),
    ],
)
def test_rivals_whose_data_differ_are_refused(tmp_path, change, message):
    first = rival(tmp_path / "one", "a")
    with pytest.raises(InputError, match=message):
        toposieve.load([first, rival(tmp_path / "two", "b", **change)])
    assert list(toposieve.load([first, rival(tmp_path / "two", "b", name="z")]).models) == [
        "one",
        "two",
    ]
    with pytest.raises(InputError, match="given twice"):
        toposieve.load([first, first])


def test_init_gives_each_rival_the_options_that_name_its_parts(tmp_path):
    one, two, data = written(
        tmp_path,
        {
            "one.ant": "A = 1; loss: A -> ; k*A; k = 1",
            "two.txt": "A = 1; B = 0; loss: A -> B; k*A; back: B -> A; r*B; k = 1; r = 1",
            "d.csv": "time,A,A_sd\n1,0.5,0.1",
        },
    )
    made = toposieve.init(one, [two, data], out=tmp_path / "out", maybe="back", fix="r")
    rivals = toposieve.load(made)
    assert {name: each.space.ids for name, each in rivals.models.items()} == {
        "one": [],
        "two": ["back"],
    }
    assert made.parameters.query("estimate == 1")["parameterId"].tolist() == ["k", "k"]
    for bad, message in [
        ({"maybe": "bak"}, "no model has 'bak' .did you mean 'back'"),
        ({"observe": "total=A+B"}, "one.ant has no B; define the quantity in each model"),
        ({"one_of": "loss,back"}, "one.ant has a part of the group, but no back"),
    ]:
        with pytest.raises(InputError, match=message):
            toposieve.init([one, two], data, out=tmp_path / "bad", **bad)
    assert not (tmp_path / "bad").exists()
