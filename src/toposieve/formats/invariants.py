"""The files that a screen reads beside its data: models, and invariants of the user's own."""

import logging
import math
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import libsbml

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.hypotheses import read_hypotheses
from toposieve.formats.models import open_model
from toposieve.formats.petab.formulas import parse_formula
from toposieve.formats.sbml_labels import display_names
from toposieve.formats.tables import read_table
from toposieve.problem.editing import varying_names
from toposieve.problem.expression import Expr, symbols_in, walk
from toposieve.problem.rational import is_rational
from toposieve.problem.space import ModelSpace
from toposieve.problem.study import Parameter, Study


def read_root_model(path: Path, hypotheses: Path | None = None) -> tuple[Study, ModelSpace | None]:
    """A PEtab problem, or a model file as a study without measurements."""
    if path.suffix.lower() in (".yaml", ".yml"):
        from toposieve.formats.problems import read_problem

        problem = read_problem(path, hypotheses)
        return problem.study, problem.space
    model = open_model(path)
    options = libsbml.ConversionProperties()
    options.addOption("promoteLocalParameters", True)  # they are unknown rate constants too
    model.document.convert(options)
    network = model.network()
    changing = {*varying_names(network), *network.species}
    constants = tuple(
        Parameter(name, value.value)
        for name, value in network.initial.items()
        if value.op == "number" and name not in changing
    )
    if hypotheses is None:
        return Study(network, (), (), ()), None
    return read_hypotheses(hypotheses, Study(network, constants, (), ()))


def read_display_names(path: str | Path) -> dict[str, str]:
    is_problem = Path(path).suffix.lower() in (".yaml", ".yml")
    return {} if is_problem else display_names(open_model(path).document.getModel())


def read_root_models(
    paths: Sequence[str | Path], hypotheses: str | Path | None
) -> dict[str, tuple[Study, ModelSpace | None]]:
    """Each model under its file's name."""
    roots, faults = {}, Faults()
    if not paths or (hypotheses and len(paths) > 1):
        raise InputError("--hypotheses goes with exactly one model" if paths else "no model given")
    for path in map(Path, paths):
        with faults.at():
            if path.stem in roots:
                raise InputError(f"{path}: another model is called '{path.stem}' too; rename one")
            roots[path.stem] = read_root_model(path, Path(hypotheses) if hypotheses else None)
    if sum(space is not None for _, space in roots.values()) > 1:
        faults.add("", "only one of the models in a screen may have hypotheses")
    faults.raise_any()
    return roots


def read_invariants(
    path: Path, observed: Mapping[str, Collection[str]], changing: Mapping[str, Collection[str]]
) -> dict[str, list[Expr]]:
    """Formulas that vanish at steady state, by model. They may use its `observed` names and any
    constants, but nothing else that is `changing`."""
    table, faults = read_table(path, expected=("model", "invariant")), Faults()
    table.require("model", "invariant")
    found: dict[str, list[Expr]] = {}
    for row in table.rows:
        with faults.at(row.place):
            model, (left, _, right) = row.text("model"), row.text("invariant").partition("=")
            if model not in observed:
                raise InputError(f"'{model}' is not being screened{did_you_mean(model, observed)}")
            formula = parse_formula(left) - parse_formula(right or "0")
            names = set(symbols_in(formula))
            if hidden := sorted(names.intersection(changing[model]).difference(observed[model])):
                raise InputError(f"the data have no column for {', '.join(hidden)}")
            if names.isdisjoint(observed[model]):
                raise InputError("the invariant uses no column of the data")
            if not all(is_rational(x) and math.isfinite(x.value) for x in walk([formula])):
                raise InputError("an invariant must be a polynomial, or a ratio of two")
            for name in sorted(names.difference(observed[model])):
                if hint := did_you_mean(name, observed[model]):
                    notice = f"{row.place}: '{name}' is taken for a constant{hint}"
                    logging.getLogger("toposieve").warning(notice)
            found.setdefault(model, []).append(formula)
    faults.raise_any()
    return found
