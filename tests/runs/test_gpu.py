"""What can be checked of the GPU's path. Only the last test needs a GPU."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from threading import Event
from time import sleep
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from petab_files import write_problem
from small_runs import EXAMPLES, LIGAND

import toposieve
from toposieve.engine import tables
from toposieve.engine.merging import Merging
from toposieve.engine.ptx import GPU_LANES, to_ptx
from toposieve.engine.solver import device_named

MODEL = """
A' = dose - k * A^1.5; A = 2; dose = 1; k = 0.5
at time > 0.5: A = A + exp(-k)
"""


def has_gpu():
    try:
        device_named("cuda")
    except toposieve.InputError:
        return False
    return True


@pytest.fixture
def pulsed(tmp_path):
    """A problem with an event and elementary functions, and vectors of which one fails."""
    values = np.geomspace(0.1, 3, 70)[:, None]
    values[5] = np.nan
    return write_problem(tmp_path, model=MODEL), values


def compiled_for_gpu(path):
    problem, device = toposieve.load(path), SimpleNamespace(lanes=GPU_LANES, load=lambda _: None)
    return problem.builder()(device)._compiled.for_values(
        np.ones((1, len(problem.study.parameters)))
    )


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
def test_without_a_gpu_the_flag_is_refused_before_any_work(tmp_path):
    with pytest.raises(toposieve.InputError, match="needs an NVIDIA GPU"):
        toposieve.load(LIGAND).filter(tmp_path / "run", device="cuda")
    assert not (tmp_path / "run").exists()


def test_kernels_become_self_contained_ptx(pulsed, tmp_path):
    ptx = to_ptx(compiled_for_gpu(pulsed[0]).program.text)
    assert re.search(r"\.visible \.func toposieve_kernel", ptx)
    assert ".extern" not in ptx
    if shutil.which("ptxas"):
        (tmp_path / "model.ptx").write_text(ptx)
        subprocess.run(["ptxas", "-c", "-arch=sm_90", "model.ptx"], cwd=tmp_path, check=True)


@pytest.mark.skipif(not find_spec("numba_cuda"), reason="needs the cuda extra")
def test_driver_and_kernels_link_for_an_h100(pulsed, monkeypatch):
    from cuda.core import Linker, LinkerOptions, ObjectCode
    from numba import cuda, typeof

    from toposieve.engine.cuda import solve_on_grid

    h100 = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)
    compiled = compiled_for_gpu(pulsed[0])
    workspace, *arrays = (np.zeros((2,) * rank) for rank in (3, 2, 1, 2, 3))
    arguments = (workspace, tuple(compiled.plan), tuple(arrays), (1, 1), (1.0, 1.0, 1.0))
    driver, _ = cuda.compile_ptx(solve_on_grid, tuple(map(typeof, arguments)), cc=(9, 0))
    parts = [ObjectCode.from_ptx(ptx.encode()) for ptx in (driver, to_ptx(compiled.program.text))]
    cubin = Linker(*parts, options=LinkerOptions(arch="sm_90")).link("cubin")
    assert bytes(cubin.code[:4]) == b"\x7fELF"


def test_the_simulator_gives_the_processors_scores(pulsed, tmp_path):
    path, values = pulsed
    np.save(tmp_path / "values.npy", values)
    script = Path(__file__).with_name("gpu_simulation.py")
    command = [sys.executable, script, path, tmp_path / "values.npy", tmp_path / "found.npz"]
    subprocess.run(command, env=os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}, check=True)
    expected = toposieve.load(path).evaluator(values, rtol=1e-3, details=True)
    with np.load(tmp_path / "found.npz") as found:
        assert np.flatnonzero(found["cost"] == np.inf).tolist() == [5]
        np.testing.assert_allclose(found["cost"], expected.cost, rtol=1e-9)
        np.testing.assert_allclose(found["simulations"], expected.simulations[:3], rtol=1e-9)


def batch_of(number, rtol):
    values = np.full((number, 1), float(number))
    room = np.zeros((number, 5)), np.zeros((3, number, 2))
    return tables.Batch(values, -values[:, 0], *room, rtol, -1.0, 1e5)


def test_batches_that_wait_share_a_launch(pulsed):
    plan, widths, is_free = compiled_for_gpu(pulsed[0]).plan, [], Event()

    def launch(_, batch):
        widths.append(len(batch.values))
        is_free.wait()
        batch.results[:] = batch.values * batch.rtol
        batch.details[:] = batch.limits[:, None]

    merging = Merging(launch)
    batches = [batch_of(number, 1 + number % 2) for number in range(1, 9)]
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(merging, plan, batch) for batch in batches[:2]]
        while len(widths) < 2:
            sleep(0.001)
        calls += [pool.submit(merging, plan, batch) for batch in batches[2:]]
        while sum(len(queue.waiting) for queue in merging._queues.values()) < 6:
            sleep(0.001)
        is_free.set()
    assert [call.result() for call in calls] == [None] * 8
    assert sorted(widths) == [1, 2, 3 + 5 + 7, 4 + 6 + 8]
    for number, batch in enumerate(batches, 1):
        assert (batch.results == number * batch.rtol).all()
        assert (batch.details == -number).all()


def test_a_failed_launch_leaves_the_device_usable(pulsed):
    plan, faults = compiled_for_gpu(pulsed[0]).plan, [MemoryError(), OSError()]

    def launch(*_):
        raise faults.pop()

    merging = Merging(launch)
    for kind in (OSError, MemoryError):
        with pytest.raises(kind):
            merging(plan, batch_of(1, 1))


@pytest.mark.skipif(not has_gpu(), reason="needs a GPU and the cuda extra")
def test_a_gpu_gives_the_processors_scores(pulsed):
    tor = toposieve.load(EXAMPLES / "tor_core" / "problem.yaml")
    for problem, table in ((tor, None), (toposieve.load(pulsed[0]), pd.DataFrame({"k": [0.1, 3]}))):
        found, expected = (problem.score(table, device=device) for device in ("cuda", "cpu"))
        np.testing.assert_allclose(found, expected, rtol=1e-4)
