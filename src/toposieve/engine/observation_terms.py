"""Splits the objective into terms: each a small formula of solved signals and of parameters.

A signal is a largest part of a measurement's formula that holds no scale, offset or noise level.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from toposieve.engine.distributions import MISFIT, penalty
from toposieve.engine.elementary import absolute, maximum, sqrt
from toposieve.engine.tables import NEXT_TO_NOTHING
from toposieve.problem.calculus import gradients
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import ONE, ZERO, Expr, apply, symbol
from toposieve.problem.study import CENSORED_SIDES, Parameter, Scale, Study
from toposieve.structure.sparsity import Sparsity, members

LOG_FACTORS = {"lin": 0.0, "log": 1.0, "log10": 1 / math.log(10)}
_FLATTEST = 1e-30  # of curvatures, so that a slope can be divided by their root


def argument(kind: str, place: int) -> Expr:
    """A template's placeholder for a "signal", a "parameter" or a "constant"."""
    return symbol(f"@{kind}.{place}")


# Every template's first constants.
_CENTRE, _SHAPE = argument("constant", 0), argument("constant", 1)


@dataclass(frozen=True)
class Template:
    """The form that many terms share: a density of (`mean` on `scale` - centre) / `noise`."""

    mean: Expr
    noise: Expr
    scale: Scale
    distribution: str
    stretch: Expr  # its log joins the cost: σ, or the change of variables of a log-normal prior
    # Normal replicates can be one term, with their mean as centre and their scatter as shape.
    replicates: Expr = ONE

    def outputs(self, by: Sequence[Expr]) -> list[Expr]:
        """The cost and two residuals, then the derivatives of both by each of `by` in turn.

        Half their sum of squares has the cost's gradient, and stands in for its curvature.
        """
        factor = LOG_FACTORS[self.scale]
        is_floored = factor and self.distribution.startswith("left-censored")
        mean = maximum(self.mean, NEXT_TO_NOTHING) if is_floored else self.mean
        miss = (factor * apply("log", mean) if factor else mean) - _CENTRE
        r, log_stretch = miss / self.noise, apply("log", self.stretch)
        cost, slope, curvature = penalty(self.distribution, r, _SHAPE)
        count = self.replicates
        scatter = ZERO if count is ONE else _SHAPE / (self.noise * self.noise)
        first = sqrt(maximum(count * curvature, _FLATTEST)) if count * curvature is not ONE else ONE
        of_miss, of_r, of_stretch = gradients([miss, r, log_stretch], by)
        pull, bend = count - scatter, count * absolute(r * slope) * (self.stretch is self.noise)
        if self.stretch is self.noise and not of_miss.keys() & of_stretch.keys():
            # Mean and noise are fitted apart, as in Fisher scoring.
            of_r = {x: derivative / self.noise for x, derivative in of_miss.items()}
            pull -= count * r * slope
            bend *= 1 if self.distribution == "laplace" else 2
        second = sqrt(maximum(bend + 2 * scatter, _FLATTEST))
        rows = [(first * of_r.get(x, ZERO), second * of_stretch.get(x, ZERO)) for x in by]
        total = count * (cost + log_stretch) + scatter / 2
        return [total, count * slope / first, pull / second, *(x for pair in rows for x in pair)]


class Form(NamedTuple):
    """What the terms of one block have in common."""

    template: Template
    parameters: tuple[int, ...]  # that the template takes
    dynamic: int  # as bits: those that its signals depend on


class Term(NamedTuple):
    form: Form
    signals: tuple[Expr, ...]
    constants: tuple[float, ...]
    measurement: int  # -1 for a prior


def measurement_terms(study: Study, sparsity: Sparsity, misfit_only: bool) -> Iterator[Term]:
    direct = {symbol(study.parameters[i].id): i for i in members(sparsity.observational)}
    is_observational = Dependence(*direct)

    @cache
    def split(mean: Expr, noise: Expr, scale: Scale, distribution: str) -> tuple:
        parts = _Arguments(direct, is_observational)
        mean, noise = parts.template(mean), parts.template(noise)
        is_censored = distribution in CENSORED_SIDES
        distribution += MISFIT * (is_censored and misfit_only)
        stretch = ONE if misfit_only or is_censored else noise
        template = Template(mean, noise, scale, distribution, stretch)
        return template, tuple(parts.parameters), tuple(parts.signals), tuple(parts.constants)

    alike: dict[tuple, list[int]] = defaultdict(list)
    for index, data in enumerate(study.measurements):
        stands_alone = misfit_only or data.distribution != "normal"
        key = (
            data.experiment,
            data.time,
            sparsity.formulas[index],
            data.scale,
            stands_alone * (index + 1),
        )
        alike[key].append(index)
    has_replicates = len(alike) < len(study.measurements)
    for (*_, stands_alone), (index, *others) in alike.items():
        data = study.measurements[index]
        template, parameters, signals, constants = split(
            *sparsity.formulas[index], data.scale, data.distribution
        )
        values = [study.measurements[each].value for each in (index, *others)]
        if factor := LOG_FACTORS[data.scale]:
            values = [factor * math.log(each) for each in values]
        centre = sum(values) / len(values)
        constants = (centre, sum((each - centre) ** 2 for each in values), *constants)
        if has_replicates and not stands_alone:
            template = replace(template, replicates=argument("constant", len(constants)))
            constants = (*constants, float(len(values)))
        yield Term(Form(template, parameters, sparsity.dynamic[index]), signals, constants, index)


def prior_terms(parameters: Sequence[Parameter]) -> Iterator[Term]:
    value, width = argument("parameter", 0), argument("constant", 2)
    for index, each in enumerate(parameters):
        if not each.estimated or each.prior is None or each.prior.is_flat:
            continue
        prior, (first, last) = each.prior, (each.prior.arguments[0], each.prior.arguments[-1])
        family, constants = {
            "chisquare": ("gamma", (0.0, first / 2, 2.0)),
            "exponential": ("gamma", (0.0, 1.0, first)),
            "gamma": ("gamma", (0.0, first, last)),
            "rayleigh": ("rayleigh", (0.0, 0.0, first)),
            "uniform": ("uniform", (0.0, 0.0, 1.0)),
        }.get(prior.family, (prior.family, (first, 0.0, last)))
        stretch = value if prior.scale != "lin" and prior.is_of_linear_value else ONE
        template = Template(value, width, prior.scale, family, stretch)
        yield Term(Form(template, (index,), 0), (), constants, -1)


class _Arguments:
    """Gathers what a template's placeholders stand for."""

    def __init__(self, direct: Mapping[Expr, int], is_observational: Dependence) -> None:
        self._direct, self._is_observational = direct, is_observational
        self.signals: list[Expr] = []
        self.parameters: list[int] = []
        self.constants: list[float] = []

    def template(self, part: Expr) -> Expr:
        if part in self._direct:
            return argument("parameter", _place(self.parameters, self._direct[part]))
        if part.op == "number":
            self.constants.append(part.value)
            return argument("constant", 1 + len(self.constants))
        if not self._is_observational(part):
            return argument("signal", _place(self.signals, part))
        if part.op == "pow" and part.args[1].op == "number":
            return self.template(part.args[0]) ** part.args[1]
        parts = list(part.args)
        if part.op in ("add", "mul"):
            rest = [each for each in parts if not self._is_observational(each)]
            parts = [each for each in parts if self._is_observational(each)]
            parts += [apply(part.op, *rest)] if rest else []
        return apply(part.op, *map(self.template, parts))


def _place(items: list, item: object) -> int:
    if item not in items:
        items.append(item)
    return items.index(item)
