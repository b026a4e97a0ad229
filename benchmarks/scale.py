"""Time and memory at ten times TOR's network and ten times its data, and input past the limits.

    python benchmarks/scale.py [sizes] [limits]

Each size is measured in a process of its own, in processor time on one thread.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from generated import tor_copies, tor_with_more_data

import toposieve
from toposieve.formats.limits import LIMITS

VECTORS, SECONDS = 256, 10


def timed(work):
    began = time.process_time()
    return work(), time.process_time() - began


def measure(path):
    problem, reading = timed(lambda: toposieve.load(path))
    planted = pd.read_csv(path.with_name("planted.tsv"), sep="\t")[
        list(problem.study.parameter_ids)
    ]
    spread = np.random.default_rng(0).lognormal(0, 0.3, (VECTORS, planted.shape[1]))
    table = pd.DataFrame(planted.to_numpy() * spread, columns=planted.columns)
    _, compiling = timed(lambda: problem.score(table[:1]))
    scores, scoring = timed(lambda: problem.score(table, rtol=1e-4))
    assert scores["nllh"].notna().all()
    _, preparing = timed(lambda: problem.filter(time_limit=0))
    began = time.monotonic()
    problem.filter(path.with_name("run"), workers=1, time_limit=SECONDS)
    return {
        "species": len(problem.study.network.species),
        "data points": len(problem.study.measurements),
        "read, s": reading,
        "compile, s": compiling,
        "score, µs": 1e6 * scoring / VECTORS,
        "filter's set-up, s": preparing,
        f"filter for {SECONDS} s, wall s": time.monotonic() - began,
        "peak, MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


def sizes(folder):
    problems = {
        "tor_extended": tor_copies(folder / "one", 1),
        "10 × network": tor_copies(folder / "network", 10),
        "10 × data": tor_with_more_data(folder / "data", 10),
    }
    rows = {
        name: json.loads(subprocess.check_output([sys.executable, __file__, "measure", path]))
        for name, path in problems.items()
    }
    print(pd.DataFrame(rows).round(2).to_string())


def _sbml(section, element, count):
    items = "".join(element.format(number) for number in range(count))
    return lambda text: text.replace(f"</{section}>", f"{items}</{section}>")


def _rows(row, count):
    return lambda text: text + "".join(row.format(number) + "\n" for number in range(count))


def oversized():
    """For each limit, a file of `ligand` and how to take it just past the limit."""
    species = (
        '<species id="s{}" compartment="default_compartment" initialConcentration="0" '
        'hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>'
    )
    parameter = '<parameter id="p{}" value="1" constant="true"/>'
    reaction = '<reaction id="r{}" reversible="false"/>'
    longest = "+x1" * (LIMITS["characters in a formula"] // 3 + 1)
    return {
        "megabytes": ("model.xml", lambda text: text + " " * 10**6 * LIMITS["megabytes"]),
        "megabytes of YAML": ("problem.yaml", _rows("# {:99}", 10**4)),
        "species": ("model.xml", _sbml("listOfSpecies", species, LIMITS["species"])),
        "reactions": ("model.xml", _sbml("listOfReactions", reaction, LIMITS["reactions"])),
        "parameters": ("model.xml", _sbml("listOfParameters", parameter, LIMITS["parameters"])),
        "experiments": ("conditions.tsv", _rows("c{}", LIMITS["experiments"])),
        "rows": ("measurements.tsv", _rows("y\tc\t{}\t1", LIMITS["rows"])),
        "hypotheses": ("hypotheses.tsv", _rows("p{}\t0", LIMITS["hypotheses"])),
        "characters in a formula": ("observables.tsv", _rows(f"z\t1{longest}\t1", 1)),
    }


def refusal(path):
    try:
        toposieve.load(path)
    except toposieve.InputError as error:
        return str(error).splitlines()[0].replace(f"{path.parent}/", "")
    return "accepted"


def limits(folder):
    cases = oversized()
    assert cases.keys() == LIMITS.keys()
    for things, (name, enlarge) in cases.items():
        file = toposieve.example("ligand", folder / things) / name
        file.write_text(enlarge(file.read_text()))
        message, seconds = timed(lambda file=file: refusal(file.with_name("problem.yaml")))
        print(f"{seconds:5.2f} s  {message[:150]}", flush=True)
        assert f"{things}; the limit is" in message
        file.unlink()


if __name__ == "__main__":
    os.environ["TOPOSIEVE_CACHE"] = ""  # so that compiling is timed
    if sys.argv[1:2] == ["measure"]:
        print(json.dumps(measure(Path(sys.argv[2]))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            for part in sys.argv[1:] or ["sizes", "limits"]:
                {"sizes": sizes, "limits": limits}[part](Path(scratch))
