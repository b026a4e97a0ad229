"""Runs a compiled model over a batch of parameter vectors."""

from collections.abc import Callable
from ctypes import addressof, c_char
from importlib.util import find_spec
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toposieve.engine import tables
from toposieve.engine.driver import solve_rows
from toposieve.engine.instructions import Lanes
from toposieve.engine.kernels import Program
from toposieve.engine.native import MachineCode, host_lanes
from toposieve.errors import InputError
from toposieve.problem.evaluator import WITNESS_RTOL, Floats, Mask, Status

_MOST_STEPS = 100_000  # between two outputs at rtol 1e-6; tighter tolerances get more
_RTOL_RANGE = (1e-13, 0.1)
# By status. A loose tolerance can let a tiny value turn negative and run away, and a thorough solve
# can also stall on a quantity that is only rounding error.
_CURABLE = np.isin([*Status], [Status.NOT_A_NUMBER, Status.STEP_TOO_SMALL, Status.NO_STEADY_STATE])
_CURABLE_IF_THOROUGH = _CURABLE | np.isin([*Status], Status.TOO_MANY_STEPS)
_CACHE_LINE = 64


class Device(Protocol):
    lanes: Lanes

    def load(self, program: Program) -> Callable[[tables.Plan, tables.Batch], None]:
        """A function that fills in a batch's results."""


class Processor:
    """One core, with a parameter vector in each SIMD lane."""

    def __init__(self, lanes: Lanes | None = None) -> None:
        self.lanes = lanes or host_lanes()

    def load(self, program: Program) -> Callable[[tables.Plan, tables.Batch], None]:
        code = MachineCode(program.listing)

        def run(plan: tables.Plan, batch: tables.Batch) -> None:
            solve_rows(code.address, self.workspace(program, code.slots), plan, batch, 0, 1)

        return run

    def workspace(self, program: Program, slots: int) -> NDArray:
        return aligned_workspace(slots, self.lanes.width)


def aligned_workspace(slots: int, lanes: int) -> Floats:
    memory = np.zeros(slots * lanes + _CACHE_LINE)
    first = -addressof(c_char.from_buffer(memory.data)) % (8 * _CACHE_LINE) // 8
    return memory[first : first + slots * lanes].reshape(slots, lanes)


def device_named(name: str) -> Device:
    if name == "cpu":
        return Processor()
    if name != "cuda":
        raise InputError(f"the device must be cpu or cuda, not '{name}'")
    if not find_spec("numba_cuda"):
        raise InputError("the device cuda needs an NVIDIA GPU, and pip install 'toposieve[cuda]'")
    from toposieve.engine.cuda import Gpu

    return Gpu()


def solve(
    run: Callable[[tables.Plan, tables.Batch], None],
    plan: tables.Plan,
    values: Floats,
    details: Floats,
    *,
    rtol: float,
    atol: float | None = None,
    limits: Floats | float = np.inf,
    wanted: Mask | None = None,
    step_share: float = 1.0,
    retry: bool = True,
) -> NDArray:
    """A row of results for each row of `values`. Fills `details`, as (layers, rows, columns).

    With `wanted`, as (rows, segments), only those segments are solved and fingerprinted.
    `step_share` lowers the limit on steps. At WITNESS_RTOL or tighter the solve is thorough: it
    does not wait for signs that small quantities matter, or that steps are too long.
    """
    if not _RTOL_RANGE[0] <= rtol <= _RTOL_RANGE[1]:
        raise InputError("rtol must lie between {:g} and {:g}".format(*_RTOL_RANGE))
    if atol is not None and not atol >= 0:
        raise InputError("atol must not be negative")
    rows = len(values)
    is_thorough = retry and rtol <= WITNESS_RTOL
    automatic = tables.THOROUGH if is_thorough else tables.AUTOMATIC
    results = np.zeros((rows, tables.FINGERPRINTS + (0 if wanted is None else wanted.shape[1])))
    if wanted is not None:
        results[:, tables.FINGERPRINTS :] = np.where(wanted, 0, np.nan)
    row_limits = np.empty(rows)
    row_limits[:] = limits
    batch = tables.Batch(
        np.array(values, float, order="C"),  # a copy, as Numba compiles anew for a read-only array
        row_limits,
        results,
        details,
        float(rtol),
        float(automatic if atol is None else atol),
        float(round(step_share * _MOST_STEPS * (1e-6 / rtol) ** 0.2)),
    )
    run(plan, batch)
    status = batch.results[:, tables.STATUS]
    if np.count_nonzero(status):
        batch.details[:, status != 0] = np.nan
        curable = _CURABLE_IF_THOROUGH if is_thorough else _CURABLE
        (again,) = (curable[status.astype(int)] & retry).nonzero()
        if len(again):
            redone = np.empty((len(details), len(again), details.shape[2]))
            batch.results[again] = solve(
                run,
                plan,
                batch.values[again],
                redone,
                rtol=rtol if is_thorough else min(rtol / 100, 1e-6),
                atol=atol,
                limits=batch.limits[again],
                wanted=None if wanted is None else wanted[again],
                step_share=step_share,
                retry=False,
            )
            details[:, again] = redone
    return batch.results
