"""The Levenberg-Marquardt step within the unit cube, for many small problems at once."""

import numpy as np
from numba import njit

from toposieve.problem.evaluator import Floats

_MOST_PASSES = 4


@njit(cache=True, nogil=True, fastmath=True)
def damped_steps(slopes: Floats, residuals: Floats, position: Floats, damping: Floats) -> Floats:
    """For each row, about minimise |residuals + step @ slopes|² + damping |step|² in the cube.

    `slopes` is (rows, parameters, terms). A parameter that would leave the cube is pinned to its
    face, and the others are solved for again.
    """
    rows, size, terms = slopes.shape
    steps = np.zeros((rows, size))
    gram, factor = np.empty((size, size)), np.empty((size, size))
    gradient, solution = np.empty(size), np.empty(size)
    loose = np.empty(size, np.int64)
    for row in range(rows):
        jacobian, x, step, count = slopes[row], position[row], steps[row], 0
        for i in range(size):
            gradient[i] = _dot(jacobian[i], residuals[row], terms)
            presses = (x[i] <= 0 and gradient[i] > 0) or (x[i] >= 1 and gradient[i] < 0)
            if gradient[i] != 0 and not presses:
                loose[count] = i
                count += 1
                for j in loose[:count]:
                    gram[i, j] = gram[j, i] = _dot(jacobian[i], jacobian[j], terms)
        for _ in range(_MOST_PASSES):
            _solve(gram, gradient, loose[:count], damping[row], factor, solution)
            for k in range(count):
                step[loose[k]] = solution[k]
            before, count = loose[:count].copy(), 0
            for i in before:
                if 0 <= x[i] + step[i] <= 1:
                    loose[count] = i
                    count += 1
                else:
                    step[i] = (step[i] > 0) - x[i]
                    for j in before:
                        gradient[j] += gram[i, j] * step[i]
            if count == len(before):
                break
    return steps


@njit(cache=True, fastmath=True, inline="always")
def _dot(a: Floats, b: Floats, length: int) -> float:
    total = 0.0
    for k in range(length):
        total += a[k] * b[k]
    return total


@njit(cache=True, fastmath=True)
def _solve(
    gram: Floats, gradient: Floats, loose: np.ndarray, damping: float, factor: Floats, out: Floats
) -> None:
    """Cholesky on the loose parameters; `factor` has the reciprocals on its diagonal."""
    for i in range(len(loose)):
        for j in range(i):
            factor[i, j] = (gram[loose[i], loose[j]] - _dot(factor[i], factor[j], j)) * factor[j, j]
        diagonal = gram[loose[i], loose[i]]
        pivot = max(diagonal - _dot(factor[i], factor[i], i), 1e-14 * diagonal) + damping
        factor[i, i] = 1 / np.sqrt(pivot)
        out[i] = (-gradient[loose[i]] - _dot(factor[i], out, i)) * factor[i, i]
    for i in range(len(loose) - 1, -1, -1):
        out[i] *= factor[i, i]
        for j in range(i):
            out[j] -= factor[i, j] * out[i]
