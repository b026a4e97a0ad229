"""Reject models from steady-state data, without fitting them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from toposieve.errors import Faults
from toposieve.formats.invariants import read_invariants, read_root_models
from toposieve.formats.steady_states import Noise, in_own_names, read_steady_states
from toposieve.problem.space import ON, ModelSpace
from toposieve.runs.run import open_run
from toposieve.screening import candidates
from toposieve.screening.examination import TESTS, Elimination, Examination
from toposieve.screening.invariants import File, Names, elimination
from toposieve.screening.record import examine_all, record_screen
from toposieve.screening.summary import caveats, summary, verdict_rows, weakness
from toposieve.screening.verdict import Rule
from toposieve.structure.invariants.derivation import SECONDS

_log = logging.getLogger("toposieve")


def screen(
    models: File | Sequence[File],
    data: File | pd.DataFrame,
    noise: Noise = None,
    *,
    out: File | None = None,
    same_units: bool = False,
    replicates: str | None = None,
    hypotheses: File | None = None,
    test: str = "cone",
    alpha: float = Rule.alpha,
    noise_margin: float = Rule.margin,
    order: Names | None = None,
    totals: Names | None = None,
    invariants: File | None = None,
    time: str | None = None,
    minimise: bool = False,
    budget: float = SECONDS,
    most_submodels: int = 1024,
    seed: int = 0,
    workers: int | None = 1,
    time_limit: float | None = None,
) -> pd.DataFrame:
    """A verdict on each model, and on the submodels of one that has hypotheses.

    With `time` there is a row for each time in that column of `data`, and the last is the verdict.
    `attrs["summary"]` says it all in words. The options are those of the command.
    """
    rule = _checked_rule(test, same_units, alpha, noise_margin)
    roots = read_root_models([models] if isinstance(models, File) else models, hypotheses)
    names = {name: candidates.observable_network(study).names for name, (study, _) in roots.items()}
    known = set().union(*names.values())
    states = read_steady_states(data, known, noise, replicates, time)
    own, plans, faults = {}, {}, Faults()
    for name, (study, _) in roots.items():
        with faults.at(name):
            own[name] = {each: in_own_names(rows, names[name]) for each, rows in states.items()}
            observed = own[name][max(states)].names
            plans[name] = elimination(study, observed, known, order, test == "cone", totals, budget)
    faults.raise_any()
    if invariants:
        plans = _with_own_invariants(plans, Path(invariants))
    with open_run(out, time_limit) as run:
        rows, root = [], None
        for name, (study, space) in roots.items():
            examine = Examination(plans[name], own[name], rule, test, seed if minimise else None)
            rows += _model_rows(name, examine, space)
            if space is not None:
                root = study.network, space
                rows += _submodel_rows(name, examine, space, most_submodels, workers, run.deadline)
        table = pd.DataFrame(rows).drop(columns=[] if minimise else ["chi2", "aic"])
        verdicts = table[table["time"] == max(states)].drop(columns="time")
        level = states[max(states)].level
        settings = dict(vars(rule), test=test, noise=level, replicates=bool(replicates))
        words = summary(verdicts, settings)
        tables = {"verdicts": verdicts, "time_course": table} if time else {"verdicts": verdicts}
        record_screen(run, tables, settings, words, root)
    result = table if time else verdicts
    result.attrs["summary"] = words
    return result


def _with_own_invariants(plans: dict[str, Elimination], path: Path) -> dict[str, Elimination]:
    observed = {name: plan.observed for name, plan in plans.items()}
    given = read_invariants(path, observed, {n: plan.root.changing for n, plan in plans.items()})
    return {name: replace(plan, given=given.get(name, ())) for name, plan in plans.items()}


def _checked_rule(test: str, same_units: bool, alpha: float, margin: float) -> Rule:
    faults = Faults()
    if test not in TESTS:
        faults.add("--test", f"'{test}' is neither {' nor '.join(TESTS)}")
    if not 0 < alpha < 1:
        faults.add("--alpha", "it must lie between 0 and 1")
    if not 0 <= margin < 1:
        faults.add("--noise-margin", "it must be at least 0, and below 1")
    faults.raise_any()
    return Rule(same_units, alpha, margin)


def _model_rows(name: str, examination: Examination, space: ModelSpace | None) -> list[dict]:
    outcome = examination({})
    latest = outcome.verdicts[max(outcome.verdicts)]
    for caveat in (*caveats(examination.elimination.root, outcome.derivation), *weakness(latest)):
        _log.warning(f"{name}: {caveat}")
    return verdict_rows(name, outcome, space.labels(space.root) if space else None)


def _submodel_rows(
    name: str,
    examination: Examination,
    space: ModelSpace,
    most: int,
    workers: int | None,
    deadline: float,
) -> list[dict]:
    choices, size = candidates.nearest_submodels(space, most)
    reduced = [row for row in choices if (row != ON).any()]
    fixed = [candidates.fixed_values(space, row) for row in reduced]
    outcomes = examine_all(examination, fixed, workers, deadline)
    if (tested := len(outcomes) + len(choices) - len(reduced)) < size:
        limit = "--time-limit" if len(outcomes) < len(fixed) else "--most-submodels"
        _log.warning(
            f"{name}: screened {tested:,} of {size:,} submodels, those with the fewest hypotheses "
            f"off; raise {limit} for more"
        )
    return [
        row
        for chosen, outcome in zip(reduced, outcomes, strict=False)
        for row in verdict_rows(
            candidates.title(name, space, chosen), outcome, space.labels(chosen)
        )
    ]
