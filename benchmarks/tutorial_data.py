"""Make the tutorial's synthetic data: python benchmarks/tutorial_data.py [FOLDER]

The true model has `basal` and `uptake`, and none of the other uncertain reactions.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import toposieve

HOME = Path(toposieve.__file__).parent / "examples" / "tutorial"
TRUTH = {"k_bind": 0.06, "k_act": 0.08, "k_inact": 0.6, "k_basal": 0.05, "k_uptake": 0.025}
ABSENT = {"k_induce": 0.0, "k_decay": 0.0, "v_turn": 0.0}
NOISE, REPLICATES = 0.08, 3
ERK = ["pERK", "total_ERK"]
SHEETS = {  # each time course is a dose, its times, and what is blotted
    "blots.csv": [(0, [10, 30, 60], [*ERK, "receptor"]), (10, [1, 2, 5, 10, 20, 30, 45, 60], ERK)],
    "follow_up.csv": [(10, [60], ["receptor"])],
}


def course(dose, times, quantities, rng):
    parameters = pd.DataFrame([{**TRUTH, **ABSENT, "EGF": dose}])
    levels = toposieve.simulate(HOME / "model.ant", times, parameters, quantities, rtol=1e-9)[0]
    exact = np.repeat(levels, REPLICATES, axis=1)
    columns = [f"{name} rep{n + 1}" for name in quantities for n in range(REPLICATES)]
    values = pd.DataFrame(rng.normal(exact, NOISE * exact).round(1), columns=columns)
    return pd.concat([pd.DataFrame({"EGF (nM)": dose, "Time (min)": times}), values], axis=1)


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    for name, courses in SHEETS.items():
        table = pd.concat([course(*each, rng) for each in courses])
        title = "Western blots in nM (synthetic data)" + "," * (table.shape[1] - 1)
        folder = Path(sys.argv[1]) if len(sys.argv) > 1 else HOME
        (folder / name).write_text(f"{title}\n{table.to_csv(index=False)}")
