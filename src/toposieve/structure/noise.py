"""What is known about the noise before anything is fitted."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from toposieve.problem.equations import Equations
from toposieve.problem.expression import Expr, evaluate, symbol, symbols_in
from toposieve.problem.study import Measurement, Study


@dataclass(frozen=True)
class Noise:
    is_estimated: bool
    sigmas: tuple[float, ...] | None  # if each is the same number for every parameter vector


def noise_of(study: Study, switchable: Collection[str] = ()) -> Noise:
    """Noise is estimated if it has a parameter that does not also scale the signal."""
    equations = Equations(study.network)
    estimated = {each.id for each in study.parameters if each.estimated}
    periods = [period for experiment in study.experiments for period in experiment.periods]
    changes: dict[str, list[Expr]] = {}
    for period in periods:
        for name, value in period.changes.items():
            changes.setdefault(name, []).append(value)
    nominal = {each.id: each.nominal for each in study.parameters}

    def sources(formula: Expr) -> set[str]:
        """The names that a formula draws on, looking through constants but not through states."""
        found, pending = set[str](), symbols_in(equations.inline(formula))
        while pending:
            if (name := pending.pop()) not in found:
                found.add(name)
                if name not in equations.derivatives and name not in nominal:
                    origins = [
                        study.network.initial.get(name, symbol(name)),
                        *changes.get(name, ()),
                    ]
                    pending += symbols_in(*map(equations.inline, origins))
        return found

    pairs = {(each.noise, each.formula) for each in study.measurements if each.noise.op != "number"}
    is_estimated = any((sources(noise) - sources(signal)) & estimated for noise, signal in pairs)
    fixed = {n: v for n, v in nominal.items() if n not in estimated and n not in switchable}
    levels = {each.noise for each in study.measurements}
    if not set(symbols_in(*levels)) <= fixed.keys():
        return Noise(is_estimated, None)
    sigma = {level: float(evaluate(level, fixed)) for level in levels}
    return Noise(False, tuple(sigma[each.noise] for each in study.measurements))


def normalising_term(data: Measurement) -> float:
    """A measurement's negative log-likelihood at a perfect fit, less log σ."""
    if data.side:  # a probability, not a density, so there is no log σ either
        return 0.0
    width = math.log(2) if data.distribution == "laplace" else math.log(2 * math.pi) / 2
    return width + log_stretch(data)


def log_stretch(data: Measurement) -> float:
    """On a log scale the density is still that of the untransformed measurement."""
    if data.side:
        return 0.0
    return math.log({"lin": 1, "log": data.value, "log10": data.value * math.log(10)}[data.scale])
