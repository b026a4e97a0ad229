"""Finds three planted differences among 25 parameters of two cell types, in synthetic data.

    python benchmarks/differences.py --count 20

The model is a cascade of six kinases with a feedback and a reporter. It is measured at two doses,
with 5% noise. Each planted fold change lies between 2 and 4, up or down. They are drawn again
until the data can show them, which is judged before any noise is added.
"""

import argparse
import tempfile
import time
from itertools import count, product
from pathlib import Path

import numpy as np
import pandas as pd
from clocks import cpu_seconds

import toposieve

TIMES, DOSES, NOISE = [1, 2, 4, 7, 10, 15, 20, 30], [0.3, 3], 0.05
KINASES = range(1, 7)
SHOWN = 25  # the χ² that leaving a difference out must cost, whichever other one takes its place
OBSERVED = [*(f"P{i}" for i in KINASES), "R", "G"]


def model() -> tuple[str, dict[str, float]]:
    values = {"Ki": 0.5, "make": 0.5, "decay": 0.3, "fold": 0.4, "bleach": 0.2, "Kd": 1.0}
    values["basal"], lines = 0.05, []
    for i in KINASES:
        signal = f"P{i - 1}" if i > 1 else "dose/(Kd + dose)/(1 + P4/Ki)"
        lines += [f"X{i} -> P{i}; on{i}*{signal}*X{i}", f"P{i} -> X{i}; off{i}*P{i}"]
        lines.append(f"X{i} = total{i}; P{i} = 0")
        values |= {f"on{i}": 0.8, f"off{i}": 0.4, f"total{i}": 1.0}
    lines += ["-> R; basal + make*P6", "R -> ; decay*R", "-> G; fold*R", "G -> ; bleach*G"]
    lines += ["R = 0; G = 0; dose = 0", *(f"{name} = {x}" for name, x in values.items())]
    return "\n".join(lines), values


def courses(path: Path, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The exact values and their noise, as (doses, rows, times, species)."""
    exact = np.array(
        [toposieve.simulate(path, TIMES, rows.assign(dose=x), OBSERVED) for x in DOSES]
    )
    return exact, NOISE * np.maximum(exact, 0.1 * exact.max(axis=2, keepdims=True))


def can_be_shown(path: Path, truth: pd.Series, folds: pd.Series) -> bool:
    """By linear least squares about the truth, in the logs of the parameters."""

    def jacobian(values: pd.Series) -> pd.DataFrame:
        nudges = 1 + 1e-3 * np.eye(len(values) + 1, len(values), -1)
        exact, sd = courses(path, pd.DataFrame(values.to_numpy() * nudges, columns=values.index))
        slopes = (exact[:, 1:] - exact[:, :1]) / sd[:, :1] / 1e-3
        return pd.DataFrame(slopes.swapaxes(0, 1).reshape(len(values), -1).T, columns=values.index)

    control, mutant = jacobian(truth), jacobian(truth.mul(folds, fill_value=1))
    shared, own = pd.concat([control, mutant]), pd.concat([0 * control, mutant])
    for name, other in product(folds.index, truth.index.difference(folds.index)):
        free = np.hstack([shared, own[[*folds.index.drop(name), other]]])
        effect = own[name].to_numpy() * np.log(folds[name])
        if np.sum((effect - free @ np.linalg.lstsq(free, effect)[0]) ** 2) < SHOWN:
            return False
    return True


def trial(folder: Path, seed: int, options: dict) -> dict:
    (text, guesses), rng = model(), np.random.default_rng(seed)
    (path := folder / "model.ant").write_text(text)
    truth = pd.Series(guesses) * rng.lognormal(0, 0.3, len(guesses))
    for draws in count(1):  # noqa: B007
        planted = rng.choice(truth.index, 3, replace=False)
        folds = pd.Series(rng.uniform(2, 4, 3) ** rng.choice([-1, 1], 3), planted)
        if can_be_shown(path, truth, folds):
            break
    tables = []
    for cell, values in [("control", truth), ("mutant", truth.mul(folds, fill_value=1))]:
        for dose, (exact,), (sd,) in zip(DOSES, *courses(path, values.to_frame().T), strict=True):
            table = pd.DataFrame(exact + sd * rng.standard_normal(sd.shape), columns=OBSERVED)
            table[[f"{each}_sd" for each in OBSERVED]] = sd
            tables.append(table.assign(cell=cell, dose=dose, time=TIMES))
    pd.concat(tables).to_csv(folder / "data.csv", index=False)

    wall, cpu = time.perf_counter(), cpu_seconds()
    problem = toposieve.init(path, folder / "data.csv", out=folder / "problem", differs_by="cell")
    results = toposieve.load(problem).run(folder / "run", **options)
    table = results.ranking.differences
    found = table[table["converged"] & (table["probability"] >= 0.9)].set_index("parameterId")
    others = table[~table["parameterId"].isin(planted)]
    return {
        "seed": seed,
        "planted": ",".join(planted),
        "draws": draws,
        "right": set(found.index) == set(planted),
        "lowest_planted": round(table["probability"].drop(others.index).min().item(), 2),
        "highest_other": round(others["probability"].max().item(), 2),
        "covered": sum(int(x.low <= folds.get(x.Index, 1) <= x.high) for x in found.itertuples()),
        "seconds": round(time.perf_counter() - wall),
        "cpu_seconds": round(cpu_seconds() - cpu),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    rows = []
    for seed in range(given.first, given.first + given.count):
        with tempfile.TemporaryDirectory() as scratch:
            rows.append(trial(Path(scratch), seed, {"workers": given.workers}))
        print(rows[-1], flush=True)
    print(f"{sum(each['right'] for each in rows)} of {len(rows)} right")
