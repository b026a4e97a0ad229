"""Profiles beside pyPESTO's, with Fides and AMICI, from the same optimum and in one run.

Both sides are timed in CPU-seconds, without compiling and without the fit. `--alone` leaves the
peer out, and times the whole command on all cores as well.

At its defaults the peer is very slow on Fiedler. `--most` stops each half of each of its
curves after so many seconds, so that its time is a lower bound. `--coarse` gives it long steps and
toposieve's own tolerance, so that it gets further.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cold_suite import path_of
from threadpoolctl import threadpool_limits

import toposieve
from toposieve.fitting.global_fits import fits_per_task
from toposieve.optimize.memetic import Landscape
from toposieve.optimize.profile_likelihood import THRESHOLD, ProfileLikelihood
from toposieve.problem.box import Box

COARSE_STEPS = {
    "min_step_size_absolute": 0.05,  # in decades
    "default_step_size_absolute": 0.2,
    "max_step_size_absolute": 1.0,
    "delta_ratio_max": 0.3,
}


def own_curves(problem, fit, names):
    """The seconds, and for each name its values and their nllh."""
    box, ids = Box.of(problem.study.parameters), problem.study.parameter_ids
    evaluator = problem.builder()(None)
    evaluator(fit.values)  # compiles
    landscape = Landscape(box, fit.values[0], box.estimated, fits_per_task(problem.study))
    started = time.process_time()
    search = ProfileLikelihood(landscape, np.flatnonzero(np.isin(ids, names)), fit.values, 1, 0)
    while tasks := search.propose():
        search.absorb([task(evaluator) for task in tasks])
    curves = {ids[c.parameter]: (c.values[:, c.parameter], c.cost) for c in search.state.curves}
    return time.process_time() - started, curves


class LimitedEngine:
    """Runs pyPESTO's tasks, half a curve each. None begins a new point after `seconds`."""

    def __init__(self, seconds):
        self.seconds, self.finished = seconds, 0

    def execute(self, tasks, **_):
        def next_guess(own, deadline, *arguments):
            if time.process_time() > deadline:
                raise TimeoutError
            return own(*arguments)

        for task in tasks:
            deadline = time.process_time() + self.seconds
            task.create_next_guess = partial(next_guess, task.create_next_guess, deadline)
            with suppress(TimeoutError):
                task.execute()
                self.finished += 1
        return [
            {"profile": x.current_profile, "index": x.i_par, "par_direction": x.par_direction}
            for x in tasks
        ]


def peer_curves(name, fit, names, cache, engine, is_coarse):
    import petab.v1 as petab
    import pypesto.optimize
    import pypesto.profile
    from pypesto_peer import pypesto_problem

    problem = pypesto_problem(path_of(name), cache)
    free, scales = problem.x_free_indices, problem.x_scales
    start = [petab.scale(fit.fits.loc[0, problem.x_names[each]], scales[each]) for each in free]
    problem.set_x_guesses([problem.get_full_vector(np.clip(start, problem.lb, problem.ub))])
    problem.x_guesses_full[:, problem.x_fixed_indices] = problem.x_fixed_vals
    optimizer = pypesto.optimize.FidesOptimizer(verbose=40)
    result = pypesto.optimize.minimize(problem, optimizer, n_starts=1, progress_bar=False)
    if is_coarse:
        optimizer = pypesto.optimize.FidesOptimizer(verbose=40, options={"fatol": 1e-3})
    steps = pypesto.profile.ProfileOptions(**COARSE_STEPS if is_coarse else {})
    places, started = [problem.x_names.index(each) for each in names], time.process_time()
    pypesto.profile.parameter_profile(
        problem, result, optimizer, engine, profile_index=places, profile_options=steps
    )
    paths = result.profile_result.list[0]
    return time.process_time() - started, {
        each: (petab.unscale(paths[place].x_path[place], scales[place]), paths[place].fval_path)
        for each, place in zip(names, places, strict=True)
    }


def above(ours, theirs, best):
    """How far our curve lies above theirs at most, at their points within the threshold."""
    is_inside = theirs[1] <= best + THRESHOLD
    heights = np.sqrt(np.maximum(ours[1] - ours[1].min(), 0))
    there = ours[1].min() + np.interp(np.log(theirs[0]), np.log(ours[0]), heights) ** 2
    return (there - theirs[1])[is_inside].max(initial=-np.inf)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["boehm", "fiedler"])
    parser.add_argument("--cache", type=Path, help="for the peer's models")
    parser.add_argument("--only", nargs="+", help="parameters, since the peer is slow")
    parser.add_argument("--most", type=float, default=np.inf)
    parser.add_argument("--coarse", action="store_true")
    parser.add_argument("--alone", action="store_true")
    options = parser.parse_args()
    for name in options.problems:
        problem = toposieve.load(path_of(name))
        with tempfile.TemporaryDirectory() as run:
            fit = problem.fit(run, priors=False, workers=None if options.alone else 1)
            if options.alone:
                started = time.monotonic()
                command = [sys.executable, "-m", "toposieve", "profile", run]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                print(f"{name}: the command took {time.monotonic() - started:.1f} s")
                continue
        names = options.only or [each.id for each in problem.study.parameters if each.estimated]
        engine = LimitedEngine(options.most)
        with threadpool_limits(1):
            own_seconds, ours = own_curves(problem, fit, names)
            seconds, theirs = peer_curves(name, fit, names, options.cache, engine, options.coarse)
        gaps = pd.Series({x: above(ours[x], theirs[x], fit.fits.nllh[0]) for x in names})
        points = {name: len(values) for name, (values, _) in theirs.items()}
        print(pd.DataFrame({"above": gaps.round(3), "points": points}).to_string())
        print(
            f"{name}: toposieve {own_seconds:.3g} s, pyPESTO {seconds:.3g} s, lead "
            f"{seconds / own_seconds:.0f}; at most {gaps.max():.3f} above its curves, "
            f"of whose {2 * len(names)} halves it finished {engine.finished}"
        )


if __name__ == "__main__":
    main()
