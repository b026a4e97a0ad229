"""A ranking as tables, and in words."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd

from toposieve.problem.space import OFF, Choices, ModelSpace
from toposieve.problem.study import Parameter
from toposieve.ranking.criteria import NAMES
from toposieve.ranking.result import LIKELY, UNLIKELY
from toposieve.ranking.space_prior import IRRELEVANT, choices_of
from toposieve.ranking.standing import SMALL_ERROR, Standing
from toposieve.sentences import counted, listed


@dataclass(frozen=True)
class LeadingFit:
    """The best fit of the leading submodel."""

    estimates: Mapping[str, float]
    nllh: float
    goodness: str


@dataclass(frozen=True)
class Outcome:
    by: str
    space: ModelSpace
    size: int  # of the space
    parameters: Sequence[Parameter]
    standing: Standing
    fit: LeadingFit | None
    is_finished: bool
    root_is_converged: bool
    is_whole: bool = False  # every class was fitted
    bounds: Mapping[str, Standing] = field(default_factory=dict)  # "narrower" and "wider"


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
            "converged": standing.is_settled,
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
    return other.is_converged & crosses & (abs(given.support - other.support) > 2 * noise)


def caveats(outcome: Outcome) -> list[str]:
    """What is left of the summary for a model without hypotheses."""
    return [text for part in (_errors, _method, _failures) if (text := part(outcome))]


def summary(outcome: Outcome, needed: Sequence[Sequence[str]]) -> list[str]:
    """By the filter, every viable submodel keeps one of each group in `needed`."""
    beside = partial(_beside_the_filter, needed)
    parts: list[Callable[[Outcome], str]]
    parts = [_leader, _verdicts, _either_or, beside, _fit, _bounds, _errors, _method, _failures]
    if not outcome.standing.is_converged:
        return [text for part in (_unconverged, _method, _failures) if (text := part(outcome))]
    return [text for part in parts if (text := part(outcome))]


def _unconverged(outcome: Outcome) -> str:
    standing = outcome.standing
    remedy = (
        "Raise --effort"
        if outcome.is_finished
        else "The time limit cut it short; the same command carries on"
    )
    if outcome.by != "evidence":
        return (
            f"The ranking has not converged, so nothing is concluded from it. {remedy}. Of the "
            f"{counted(len(standing.score), 'class', 'classes')} fitted so far, the best by "
            f"{NAMES[outcome.by]} ({standing.score[0]:.3f}) keeps {_kept(outcome.space, standing)}."
        )
    return (
        "The ranking has not converged, so no probability is stated: independent replicates leave "
        f"the log evidence uncertain by {standing.log_evidence_error:.1f} or more. {remedy}. The "
        "tables hold the estimates so far, which are not findings."
    )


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
    if errors[0] > SMALL_ERROR:
        return f"The most probable submodel so far keeps {kept}; its probability is not settled."
    return f"The most probable submodel ({standing.probability[0]:.1%}) keeps {kept}.{rest}"


def _verdicts(outcome: Outcome) -> str:
    support, is_settled = outcome.standing.support, outcome.standing.is_settled
    order = np.argsort(-support, kind="stable")
    groups = {
        "Supported": support >= LIKELY,
        "Open": (support > UNLIKELY) & (support < LIKELY),
        "Unlikely": support <= UNLIKELY,
    }
    named = {
        title: [
            f"{outcome.space.ids[i]} ({support[i]:.2f})" for i in order if mask[i] and is_settled[i]
        ]
        for title, mask in groups.items()
    }
    named["Not settled"] = [outcome.space.ids[each] for each in np.flatnonzero(~is_settled)]
    return " ".join(f"{title}: {listed(names)}." for title, names in named.items() if names)


def _either_or(outcome: Outcome) -> str:
    space, standing, texts = outcome.space, outcome.standing, []
    for group, members in zip(space.groups, space.membership, strict=True):
        if group.kind == "oneOf" and standing.is_settled[members].all():
            places = sorted(np.flatnonzero(members), key=lambda each: -standing.support[each])
            shares = [f"{space.ids[each]} {standing.support[each]:.1%}" for each in places]
            texts.append(f"The rivals in '{group.name}' share the probability: {listed(shares)}.")
    return " ".join(texts)


def _fit(outcome: Outcome) -> str:
    support = outcome.standing.support
    text = (
        "Each number is the probability that the hypothesis is on and matters, given the data, and "
        "given that one of these submodels is right."
    )
    if outcome.by != "evidence":
        text = (
            "Each number is the weight of the submodels in which the hypothesis is on and matters."
        )
    if ((support > UNLIKELY) & (support < LIKELY)).all():
        text += " Every hypothesis is open: the data decide little."
    if fit := outcome.fit:
        text += f" The leader's best fit has an nllh of {fit.nllh:.3f}. {fit.goodness}"
    return text


def _beside_the_filter(needed: Sequence[Sequence[str]], outcome: Outcome) -> str:
    kept = np.array(outcome.space.ids)[choices_of(outcome.standing.patterns[0]) != OFF]
    lacking = [" or ".join(group) for group in needed if not np.isin(group, kept).any()]
    if not lacking:
        return ""
    return (
        f"The leader lacks what the filter found to be needed: {listed(lacking)}. The filter asks "
        "only how well a submodel can fit, while a ranking also charges it for each parameter. "
        "Where the two disagree, more data are needed to settle the matter."
    )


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
        if (
            other.is_converged
            and other.probability[0] - former > 3 * other.details["probability_error"][0]
        ):
            changes.append(f"with {name} bounds the leader keeps {_kept(outcome.space, other)}")
    words = {"narrower": "half", "wider": "twice"}
    widths = " or ".join(
        words[name] for name, other in outcome.bounds.items() if other.is_converged
    )
    unknown = " or ".join(
        words[name] for name, other in outcome.bounds.items() if not other.is_converged
    )
    texts = [f"With bounds {unknown} as wide, a short ranking did not converge."] * bool(unknown)
    if changes:
        texts.insert(
            0,
            f"Conclusions that flip when the bounds are {widths} as wide: {listed(changes, '; ')}.",
        )
    elif widths:
        texts.insert(
            0, f"No conclusion flips, beyond its error, when the bounds are {widths} as wide."
        )
    return " ".join(texts)


def _errors(outcome: Outcome) -> str:
    errors, texts = outcome.standing.support_error, []
    if not outcome.is_finished:
        texts.append("The time limit cut this short; the same command carries on.")
    if not outcome.standing.is_settled.all():
        name = outcome.space.ids[errors.argmax()]
        texts.append(f"The errors are not small: up to {errors.max():.2f}, for {name}.")
        texts += ["Raise --effort."] * outcome.is_finished
    elif not outcome.is_whole and len(errors):
        texts.append(
            f"The standard error of any support is at most {max(errors.max(), 0.001):.3f}."
        )
    if not outcome.root_is_converged:
        texts.append(
            "Independent searches did not agree on the root model's best fit, so a better one may "
            "have been missed, and would change this ranking."
        )
    return " ".join(texts)


def _method(outcome: Outcome) -> str:
    space, classes = outcome.space, len(outcome.standing.score)
    chances = {each.prior for each in space.hypotheses}
    if space.subspaces:
        odds = "all submodels equally probable"
    elif len(chances) == 1:
        odds = f"each hypothesis on with probability {chances.pop():g}"
    else:
        odds = "each hypothesis on with the probability given for it"
    odds += ", conditioned on the either-or rules" * bool(space.groups)
    estimated = [each for each in outcome.parameters if each.estimated]
    priors, scales = Counter(map(_prior, estimated)), Counter(f"{x.scale} scale" for x in estimated)
    if not space.hypotheses and outcome.by == "evidence":
        return f"Priors of the parameters: {_counted(priors)}, within their bounds."
    if not space.hypotheses:
        return f"The fit is by maximum likelihood, priors left out, on {_counted(scales)}."
    if outcome.by == "evidence":
        return (
            f"Ranked by evidence over {outcome.size:,} submodels; those sampled are listed. "
            f"Priors: {odds}; parameters {_counted(priors)}, within their bounds."
        )
    of_classes = counted(classes, "class", "classes")
    extent = (
        f"Fitted all {outcome.size:,} submodels, in {of_classes}."
        if outcome.is_whole
        else f"Fitted {of_classes} of the {outcome.size:,} submodels. Their probabilities "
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
