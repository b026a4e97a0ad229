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


def sheet(title, courses, quantities, rng):
    """`courses` has the times of each dose; `quantities`, the variables that each one sums."""
    names = [f"{name} rep{n + 1}" for name in quantities for n in range(REPLICATES)]
    lines = [title + "," * (len(names) + 1), ",".join(["EGF (nM)", "Time (min)", *names])]
    for dose, times in courses.items():
        parameters = pd.DataFrame([{**TRUTH, **ABSENT, "EGF": dose}])
        levels = [
            toposieve.simulate(HOME / "model.ant", times, parameters, variables, 1e-9)[0].sum(
                axis=1
            )
            for variables in quantities.values()
        ]
        exact = np.repeat(np.transpose(levels), REPLICATES, axis=1)
        for time, values in zip(times, rng.normal(exact, NOISE * exact), strict=True):
            lines.append(",".join([str(dose), str(time), *(f"{x:.1f}" for x in values)]))
    return "\n".join(lines) + "\n"


def sheets():
    rng = np.random.default_rng(1)
    courses = {0: [10, 30, 60], 10: [1, 2, 5, 10, 20, 30, 45, 60]}
    erk = {"pERK": ["[pERK]"], "total_ERK": ["total_ERK"]}
    receptor = {"receptor": ["[R]", "[Ra]"]}
    return {
        "blots.csv": sheet("ERK blots in nM (synthetic data)", courses, erk, rng),
        "follow_up.csv": sheet("Receptor in nM (synthetic data)", {10: [60]}, receptor, rng),
    }


if __name__ == "__main__":
    for name, text in sheets().items():
        (Path(sys.argv[1] if len(sys.argv) > 1 else HOME) / name).write_text(text)
