"""From invariants and data to a verdict: the default test, and the published one."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import chdtrc, chdtri, fdtrc

from toposieve.problem.evaluator import Floats
from toposieve.problem.steady_states import SteadyStates
from toposieve.screening.misfit import Misfit, Point
from toposieve.screening.result import NO_INVARIANT, NOT_REJECTED, REJECTED
from toposieve.screening.smooth_test import ChiSquare, smooth_tests, strength
from toposieve.structure.invariants.derivation import Derivation
from toposieve.structure.invariants.invariant import Invariant

# Smooth tests need twice as many rows as unknowns, so a fit takes up about half of the true misfit
# at most. A local minimum with more than this many times the least misfit is not the truth.
_PLAUSIBLE = 3.0
# Where the rows nearly obey a second relation, the surface can turn about them at little cost. The
# best fit then follows the noise, and the truth is among those within so many standard deviations.
_NEARLY_BEST = 3.0
_ALIKE = 10.0  # in χ², between two fits' residuals: about the least pattern that fails a test


@dataclass(frozen=True)
class RejectionRule:
    same_units: bool = False
    alpha: float = 0.05
    margin: float = 0.1  # the stated noise may fall short of the true noise by this share of it


class Verdict(NamedTuple):
    verdict: str = NO_INVARIANT
    p: float = math.nan
    noise_limit: float = math.nan  # rejected if and only if the noise level is below this
    statistic: float = math.nan
    rows: int = 0
    invariants: int = 0
    decisive: Invariant | None = None  # the one that fits worst


class Case(NamedTuple):
    """An invariant with its own columns, in the rows in which they were measured."""

    invariant: Invariant
    data: SteadyStates


def usable(derivation: Derivation, data: SteadyStates) -> Iterator[Case]:
    for each in derivation.invariants:
        if (rows := data.has([*derivation.needed, *each.observables])).any():
            yield Case(each, data.rows(rows).columns(each.observables))


class _Fit:
    """One invariant's misfit and its smooth tests, each the least found so far."""

    def __init__(self, case: Case, same_units: bool) -> None:
        self.case, self.rows = case, len(case.data.values)
        self._problem = Misfit(case.invariant, case.data, same_units)
        self._descents, self.is_final = self._problem.descents(), False
        self.misfit, self._tried = math.inf, list[tuple[Point, list[ChiSquare]]]()
        self.improve()

    def improve(self) -> None:
        """Descend from one more start."""
        path, is_first = next(self._descents, None), not self._tried
        if path is None:
            self.is_final = True
            return
        end = min(path, key=lambda each: each.misfit)
        self.misfit = min(self.misfit, end.misfit)
        if not any(math.isclose(end.misfit, x.misfit, rel_tol=1e-3) for x, _ in self._tried):
            self._try(end)
        variance = self.misfit / self.rows
        leeway = _NEARLY_BEST * math.sqrt(2 * self.rows) * variance
        # Following the noise leaves no larger a pattern than it saves.
        if is_first or any(x.statistic > x.freedom * variance + leeway for x in self.smooth):
            return
        for each in (x for x in path if x.misfit < self.misfit + leeway):
            if all(_distance(each, other) > _ALIKE * variance for other, _ in self._tried):
                self._try(each)

    def _try(self, point: Point) -> None:
        if point.misfit <= _PLAUSIBLE * self.misfit:
            self._tried.append((point, smooth_tests(self._problem, point.b, point.misfit)))

    @property
    def smooth(self) -> list[ChiSquare]:
        """Those of the most favourable fit that could be the true one."""
        found = [tests for x, tests in self._tried if x.misfit <= _PLAUSIBLE * self.misfit]
        return min(found, key=strength, default=[])


def _distance(one: Point, other: Point) -> float:
    """Squared, between their residuals, whose sign says nothing."""
    return one.misfit + other.misfit - 2 * abs(float(one.residuals @ other.residuals))


class _Family:
    """All tests of one model, joined by the rule of Simes (1986).

    Each invariant has an equal share of the level, and so has the sum of their smooth tests.
    The rule rejects if tests whose shares add up to s all fail at s times the level. So tests
    that fail together, as those of related invariants do, cost each other nothing.
    """

    def __init__(self, fits: list[_Fit], variance_freedom: float) -> None:
        smooth = {each: each.smooth for each in fits}
        groups = [([fit], [ChiSquare(fit.misfit, fit.rows), *smooth[fit]]) for fit in fits]
        if len(summed := [each for each in fits if smooth[each]]) > (overlap := _overlap(summed)):
            rungs = zip(*(smooth[each] for each in summed), strict=False)
            groups.append((summed, [ChiSquare(*np.sum(x, axis=0) / overlap) for x in rungs]))
        self._fits = [own for own, tests in groups for _ in tests]
        self._statistics, self._freedoms = np.concatenate([tests for _, tests in groups]).T
        sizes = [len(tests) for _, tests in groups]
        self._shares = 1 / np.repeat(sizes, sizes) / len(groups)
        self._variance_freedom = variance_freedom

    def at(self, level: float) -> tuple[float, list[_Fit]]:
        """p at this noise level, and the fits that it rests on, the worst first."""
        values = self._statistics / level**2
        tails = _tail(self._freedoms, self._variance_freedom, values)
        order = np.lexsort((-values / self._freedoms, tails))
        adjusted = tails[order] / np.cumsum(self._shares[order])
        deciding = [fit for index in order[: adjusted.argmin() + 1] for fit in self._fits[index]]
        return min(float(adjusted.min()), 1.0), deciding

    def limit(self, alpha: float) -> float:
        """The noise level at which p is `alpha`."""
        scale = math.sqrt((self._statistics / self._freedoms).max())
        if scale in (0, math.inf):
            return scale
        return scale * math.exp(brentq(lambda x: self.at(scale * math.exp(x))[0] - alpha, -99, 99))


def _tail(count: Floats, freedom: float, value: Floats) -> Floats:
    """Of χ² with `count`, over a variance that was estimated with `freedom`."""
    return chdtrc(count, value) if freedom == math.inf else fdtrc(count, freedom, value / count)


def _overlap(fits: list[_Fit]) -> int:
    """The most invariants that share a column, and so can take up one and the same noise."""
    counts = Counter(name for each in fits for name in each.case.invariant.observables)
    return max(counts.values(), default=0)


def cone_test(
    derivation: Derivation, data: SteadyStates, rule: RejectionRule, *, verdict_only: bool = False
) -> Verdict:
    """Test the misfits and the smooth patterns of all invariants jointly.

    Whatever a rejection or the noise limit rests on is searched to the end. With `verdict_only`
    there is no limit, and a p above the level may be too low.
    """
    cases = _informative(list(usable(derivation, data)), rule.same_units)
    if not (fits := [_Fit(each, rule.same_units) for each in cases]):
        return Verdict()
    while True:
        family, limit = _Family(fits, data.freedom), math.nan
        p, worst = family.at(data.level / (1 - rule.margin))
        deciding = worst if p < rule.alpha else []
        if not verdict_only and 0 < (limit := family.limit(rule.alpha)) < math.inf:
            deciding = deciding + family.at(limit)[1]
        if not (unfinished := dict.fromkeys(x for x in deciding if not x.is_final)):
            break
        for each in unfinished:
            each.improve()
    verdict, first = REJECTED if p < rule.alpha else NOT_REJECTED, worst[0]
    limit, statistic = limit * (1 - rule.margin), first.misfit / data.level**2
    return Verdict(verdict, p, limit, statistic, first.rows, len(fits), first.case.invariant)


def _informative(cases: list[Case], same_units: bool) -> list[Case]:
    """Leave out each invariant that fits whenever another does: it only weakens the correction."""
    kept: list[Case] = []
    cones: list[set[frozenset]] = []
    for case in sorted(cases, key=lambda each: len(each.invariant.sign_rays)):
        cone, mirrored = case.invariant.cones[same_units]
        if not any(other <= cone or other <= mirrored for other in cones):
            kept.append(case)
            cones.append(cone)
    return kept


def coplanarity_error(invariant: Invariant, rows: SteadyStates) -> float:
    """Δ of Harrington et al. 2012, eq. 9 to 12."""
    y = np.prod(rows.values[:, None, :] ** invariant.exponents, axis=2)
    effective = (y * (rows.errors @ invariant.exponents.T)).max(axis=1, keepdims=True)
    if not effective.all():
        return math.inf if y.shape[1] == 1 else 0.0
    if len(y) < y.shape[1]:
        return 0.0
    return float(np.linalg.svd(y / effective, compute_uv=False)[-1])


def paper_test(derivation: Derivation, data: SteadyStates, rule: RejectionRule) -> Verdict:
    """Reject if any invariant's Δ exceeds the χ quantile, as published."""
    verdicts = []
    for invariant, rows in usable(derivation, data):
        error, count = coplanarity_error(invariant, rows), len(rows.values)
        p = float(chdtrc(count, error**2))
        limit = data.level * error / math.sqrt(chdtri(count, rule.alpha))
        verdict = REJECTED if p < rule.alpha else NOT_REJECTED
        total = len(derivation.invariants)
        verdicts.append(Verdict(verdict, p, limit, error, count, total, invariant))
    return max(verdicts, key=lambda each: each.noise_limit, default=Verdict())
