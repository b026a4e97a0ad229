"""Derivatives of the signals: differences between solves that take the very same steps.

Parameters that reach no measurement together are nudged in one solve, and that solve leaves out
the experiments that none of them reaches.
"""

import numpy as np
from numpy.typing import NDArray

from toposieve.compiling import compiled
from toposieve.engine import tables
from toposieve.engine.observation_model import ObservationTables
from toposieve.engine.signals import CompiledSignals
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Floats, Mask, Rows

_NUDGE = 1e-6  # relative; small enough that the steps rarely change
# If they do, the other direction will not be over the edge of a rung. On the very edge, as round
# values can be, a nudge is taken that is large enough for other steps not to matter.
_RETRIES = (-1.0, 1e4)


def differentiate_signals(
    signals: CompiledSignals,
    box: Box,
    values: Floats,
    free: Mask,
    rtol: float,
    step_share: float,
    out: Floats,
    places: Rows,
) -> NDArray[np.int64]:
    """Fills out[places], as (rows, colours, columns), by unit coordinates; 0 where a solve fails.

    Returns the number of solves for each row.
    """
    model, count = signals.model, len(values)
    rows, colours = np.nonzero(free @ signals.palette)
    size = abs(values)
    near_zero = np.clip(10 * size, 1e-6 * box.widths, 1e-2 * box.widths)
    scale = np.where(box.logarithmic, values, np.maximum(size, near_zero))
    shifts = np.where(free, _NUDGE * scale, 0)
    nudged = signals.palette.T[colours]

    vectors = np.concatenate([values, values[rows] + nudged * shifts[rows]])
    wanted = signals.segments[np.concatenate([np.full(count, -1), colours])]
    results, solved = signals.solve(vectors, rtol, step_share, wanted)
    base = np.where(
        results[:count, [tables.STATUS]], np.nan, results[:count, tables.FINGERPRINTS :]
    )

    def is_in_step(results: Floats, which: Rows | slice) -> Mask:
        differs = results[:, tables.FINGERPRINTS :] != base[rows[which]]
        return ~(differs & wanted[count:][which]).any(axis=1) & (results[:, tables.STATUS] == 0)

    factors = is_in_step(results[count:], slice(None)).astype(float)
    for factor in _RETRIES if not factors.all() else ():
        if len(again := np.flatnonzero((factors == 0) & (results[rows, tables.STATUS] == 0))):
            vectors = values[rows[again]] + factor * nudged[again] * shifts[rows[again]]
            redone, solved[count + again] = signals.solve(
                vectors, rtol, step_share, wanted[count + again]
            )
            usable = is_in_step(redone, again) if factor < 0 else redone[:, tables.STATUS] == 0
            factors[again] = factor * usable

    sources = np.zeros((count, signals.palette.shape[1]), np.int64)
    sources[rows, colours] = np.where(factors, count + np.arange(len(rows)), 0)
    with np.errstate(all="ignore"):
        per_unit = np.where(free, box.per_unit(values) / shifts, 0)
    _differences(model.tables, solved, sources, factors, per_unit, out, places)
    return 1 + np.bincount(rows, minlength=count)


@compiled(ObservationTables)
def _differences(
    model: ObservationTables,
    solved: Floats,
    sources: NDArray[np.int64],
    factors: Floats,
    per_unit: Floats,
    out: Floats,
    places: Rows,
) -> None:
    for row in range(len(places)):
        for block in model.blocks:
            for index in model.indices[block.first_parameter + block.parameters :][: block.dynamic]:
                colour, length = model.colours[index], block.size * block.signals
                source, target = (
                    sources[row, colour],
                    out[places[row], colour, block.first_signal :],
                )
                if source and per_unit[row, index]:
                    scale = per_unit[row, index] / factors[source - len(places)]
                    moved, base = (
                        solved[source, block.first_signal :],
                        solved[row, block.first_signal :],
                    )
                    for k in range(length):
                        target[k] = (moved[k] - base[k]) * scale
                else:
                    for k in range(length):
                        target[k] = 0
