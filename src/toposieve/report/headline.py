"""The one sentence that the page opens with, and the hypotheses sorted by their verdict."""

from collections.abc import Sequence

from toposieve.fitting.result import Fit
from toposieve.optimize.multistart import SAME_OPTIMUM
from toposieve.profiling.identifiability import IDENTIFIABLE
from toposieve.profiling.result import Profile
from toposieve.ranking.result import LIKELY, UNLIKELY
from toposieve.report.contents import Contents
from toposieve.sentences import counted, joined

VERDICTS = ("Supported", "Open", "Unlikely", "Not settled")
_MOST_NAMED = 3


def groups(contents: Contents) -> dict[str, list[tuple[str, float]]]:
    """Those in favour, those left open, those against, and those of which nothing can be said."""
    if contents.support is None or contents.settled_support is None:
        return {}
    ordered = contents.support.sort_values("probability", ascending=False, kind="stable")
    pairs = list(zip(ordered["hypothesisId"], ordered["probability"], strict=True))
    if contents.conclusive_ranking:
        titles = VERDICTS
        places = [0 if p >= LIKELY else 2 if p <= UNLIKELY else 1 for _, p in pairs]
    else:
        assert contents.filtering
        titles, invisible = (
            ("Needed", "Optional", "Excluded", VERDICTS[3]),
            contents.filtering.invisible,
        )
        places = [1 if name in invisible or 0 < p < 1 else 0 if p else 2 for name, p in pairs]
    is_settled = ordered.index.isin(contents.settled_support.index)
    places = [place if settled else 3 for place, settled in zip(places, is_settled, strict=True)]
    return {
        title: [pair for pair, place in zip(pairs, places, strict=True) if place == index]
        for index, title in enumerate(titles)
    }


def headline(contents: Contents) -> str:
    filtering, ranking = contents.filtering, contents.conclusive_ranking
    if any(each.withheld for each in contents.stages.values()):
        return "The moment equations failed their check, so nothing is concluded."
    if contents.fit and not (filtering or contents.ranking or contents.screening):
        return _of_fit(contents.fit, contents.profile)
    if filtering and filtering.viable.empty:
        if not filtering.counts.get("not tried"):
            return "No submodel was found that fits."
        if not ranking:
            return "So far, no submodel was found that fits."
    if contents.support is None:
        if ranking or (filtering and not contents.ranking):
            return "The model fits the data." if filtering else "The model has been scored."
        if contents.ranking:
            return "The ranking has not converged, so nothing is concluded yet."
        if not contents.screening:
            return "So far, no submodel was found that fits."
        verdicts = contents.screening.verdicts
        rejected = verdicts.loc[verdicts["verdict"] == "rejected", "model"].tolist()
        return f"The steady states reject {_some(rejected, len(verdicts), 'model', 'models')}."
    favoured, undecided, against, unsettled = (
        [name for name, _ in each] for each in groups(contents).values()
    )
    total = len(contents.support)
    named = _some(favoured, total, "hypothesis", "hypotheses")
    either = ", and ".join(
        joined(each, "or") for each in (filtering.either if filtering else [])[:2]
    )
    if not ranking:
        found = "" if filtering and filtering.complete else " found so far"
        if filtering and [] in filtering.minimal:
            return "The core model fits, so the data need none of the hypotheses."
        if not favoured and either:
            return f"Every viable submodel{found} needs {either}."
        if not favoured and unsettled:
            return "It is not yet settled which hypotheses the data need."
        if not favoured:
            return f"No single hypothesis is needed by every viable submodel{found}."
        return f"Every viable submodel{found} needs {named}."
    opening = "The data" if ranking.complete else "So far, the data"
    if not favoured and either:
        return f"{opening} need {either}, but do not single one out."
    if len(undecided) == total:
        return f"{opening} leave {_some(undecided, total, 'hypothesis', 'hypotheses')} open."
    rest = [
        f"{len(names)} {verb[len(names) > 1]} {state}"
        for names, verb, state in (
            (against, ("is", "are"), "unlikely"),
            (undecided, ("remains", "remain"), "open"),
            (unsettled, ("is", "are"), "not settled"),
        )
        if names
    ]
    link = ". Of the others," if favoured else ":"
    return f"{opening} support {named}" + (f"{link} {joined(rest)}." if rest else ".")


def _of_fit(fit: Fit, profile: Profile | None) -> str:
    if fit.fits.empty:
        return "So far, no fit was found."
    opening = "Independent searches agree on the best fit."
    if not fit.converged:
        opening = "This is the best fit found, and a better one may exist."
    if not profile or profile.kept != fit.kept:
        return opening
    if profile.nllh < fit.fits["nllh"].min() - SAME_OPTIMUM:
        opening = "The profiles found a better fit than the search had."
    count = int((profile.intervals["verdict"] == IDENTIFIABLE).sum())
    total = counted(len(profile.intervals), "profiled parameter")
    return f"{opening} The data determine {count} of {total}." if profile.complete else opening


def _some(names: Sequence[str], total: int, one: str, many: str) -> str:
    if not names:
        return f"none of the {total} {many}" if total > 1 else f"no {one}"
    if len(names) > _MOST_NAMED:
        return (
            f"all {total} {many}" if len(names) == total else f"{len(names)} of the {total} {many}"
        )
    return joined(names)
