"""Kills jobs at random moments, and checks that each resumes to the files of an unbroken run.

    python benchmarks/kills.py [--kills 20] [--seed 0]

A job is killed again and again in one folder, so that later kills also hit resumed runs.
"""

import argparse
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from generated import many_waves

import toposieve
from toposieve.runs.store import FILE_NAME, Store


def jobs(folder):
    waves = toposieve.example("waves", folder / "waves") / "problem.yaml"
    return {
        "filter, listed": ["filter", waves, "--effort", 8],
        "filter, too large to list": ["filter", many_waves(folder / "many"), "--effort", 1],
        "filter, topofilter": ["filter", waves, "--method", "topofilter", "--repeats", 30],
        "rank by evidence": ["rank", waves, "--effort", 0.2],
        "rank by AIC": ["rank", waves, "--by", "aic", "--effort", 2],
    }


def run(arguments, out, kill_after=None):
    """The seconds for which the job worked on its run, or None if it was killed."""
    (out / ".lock").unlink(missing_ok=True)
    command = [sys.executable, "-m", "toposieve", *map(str, arguments), "--out", out]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not (out / ".lock").exists():
            time.sleep(0.005)
        began = time.monotonic()
        try:
            assert process.wait(kill_after) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            return None
    return time.monotonic() - began


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.tsv")}


def has_saved_state(folder):
    try:
        with Store(folder) as store:
            return bool(store.names("state/"))
    except toposieve.InputError:  # killed before there was a store
        assert not (folder / FILE_NAME).exists() or not (folder / FILE_NAME).stat().st_size
        return False


def check(name, arguments, kills, folder, rng):
    seconds, expected = run(arguments, folder / "whole"), tables(folder / "whole")
    killed = with_state = runs = equal = 0
    while killed < kills:
        out, runs = folder / f"broken{runs}", runs + 1
        while run(arguments, out, rng.uniform(0, seconds) if killed < kills else None) is None:
            killed, with_state = killed + 1, with_state + has_saved_state(out)
            assert tables(out).items() <= expected.items(), "a kill left a wrong table"
        equal += tables(out) == expected != {}
    print(
        f"{name}: {seconds:.1f} s unbroken; {killed} kills, {with_state} with saved state; "
        f"{equal} of {runs} finished runs are byte-identical",
        flush=True,
    )
    return equal == runs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng, passed = random.Random(options.seed), []
    with tempfile.TemporaryDirectory() as scratch:
        every = jobs(Path(scratch))
        for number, (name, arguments) in enumerate(every.items()):
            kills = len(range(number, options.kills, len(every)))
            passed.append(check(name, arguments, kills, Path(scratch, str(number)), rng))
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
