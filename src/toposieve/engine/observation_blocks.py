"""Compiled loops over one block of terms: its cost, and its part of the gradient and Hessian."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toposieve.compiling import compiled_part, dot
from toposieve.engine.driver import call_kernel
from toposieve.engine.observation_model import (
    LONGEST_BLOCK,
    PACKET,
    ObservationModel,
    ObservationTables,
)
from toposieve.engine.solver import aligned_workspace
from toposieve.problem.evaluator import Floats, Mask


class BlockRoom(NamedTuple):
    """Scratch space for one thread."""

    workspace: Floats
    outputs: Floats  # see `Template.outputs`
    jacobian: Floats  # (columns, terms)
    columns: NDArray[np.int64]  # the parameter of each
    scales: Floats  # by parameter: the change in it for a unit step; 0 leaves it out

    @classmethod
    def of(cls, model: ObservationModel) -> "BlockRoom":
        count, terms = len(model.colours), LONGEST_BLOCK + PACKET
        return cls(
            aligned_workspace(model.slots, PACKET),
            np.zeros((model.outputs, terms)),
            np.zeros((count + 3, terms)),  # `_add_products` reads past the last
            np.zeros(count, np.int64),
            np.zeros(count),
        )


@compiled_part
def counts(model: ObservationTables, block: Any, has_prior: Mask) -> bool:
    return not block.is_prior or has_prior[model.indices[block.first_parameter]]


@compiled_part
def block_cost(
    model: ObservationTables,
    block: Any,
    signals: Floats,
    values: Floats,
    room: BlockRoom,
    derivatives: bool,
) -> float:
    """With `derivatives`, those of each term are left in `room.outputs`."""
    w, size = room.workspace, block.size
    first_direct = model.first_argument + block.signals
    first_constant = first_direct + block.parameters
    for k in range(block.parameters):
        value, slot = values[model.indices[block.first_parameter + k]], w[first_direct + k]
        for lane in range(PACKET):
            slot[lane] = value
    outputs = 3 + 2 * (block.signals + block.parameters) if derivatives else 1
    for first in range(0, size, PACKET):
        for k in range(block.signals):
            _copy(signals[block.first_signal + k * size + first :], w[model.first_argument + k])
        for k in range(block.constants):
            _copy(model.constants[block.first_constant + k * size + first :], w[first_constant + k])
        call_kernel(model.entry, block.kernel + (0 if derivatives else 1), w)
        for k in range(outputs):
            _copy(w[model.first_output + k], room.outputs[k, first:])
    cost, own = 0.0, room.outputs[0]
    for term in range(size):
        cost += own[term]
    return cost


@compiled_part
def add_block(
    model: ObservationTables,
    block: Any,
    sensitivities: Floats,
    room: BlockRoom,
    gradient: Floats,
    hessian: Floats,
) -> None:
    """Adds what `block_cost` left in the room. Dynamic parameters need `sensitivities`."""
    size, jacobian, columns = block.size, room.jacobian, room.columns
    for residual in range(2):
        count = 0
        is_solved = len(sensitivities) and (residual == 0 or block.noise_is_solved)
        for place in range(block.parameters + (block.dynamic if is_solved else 0)):
            index = model.indices[block.first_parameter + place]
            scale, column = room.scales[index], jacobian[count]
            if scale == 0:
                continue
            if place < block.parameters:
                derivative = room.outputs[3 + 2 * (block.signals + place) + residual]
                for term in range(size):
                    column[term] = derivative[term] * scale
            else:
                for term in range(size):
                    column[term] = 0
                for k in range(block.signals):
                    derivative = room.outputs[3 + 2 * k + residual]
                    inner = sensitivities[model.colours[index], block.first_signal + k * size :]
                    for term in range(size):
                        column[term] += derivative[term] * inner[term]
            length = dot(column, column, size)
            if not 0 < length < 1e150:  # also where a derivative is no number
                continue
            gradient[index] += dot(column, room.outputs[1 + residual], size)
            hessian[index, index] += length
            columns[count] = index
            count += 1
        _add_products(jacobian, columns, count, size, hessian)


@compiled_part
def _add_products(
    jacobian: Floats, columns: NDArray[np.int64], count: int, size: int, hessian: Floats
) -> None:
    """Of each two columns. Blocks are short, so eight sums share a loop and its loads."""
    for i in range(1, count, 2):
        u, v = jacobian[i], jacobian[i + 1]
        for j in range(0, i + 1, 4):
            a, b, c, d = jacobian[j], jacobian[j + 1], jacobian[j + 2], jacobian[j + 3]
            ua = ub = uc = ud = va = vb = vc = vd = 0.0
            for t in range(size):
                ua, ub, uc, ud = (
                    ua + u[t] * a[t],
                    ub + u[t] * b[t],
                    uc + u[t] * c[t],
                    ud + u[t] * d[t],
                )
                va, vb, vc, vd = (
                    va + v[t] * a[t],
                    vb + v[t] * b[t],
                    vc + v[t] * c[t],
                    vd + v[t] * d[t],
                )
            _add_four(hessian, columns, i, j, (ua, ub, uc, ud))
            if i + 1 < count:
                _add_four(hessian, columns, i + 1, j, (va, vb, vc, vd))


@compiled_part
def _add_four(
    hessian: Floats, columns: NDArray[np.int64], i: int, j: int, products: tuple[float, ...]
) -> None:
    """Only those left of the diagonal."""
    own = np.uint64(columns[i])  # unsigned, which spares a test for negative indices
    for k in range(4):
        if j + k < i:
            other = np.uint64(columns[j + k])
            hessian[own, other] += products[k]
            hessian[other, own] += products[k]


@compiled_part
def _copy(source: Floats, target: Floats) -> None:
    # Loading all before storing any lets the compiler move them as one vector.
    a, b, c, d = source[0], source[1], source[2], source[3]
    e, f, g, h = source[4], source[5], source[6], source[7]
    target[0], target[1], target[2], target[3] = a, b, c, d
    target[4], target[5], target[6], target[7] = e, f, g, h
