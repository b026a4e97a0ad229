"""A measured input as a smooth function of time.

The curve is the monotone cubic of Fritsch and Butland (1984), as SciPy's PCHIP has it. Between two
measurements it stays between their values, so it has no peak and no negative value of its own.
"""

import math
from collections import defaultdict
from dataclasses import replace
from statistics import fmean

from toposieve.errors import Faults, InputError
from toposieve.problem.expression import TIME, Expr, add, mul, number, where
from toposieve.problem.protocol import Protocol, Reading


def with_input(name: str, protocols: list[Protocol], readings: list[Reading]) -> list[Protocol]:
    """`readings` are those of the input, and their labels are the protocols' names."""
    if not readings:
        raise InputError(f"--input: the data have no measurements of '{name}'")
    by_condition, faults = defaultdict(list), Faults()
    for each in readings:
        by_condition[each.label].append(each)
        if each.censoring or each.time == math.inf:
            faults.add(each.place, f"the input {name} needs a plain value at a finite time")
    for protocol in protocols:
        own = by_condition[protocol.name]
        is_set = name in protocol.settings or name in protocol.changes
        if not protocol.is_rest and is_set == bool(own):
            cause = "both sets and measures" if own else "has no measurement of"
            faults.add("--input", f"the condition '{protocol.name}' {cause} {name}")
        if len({each.gel for each in own if each.is_arbitrary}) > 1:
            cause = "is on several gels, whose scales differ; give one course, from one gel"
            faults.add(own[-1].place, f"the input {name} {cause}")
    faults.raise_any()
    return [
        replace(x, changes={**x.changes, name: _course(own)})
        if (own := by_condition[x.name])
        else x
        for x in protocols
    ]


def _course(readings: list[Reading]) -> Expr:
    """Replicates are averaged. Before the first time and after the last, the value holds."""
    from scipy.interpolate import PchipInterpolator

    by_time = defaultdict(list)
    for each in readings:
        by_time[each.time].append(each.value)
    times = sorted(by_time)
    values = [fmean(by_time[time]) for time in times]
    if len(times) == 1:
        return number(values[0])
    slopes = PchipInterpolator(times, values)(times, 1).tolist()
    pieces = [
        _cubic(times[i : i + 2], values[i : i + 2], slopes[i : i + 2])
        for i in range(len(times) - 1)
    ]
    if times[0] > 0:
        return _joined([number(values[0]), *pieces, number(values[-1])], times)
    return _joined([*pieces, number(values[-1])], times[1:])


def _cubic(times: list[float], values: list[float], slopes: list[float]) -> Expr:
    """In Bernstein's form, whose terms have the sign of the data even after rounding."""
    if values[0] == values[1]:
        return number(values[0])
    width, since, until = times[1] - times[0], TIME - times[0], times[1] - TIME
    inner = (values[0] + slopes[0] * width / 3, values[1] - slopes[1] * width / 3)
    second, third = (min(max(each, min(values)), max(values)) for each in inner)
    weights = (values[0], 3 * second, 3 * third, values[1])
    return add(
        *(mul(x / width**3, *[since] * k, *[until] * (3 - k)) for k, x in enumerate(weights))
    )


def _joined(pieces: list[Expr], borders: list[float]) -> Expr:
    """By halves, so that a long recording does not nest deeply."""
    if not borders:
        return pieces[0]
    half = len(borders) // 2
    before, after = (
        _joined(pieces[: half + 1], borders[:half]),
        _joined(pieces[half + 1 :], borders[half + 1 :]),
    )
    return where(borders[half] > TIME, before, after)
