"""Does the top suggestion teach more than a random candidate? Twenty planted trials.

Each trial draws a true submodel and its parameters from the prior, and gives `rank` and `suggest`
four noisy points. Entropies come from an independent posterior: weights on 300,000 prior draws.
All of it is synthetic.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import entr, softmax

import toposieve

TRIALS, DRAWS, REPEATS, NOISE = 20, 300_000, 10, 0.05
MODEL = """
species R = 0, K = 0, P = 0, I = 0
dose = 1
=> R; dose*(1 - R)
R => ; R*(0.3 + feedback*P)
=> K; (drive*R + basal/5)*(1 - K)
K => ; K*(0.5 + inhibition*I)
=> P; (K + bypass*R/2)*(1 - P)
P => ; loss*P
=> I; R/2
I => ; I*(0.1 + clearance)
"""
HYPOTHESES = ["feedback", "basal", "inhibition", "bypass", "clearance"]
PARAMETERS = [*HYPOTHESES, "drive", "loss"]
LOWER, UPPER = 0.3, 3.0
DOSES = {"none": 0, "low": 0.2, "high": 2}
CANDIDATES = pd.DataFrame(
    itertools.product(["y_R", "y_K", "y_P", "y_I"], DOSES, [0.25, 0.5, 1, 2, 4, 8]),
    columns=["observableId", "simulationConditionId", "time"],
)
MEASURED = CANDIDATES.query(
    "observableId == 'y_P' and simulationConditionId == 'high' and time >= 1"
)


def write_problem(folder, measurements):
    folder.mkdir()
    (folder / "model.ant").write_text(MODEL + "".join(f"{name} = 1\n" for name in PARAMETERS))
    bounds = {"parameterScale": "log10", "lowerBound": LOWER, "upperBound": UPPER}
    tables = {
        "parameters": {"parameterId": PARAMETERS, **bounds, "nominalValue": 1, "estimate": 1},
        "conditions": {"conditionId": list(DOSES), "dose": list(DOSES.values())},
        "observables": {
            "observableId": [f"y_{name}" for name in "RKPI"],
            "observableFormula": ["R", "K", "P", "I/5"],
            "noiseFormula": NOISE,
        },
        "measurements": measurements,
        "hypotheses": {"parameterId": HYPOTHESES},
    }
    for name, table in tables.items():
        pd.DataFrame(table).to_csv(folder / f"{name}.tsv", sep="\t", index=False)
    (folder / "problem.yaml").write_text(
        "format_version: 1\nparameter_file: parameters.tsv\nproblems:\n"
        "- {sbml_files: [model.ant], condition_files: [conditions.tsv],\n"
        "   observable_files: [observables.tsv], measurement_files: [measurements.tsv]}\n"
    )
    return folder / "problem.yaml"


def prior_draws(problem, count, rng):
    """Each draw's submodel as a number, and its prediction for each candidate."""
    values = LOWER * (UPPER / LOWER) ** rng.random((count, len(PARAMETERS)))
    on = rng.integers(2, size=(count, len(HYPOTHESES)))
    values[:, : len(HYPOTHESES)] *= on
    parts = np.array_split(values, 1 + count // 20_000)
    signals = [problem.evaluator(part, details=True).simulations.astype("f4") for part in parts]
    return on @ 2 ** np.arange(len(HYPOTHESES)), np.concatenate(signals)


def entropy(submodels, log_weights):
    return entr(np.bincount(submodels, softmax(log_weights))).sum() / np.log(2)


def trial(folder, truth, submodels, signals, rng):
    """The fall in entropy from the top suggestion and from a random one, and what was promised."""
    data = truth[MEASURED.index] + rng.normal(0, NOISE, len(MEASURED))
    problem = write_problem(folder, MEASURED.assign(measurement=data))
    toposieve.rank(
        toposieve.load(problem), folder / "run", effort=0.1, vary_bounds=False, workers=1
    )
    top = toposieve.suggest(folder / "run", CANDIDATES).head(1)
    chosen = CANDIDATES.reset_index().merge(top)["index"].item()

    fit = -0.5 * (((signals[:, MEASURED.index] - data) / NOISE) ** 2).sum(axis=1)
    rows = rng.choice(len(fit), 20_000, p=softmax(fit))
    submodels, signals = submodels[rows], signals[rows]
    outcomes = truth + rng.normal(0, NOISE, (REPEATS, len(truth)))
    after = [
        np.mean([entropy(submodels, -0.5 * ((signal - y) / NOISE) ** 2) for y in ys])
        for signal, ys in zip(signals.T, outcomes.T, strict=True)
    ]
    falls = entropy(submodels, np.zeros(len(rows))) - np.array(after)
    return falls[chosen], falls.mean(), top["bits"].item()


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as name:
        whole = toposieve.load(write_problem(Path(name, "all"), CANDIDATES.assign(measurement=0)))
        reference = prior_draws(whole, DRAWS, rng)
        results = []
        for index, truth in enumerate(prior_draws(whole, TRIALS, rng)[1]):
            results.append(trial(Path(name, str(index)), truth, *reference, rng))
            print(
                "top {:.2f} bits, random {:.2f}, promised {:.2f}".format(*results[-1]), flush=True
            )
    top, random, promised = np.mean(results, axis=0)
    print(f"mean: top {top:.3f}, random {random:.3f}, promised {promised:.3f}")
    print(f"ratio {top / random:.1f}")
