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
            np.empty((count, terms)),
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
            for other in range(count):
                product = dot(column, jacobian[other], size)
                hessian[index, columns[other]] += product
                hessian[columns[other], index] += product
            columns[count] = index
            count += 1


@compiled_part
def _copy(source: Floats, target: Floats) -> None:
    # Loading all before storing any lets the compiler move them as one vector.
    a, b, c, d = source[0], source[1], source[2], source[3]
    e, f, g, h = source[4], source[5], source[6], source[7]
    target[0], target[1], target[2], target[3] = a, b, c, d
    target[4], target[5], target[6], target[7] = e, f, g, h
