"""Time per solve beside other solvers, on one core, at equal achieved error.

    python benchmarks/speed.py [--amici CACHE_FOLDER] [PROBLEM ...]

Each solver runs a ladder of tolerances, and the peers also a choice of absolute tolerances. Its
time at a given error is read off the lower envelope of those runs. RoadRunner always takes part,
and pydiffsol and numbalsoda do if they are installed and can express the model.
"""

import argparse
import logging
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from itertools import pairwise

import numpy as np
from compiled_peers import DiffsolCourses, LsodaCourses, Unsupported
from courses import Job, problem_files
from peers import AmiciCourses, RoadRunnerCourses

import toposieve
from toposieve.engine.native import host_lanes

ERRORS = (1e-4, 1e-6)
RTOLS = 10.0 ** -np.arange(2, 10.5, 0.5)
PEER_ROWS, OUR_ROWS = 32, 4096
COMPILED = [kind for kind in (DiffsolCourses, LsodaCourses) if find_spec(kind.name)]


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


def alone(job, rtol, rows):
    """Seconds for a call with a single vector."""
    tables = [job.parameters[row : row + 1] for row in range(rows)]
    started = time.process_time()
    for table in tables:
        toposieve.simulate(job.model, job.times, table, job.variables, rtol)
    return (time.process_time() - started) / rows


def compare(name, folder, amici_cache):
    """Seconds per solve at each of ERRORS, by solver; and for one vector alone, at the first."""
    is_large = name == "Chen"
    rows = 8 if is_large else PEER_ROWS
    job = Job(
        name, folder, rows if is_large else OUR_ROWS // (8 if name == "SalazarCavazos" else 1)
    )
    solvable = ~np.isnan(toposieve.simulate(job.model, job.times, job.parameters, job.variables))
    job.parameters = job.parameters[solvable.all(axis=(1, 2))]  # half of Crauste's blow up
    peers = [AmiciCourses(job, amici_cache)] if amici_cache else []
    if not (is_large and peers):  # a dense Jacobian takes seconds for each solve there
        peers.insert(0, RoadRunnerCourses(job))
        for kind in () if is_large else COMPILED:
            with suppress(Unsupported):
                peers.append(kind(job, rows))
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
    times = {who: [time_at(e, runs) for e in ERRORS] for who, runs in ladders.items()}
    enough = next(
        r for r, (e, _) in zip(RTOLS, *ladders["toposieve"], strict=False) if e <= ERRORS[0]
    )
    return len(job.variables), times, alone(job, enough, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=[n for n in problem_files() if n != "Chen"])
    parser.add_argument("--amici", metavar="CACHE_FOLDER", help="also time AMICI, building here")
    options = parser.parse_args()
    logging.getLogger("toposieve").setLevel(logging.ERROR)
    names = [
        "toposieve",
        "RoadRunner",
        *["AMICI"] * bool(options.amici),
        *(x.name for x in COMPILED),
    ]
    heads = [f"{who} {error:.0e}" for error in ERRORS for who in (*names, "ratio")]
    print(f"{host_lanes().width} lanes; µs per solve, and our speed-up over the fastest peer\n")
    print(
        "| Problem (states) |", " | ".join(heads), "| alone |\n" + "| --- " * (len(heads) + 2) + "|"
    )
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for name in options.problems:
            states, times, single = compare(name, folder, options.amici)
            table = 1e6 * np.array([times.get(who, [np.inf] * len(ERRORS)) for who in names])
            ratios.append([table[1:].min(axis=0) / table[0], table[1] / table[0]])
            cells = [*np.vstack([table, ratios[-1][0]]).T.ravel(), 1e6 * single]
            texts = ["" if x == np.inf else f"{x:,.0f}" if x >= 10 else f"{x:.1f}" for x in cells]
            print(f"| {name} ({states}) |", " | ".join(texts), "|", flush=True)
    means = np.exp(np.log(ratios).mean(axis=0)).round(1)
    print(f"\nGeometric mean speed-up: {means[0]}; over RoadRunner alone: {means[1]}")


if __name__ == "__main__":
    main()
