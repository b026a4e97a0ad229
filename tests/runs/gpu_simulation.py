"""Scores a problem in Numba's CUDA simulator, which must be switched on before Numba is imported.

The grid, the driver and the transfers run as Python; the one-lane kernels run on the processor.
"""

import ctypes
import sys

import numpy as np
from numba import cuda

import toposieve
from toposieve.engine import cuda as gpu
from toposieve.engine import driver
from toposieve.engine.native import MachineCode


def simulated(program):
    code = MachineCode(program.listing)
    kernels = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)(code.address)
    driver.call_kernel = lambda _, which, w, code=code: kernels(int(which), w.ctypes.data)
    return cuda.jit(gpu.solve_on_grid)


def solve_rows(entry, w, plan, *rest):
    """The simulator's records lack attributes."""
    names = [name for name, table in plan._asdict().items() if hasattr(table, "dtype")]
    tables = {n: np.rec.array(getattr(plan, n).tobytes(), getattr(plan, n).dtype) for n in names}
    driver.solve_rows.py_func(entry, w, plan._replace(**tables), *rest)


gpu.linked_with, gpu._solve_rows = simulated, solve_rows
gpu._MOST_THREADS = 64  # so that some threads take a second row
problem, values = toposieve.load(sys.argv[1]), np.load(sys.argv[2])
evaluator = problem.builder(for_search=False)(gpu.Gpu())
assert not len(evaluator(values[:0]).cost)
cost, detailed = evaluator(values, rtol=1e-3).cost, evaluator(values[:3], rtol=1e-3, details=True)
np.savez(sys.argv[3], cost=cost, simulations=detailed.simulations)
