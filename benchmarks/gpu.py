"""A GPU's scores beside the processor's, its speed, and its time for the map of `tor_core`.

    python benchmarks/gpu.py [--without-gpu]

Without a GPU, the GPU's one-lane kernels run on the processor instead, and `ptxas` assembles them.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from courses import problem_files

import toposieve
from toposieve.engine.driver import solve_rows
from toposieve.engine.native import MachineCode
from toposieve.engine.ptx import GPU_LANES, WARP, to_ptx
from toposieve.engine.solver import device_named

PROBLEMS = ("tor_core", "Boehm", "Brannmark", "Elowitz", "Fujita", "Liu")  # Liu has events
RTOL, AGREEMENT, VECTORS = 1e-6, 1e-5, 2**21


class OneWarpOnProcessor:
    lanes = GPU_LANES

    def load(self, program):
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.ptx").write_text(to_ptx(program.text))
            subprocess.run(["ptxas", "-c", "-arch=sm_90", "model.ptx"], cwd=folder, check=True)
        code = MachineCode(program.listing)

        def run(plan, batch):
            workspace = np.zeros((program.slots, WARP))
            for lane in range(WARP):
                solve_rows(code.address, workspace[:, lane : lane + 1], plan, batch, lane, WARP)

        return run


def near_nominal(problem, rows):
    nominal = np.array([each.nominal for each in problem.study.parameters])
    spread = np.array([0.2 * each.estimated for each in problem.study.parameters])
    return nominal * np.random.default_rng(0).lognormal(0, spread, (rows, len(nominal)))


def compare(name, device):
    problem = toposieve.load(problem_files()[name])
    values = near_nominal(problem, 256)
    expected = problem.evaluator(values, rtol=RTOL)
    found = problem.builder(for_search=False)(device)(values, rtol=RTOL)
    solved = ~expected.failed
    gap = np.max(abs(found.cost[solved] - expected.cost[solved]) / (1 + abs(expected.cost[solved])))
    print(f"{name}: {solved.sum()} solved, largest relative difference {gap:.1e}", flush=True)
    return gap < AGREEMENT and (found.status == expected.status).all()


def speed():
    problem = toposieve.load(problem_files()["tor_core"])
    table = pd.DataFrame(near_nominal(problem, VECTORS), columns=problem.study.parameter_ids)
    problem.score(table[:1], device="cuda")
    for rtol in (1e-4, 1e-6):
        began = time.monotonic()
        problem.score(table, rtol, workers=2, device="cuda")
        print(f"tor_core at rtol {rtol}: {VECTORS / (time.monotonic() - began):,.0f} vectors/s")
    began = time.monotonic()
    counts = problem.filter(device="cuda").counts
    print(f"its complete map: {time.monotonic() - began:.1f} s, {counts}")


if __name__ == "__main__":
    has_gpu = "--without-gpu" not in sys.argv
    device = device_named("cuda") if has_gpu else OneWarpOnProcessor()
    agreements = [compare(name, device) for name in PROBLEMS]
    if has_gpu:
        speed()
    sys.exit(not all(agreements))
