"""Time per solve beside RoadRunner and AMICI, on one core, at equal achieved error.

    python benchmarks/speed.py [--amici CACHE_FOLDER] [PROBLEM ...]

Each solver runs a ladder of tolerances, and the peers also a choice of absolute tolerances. Its
time at a given error is read off the lower envelope of those runs.
"""

import argparse
import logging
import tempfile
import time
from itertools import pairwise

import numpy as np
from courses import Job, problem_files
from peers import AmiciCourses, RoadRunnerCourses

import toposieve
from toposieve.engine.native import host_lanes

ERRORS = (1e-4, 1e-6)
RTOLS = 10.0 ** -np.arange(2, 10.5, 0.5)
PEER_ROWS, OUR_ROWS = 32, 4096


def achieved_error(result, truth):
    """The 90th percentile of each vector's largest deviation, relative to the species' peak."""
    peak = np.abs(truth).max(axis=1, keepdims=True)
    # A species that stays below rounding level of the largest has no accuracy to speak of.
    deviation = np.abs(result - truth) / (peak + 1e-12 * peak.max(axis=2, keepdims=True))
    return np.quantile(np.nan_to_num(deviation, nan=1e9).max(axis=(1, 2)), 0.9)


def ladder(solver, truth, atol):
    """(error, seconds per solve) for ever tighter tolerances, until the last target is met."""
    runs = []
    for rtol in RTOLS:
        result, seconds = solver(rtol, atol)
        runs.append(
            (max(achieved_error(result[: len(truth)], truth), 1e-16), seconds / len(result))
        )
        if runs[-1][0] < min(ERRORS):
            break
    return runs


def time_at(error, ladders):
    times = [np.inf]
    for runs in ladders:
        times += [seconds for reached, seconds in runs if reached <= error]
        for (rough, quick), (fine, slow) in pairwise(runs):
            if fine <= error < rough:
                times.append(
                    quick * (slow / quick) ** (np.log(rough / error) / np.log(rough / fine))
                )
    return min(times)


def ours(job):
    def solver(rtol, atol):
        timings = []
        for _ in range(3):
            started = time.process_time()
            result = toposieve.simulate(
                job.model, job.times, job.parameters, job.variables, rtol, atol
            )
            timings.append(time.process_time() - started)
        return result, min(timings)

    return solver


def compare(name, folder, amici_cache):
    """Seconds per solve at each of ERRORS, by solver."""
    is_large = name == "Chen"
    rows = 8 if is_large else PEER_ROWS
    job = Job(
        name, folder, rows if is_large else OUR_ROWS // (8 if name == "SalazarCavazos" else 1)
    )
    solvable = ~np.isnan(toposieve.simulate(job.model, job.times, job.parameters, job.variables))
    job.parameters = job.parameters[solvable.all(axis=(1, 2))]  # half of Crauste's blow up
    peers = [AmiciCourses(job, amici_cache)] if amici_cache else []
    if not (is_large and peers):  # RoadRunner's dense Jacobian takes seconds for each solve there
        peers.insert(0, RoadRunnerCourses(job))
    truth = toposieve.simulate(job.model, job.times, job.parameters[:rows], job.variables, 1e-11)
    size = np.abs(truth).max(axis=1)
    typical = np.median(size[size > 0])
    # Our own tight solution is the yardstick, so a peer has to confirm it.
    agreement = min(achieved_error(peer(rows, 1e-11, 1e-16 * typical)[0], truth) for peer in peers)
    if agreement > min(ERRORS):
        print(f"{name}: at best, a peer agrees with us only to {agreement:.0e}")
    ladders = {"toposieve": [ladder(ours(job), truth, None)]}
    for peer in peers:
        ladders[peer.name] = [
            ladder(lambda rtol, depth, peer=peer: peer(rows, rtol, rtol * depth), truth, depth)
            for depth in typical * np.array([1e-1, 1e-3, 1e-6])
        ]
    return len(job.variables), {
        who: [time_at(e, runs) for e in ERRORS] for who, runs in ladders.items()
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=[n for n in problem_files() if n != "Chen"])
    parser.add_argument("--amici", metavar="CACHE_FOLDER", help="also time AMICI, building here")
    options = parser.parse_args()
    logging.getLogger("toposieve").setLevel(logging.ERROR)
    print(f"{host_lanes().width} lanes; µs per solve, and our speed-up over the faster peer\n")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.problems:
            states, times = compare(name, folder, options.amici)
            if not ratios:
                heads = [f"{who} {error:.0e}" for error in ERRORS for who in (*times, "ratio")]
                print(
                    "| Problem (states) |",
                    " | ".join(heads),
                    "|\n" + "| --- " * (len(heads) + 1) + "|",
                )
            own, *others = np.array(list(times.values()))
            ratios.append(np.min(others, axis=0) / own)
            table = np.vstack([1e6 * np.array(list(times.values())), ratios[-1]]).T.ravel()
            cells = [f"{cell:,.0f}" if cell >= 10 else f"{cell:.1f}" for cell in table]
            print(f"| {name} ({states}) |", " | ".join(cells), "|", flush=True)
    print("\nGeometric mean speed-up:", np.exp(np.log(ratios).mean(axis=0)).round(1))


if __name__ == "__main__":
    main()
