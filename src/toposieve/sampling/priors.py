"""The priors of the estimated parameters, as densities in the unit cube of their box."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from toposieve.errors import Faults, InputError
from toposieve.problem.box import Box
from toposieve.problem.evaluator import Floats
from toposieve.problem.study import Parameter, Prior, Scale

_TAIL = 1e-9  # the mass cut off where a proper prior has no bound
_LOG_OF_BASE = {"lin": 0.0, "log": 1.0, "log10": np.log(10)}


class Priors:
    """`parameters` are estimated and `bounded`. Arrays have a column for each."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.box = Box.of(parameters)
        alike = defaultdict(list)
        for column, each in enumerate(parameters):
            prior = each.prior
            if prior and not (prior.family == "uniform" and _is_log(prior) == _is_log(each)):
                alike[prior.family, prior.scale].append(column)
        self._families = [_Family([parameters[c] for c in each], each) for each in alike.values()]
        low, high = self.quantiles(np.repeat([[0.05], [0.95]], len(parameters), axis=1))
        self.spread = (high - low) / (0.9 * np.sqrt(12))  # the standard deviation, if uniform

    def log_density(self, unit: Floats) -> Floats:
        """By parameter; -inf outside the cube."""
        log_density = np.where((unit >= 0) & (unit <= 1), 0, -np.inf)
        for family in self._families:
            log_density[:, family.columns] += family.log_density(unit[:, family.columns])
        return log_density

    def quantiles(self, levels: Floats) -> Floats:
        unit = levels.copy()
        for family in self._families:
            unit[:, family.columns] = family.quantiles(levels[:, family.columns])
        return unit

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return self.quantiles(rng.random((count, len(self.spread))))


class _Family:
    """Parameters whose priors differ only in their arguments."""

    def __init__(self, parameters: Sequence[Parameter], columns: list[int]) -> None:
        priors = [each.prior for each in parameters if each.prior]
        self.columns, self._box, self._scale = columns, Box.of(parameters), priors[0].scale
        self._ends = _on_scale(np.stack([self._box.lower, self._box.upper]), self._scale)
        self._law = _law(priors)
        if self._law:
            self._ends = self._law.cdf(self._ends)
        self._log_constant = np.log(self._box.widths / (self._ends[1] - self._ends[0]))

    def log_density(self, unit: Floats) -> Floats:
        values = self._box.from_unit(np.clip(unit, 1e-15, 1))
        log_density = self._log_constant + np.log(np.where(self._box.logarithmic, values, 1))
        if self._scale != "lin":
            log_density -= np.log(values * _LOG_OF_BASE[self._scale])
        return log_density + (self._law.logpdf(_on_scale(values, self._scale)) if self._law else 0)

    def quantiles(self, levels: Floats) -> Floats:
        levels = self._ends[0] + levels * (self._ends[1] - self._ends[0])
        scaled = self._law.ppf(levels) if self._law else levels
        return self._box.to_unit(_off_scale(scaled, self._scale))


def bounded(parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """The parameters, with finite bounds that enclose their priors. Refuses an improper prior."""
    faults, result = Faults(), []
    for each in parameters:
        with faults.at(f"parameter '{each.id}'"):
            result.append(_bounded(each) if each.estimated and each.upper > each.lower else each)
    faults.raise_any()
    return tuple(result)


def _bounded(parameter: Parameter) -> Parameter:
    lower, upper = parameter.lower, parameter.upper
    prior = parameter.prior or Prior("uniform", (-np.inf, np.inf), parameter.scale)
    law = _law([prior])
    ends = _on_scale(np.array([lower, upper]), prior.scale)
    if law:
        low, high = law.cdf(ends)
        if not high > low:
            raise InputError(f"its {prior.family} prior has no mass within its bounds")
        tails = law.ppf(low + (high - low) * np.array([_TAIL, 1 - _TAIL]))
        reach = np.where(np.isfinite(ends), np.ravel(law.support()), tails)
    else:
        reach = np.array(prior.arguments)
    if not np.isfinite(np.clip(ends, *reach)).all():
        raise InputError(
            f"its prior is flat and unbounded on {prior.scale} scale, so the evidence is "
            "undefined: give it bounds or a proper prior, or rank by aic or bic"
        )
    low, high = _off_scale(reach, prior.scale).tolist()
    lower, upper = max(lower, low), min(upper, high)
    if not upper > lower:
        raise InputError("its prior has no mass within its bounds")
    scale = prior.scale if _is_log(prior) else parameter.scale
    return replace(parameter, lower=lower, upper=upper, scale=scale)


def narrower(parameters: Sequence[Parameter], centre: Floats) -> tuple[Parameter, ...]:
    """Bounds half as wide, moved halfway towards the vector `centre`, which thus stays inside."""
    box = Box.of(parameters)
    half = box.to_unit(centre) / 2
    return _with_bounds(parameters, box.from_unit(half), box.from_unit(half + 0.5))


def wider(parameters: Sequence[Parameter]) -> tuple[Parameter, ...]:
    """Bounds twice as wide on each parameter's scale. What had one sign keeps it."""
    box = Box.of(parameters)
    lower, upper, half = box.lower - box.widths / 2, box.upper + box.widths / 2, box.widths / 2
    shift = np.where(box.lower >= 0, np.maximum(-lower, 0), 0)
    shift -= np.where(box.upper <= 0, np.maximum(upper, 0), 0)
    factor = np.exp(np.where(box.logarithmic, half, 0))
    lower = np.where(box.logarithmic, box.lower / factor, lower + shift)
    upper = np.where(box.logarithmic, box.upper * factor, upper + shift)
    # Flat on linear scale though searched on log scale: there the width is the linear one.
    is_linear = [
        bool(p.prior and p.prior.family == "uniform" and not _is_log(p.prior)) for p in parameters
    ]
    upper = np.where(is_linear & box.logarithmic, 2 * box.upper - box.lower, upper)
    return _with_bounds(parameters, lower, upper)


def _with_bounds(
    parameters: Sequence[Parameter], lower: Floats, upper: Floats
) -> tuple[Parameter, ...]:
    def moved(each: Parameter, low: float, high: float) -> Parameter:
        prior = each.prior
        if prior and prior.family == "uniform":
            low = low if low > 0 or not _is_log(prior) else each.lower
            prior = replace(prior, arguments=(-np.inf, np.inf))
        return replace(each, lower=low, upper=high, prior=prior) if each.estimated else each

    return bounded(list(map(moved, parameters, lower.tolist(), upper.tolist())))


def _law(priors: Sequence[Prior]) -> Any:
    """The SciPy distribution of priors of one family; None if they are uniform."""
    if priors[0].family == "uniform":
        return None
    from scipy import stats

    first, *rest = np.array([each.arguments for each in priors]).T
    return {
        "normal": lambda: stats.norm(first, *rest),
        "laplace": lambda: stats.laplace(first, *rest),
        "cauchy": lambda: stats.cauchy(first, *rest),
        "chisquare": lambda: stats.chi2(first),
        "exponential": lambda: stats.expon(0, first),
        "gamma": lambda: stats.gamma(first, 0, *rest),
        "rayleigh": lambda: stats.rayleigh(0, first),
    }[priors[0].family]()


def _is_log(thing: Prior | Parameter) -> bool:
    return thing.scale != "lin" and (isinstance(thing, Prior) or thing.lower > 0)


def _on_scale(values: Floats, scale: Scale) -> Floats:
    with np.errstate(divide="ignore"):
        return values if scale == "lin" else np.log(np.maximum(values, 0)) / _LOG_OF_BASE[scale]


def _off_scale(scaled: Floats, scale: Scale) -> Floats:
    with np.errstate(over="ignore"):
        return scaled if scale == "lin" else np.exp(scaled * _LOG_OF_BASE[scale])
