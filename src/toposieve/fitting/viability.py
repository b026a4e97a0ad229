"""The rule that says how good a fit must be for a submodel to count as viable."""

import math
import sys
from dataclasses import dataclass

from scipy.special import chdtri

from toposieve.errors import InputError
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Study
from toposieve.sentences import counted
from toposieve.structure.noise import noise_of, normalising_term

Threshold = float | str | None


@dataclass(frozen=True)
class Rule:
    """Viable means cost ≤ `base` + `allowance`; without a `base`, the best cost found is used."""

    base: float | None
    allowance: float
    quantity: str  # what the user sees limited: "χ²", "the deviance", "nllh" or "the score"
    grounds: str
    misfit_only: bool = False  # the cost to search on is not the nllh; see `compile_study`

    def limit(self, best: float) -> float:
        """Always finite, so that a failed solve is never within it."""
        return min((best if self.base is None else self.base) + self.allowance, sys.float_info.max)

    def error_factor(self, best: float, points: int) -> float:
        """By how much all error bars would have to grow for the `best` fit to be typical."""
        per_point = self.shown(best) / points
        return math.sqrt(per_point) if self.quantity == "χ²" else per_point / 2

    def shown(self, cost: float) -> float:
        """A cost as the quantity that the rule limits."""
        return cost if self.quantity in ("nllh", "the score") else 2 * (cost - (self.base or 0))

    def describe(self, best: float) -> str:
        if self.base is None and best == math.inf:
            return f"{self.quantity} ≤ {self.grounds}"
        return f"{self.quantity} ≤ {self.shown(self.limit(best)):.6g}, {self.grounds}"


@dataclass(frozen=True)
class RescaledRule(Rule):
    """The rule for estimated noise, where what is estimated is one factor on all error bars."""

    perfect: float = 0.0  # the cost of a fit without residuals
    growth: float = 1.0  # that the misfit may have over the best

    @classmethod
    def of(
        cls, rule: Rule, study: Study, space: ModelSpace, quantile: float, best: float
    ) -> "RescaledRule":
        # At its best factor the nllh is n/2·log χ², or n·log of the deviance, and a constant.
        switchable = {name for hypothesis in space.hypotheses for name in hypothesis.off_values}
        bound, perfect = _bound(max(len(switchable), 1), "", quantile)[0], rule.base or 0.0
        growth = math.exp(bound / len(study.measurements) / (1 if rule.quantity == "χ²" else 2))
        allowance = (best - perfect) * (growth - 1)
        return cls(None, allowance, rule.quantity, "", rule.misfit_only, perfect, growth)

    def limit(self, best: float) -> float:
        return min(self.perfect + (best - self.perfect) * self.growth, sys.float_info.max)


def score_rule(threshold: Threshold) -> Rule:
    kind, number = _parse(threshold)
    if kind != "nllh":
        raise InputError("a custom score needs a number as its threshold")
    return Rule(0.0, number, "the score", "as given")


def likelihood_rule(
    study: Study, space: ModelSpace, quantile: float = 0.95, threshold: Threshold = None
) -> Rule:
    """`threshold` is "2sd", "chi2=NUMBER", or a number that limits the negative log-likelihood."""
    if not 0 < quantile < 1:
        raise InputError(f"the quantile must lie between 0 and 1, not {quantile:g}")
    if not study.measurements:
        raise InputError("the problem has no measurements: add some, or give a custom score")
    kind, number = _parse(threshold)
    if kind == "nllh":
        return Rule(0.0, number, "nllh", "as given")
    switchable = {name for hypothesis in space.hypotheses for name in hypothesis.off_values}
    noise = noise_of(study, switchable)
    if noise.is_estimated:
        if kind == "chi2":
            raise InputError("χ² cannot be limited when noise is estimated, as σ can grow")
        bound, name = _bound(max(len(switchable), 1), kind, quantile)
        parameters = counted(len(switchable), "switchable parameter")
        grounds = f"the best found plus half {name} for {parameters}"
        return Rule(None, bound / 2, "nllh", f"{grounds} (noise is estimated)")

    # Twice an absolute Laplace residual is distributed as χ² with two degrees of freedom.
    laplace = sum(each.distribution == "laplace" for each in study.measurements)
    bound, name = _bound(len(study.measurements) + laplace, kind, quantile)
    grounds = f"{name} for {counted(len(study.measurements), 'data point')}"
    if kind == "chi2":
        bound, grounds = number, "as given"
    quantity = "the deviance" if laplace else "χ²"
    # A censored point counts how far the model lies on the wrong side of its limit. For the true
    # model that is less than the error of the unseen reading, so the bound holds; for the nllh of
    # points near their limit it would not.
    if noise.sigmas is None or any(each.side for each in study.measurements):
        return Rule(0.0, bound / 2, quantity, grounds, misfit_only=True)
    if not all(sigma > 0 for sigma in noise.sigmas):
        raise InputError("every noise level must be positive")
    perfect = sum(map(normalising_term, study.measurements)) + sum(map(math.log, noise.sigmas))
    return Rule(perfect, bound / 2, quantity, grounds)


def _bound(freedom: int, kind: str, quantile: float) -> tuple[float, str]:
    if kind == "2sd":
        return freedom + 2 * math.sqrt(2 * freedom), "the mean of χ² plus two standard deviations"
    return float(chdtri(freedom, 1 - quantile)), f"the {100 * quantile:g}% quantile of χ²"


def _parse(threshold: Threshold) -> tuple[str, float]:
    text = "" if threshold is None else str(threshold).strip().lower()
    if text in ("", "2sd"):
        return text, math.nan
    kind, _, digits = text.rpartition("=")
    try:
        number = float(digits)
    except ValueError:
        number = math.nan
    if kind not in ("", "nllh", "chi2") or not math.isfinite(number):
        raise InputError(
            f"the threshold must be a number, 'chi2=NUMBER' or '2sd', not '{threshold}'"
        )
    return kind or "nllh", number
