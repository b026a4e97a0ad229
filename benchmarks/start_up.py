"""The time and memory of `toposieve score` in a new process, from reading to printing.

    python benchmarks/start_up.py

The models are tor_core, a drawn cascade of 50 species, and Chen et al. 2009 with 500. Each is
scored twice: the first call compiles it. An untimed call makes sure that the driver is compiled.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from courses import problem_files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from written_models import problem_of


def cascade(folder, size=50):
    """Binding, release and cooperative activation between random partners."""
    rng, lines = np.random.default_rng(0), []
    for i in range(size):
        a, b = (f"S{each}" for each in rng.choice(size, 2, replace=False))
        lines += [
            f"species S{i} = {rng.random()}; on{i} = 1; off{i} = 1; v{i} = 1",
            f"{a} + {b} -> S{i}; on{i} * {a} * {b} - off{i} * S{i}",
            f"S{i} -> S{(i + 1) % size}; v{i} * S{i} * {a}^2.5 / (1 + {a}^2.5)",
        ]
    parameters = [f"{k}{i}|log10|0.01|100|1|1" for k in ("on", "off", "v") for i in range(size)]
    observables = [f"y{i}|S{i}|0.1" for i in range(10)]
    points = [(f"y{i}", moment, 1) for i in range(10) for moment in range(1, 21)]
    return problem_of(folder, "\n".join(lines), parameters, observables, points).files.files[0]


def score(path):
    started = time.perf_counter()
    command = [sys.executable, "-m", "toposieve", "score", str(path)]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    return f"{wall:.1f} s ({cpu:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MB"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TOPOSIEVE_CACHE"] = str(Path(folder, "code"))
        files = problem_files() | {"50 species": cascade(Path(folder))}
        score(files["Boehm"])
        for name in ("tor_core", "50 species", "Chen"):
            print(f"{name}: {score(files[name])}; again {score(files[name])}")
