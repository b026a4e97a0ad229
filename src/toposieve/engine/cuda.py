"""An NVIDIA GPU, with a parameter vector in each thread. Kernels and driver are the processor's."""

import warnings
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toposieve.engine.driver import solve_rows
from toposieve.engine.kernels import Program
from toposieve.engine.merging import Launch, Merging
from toposieve.engine.ptx import GPU_LANES, WARP, to_ptx
from toposieve.engine.tables import Batch, Plan
from toposieve.errors import InputError

cuda: Any = import_module("numba.cuda")  # numba-cuda replaces it, unknown to type checkers

_BLOCK = 2 * WARP  # threads; small, so that a narrow batch still reaches many multiprocessors
_MOST_THREADS = 2**17
_MOST_WORKSPACE = 2**31  # bytes, for one launch

_solve_rows = cuda.jit(device=True)(solve_rows.py_func)


def solve_on_grid(workspace: Any, plan: tuple, arrays: tuple, shape: tuple, limits: tuple) -> None:
    """Each thread solves its share of the rows. `workspace` is indexed [warp, slot, lane]."""
    thread = cuda.grid(1)
    lane = thread % WARP
    w = workspace[thread // WARP, :, lane : lane + 1]
    for slot in range(w.shape[0]):
        w[slot, 0] = 0
    values, row_limits, results, details = arrays
    inputs, layers = shape  # the arrays themselves are never empty
    rtol, atol, most_steps = limits
    batch = Batch(values[:, :inputs], row_limits, results, details[:layers], rtol, atol, most_steps)
    _solve_rows(None, w, Plan(*plan), batch, thread, cuda.gridsize(1))


class Gpu:
    lanes = GPU_LANES

    def __init__(self) -> None:
        if not cuda.is_available():
            raise InputError(
                "the device cuda needs an NVIDIA GPU and its driver, and none was found "
                "(`nvidia-smi` should list one); leave out --device to use the processor"
            )
        warnings.filterwarnings("ignore", ".*Grid size .* under-utilization")

    def load(self, program: Program) -> Launch:
        return Merging(partial(_launch, linked_with(program), program.slots))


def linked_with(program: Program) -> Any:
    """The driver and a model's kernels as one CUDA kernel, compiled at its first launch."""
    source = cuda.PTXSource(to_ptx(program.text).encode(), "model.ptx")
    return cuda.jit(link=[source], lto=False)(solve_on_grid)


def _launch(kernel: Any, slots: int, plan: Plan, batch: Batch) -> None:
    if not len(batch.values):
        return
    threads = min(len(batch.values), _MOST_THREADS, max(_MOST_WORKSPACE // (8 * slots), 1))
    blocks, stream = -(-threads // _BLOCK), cuda.stream()

    def sent(array: NDArray) -> Any:
        plain = array.ravel().reshape(array.shape)  # odd strides would mean another compilation
        return cuda.to_device(plain, stream) if array.size else room(array)

    def room(array: NDArray) -> Any:
        # An empty array has no address, and could not be an argument.
        shape = array.shape if array.size else (1,) * array.ndim
        return cuda.device_array(shape, array.dtype, stream=stream)

    results, details = sent(batch.results), room(batch.details)
    arguments = (
        cuda.device_array((blocks * _BLOCK // WARP, slots, WARP), np.float64, stream=stream),
        tuple(sent(each) if isinstance(each, np.ndarray) else each for each in plan),
        (sent(batch.values), sent(batch.limits), results, details),
        (batch.values.shape[1], len(batch.details) if batch.details.size else 0),
        (batch.rtol, batch.atol, batch.most_steps),
    )
    kernel[blocks, _BLOCK, stream](*arguments)
    stream.synchronize()
    batch.results[:] = results.copy_to_host()
    if batch.details.size:
        batch.details[:] = details.copy_to_host()
