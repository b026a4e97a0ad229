"""The published problems with their optimum hidden, in TOPOSIEVE_SUITES/cold."""

import os
from pathlib import Path

import pandas as pd

COLD = Path(os.environ.get("TOPOSIEVE_SUITES", "../shared/suites")) / "cold"
BEST_KNOWN = pd.read_csv(COLD / "best_known.tsv", sep="\t", index_col="problem")["best_nllh"]
SUCCESS = 1.92  # in nllh: half the 95% quantile of χ² with one degree of freedom


def path_of(name):
    return COLD / name / "problem.yaml"
