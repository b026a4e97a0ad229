"""The driver: takes each lane through its experiments, and hands it the next vector when done.

It is the same for every model and lane width, so Numba compiles it once and keeps it on disk.
`w` is the workspace, indexed [slot, lane]. The numerics are in the kernels.
"""

import math
import zlib
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable
from numpy.typing import NDArray

from toposieve.compiling import cached_njit
from toposieve.engine import tables
from toposieve.engine.emitter import ENTRY
from toposieve.engine.slots import Kernel, Slot
from toposieve.engine.tables import Batch, Plan
from toposieve.problem.evaluator import Status

_STEADY_STATE_SHARE = 0.1  # of the step limit; an oscillator would use any budget up
# Nothing here allocates, and counting references would cost more than a small model's step.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}
_part = register_jitable(forceinline=True, **_OPTIONS)


@intrinsic
def _call_kernel(_: Any, entry: Any, which: Any, w: Any) -> Any:
    """`entry` is the kernels' address, or None where they are linked in by name, as on a GPU."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        data = context.make_array(signature.args[2])(context, builder, args[2]).data
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64), data.type])
        if entry == types.none:
            kernels = cgutils.get_or_insert_function(builder.module, kind, ENTRY)
        else:
            kernels = builder.inttoptr(args[0], kind.as_pointer())
        builder.call(kernels, [args[1], data])

    return types.void(entry, types.int64, w), generate


call_kernel: Any = _call_kernel  # callers leave out the typing context


def _named_after_constants(function: Any) -> Any:
    """Numba's cache watches only this file, but its file names come from the function's name."""
    numbers = [(name, value) for name, value in vars(tables).items() if isinstance(value, int)]
    baked_in = repr([*Slot, *Kernel, *Status, *numbers, Plan._fields, Batch._fields])
    function.__qualname__ += f"_{zlib.crc32(baked_in.encode()):08x}"
    return function


@cached_njit(**_OPTIONS)
@_named_after_constants
def solve_rows(entry: int, w: NDArray, plan: Plan, batch: Batch, first: int, stride: int) -> None:
    """Solve every `stride`th row from `first` on."""
    row = first
    while True:
        unsettled = True
        while unsettled:
            _read_points(entry, w, plan, batch)
            unsettled = False
            for lane in range(w.shape[1]):
                if w[Slot.ACTIVE.value, lane]:
                    if w[Slot.ATTEND.value, lane]:
                        _attend(entry, w, lane, plan, batch)
                        unsettled |= w[Slot.ATTEND.value, lane] != 0
                elif row < len(batch.values):
                    _take_row(w, lane, plan, batch, row)
                    row += stride
                    unsettled = True
            _serve_requests(entry, w)
        if not _any_active(w, Slot.ACTIVE.value):
            return
        call_kernel(entry, Kernel.STEP.value, w)
        while not _any_active(w, Slot.ATTEND.value):
            call_kernel(entry, Kernel.STEP.value, w)


@_part
def _any_active(w: NDArray, slot: int) -> bool:
    total = 0.0
    for lane in range(w.shape[1]):
        total += w[slot, lane] * w[Slot.ACTIVE.value, lane]
    return total != 0


@_part
def _serve_requests(entry: int, w: NDArray) -> None:
    """Lanes that wait for the same kernel share one call."""
    for first in range(w.shape[1]):
        which = w[Slot.REQUEST.value, first]
        if which:
            for lane in range(w.shape[1]):
                is_chosen = w[Slot.REQUEST.value, lane] == which
                w[Slot.CHOSEN.value, lane] = is_chosen
                w[Slot.REQUEST.value, lane] *= not is_chosen
            call_kernel(entry, int(which), w)


@_part
def _take_row(w: NDArray, lane: int, plan: Plan, batch: Batch, row: int) -> None:
    for column in range(batch.values.shape[1]):
        w[plan.inputs + column, lane] = batch.values[row, column]
    for slot in range(Slot.STEADY.value, Slot.POINT.value + 1):
        w[slot, lane] = 0
    w[Slot.ROW.value, lane] = row
    w[Slot.RTOL.value, lane] = batch.rtol
    w[Slot.ATOL.value, lane] = batch.atol
    w[Slot.PATIENCE.value, lane] = plan.patience
    w[Slot.ACTIVE.value, lane] = w[Slot.ATTEND.value, lane] = 1
    w[Slot.SEGMENT.value, lane] = -1
    w[Slot.WAKE.value, lane] = math.nan
    w[Slot.REQUEST.value, lane] = Kernel.PREPARE.value


@_part
def _attend(entry: int, w: NDArray, lane: int, plan: Plan, batch: Batch) -> None:
    """Make one move for a lane whose earlier points are read; it stays flagged for any more."""
    index, until = int(w[Slot.SEGMENT.value, lane]), w[Slot.UNTIL.value, lane]
    if w[Slot.STATUS.value, lane]:
        if not _has_remedy(entry, w, lane):
            return _finish(w, lane, batch)
        return _begin_segment(entry, w, lane, plan, batch, _rewind(w, lane, plan, index))
    if index >= 0:
        segment = plan.segments[index]
        is_read = w[Slot.POINT.value, lane] == segment.end_point
        is_over = until >= segment.end or _is_steady(w, lane)
        if not (is_read and is_over):
            return _pass_switch(w, lane)
        if segment.saves:
            _copy_state(w, lane, plan.first_state, plan.first_state + plan.state_size, plan)
    index = _next_segment(w, lane, batch, index)
    if index == len(plan.segments):
        return _finish(w, lane, batch)
    if plan.segments[index].origin != tables.ONWARDS:
        w[Slot.DEEP.value, lane] = batch.atol == tables.THOROUGH
        w[Slot.PINNED.value, lane] = w[Slot.UNIT.value, lane] = 0
        w[Slot.EARLIER_COST.value, lane] = w[Slot.COST.value, lane]
        w[Slot.EARLIER_CHI2.value, lane] = w[Slot.CHI2.value, lane]
    return _begin_segment(entry, w, lane, plan, batch, index)


@_part
def _has_remedy(entry: int, w: NDArray, lane: int) -> bool:
    """Whether the experiment deserves another try, which is then prepared."""
    if w[Slot.STATUS.value, lane] == tables.AGAIN:
        return True
    if w[Slot.STATUS.value, lane] == Status.OVER_LIMIT.value or w[Slot.PINNED.value, lane]:
        return False
    for other in range(w.shape[1]):
        w[Slot.CHOSEN.value, other] = other == lane
    call_kernel(entry, Kernel.PIN.value, w)
    return bool(w[Slot.PINNED.value, lane])


@_part
def _rewind(w: NDArray, lane: int, plan: Plan, index: int) -> int:
    """Forgets the current experiment, and returns its first segment."""
    w[Slot.STATUS.value, lane] = w[Slot.FINGERPRINT.value, lane] = 0
    w[Slot.COST.value, lane] = w[Slot.EARLIER_COST.value, lane]
    w[Slot.CHI2.value, lane] = w[Slot.EARLIER_CHI2.value, lane]
    while plan.segments[index].origin == tables.ONWARDS:
        index -= 1
    return index


@_part
def _next_segment(w: NDArray, lane: int, batch: Batch, done: int) -> int:
    """Where fingerprints are wanted, notes that of the segment `done` and skips the unwanted."""
    row, column = int(w[Slot.ROW.value, lane]), tables.FINGERPRINTS + done
    if done >= 0 and column < batch.results.shape[1]:
        batch.results[row, column] = w[Slot.FINGERPRINT.value, lane]
        w[Slot.FINGERPRINT.value, lane] = 0
    column += 1
    while column < batch.results.shape[1] and math.isnan(batch.results[row, column]):
        column += 1
    return column - tables.FINGERPRINTS


@_part
def _is_steady(w: NDArray, lane: int) -> bool:
    return w[Slot.STEADY.value, lane] != 0 and w[Slot.CROSSED.value, lane] == 0


@_part
def _pass_switch(w: NDArray, lane: int) -> None:
    """Switches flip in two moves: on arrival, and an instant later, once outputs are read."""
    now = w[Slot.NOW.value, lane]
    if not w[Slot.CROSSED.value, lane]:
        if now < w[Slot.STOP.value, lane]:
            w[Slot.ATTEND.value, lane] = 0
            return
        if w[Slot.SETTLED.value, lane]:
            w[Slot.UNTIL.value, lane] = now + max(abs(now) * 2.3e-16, 1e-100)
    w[Slot.REQUEST.value, lane] = Kernel.CROSS.value
    w[Slot.STEPS_LEFT.value, lane] -= 1


@_part
def _begin_segment(entry: int, w: NDArray, lane: int, plan: Plan, batch: Batch, index: int) -> None:
    segment = plan.segments[index]
    if segment.origin == tables.FROM_SAVED:
        _copy_state(w, lane, plan.first_state + plan.state_size, plan.first_state, plan)
    w[Slot.SEGMENT.value, lane] = index
    w[Slot.NOW.value, lane] = w[Slot.BEGIN.value, lane] = segment.begin
    w[Slot.END.value, lane] = segment.end
    w[Slot.CROSSED.value, lane] = 0
    for flag in range(plan.first_flag, plan.first_flag + plan.flag_count):
        w[flag, lane] = 0
    for position in range(segment.first_change, segment.end_change):
        if plan.changes[position].source >= 0:
            call_kernel(entry, Kernel.CHANGE_VALUES.value, w)
            break
    for position in range(segment.first_change, segment.end_change):
        change = plan.changes[position]
        flag = plan.first_flag + change.target
        w[flag, lane] = 1
        w[flag + plan.flag_count, lane] = (
            w[change.source, lane] if change.source >= 0 else change.value
        )
    fresh = segment.origin == tables.FRESH
    w[Slot.REQUEST.value, lane] = Kernel.START.value if fresh else Kernel.CONTINUE.value
    _await_point(w, lane, plan, batch, segment.first_point)


@_part
def _copy_state(w: NDArray, lane: int, source: int, target: int, plan: Plan) -> None:
    for offset in range(plan.state_size):
        w[target + offset, lane] = w[source + offset, lane]


@_part
def _await_point(w: NDArray, lane: int, plan: Plan, batch: Batch, point: int) -> None:
    segment = plan.segments[int(w[Slot.SEGMENT.value, lane])]
    wake = plan.points[point].time if point < segment.end_point else math.inf
    share = _STEADY_STATE_SHARE if min(wake, segment.end) == math.inf else 1.0
    w[Slot.POINT.value, lane] = point
    w[Slot.WAKE.value, lane] = wake
    left = w[Slot.STEPS_LEFT.value, lane] if point > segment.first_point else math.inf
    w[Slot.STEPS_LEFT.value, lane] = min(
        left + plan.refill * batch.most_steps, share * batch.most_steps
    )


@_part
def _is_due(w: NDArray, lane: int, plan: Plan) -> bool:
    wake, until = w[Slot.WAKE.value, lane], w[Slot.UNTIL.value, lane]
    if not (wake <= until or _is_steady(w, lane)):
        return False
    if (
        not (w[Slot.ATTEND.value, lane] and w[Slot.ACTIVE.value, lane])
        or w[Slot.STATUS.value, lane]
    ):
        return False
    if wake == math.inf:
        segment = plan.segments[int(w[Slot.SEGMENT.value, lane])]
        return bool(w[Slot.POINT.value, lane] < segment.end_point)
    return bool(wake < until or w[Slot.SETTLED.value, lane])


@_part
def _read_points(entry: int, w: NDArray, plan: Plan, batch: Batch) -> None:
    """Record the outputs that lie within the last step, for all lanes together."""
    due = 0
    for lane in range(w.shape[1]):
        due |= _moves_to_point(w, lane, plan) << lane
    while due:
        call_kernel(entry, Kernel.INTERPOLATE.value, w)
        computed = -1
        for lane in range(w.shape[1]):
            if due >> lane & 1:
                index = int(w[Slot.POINT.value, lane])
                point = plan.points[index]
                if point.kernel != computed:
                    computed = point.kernel
                    call_kernel(entry, computed, w)
                if len(batch.details):
                    _record(w, lane, plan, batch, point)
                if plan.is_scored:
                    _score(w, lane, plan, batch, point)
                _await_point(w, lane, plan, batch, index + 1)
                due ^= (not _moves_to_point(w, lane, plan)) << lane


@_part
def _moves_to_point(w: NDArray, lane: int, plan: Plan) -> bool:
    if not _is_due(w, lane, plan):
        return False
    w[Slot.AT.value, lane] = min(w[Slot.WAKE.value, lane], w[Slot.NOW.value, lane])
    return True


@_part
def _record(w: NDArray, lane: int, plan: Plan, batch: Batch, point: Any) -> None:
    values = batch.details[tables.SIMULATIONS, int(w[Slot.ROW.value, lane])]
    for position in range(point.first_record, point.end_record):
        record = plan.records[position]
        values[point.column + record.column] = w[record.source, lane]


@_part
def _score(w: NDArray, lane: int, plan: Plan, batch: Batch, point: Any) -> None:
    row, layers = int(w[Slot.ROW.value, lane]), len(batch.details)
    cost, chi2 = w[Slot.COST.value, lane], w[Slot.CHI2.value, lane]
    logged, logarithm = 1.0, 0.0
    for position in range(point.first_record, point.end_record):
        record = plan.records[position]
        value, column = w[record.source, lane], point.column + record.column
        sigma = w[record.sigma_source, lane] if record.sigma_source >= 0 else record.sigma
        if record.log_factor:
            if record.side > 0 and value < tables.NEXT_TO_NOTHING:
                value = tables.NEXT_TO_NOTHING
            if value != logged:  # replicates follow each other
                logged, logarithm = value, math.log(value)
            value = logarithm * record.log_factor
        residual = (value - record.measured) / sigma
        excess = record.side * residual
        if excess < 0:
            residual = 0.0
        chi2 += residual * residual
        if record.is_tail:
            cost += _tail_cost(excess)
        else:
            cost += abs(residual) if record.is_laplace else 0.5 * residual * residual
        if record.sigma_varies:
            cost += math.log(sigma)
        if layers:
            batch.details[tables.SIGMAS, row, column] = sigma
            batch.details[tables.RESIDUALS, row, column] = residual
    w[Slot.COST.value, lane], w[Slot.CHI2.value, lane] = cost, chi2
    if cost > batch.limits[row]:
        w[Slot.STATUS.value, lane] = Status.OVER_LIMIT.value


@_part
def _tail_cost(z: float) -> float:
    """The negative log of the chance that a standard normal number exceeds `z`."""
    if z > 30:  # erfc would soon underflow
        return 0.5 * z * z + math.log(z * math.sqrt(2 * math.pi)) + (1 - 2.5 / (z * z)) / (z * z)
    return -math.log(0.5 * math.erfc(z / math.sqrt(2)))


@_part
def _finish(w: NDArray, lane: int, batch: Batch) -> None:
    row = int(w[Slot.ROW.value, lane])
    batch.results[row, tables.COST] = w[Slot.COST.value, lane]
    batch.results[row, tables.CHI2] = w[Slot.CHI2.value, lane]
    batch.results[row, tables.STATUS] = w[Slot.STATUS.value, lane]
    batch.results[row, tables.STEPS] = w[Slot.STEPS.value, lane]
    w[Slot.ACTIVE.value, lane] = 0
