"""The published problems with their optimum hidden, in TOPOSIEVE_SUITES/cold."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

import toposieve

COLD = Path(os.environ.get("TOPOSIEVE_SUITES", "../shared/suites")) / "cold"
BEST_KNOWN = pd.read_csv(COLD / "best_known.tsv", sep="\t", index_col="problem")["best_nllh"]
SUCCESS = 1.92  # in nllh: half the 95% quantile of χ² with one degree of freedom


def path_of(name):
    return COLD / name / "problem.yaml"


def parsed_options(description, problems, seeds, time_limit):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("problems", nargs="*", default=problems)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(seeds))
    parser.add_argument("--time-limit", type=float, default=time_limit)
    parser.add_argument("--workers", type=int)
    parser.add_argument("--keep", type=Path, help="a new folder, in which to keep the runs")
    return parser.parse_args()


def timed_command(job, name, seed, options, out):
    """The stored run, and the seconds that the command took."""
    command = [sys.executable, "-m", "toposieve", *job, path_of(name), "--out", out]
    command += ["--seed", seed, "--time-limit", options.time_limit]
    command += ["--workers", options.workers] if options.workers else []
    started = time.monotonic()
    subprocess.run(list(map(str, command)), check=True, stdout=subprocess.DEVNULL)
    seconds = time.monotonic() - started
    return toposieve.open_run(out), seconds
