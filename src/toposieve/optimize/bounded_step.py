"""The damped Newton step within bounds, which outer and inner fits share."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toposieve.compiling import compiled_part, dot
from toposieve.problem.evaluator import Floats

_MOST_PASSES, _MOST_RELEASES = 12, 3


class BoundedProblem(NamedTuple):
    """Room for one problem at a time, as compiled code allocates nothing."""

    low: Floats  # the bounds on the step
    high: Floats
    damping: Floats
    movable: NDArray[np.int64]  # the parameters that take part, in its first entries
    step: Floats
    loose: NDArray[np.int64]
    slope: Floats
    solution: Floats
    factor: Floats

    @classmethod
    def sized(cls, size: int) -> "BoundedProblem":
        low, high, damping, step, slope, solution = np.zeros((6, size))
        movable, loose = np.zeros((2, size), np.int64)
        factor = np.zeros((size, size))
        return cls(low, high, damping, movable, step, loose, slope, solution, factor)


@compiled_part
def bounded_step(gradient: Floats, hessian: Floats, problem: BoundedProblem, size: int) -> float:
    """Fills in `problem.step`, and returns the gain that the undamped quadratic promises for it.

    This is an active-set method. Parameters that would pass a bound are pinned there and the others
    solved for again. When none does, those that were pinned in vain are let go.
    """
    movable, step, loose, slope = problem.movable[:size], problem.step, problem.loose, problem.slope
    for i in movable:
        step[i], slope[i] = 0, gradient[i]
    count, releases = 0, 0
    for _ in range(_MOST_PASSES):
        if count == 0:
            for i in movable:
                if _has_room(problem, i) and hessian[i, i] > 0:
                    loose[count] = i
                    count += 1
        _solve_by_cholesky(hessian, problem, count)
        solved, count = count, 0
        for k in range(solved):
            i, wanted = loose[k], step[loose[k]] + problem.solution[k]
            change = min(max(wanted, problem.low[i]), problem.high[i]) - step[i]
            step[i] = min(max(wanted, problem.low[i]), problem.high[i])
            slope[i] += problem.damping[i] * change
            for j in movable:
                slope[j] += hessian[i, j] * change
            if step[i] == wanted:
                loose[count] = i
                count += 1
        if count == solved or count == 0:
            in_vain = False
            for i in movable:
                is_pinned = step[i] <= problem.low[i] or step[i] >= problem.high[i]
                in_vain |= is_pinned and _has_room(problem, i) and slope[i] != 0
            count, releases = 0, releases + 1
            if not in_vain or releases > _MOST_RELEASES:
                break
    promised = 0.0
    for i in movable:
        promised -= step[i] * (gradient[i] + slope[i] - problem.damping[i] * step[i]) / 2
    return promised


@compiled_part
def _has_room(problem: BoundedProblem, i: int) -> bool:
    """Whether the way downhill is open."""
    step = problem.step[i]
    return step > problem.low[i] if problem.slope[i] > 0 else step < problem.high[i]


@compiled_part
def _solve_by_cholesky(hessian: Floats, problem: BoundedProblem, count: int) -> None:
    """`factor` has the reciprocals on its diagonal."""
    loose, factor, out = problem.loose, problem.factor, problem.solution
    for i in range(count):
        row, own = hessian[loose[i]], factor[i]
        for j in range(i):
            own[j] = (row[loose[j]] - dot(own, factor[j], j)) * factor[j, j]
        diagonal = row[loose[i]]
        pivot = max(diagonal - dot(own, own, i), 1e-14 * diagonal) + problem.damping[loose[i]]
        own[i] = 1 / np.sqrt(pivot)
        out[i] = (-problem.slope[loose[i]] - dot(own, out, i)) * own[i]
    for i in range(count - 1, -1, -1):
        own = factor[i]
        solved = out[i] = out[i] * own[i]
        for j in range(i):
            out[j] -= own[j] * solved
