"""Finds three planted differences among 25 parameters of two cell types, in synthetic data.

    python benchmarks/differences.py --count 20

The model is a cascade of six kinases with a feedback and a reporter. It is measured at two doses,
with 5% noise. Each planted fold change lies between 2 and 4, up or down.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from clocks import cpu_seconds

import toposieve

TIMES, DOSES, NOISE = [1, 2, 4, 7, 10, 15, 20, 30], [0.3, 3], 0.05
KINASES = range(1, 7)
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


def trial(folder: Path, seed: int, options: dict) -> dict:
    (text, guesses), rng = model(), np.random.default_rng(seed)
    (path := folder / "model.ant").write_text(text)
    truth = pd.Series(guesses) * rng.lognormal(0, 0.3, len(guesses))
    planted = rng.choice(truth.index, 3, replace=False)
    folds = pd.Series(rng.uniform(2, 4, 3) ** rng.choice([-1, 1], 3), planted)
    tables = []
    for cell, values in [("control", truth), ("mutant", truth.mul(folds, fill_value=1))]:
        for dose in DOSES:
            row = pd.DataFrame([{**values, "dose": dose}])
            exact = toposieve.simulate(path, TIMES, row, OBSERVED)[0]
            sd = NOISE * np.maximum(exact, 0.1 * exact.max(axis=0))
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
        "right": set(found.index) == set(planted),
        "highest_other": others["probability"].max().round(2),
        "covered": sum(x.low <= folds.get(x.Index, 1) <= x.high for x in found.itertuples()),
        "filter_seconds": round(results.filtering.seconds),
        "rank_seconds": round(results.ranking.seconds),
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
