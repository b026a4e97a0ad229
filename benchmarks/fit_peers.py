"""CPU-seconds per successful fit, beside pyPESTO with Fides and AMICI.

A success is an nllh within 1.92 of the best known, without priors. Both sides make local fits from
uniform starts, stop each at its success, and are charged for their failures. Compiling is left out.
The peer runs plainly and, where it can, hierarchically, and the faster of the two counts. Its
starts are kept in the cache folder, so that a second run times only toposieve and needs no peer.

toposieve makes its fits in batches, so the wait for a whole search's first success is timed too.
"""

import argparse
import json
import time
from itertools import count
from pathlib import Path

import numpy as np
from cold_suite import BEST_KNOWN, SUCCESS, path_of
from threadpoolctl import threadpool_limits
from uniform_fits import uniform_fits

import toposieve
from toposieve.fitting.global_fits import fits_per_task
from toposieve.optimize.memetic import Landscape
from toposieve.optimize.multistart import _INSIDE, Demands, Multistart
from toposieve.problem.box import Box
from toposieve.problem.evaluator import WITNESS_RTOL
from toposieve.structure.sparsity import members, sparsity_of

PROBLEMS = "armistead blasi boehm brannmark liu perelson rahman salazarcavazos"
BATCH, OWN_SECONDS = 256, 5  # batches double up to this size; the least time for each figure


def is_enough(attempts, target, successes, seconds):
    """`attempts` are (CPU-seconds, nllh)."""
    reached = sum(nllh <= target for _, nllh in attempts)
    return reached >= successes or sum(took for took, _ in attempts) >= seconds


def per_success(attempts, target):
    """The CPU-seconds for each success, and the raw figures in words."""
    seconds, nllh = np.transpose(attempts)
    reached = (nllh <= target).sum()
    words = f"{reached} of {len(nllh)} in {seconds.sum():.3g} s, best {nllh.min():.2f}"
    return seconds.sum() / reached if reached else np.inf, words


def peer_attempts(name, inner, target, options):
    """None if `inner` names parameters, but pyPESTO can treat none of them hierarchically."""
    file = options.cache / f"{name}.{'hierarchical' if inner else 'plain'}.json"
    attempts, problem = json.loads(file.read_text()) if file.exists() else [], None
    while attempts is not None and not is_enough(attempts, target, options.successes, options.time):
        from pypesto_peer import local_fit, pypesto_problem

        problem = problem or pypesto_problem(path_of(name), options.cache, inner)
        attempts = [*attempts, local_fit(problem, target, len(attempts))] if problem else None
        file.write_text(json.dumps(attempts))
    return attempts


def own_fits(landscape, evaluator, target, seed, best):
    """One batch. Its successes are scored again at a tight tolerance."""
    started, box, rng = time.process_time(), landscape.box, np.random.default_rng(seed)
    size = min(landscape.batch * 2 ** (seed - 1), BATCH)
    fits = uniform_fits(evaluator, box, size, rng, best, target - _INSIDE)
    reached = fits.cost <= target
    fits.cost[reached] = evaluator(fits.values[reached], rtol=WITNESS_RTOL).cost
    return [((time.process_time() - started) / size, nllh) for nllh in fits.cost]


def own_search(landscape, evaluator, target, seed, _):
    """One whole search, with no guess to start from."""
    started, no_guess = time.process_time(), np.empty((0, len(landscape.point)))
    search = Multistart(landscape, no_guess, Demands(1, 1, target), [seed])
    while tasks := search.propose():
        search.absorb([task(evaluator) for task in tasks])
    return [(time.process_time() - started, search.best)]


def own_attempts(attempt, problem, target, options):
    box, evaluator = Box.of(problem.study.parameters), problem.builder()(None)
    landscape = Landscape(box, box.lower, box.estimated, fits_per_task(problem.study))
    own_search(landscape, evaluator, target, 0, None)  # compiles
    attempts = []
    for seed in count(1):
        best = min((nllh for _, nllh in attempts), default=np.inf)
        attempts += attempt(landscape, evaluator, target, seed, best)
        is_long = sum(took for took, _ in attempts) >= OWN_SECONDS
        if is_long and is_enough(attempts, target, options.successes, options.time):
            return attempts


def compare(name, options):
    problem, target = toposieve.load(path_of(name)), BEST_KNOWN[name] + SUCCESS
    ids, theirs = problem.study.parameter_ids, np.inf
    inner = [ids[each] for each in members(sparsity_of(problem.study).observational)]
    print(name)
    for kind, names in {"plain": [], **({"hierarchical": inner} if inner else {})}.items():
        if attempts := peer_attempts(name, names, target, options):
            seconds, words = per_success(attempts, target)
            theirs = min(theirs, seconds)
            print(f"  pyPESTO, {kind:<13}{seconds:9.3g} s a success: {words}", flush=True)
    leads = []
    for kind, attempt in {"local fits": own_fits, "whole search": own_search}.items():
        ours, words = per_success(own_attempts(attempt, problem, target, options), target)
        leads.append(theirs / ours)
        print(f"  {kind:<22}{ours:9.3g} s a success: {words}; lead {leads[-1]:.0f}", flush=True)
    return leads


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS.split())
    parser.add_argument("--cache", type=Path, required=True, help="for the peer's models and fits")
    parser.add_argument("--successes", type=int, default=8, help="of the peer, that suffice")
    parser.add_argument("--time", type=float, default=60, help="CPU-seconds for each of its kinds")
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        leads = np.array([compare(name, options) for name in options.problems])
    leads = leads[leads[:, 0] < np.inf]
    kinds = {"local fits": leads[:, 0], "whole searches": leads[:, 1], "the faster": leads.max(1)}
    for kind, own in kinds.items():
        mean = np.exp(np.log(own).mean())
        print(f"{kind}, {len(own)} problems: geometric mean lead {mean:.0f}, least {own.min():.0f}")


if __name__ == "__main__":
    main()
