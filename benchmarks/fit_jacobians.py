"""The cost of a Jacobian, beside one solve of everything for each estimated parameter.

With --amici, it compares gradients with those from AMICI's forward sensitivities instead.
"""

import argparse
import time

import numpy as np
from cold_suite import path_of

import toposieve
from toposieve.optimize.local_fit import fit, random_starts
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Accuracy

POINTS, REPEATS = 8, 5


def points_of(problem, box):
    """Where a search spends its time: a few iterations on from random starts."""
    starts = random_starts(box, np.tile(box.lower, (2 * POINTS, 1)), True, np.random.default_rng(0))
    fits = fit(problem.evaluator, box, starts, box.estimated, iterations=3, rtol=1e-3)
    return fits.values[np.argsort(fits.cost)[:POINTS]]


def models_at(problem, box, points, accuracy):
    free = np.broadcast_to(box.estimated, points.shape)
    return problem.evaluator.local_models(box, points, free, accuracy, hierarchical=False)


def quadratics(models):
    rows = np.arange(len(models.values))
    models.differentiate(rows)
    return models.quadratic(rows)


def least_seconds(job):
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        job()
        seconds.append(time.process_time() - started)
    return min(seconds)


def compare_cost(name, problem, box, points):
    accuracy, count = Accuracy(), box.estimated.sum()
    models, each = models_at(problem, box, points, accuracy), np.repeat(points, 1 + count, axis=0)
    ours = least_seconds(lambda: quadratics(models))
    plain = least_seconds(
        lambda: problem.evaluator(each, rtol=accuracy.jacobian_rtol, details=True)
    )
    print(
        f"{name:<12}{count:4} parameters, {models.observational.sum():3} without a solve, "
        f"{models.price[0]:3} nudged solves: {1e3 * ours / len(points):7.2f} ms, "
        f"{ours / plain:.2f} of a solve for each"
    )


def compare_with_amici(name, problem, box, points, cache):
    from pypesto_peer import amici_gradients

    ids = np.array(problem.study.parameter_ids)[box.estimated]
    values = points[:, box.estimated]
    nllh, slopes = amici_gradients(path_of(name), cache, ids, values)
    theirs = slopes * box.per_unit(points)[:, box.estimated]
    line = f"{name:<12}{np.isfinite(nllh).sum()} points"
    for accuracy in (Accuracy(1e-8), Accuracy()):
        models = models_at(problem, box, points, accuracy)
        misses = np.linalg.norm(quadratics(models)[0][:, box.estimated] - theirs, axis=1)
        misses /= np.linalg.norm(theirs, axis=1)
        line += (
            f"; at rtol {accuracy.rtol:g}, nllh within {np.nanmax(abs(models.cost / nllh - 1)):.0e}"
            f" and gradient within {np.nanmax(misses):.0e} (median {np.nanmedian(misses):.0e})"
        )
    print(line, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=["bachmann", "beer", "lucarelli", "isensee"])
    parser.add_argument("--amici", metavar="CACHE", help="a folder for AMICI's compiled models")
    options = parser.parse_args()
    for name in options.problems:
        problem = toposieve.load(path_of(name))
        box = Box.of(problem.study.parameters)
        if options.amici:
            compare_with_amici(name, problem, box, points_of(problem, box), options.amici)
        else:
            compare_cost(name, problem, box, points_of(problem, box))


if __name__ == "__main__":
    main()
