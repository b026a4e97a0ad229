"""The one sentence that the page opens with, and the hypotheses sorted by their verdict."""

from collections.abc import Sequence

from toposieve.ranking.result import LIKELY, UNLIKELY
from toposieve.report.contents import Contents
from toposieve.sentences import joined

VERDICTS = ("Supported", "Open", "Unlikely")
_MOST_NAMED = 3


def groups(contents: Contents) -> dict[str, list[tuple[str, float]]]:
    """Those in favour, those left open, and those against."""
    if contents.support is None:
        return {}
    ordered = contents.support.sort_values("probability", ascending=False, kind="stable")
    pairs = list(zip(ordered["hypothesisId"], ordered["probability"], strict=True))
    if contents.ranking:
        titles, high, low = VERDICTS, LIKELY, UNLIKELY
    else:
        tail = "" if contents.filtering and contents.filtering.complete else " so far"
        titles, high, low = (f"Needed{tail}", "Optional", f"Excluded{tail}"), 1, 0
    return {
        titles[0]: [pair for pair in pairs if pair[1] >= high],
        titles[1]: [pair for pair in pairs if low < pair[1] < high],
        titles[2]: [pair for pair in pairs if pair[1] <= low],
    }


def headline(contents: Contents) -> str:
    filtering, ranking = contents.filtering, contents.ranking
    if filtering and filtering.viable.empty:
        if not filtering.counts.get("not tried"):
            return "No submodel was found that fits."
        if not ranking:
            return "So far, no submodel was found that fits."
    if contents.support is None:
        if not contents.screening:
            return "So far, no submodel was found that fits."
        verdicts = contents.screening.verdicts
        rejected = verdicts.loc[verdicts["verdict"] == "rejected", "model"].tolist()
        return f"The steady states reject {_some(rejected, len(verdicts), 'model', 'models')}."
    favoured, undecided, against = (
        [name for name, _ in each] for each in groups(contents).values()
    )
    total = len(contents.support)
    named = _some(favoured, total, "hypothesis", "hypotheses")
    if not ranking:
        found = "" if filtering and filtering.complete else " found so far"
        if not favoured:
            return f"No single hypothesis is needed by every viable submodel{found}."
        return f"Every viable submodel{found} needs {named}."
    opening = "The data" if ranking.complete else "So far, the data"
    if len(undecided) == total:
        return f"{opening} leave {_some(undecided, total, 'hypothesis', 'hypotheses')} open."
    rest = [
        f"{len(names)} {verb[len(names) > 1]} {state}"
        for names, verb, state in (
            (against, ("is", "are"), "unlikely"),
            (undecided, ("remains", "remain"), "open"),
        )
        if names
    ]
    link = ". Of the others," if favoured else ":"
    return f"{opening} support {named}" + (f"{link} {' and '.join(rest)}." if rest else ".")


def _some(names: Sequence[str], total: int, one: str, many: str) -> str:
    if not names:
        return f"none of the {total} {many}" if total > 1 else f"no {one}"
    if len(names) > _MOST_NAMED:
        return (
            f"all {total} {many}" if len(names) == total else f"{len(names)} of the {total} {many}"
        )
    return joined(names)
