"""A ranking as tables, and in words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import chdtr, chdtrc

from toposieve.problem.space import Choices, ModelSpace
from toposieve.problem.study import Parameter
from toposieve.ranking.criteria import NAMES
from toposieve.ranking.estimate import FEW_REPLICATES
from toposieve.ranking.result import LIKELY, UNLIKELY
from toposieve.ranking.space_prior import IRRELEVANT, choices_of
from toposieve.ranking.standing import Standing
from toposieve.sentences import listed

SMALL_ERROR = 0.05  # in a probability
_SURPRISE = 0.001  # a χ² this improbable is remarked on


@dataclass(frozen=True)
class LeadingFit:
    """The best fit of the leading submodel."""

    estimates: Mapping[str, float]
    nllh: float
    chi2: float
    points: int
    noise_is_known: bool


@dataclass(frozen=True)
class Outcome:
    by: str
    space: ModelSpace
    size: int  # of the space
    parameters: Sequence[Parameter]
    standing: Standing
    fit: LeadingFit
    is_finished: bool
    is_whole: bool = False  # every class was fitted
    bounds: Mapping[str, Standing] = field(default_factory=dict)  # "narrower" and "wider"
    best_known: float = np.inf  # the lowest nllh that the run held before


def class_columns(space: ModelSpace, patterns: Choices) -> dict[str, list[str]]:
    ids = np.array(space.ids, object)
    return {
        "kept": [";".join(space.labels(row)) for row in choices_of(patterns).tolist()],
        "irrelevant": [";".join(ids[row]) for row in patterns == IRRELEVANT],
    }


def ranking_table(outcome: Outcome) -> pd.DataFrame:
    standing, name = outcome.standing, "log_evidence" if outcome.by == "evidence" else outcome.by
    columns = {name: standing.score, "probability": standing.probability, **standing.details}
    return pd.DataFrame({**class_columns(outcome.space, standing.patterns), **columns})


def support_table(outcome: Outcome) -> pd.DataFrame:
    standing = outcome.standing
    table = pd.DataFrame(
        {
            "hypothesisId": outcome.space.ids,
            "probability": standing.support,
            "error": standing.support_error,
        }
    )
    for name, other in outcome.bounds.items():
        table[name], table[f"{name}_error"] = other.support, other.support_error
    if outcome.bounds:
        table["flips"] = np.any(
            [_flips(standing, each) for each in outcome.bounds.values()], axis=0
        )
    return table.round(9)


def _flips(given: Standing, other: Standing) -> np.ndarray:
    """Whether support crosses the edge of a verdict, or even odds, by more than chance."""
    edges = [UNLIKELY, 0.5, LIKELY]
    crosses = np.digitize(given.support, edges) != np.digitize(other.support, edges)
    noise = np.hypot(given.support_error, other.support_error)
    return crosses & (abs(given.support - other.support) > 2 * noise)


def summary(outcome: Outcome) -> list[str]:
    parts = (_leader, _verdicts, _fit, _bounds, _errors, _method, _failures)
    return [text for part in parts if (text := part(outcome))]


def _leader(outcome: Outcome) -> str:
    standing = outcome.standing
    kept = _kept(outcome.space, standing)
    if outcome.by != "evidence":
        name, rivals = NAMES[outcome.by], int((standing.score[1:] <= standing.score[0] + 2).sum())
        close = (
            f"{rivals:,} more lie" if rivals > 1 else "One more lies" if rivals else "No other lies"
        )
        best = f"The best submodel by {name} ({standing.score[0]:.3f})"
        return f"{best} keeps {kept}. {close} within 2 units of it."
    needed = int(np.searchsorted(standing.probability.cumsum(), LIKELY)) + 1
    rest = f" It takes {needed:,} of them to reach {LIKELY:.0%}." if needed > 1 else ""
    top, errors = standing.probability[:2], standing.details["probability_error"][:2]
    if len(top) == 2 and top[0] - top[1] < 2 * np.hypot(*errors):
        rest = f" Its lead over the next is within the error.{rest}"
    return f"The most probable submodel ({standing.probability[0]:.1%}) keeps {kept}.{rest}"


def _verdicts(outcome: Outcome) -> str:
    support = outcome.standing.support
    order = np.argsort(-support, kind="stable")
    groups = {
        "Supported": support >= LIKELY,
        "Open": (support > UNLIKELY) & (support < LIKELY),
        "Unlikely": support <= UNLIKELY,
    }
    named = {
        title: [f"{outcome.space.ids[each]} ({support[each]:.2f})" for each in order if mask[each]]
        for title, mask in groups.items()
    }
    return " ".join(f"{title}: {listed(names)}." for title, names in named.items() if names)


def _fit(outcome: Outcome) -> str:
    fit, support = outcome.fit, outcome.standing.support
    per_point, freedom = fit.chi2 / fit.points, fit.points - len(fit.estimates)
    text = f"The leader's best fit has χ² {per_point:.3g} per data point"
    if not fit.noise_is_known:
        text += " (noise is estimated or not normal, so this is no test of the fit)."
    elif chdtrc(fit.points, fit.chi2) < _SURPRISE:
        return (
            f"{text}, far more than the noise explains. These probabilities compare submodels "
            "none of which may be right."
        )
    elif per_point < 0.5 and freedom > 2 and chdtr(freedom, fit.chi2) < _SURPRISE:
        return (
            f"{text}, where about 1 is expected: the error bars are far wider than the scatter, "
            "so the data decide little. Measure or estimate the noise."
        )
    else:
        text += "."
    is_open = (support > UNLIKELY) & (support < LIKELY)
    return text + (" Every hypothesis is open: the data decide little." if is_open.all() else "")


def _bounds(outcome: Outcome) -> str:
    if not outcome.bounds:
        return ""
    given, changes = outcome.standing, []
    for name, other in outcome.bounds.items():
        changes += [
            f"{outcome.space.ids[each]} goes from {given.support[each]:.2f} to "
            f"{other.support[each]:.2f} with {name} bounds"
            for each in np.flatnonzero(_flips(given, other))
        ]
        former = other.probability[(other.patterns == given.patterns[0]).all(axis=1)].sum()
        if other.probability[0] - former > 3 * other.details["probability_error"][0]:
            changes.append(f"with {name} bounds the leader keeps {_kept(outcome.space, other)}")
    widths = " or ".join({"narrower": "half", "wider": "twice"}[name] for name in outcome.bounds)
    if not changes:
        return f"No conclusion flips, beyond its error, when the bounds are {widths} as wide."
    return f"Conclusions that flip when the bounds are {widths} as wide: {listed(changes, '; ')}."


def _errors(outcome: Outcome) -> str:
    worst, texts = outcome.standing.support_error.max(), []
    if not outcome.is_finished:
        texts.append("The time limit cut this short; the same command carries on.")
    if np.isnan(worst):
        texts.append("Support covers only the submodels fitted so far, and its error is unknown.")
    elif doubts := list(_doubts(outcome)):
        texts += [*doubts, *["Raise --effort."] * outcome.is_finished]
    elif not outcome.is_whole:
        texts.append(f"The standard error of any support is at most {max(worst, 0.001):.3f}.")
    return " ".join(texts)


def _doubts(outcome: Outcome) -> Iterator[str]:
    standing, errors = outcome.standing, outcome.standing.support_error
    if errors.max() > SMALL_ERROR:
        name = outcome.space.ids[errors.argmax()]
        yield f"The errors are not small: up to {errors.max():.2f}, for {name}."
    if standing.replicates is None:
        return
    if standing.replicates < FEW_REPLICATES:
        yield "Few replicates found the best region, so the errors are unreliable."
    # No sample is expected to reach the optimum: each dimension costs about half a unit.
    if outcome.best_known < standing.best_seen - 10 - len(outcome.fit.estimates):
        yield (
            f"The sampler's best nllh is {standing.best_seen:.1f}, but the filter found "
            f"{outcome.best_known:.1f}, so a mode may have been missed."
        )


def _method(outcome: Outcome) -> str:
    space, classes = outcome.space, len(outcome.standing.score)
    chances = {each.prior for each in space.hypotheses}
    if space.subspaces:
        odds = "all submodels equally probable"
    elif len(chances) == 1:
        odds = f"each hypothesis on with probability {chances.pop():g}"
    else:
        odds = "each hypothesis on with the probability given for it"
    estimated = [each for each in outcome.parameters if each.estimated]
    if outcome.by == "evidence":
        priors = Counter(map(_prior, estimated))
        return (
            f"Ranked by evidence over {outcome.size:,} submodels; those sampled are listed. "
            f"Priors: {odds}; parameters {_counted(priors)}, within their bounds."
        )
    scales = Counter(f"{each.scale} scale" for each in estimated)
    extent = (
        f"Fitted all {outcome.size:,} submodels, in {classes:,} classes."
        if outcome.is_whole
        else f"Fitted {classes:,} classes of the {outcome.size:,} submodels. Their probabilities "
        "are shares among those fitted; support is estimated for the whole space."
    )
    return (
        f"{extent} A weight is exp(−{NAMES[outcome.by]}/2) times the prior, with {odds}. Fits "
        f"are by maximum likelihood, parameter priors left out, on {_counted(scales)}."
    )


def _failures(outcome: Outcome) -> str:
    failed, total = outcome.standing.failed_solves, outcome.standing.evaluations
    if not failed:
        return ""
    return f"{failed:,} of {total:,} simulations failed; such points count as having no likelihood."


def _prior(parameter: Parameter) -> str:
    prior = parameter.prior
    return (
        f"{prior.family} on {prior.scale} scale" if prior else f"uniform on {parameter.scale} scale"
    )


def _counted(kinds: Counter[str]) -> str:
    return ", ".join(f"{kind} ({count})" for kind, count in kinds.most_common()) or "none"


def _kept(space: ModelSpace, standing: Standing) -> str:
    return listed(space.labels(choices_of(standing.patterns[0]))) or "no hypothesis"
