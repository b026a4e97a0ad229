"""A model's steady-state invariants."""

import logging
from collections.abc import Collection, Sequence
from pathlib import Path

import pandas as pd

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.invariants import read_root_model
from toposieve.formats.steady_states import spelling
from toposieve.problem.editing import varying_names
from toposieve.problem.study import Study
from toposieve.screening.candidates import observable_network
from toposieve.screening.examination import Elimination
from toposieve.screening.summary import caveats
from toposieve.structure.invariants.derivation import SECONDS

File = str | Path
Names = str | Sequence[str]  # a list, or names separated by commas

_COLUMNS = ["invariant", "where", "monomials", "latex", "latex_where", "expression"]


def invariants(
    model: File,
    observe: Names,
    *,
    order: Names | None = None,
    all_orders: bool = False,
    totals: Names | None = None,
    budget: float = SECONDS,
) -> pd.DataFrame:
    """Polynomials in the names `observe` that vanish at every steady state, a row for each.

    `invariant` and `latex` may use constants that `where` and `latex_where` define. `expression`
    is a SymPy expression in the model's own parameters.
    """
    from toposieve.screening.notation import written

    study, _ = read_root_model(Path(model))
    known = observable_network(study).names
    observed = checked_names("--observe", observe, known)
    if not observed:
        raise InputError("--observe: name at least one species or rule")
    with (faults := Faults()).at(str(model)):
        plan = elimination(study, observed, known, order, all_orders, totals, budget)
    faults.raise_any()
    derivation = plan.derivation({})
    for caveat in caveats(plan.root, derivation):
        logging.getLogger("toposieve").warning(f"{Path(model).stem}: {caveat}")
    return pd.DataFrame(map(written, derivation.invariants), columns=_COLUMNS)


def elimination(
    study: Study,
    observed: Sequence[str],
    known: Collection[str],
    order: Names | None,
    pooled: bool,
    totals: Names | None,
    budget: float,
) -> Elimination:
    """`known` may hold the names of other models, which share the options."""
    if not budget > 0:
        raise InputError("--budget must be above zero")
    if order is not None:
        # It may list hidden variables too, whose order changes no invariant.
        ranked = checked_names("--order", order, known)
        if missing := [name for name in observed if name not in ranked]:
            raise InputError(f"--order must list every observable, but lacks {', '.join(missing)}")
        observed, pooled = sorted(observed, key=ranked.index), False
    own = None
    if totals is not None:
        constants = study.network.initial.keys() - varying_names(study.network)
        own = [name for name in checked_names("--totals", totals, known) if name in constants]
    plan = Elimination(study, tuple(sorted(observed) if pooled else observed), pooled, own, budget)
    _ = plan.root  # raises the model's faults now, before any long work
    return plan


def checked_names(option: str, names: Names, known: Collection[str]) -> list[str]:
    parts = names.replace(",", " ").split() if isinstance(names, str) else names
    spelt = {name: spelling(name, known) for name in parts}
    if unknown := [name for name, found in spelt.items() if found is None]:
        raise InputError(
            *(f"{option}: unknown name '{n}'{did_you_mean(n, known)}" for n in unknown)
        )
    return list(dict.fromkeys(filter(None, spelt.values())))
