"""Local fits from starts all over the bounds of the published problems: none may raise or hang."""

import argparse
import faulthandler
import time
import warnings

import numpy as np
from cold_suite import BEST_KNOWN, path_of
from threadpoolctl import threadpool_limits
from uniform_fits import uniform_fits

import toposieve
from toposieve.fitting.global_fits import fits_per_task
from toposieve.problem.box import Box

BATCH, HANG = 50, 600  # starts, and the seconds after which they count as hanging


def try_starts(name, options):
    problem, rng = toposieve.load(path_of(name)), np.random.default_rng(options.seed)
    box, evaluator = Box.of(problem.study.parameters), problem.builder()(None)
    is_small = fits_per_task(problem.study) == 32  # as the search itself sorts them
    costs, seconds = [], []
    for _ in range(max(round(options.share * (10_000 if is_small else 1_000) / BATCH), 1)):
        faulthandler.dump_traceback_later(HANG, exit=True)
        started = time.process_time()
        with warnings.catch_warnings(action="error"):
            fits = uniform_fits(evaluator, box, BATCH, rng, min(costs, default=np.inf))
        seconds.append(time.process_time() - started)
        assert ((box.lower <= fits.values) & (fits.values <= box.upper)).all()
        assert (fits.cost > -np.inf).all()
        costs += fits.cost.tolist()
    print(
        f"{name:<15}{len(costs):6} starts, {np.isinf(costs).sum():5} not simulated, best "
        f"{min(costs) - BEST_KNOWN[name]:+10.2f}, {sum(seconds):6.1f} CPU-seconds, "
        f"slowest batch {max(seconds):.1f}",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(BEST_KNOWN.index))
    parser.add_argument(
        "--share", type=float, default=1, help="of 10,000 starts, or 1,000 if large"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with threadpool_limits(1):
        for name in options.problems:
            try_starts(name, options)


if __name__ == "__main__":
    main()
