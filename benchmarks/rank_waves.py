"""Ranks the synthetic `waves` problem by evidence, and compares with its closed form.

    python benchmarks/rank_waves.py [SEEDS]

Exits with 1 if a hypothesis is off by 0.03, or one of the ten best log evidences by 0.2.
"""

import sys
import time
from importlib.resources import files

import pandas as pd
from clocks import cpu_seconds

import toposieve

folder = files("toposieve") / "examples/waves"
problem = toposieve.load(folder / "problem.yaml")
exact = pd.read_csv(folder / "exact.tsv", sep="\t", keep_default_na=False)
support = exact["probability"] @ exact["kept"].str.get_dummies(";")
best = exact.nlargest(10, "log_evidence").set_index("kept")["log_evidence"]

is_right = True
for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 3):
    wall, cpu = time.perf_counter(), cpu_seconds()
    result = toposieve.rank(problem, seed=seed)
    wall, cpu = time.perf_counter() - wall, cpu_seconds() - cpu
    misses = (
        abs(result.support.set_index("hypothesisId")["probability"] - support).max(),
        abs(result.ranking.set_index("kept")["log_evidence"][best.index] - best).max(),
    )
    is_right &= misses[0] < 0.03 and misses[1] < 0.2
    print(
        f"seed {seed}: support within {misses[0]:.4f}, log evidence within {misses[1]:.3f}; "
        f"{wall:.1f} s, {cpu:.1f} CPU-s"
    )
sys.exit(not is_right)
