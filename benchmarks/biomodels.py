"""Every curated BioModel of the suite at toposieve's default settings, beside RoadRunner.

    python benchmarks/biomodels.py [--only 45 111] [--end 100] [--cache FOLDER]

They agree if no species differs by 1% of its peak at any of 101 times. RoadRunner runs at the two
tightest tolerances that it can. The exit status is 1 if toposieve is wrong, or fails alone.
"""

import argparse
import logging
import multiprocessing
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from conformance import suites_folder

import toposieve
from toposieve.formats.models import read_model
from toposieve.problem.expression import walk

SHARE = 0.01
# rtol, atol, and the longest step as a share of the whole time. Without one it crosses poles.
PEER_SETTINGS = [(1e-12, 1e-30, 0), (1e-9, 1e-16, 0), (1e-11, 1e-13, 1e-5), (1e-8, 1e-12, 0)]
PEER_SECONDS = 30


def _solve_in_roadrunner(model, times, names, rtol, atol, longest, out):
    from peers import roadrunner, set_tolerances

    try:
        runner = roadrunner.RoadRunner(str(model))
        set_tolerances(runner, rtol, atol)
        runner.integrator.maximum_time_step = longest * times[-1]
        np.save(out, np.array(runner.simulate(times=times, selections=names)))
    except RuntimeError:
        pass


def peer(model, times, names, folder):
    """Its two tightest solutions. It gets a process of its own, as it can hang or crash."""
    import peers  # noqa: F401  (once, before forking)

    found = []
    for rtol, atol, longest in PEER_SETTINGS:
        out = folder / f"{model.stem}-{times[-1]:g}-{rtol:g}.npy"
        if not out.exists():
            np.save(out, np.nan)
            job = (model, times, names, rtol, atol, longest, out)
            child = multiprocessing.get_context("fork").Process(
                target=_solve_in_roadrunner, args=job
            )
            child.start(), child.join(PEER_SECONDS), child.kill()
        if np.isfinite(solution := np.load(out)).all():
            found.append(solution)
        if len(found) == 2:
            break
    return found


def deviation(own, theirs):
    """A species that stays at the rounding level of the largest has no peak to speak of."""
    peaks = abs(theirs).max(axis=0, initial=0)
    return (abs(own - theirs) / (peaks + 1e-14 * peaks.max(initial=0) + 1e-300)).max(initial=0)


class _Messages(logging.Handler):
    last = ""

    def emit(self, record):
        self.last = record.getMessage()


def verdict(model, times, folder):
    messages = _Messages()
    logging.getLogger("toposieve").addHandler(messages)
    try:
        network = read_model(model)
        names = [f"[{name}]" for name in network.species] + sorted(network.rates)
        own = toposieve.simulate(model, times, variables=names)[0]
    except toposieve.InputError as error:
        return "refused by name", str(error).replace(f"{model}", "").splitlines()[0]
    finally:
        logging.getLogger("toposieve").removeHandler(messages)
    theirs = peer(model, times, names, folder)
    if not np.isfinite(own).all():
        if "has no value" in messages.last:
            return "lacks a value", messages.last
        return "FAILED" if theirs else "both fail", messages.last
    if not theirs:
        return "only the peer fails", ""
    if min(off := [deviation(own, each) for each in theirs]) <= SHARE:
        return "agrees", ""
    if any(f.op == "eq" for f in walk(event.trigger for event in network.events)):
        return "the peer skips a trigger with ==", ""
    if deviation(theirs[0], theirs[-1]) > SHARE:
        return "the peer differs from itself", ""
    return "WRONG", f"off by {off[0]:.2g} of a peak"


def unpack(suites, folder, numbers=None):
    with tarfile.open(suites / "biomodels.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    models = sorted(folder.glob("*/BIOMD*.xml"))
    return [model for model in models if not numbers or int(model.stem[5:]) in numbers]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", type=int, help="the models with these numbers")
    parser.add_argument("--end", type=float, default=100, help="in each model's own time")
    parser.add_argument("--cache", type=Path, help="a folder that keeps RoadRunner's solutions")
    options = parser.parse_args()
    logging.getLogger("toposieve").propagate = False
    times, counts = np.linspace(0, options.end, 101), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for model in unpack(suites_folder(), Path(folder), options.only):
            outcome, remark = verdict(model, times, options.cache or Path(folder))
            counts[outcome] += 1
            if outcome != "agrees":
                print(int(model.stem[5:]), outcome, remark, flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    sys.exit(bool(counts["WRONG"] + counts["FAILED"]))


if __name__ == "__main__":
    main()
