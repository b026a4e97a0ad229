"""The tables that tell the driver what to do for each parameter vector."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FRESH, FROM_SAVED, ONWARDS = range(3)
# In place of an atol. Both follow the size of the solution; the second takes no shortcuts.
AUTOMATIC, THOROUGH = -1, -2
NEXT_TO_NOTHING = 1e-100  # on a log scale, stands for 0, which is below any detection limit
AGAIN = -1  # as a status, a step asks for its experiment to be solved in more depth

# One period of one experiment. A lane goes through all of them in turn.
SEGMENT = np.dtype(
    [
        ("begin", "f8"),
        ("end", "f8"),  # inf: until steady
        ("origin", "i4"),  # FRESH, FROM_SAVED or ONWARDS
        ("saves", "i4"),  # its end state, for the experiments that share it
        ("first_change", "i4"),
        ("end_change", "i4"),
        ("first_point", "i4"),
        ("end_point", "i4"),
    ],
    align=True,
)
# In these, a source of -1 stands for the number beside it. Unsigned indices are quicker in Numba.
CHANGE = np.dtype([("target", "i4"), ("source", "i4"), ("value", "f8")], align=True)
POINT = np.dtype(
    [
        ("time", "f8"),
        ("kernel", "i4"),
        ("first_record", "u4"),
        ("end_record", "u4"),
        ("column", "u4"),
    ],
    align=True,
)
RECORD = np.dtype(
    [
        ("column", "u4"),  # counted from its point's
        ("source", "u4"),
        ("sigma_source", "i4"),
        ("is_laplace", "i2"),
        ("sigma_varies", "i2"),  # with the state, so that its log is not in the base cost
        ("side", "i2"),  # see `Measurement.side`
        ("is_tail", "i2"),  # censored, and scored by its probability rather than by its misfit
        ("sigma", "f8"),
        ("log_factor", "f8"),  # 0 on linear scale
        ("measured", "f8"),  # on the noise's scale
    ],
    align=True,
)
# The columns of a row of results, and the layers of its details. From FINGERPRINTS on there may
# be a column for each segment: NaN asks to leave it out, and otherwise it gets its fingerprint.
COST, CHI2, STATUS, STEPS, FINGERPRINTS = range(5)
SIMULATIONS, SIGMAS, RESIDUALS = range(3)


class Plan(NamedTuple):
    segments: NDArray
    changes: NDArray
    points: NDArray
    records: NDArray
    inputs: int
    first_state: int
    state_size: int
    first_flag: int
    flag_count: int
    is_scored: bool
    patience: float = math.inf  # for a steady state
    refill: float = 1.0  # the share of the step limit that each output gives back


class Batch(NamedTuple):
    values: NDArray  # (rows, inputs)
    limits: NDArray
    results: NDArray  # (rows, columns)
    details: NDArray  # (layers, rows, columns), with as many layers as are wanted
    rtol: float
    atol: float
    most_steps: float  # between two outputs
