"""PEtab's parameter table, with its scales and priors."""

import math
from contextlib import suppress
from typing import Any

from toposieve.errors import InputError
from toposieve.formats.petab import cells
from toposieve.formats.tables import Row
from toposieve.problem.study import Parameter, Prior, Scale

SCALES = {"lin": "lin", "log": "log", "log10": "log10"}
_ESTIMATE = {"1": True, "0": False, "true": True, "false": False}
_ONE_ARGUMENT = ("chisquare", "exponential", "rayleigh")
_PRIOR_COLUMNS = {
    1: ("objectivePriorType", "objectivePriorParameters"),
    2: ("priorDistribution", "priorParameters"),
}
# Each version's names for priors, as (family, scale). None stands for the parameter's own scale.
_PRIORS: dict[int, dict[str, tuple[Any, Scale | None]]] = {
    1: {
        "": ("uniform", None),
        **{x: (x, "lin") for x in ("uniform", "normal", "laplace")},
        **{f"log{x.title()}": (x, "log") for x in ("normal", "laplace")},
        **{f"parameterScale{x.title()}": (x, None) for x in ("uniform", "normal", "laplace")},
    },
    2: {
        "": ("uniform", "lin"),
        **{x: (x, "lin") for x in ("uniform", "normal", "laplace", "cauchy", "gamma")},
        **{x: (x, "lin") for x in _ONE_ARGUMENT},
        **{f"log-{x}": (x, "log") for x in ("uniform", "normal", "laplace")},
    },
}


def read_parameter(row: Row, version: int) -> Parameter:
    name, nominal = row.text("parameterId"), row.number("nominalValue", math.nan)
    flag = row.table.to_number(row.text("estimate"))
    estimated = bool(flag) if flag in (0, 1) else cells.choice(row, "estimate", _ESTIMATE)
    if estimated:
        lower, upper = row.number("lowerBound"), row.number("upperBound")
    else:
        lower, upper = row.number("lowerBound", -math.inf), row.number("upperBound", math.inf)
    if version == 1:
        scale = cells.choice(row, "parameterScale", SCALES if estimated else {"": "lin", **SCALES})
    else:
        scale = "log10" if lower > 0 else "lin"
    if not estimated:
        if math.isnan(nominal):
            raise InputError(f"{row.place}: '{name}' is not estimated, so it needs a nominalValue")
        with suppress(InputError):  # the prior matters only if a model space estimates it after all
            if math.isfinite(upper - lower):
                prior = _prior(row, version, scale, (lower, upper))
                return Parameter(name, nominal, lower, upper, scale, False, prior)
        return Parameter(name, nominal, lower, upper, scale)
    if lower > upper:
        raise InputError(f"{row.place}: lowerBound {lower:g} is above upperBound {upper:g}")
    may_be_zero = lower == 0 and cells.text(row, "initializationPriorType")
    if scale != "lin" and lower <= 0 and not may_be_zero:
        raise InputError(f"{row.place}: on {scale} scale, lowerBound must be positive")
    prior = _prior(row, version, scale, (lower, upper))
    return Parameter(name, nominal, lower, upper, scale, True, prior)


def _prior(row: Row, version: int, own_scale: Scale, bounds: tuple[float, float]) -> Prior | None:
    kind, column = _PRIOR_COLUMNS[version]
    family, scale = cells.choice(row, kind, _PRIORS[version])
    is_of_linear_value, scale = scale is not None, scale or own_scale
    arguments = _arguments(row, column)
    if family == "uniform" and not arguments:
        if scale == own_scale:
            return None
        arguments = bounds
    _check_arguments(row, column, family, arguments)
    if family == "uniform" and version == 2 and scale == "log":  # its limits are given unlogged
        if arguments[0] <= 0:
            raise InputError(f"{row.place}: a log-uniform prior needs positive limits")
        arguments = tuple(map(math.log, arguments))
    return Prior(family, arguments, scale, is_of_linear_value or scale == "lin")


def _arguments(row: Row, column: str) -> tuple[float, ...]:
    arguments = []
    for part in cells.parts(row, column):
        value = row.table.to_number(part)
        if value is None:
            raise InputError(f"{row.place}: in {column}, '{part}' is not a number")
        arguments.append(value)
    return tuple(arguments)


def _check_arguments(row: Row, column: str, family: str, arguments: tuple[float, ...]) -> None:
    count = 1 if family in _ONE_ARGUMENT else 2
    if len(arguments) != count:
        cause = f"takes {count} number(s), separated by ';'"
    elif family == "uniform":
        cause = "needs its lower limit first" if arguments[0] > arguments[1] else ""
    else:
        positive = arguments if family == "gamma" else arguments[-1:]
        cause = "needs a positive scale or shape" if min(positive) <= 0 else ""
    if cause:
        raise InputError(f"{row.place}: in {column}, a {family} prior {cause}")
