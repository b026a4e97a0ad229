"""From invariants and data to a verdict: the default test, and the published one."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, chdtri, fdtrc, fdtri

from toposieve.problem.steady_states import SteadyStates
from toposieve.screening.misfit import Misfit
from toposieve.screening.result import NO_INVARIANT, NOT_REJECTED, REJECTED
from toposieve.structure.invariants.derivation import Derivation
from toposieve.structure.invariants.invariant import Invariant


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


def usable(derivation: Derivation, data: SteadyStates) -> Iterator[tuple[Invariant, SteadyStates]]:
    """Each invariant with its own columns, and the rows in which they were measured."""
    for each in derivation.invariants:
        rows = data.having([*derivation.needed, *each.observables]).columns(each.observables)
        if len(rows.values):
            yield each, rows


def cone_test(
    derivation: Derivation, data: SteadyStates, rule: RejectionRule, *, verdict_only: bool = False
) -> Verdict:
    """Test the worst-fitting invariant, with Bonferroni's correction for their number.

    With `verdict_only`, a search ends once it cannot reject, which leaves p and the limit rough.
    """
    cases = _informative(list(usable(derivation, data)), rule.same_units)
    if not cases:
        return Verdict()
    misfits = [Misfit(invariant, rows, rule.same_units) for invariant, rows in cases]
    counts = np.array([len(rows.values) for _, rows in cases])
    leeway = (1 - rule.margin) ** -2
    critical = leeway * _quantile(counts, data.freedom, rule.alpha / len(cases))
    worst = data.level**2 if verdict_only else 0.0  # the square of the noise limit so far
    for misfit, limit in zip(misfits, critical, strict=True):
        misfit.lower(worst * limit, starts=1)
    for index in np.argsort(-_squared_limits(misfits, critical)):
        misfits[index].lower(worst * critical[index])
        worst = max(worst, misfits[index].best / critical[index])
    limits = np.sqrt(_squared_limits(misfits, critical))
    index = int(np.argmax(limits))
    statistic = misfits[index].best / data.level**2
    p = min(1.0, len(cases) * _tail(counts[index], data.freedom, statistic / leeway))
    verdict = REJECTED if p < rule.alpha else NOT_REJECTED
    return Verdict(verdict, p, limits[index], statistic, counts[index], len(cases), cases[index][0])


def _squared_limits(misfits: Sequence[Misfit], critical: np.ndarray) -> np.ndarray:
    return np.array([each.best for each in misfits]) / critical


def _quantile(rows: np.ndarray, freedom: float, alpha: float) -> np.ndarray:
    return chdtri(rows, alpha) if freedom == math.inf else rows * fdtri(rows, freedom, 1 - alpha)


def _tail(rows: int, freedom: float, value: float) -> float:
    return float(chdtrc(rows, value) if freedom == math.inf else fdtrc(rows, freedom, value / rows))


def _informative(
    cases: list[tuple[Invariant, SteadyStates]], same_units: bool
) -> list[tuple[Invariant, SteadyStates]]:
    """Leave out each invariant that fits whenever another does: it only weakens the correction."""
    kept: list[tuple[Invariant, SteadyStates]] = []
    cones: list[set[frozenset]] = []
    for case in sorted(cases, key=lambda each: len(each[0].sign_rays)):
        cone, mirrored = case[0].cones[same_units]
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
