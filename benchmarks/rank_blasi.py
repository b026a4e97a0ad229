"""Finds the best of Blasi et al.'s 2³² submodels through the command, from many seeds.

    python benchmarks/rank_blasi.py [--seeds 20] [--workers N]
    python benchmarks/rank_blasi.py --peer SECONDS

The peer is pyPESTO with AMICI and Fides (pip install pypesto amici fides petab-select). It runs the
case's own FAMoS search from the starting model that the case supplies, with five starts a model,
until it ends or has used so many CPU-seconds.
"""

import argparse
import contextlib
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

BEST = -1708.111
SUITES = Path(
    os.environ.get("TOPOSIEVE_SUITES", Path(__file__).resolve().parents[2] / "shared/suites")
)
CASE = SUITES / "petab-select/0009/petab_select_problem.yaml"


def ours(seeds, workers):
    found = 0
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as run:
            command = [sys.executable, "-m", "toposieve", "rank", CASE, "--out", run]
            command += ["--seed", str(seed), *(["--workers", workers] if workers else [])]
            before = os.times()
            subprocess.run(command, check=True, capture_output=True)
            spent = [b - a for a, b in zip(before, os.times(), strict=True)]
            ranking = pd.read_csv(Path(run) / "ranking.tsv", sep="\t")
            support = pd.read_csv(Path(run) / "support.tsv", sep="\t")
        best, close = ranking["aicc"][0], (ranking["aicc"] <= BEST + 2).sum()
        found += abs(best - BEST) < 1e-3
        print(
            f"seed {seed}: AICc {best:.4f}, {close} within 2 units, {len(ranking)} fitted, support "
            f"error {support['error'].max():.3f}; {spent[4]:.1f} s, {sum(spent[2:4]):.1f} CPU-s",
            flush=True,
        )
    print(f"{found} of {seeds} seeds found the best")
    return found == seeds


def peer(seconds):
    import petab.v1 as petab
    import petab_select
    import pypesto.optimize
    import pypesto.petab
    import pypesto.select

    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        case = Path(shutil.copytree(CASE.parent, "case", copy_function=shutil.copyfile)).resolve()
        case.chmod(0o755)
        root = petab.Problem.from_yaml(case / "petab/petab_problem.yaml")
        creator = pypesto.petab.PetabImporter(root).create_objective_creator()
        model = creator.create_model(non_estimated_parameters_as_constants=False)
        objective, scores = creator.create_objective(model=model), []
        started = time.process_time()  # compiling is left out

        def note(fitted):
            scores.append(fitted.model.get_criterion(petab_select.Criterion.AICC))
            if time.process_time() - started > seconds:
                raise TimeoutError

        options = {
            "minimize_options": {
                "n_starts": 5,
                "optimizer": pypesto.optimize.FidesOptimizer(verbose=0),
                "progress_bar": False,
            },
            "postprocessor": note,
            "model_to_pypesto_problem_method": partial(
                pypesto.select.model_to_pypesto_problem, objective=objective
            ),
        }
        search = pypesto.select.Problem(petab_select.Problem.from_yaml(case / CASE.name))
        with contextlib.suppress(TimeoutError):
            search.select_to_completion(model_problem_options=options)
        spent = time.process_time() - started
    print(f"pyPESTO: {len(scores)} fitted in {spent:.0f} CPU-s, best AICc {min(scores):.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--workers")
    parser.add_argument("--peer", type=float, metavar="SECONDS")
    arguments = parser.parse_args()
    if arguments.peer:
        peer(arguments.peer)
    else:
        sys.exit(not ours(arguments.seeds, arguments.workers))
