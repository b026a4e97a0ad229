"""Which parameters to estimate, and between which bounds, when only the model says anything."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping

from toposieve.drafting.roles import Usage
from toposieve.drafting.wording import listed
from toposieve.problem.study import Parameter

_EXPONENT_SPAN = 4.0
_EXTRA_SPAN = 10.0  # where the model gives no value to go by


def around(name: str, value: float, span: float) -> Parameter:
    lower, upper = sorted(float(f"{each:.12g}") for each in (value / span, value * span))
    return Parameter(name, value, lower, upper, "log10" if value > 0 else "lin", estimated=True)


def guess_parameters(
    values: Mapping[str, float], usage: Usage, doubted: Collection[str], span: float
) -> tuple[list[Parameter], list[str]]:
    """The estimated ones among `values`, and what was assumed about each."""
    exponents, in_tests = usage.exponents(), usage.only_in_tests()
    groups: dict[str, list[str]] = defaultdict(list)
    parameters = []
    for name, value in values.items():
        guess = None
        if name not in usage.users:
            text = "Left out, as nothing depends on them"
        elif math.isnan(value) or (value == 0 and name in doubted):
            wide = _EXPONENT_SPAN if name in exponents else span * _EXTRA_SPAN
            guess = around(name, 1.0, wide)
            text = f"Estimated from {1 / wide:g} to {wide:g} on a log scale, for want of a value"
        elif value == 0 or math.isinf(value):
            text = f"Fixed, as the model has them at {value:g}"
        elif name in in_tests and name not in doubted:
            text = "Fixed, as they only mark a time or a threshold"
        else:
            factor = min(span, _EXPONENT_SPAN) if name in exponents else span
            guess = around(name, value, factor)
            scale = "log" if value > 0 else "linear"
            text = f"Estimated within {factor:g}-fold of the model's value, on a {scale} scale"
        groups[text].append(name)
        parameters += [guess] if guess else []
    return parameters, [f"{text}: {listed(names)}." for text, names in groups.items()]
