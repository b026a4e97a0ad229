"""Turns the global optimiser on submodels of a study."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from toposieve.fitting.findings import Findings
from toposieve.fitting.projection import Projection
from toposieve.optimize.memetic import Landscape
from toposieve.optimize.multistart import Demands, Multistart, Optima
from toposieve.problem.either_or import fullest_submodels
from toposieve.problem.equations import Equations
from toposieve.problem.evaluator import Floats
from toposieve.problem.expression import walk
from toposieve.problem.space import OFF, ON, Choices, ModelSpace
from toposieve.problem.study import Study
from toposieve.runs.search import Progress, Together

_MOST_ROOTS, _MOST_GUESSES = 8, 4
# By the fits to a task: the searches that must agree, and the most that are made. A cheap model
# can afford more of both.
_SEARCHES = {32: (4, 128), 16: (3, 32), 8: (3, 8)}
_WITHIN_A_JOB = 0.25  # of those, where the fit is only a step on the way
_LEAST_CHALLENGE = 2e6  # microseconds of solving
_WITHOUT_SLOPES = 8  # times fewer and shorter searches, since each fit takes far more solves


def solve_work(study: Study) -> float:
    """A rough price of one solve, in microseconds. Searches have no clock to go by."""
    network = study.network
    states = len({*network.species, *network.rates})
    return 0.25 * (states + 5) * (len(study.experiments) + 1) + 0.035 * len(study.measurements)


def step_work(study: Study) -> float:
    """The same for one step of the solver, from the size of the equations."""
    parts = walk(Equations(study.network).derivatives.values())
    functions = sum(
        each.op in ("exp", "log", "sin", "cos", "tanh")
        or (each.op == "pow" and each.args[1].op != "number")
        for each in parts
    )
    return 0.08 + 0.001 * sum(len(each.args) for each in parts) + 0.03 * functions


def fits_per_task(study: Study) -> int:
    iteration = solve_work(study) * min(sum(each.estimated for each in study.parameters), 25)
    return 32 if iteration < 1500 else 16 if iteration < 4000 else 8


def demands_of(study: Study, effort: float, is_whole_job: bool = False) -> Demands:
    hits, most = _SEARCHES[fits_per_task(study)]
    most = math.ceil(most * effort * (1 if is_whole_job else _WITHIN_A_JOB))
    return Demands(hits - (not is_whole_job and hits > 3), max(most, hits + 1))


def challenge_demands(study: Study, effort: float, limit: float) -> Demands:
    """Searches that all end far above the limit need not agree closely.

    But a few of them can agree on a wide basin and miss a narrow one, so cheap ones go on.
    """
    usual = demands_of(study, effort)
    most = max(usual.most_searches // 2, usual.hits + 1)
    least = effort * _LEAST_CHALLENGE / solve_work(study)
    return Demands(usual.hits, most, limit, leeway=0.25, patience=0.6, least_evaluations=least)


def roots_of(space: ModelSpace) -> Choices:
    """The fullest submodels of the space: one, unless it has subspaces or groups."""
    if space.groups:
        return fullest_submodels(space)
    fullest = [[ON if ON in each else max(each) for each in s.allowed] for s in space.subspaces]
    roots = np.unique(space.coupled(np.array(fullest or [space.root.tolist()], np.int8)), axis=0)
    return roots[np.argsort(-(roots != OFF).sum(axis=1), kind="stable")[:_MOST_ROOTS]]


def nominal_guess(study: Study, projection: Projection) -> Floats:
    """As one row. A parameter without a nominal value is at the centre of its bounds."""
    nominal = np.array([[each.nominal for each in study.parameters]])
    return np.where(
        np.isnan(nominal), projection.box.from_unit(np.full(nominal.shape, 0.5)), nominal
    )


class GlobalFits(Together):
    """A `Multistart` for each row of `choices`, from its entry in `guesses`."""

    searches: Sequence[Multistart]

    def __init__(
        self,
        title: str,
        study: Study,
        projection: Projection,
        choices: Choices,
        guesses: Sequence[Floats],
        demands: Demands,
        seed: int,
        *,
        priors: bool = False,
        unit: float = 1.0,
        has_slopes: bool = True,
    ) -> None:
        self.choices, box, searches = choices, projection.box, []
        if not has_slopes:
            most = max(demands.most_searches // _WITHOUT_SLOPES, demands.hits + 1)
            patience = demands.patience / _WITHOUT_SLOPES
            demands = replace(demands, most_searches=most, patience=patience)
        for row, own in zip(choices, guesses, strict=True):
            point, free = projection.project(box.lower, row), projection.free(row)
            landscape = Landscape(box, point, free, fits_per_task(study), priors, unit)
            stream = (seed, 101, *row.tolist())
            starts = projection.project(own, row)
            searches.append(Multistart(landscape, starts, demands, stream, len(choices) == 1))
        super().__init__(searches, title)

    def progress(self) -> Progress:
        if len(self.searches) > 1:
            return super().progress()
        (search,) = self.searches
        best = f" (best so far {search.best:.7g})" if search.best < math.inf else ""
        return Progress(self._title + best, search.hits, max(search.demands.hits, search.hits + 1))

    def optima(self) -> list[Optima]:
        return [each.optima() for each in self.searches]

    def findings(self) -> Findings:
        """A row for each optimum, and for each submodel one that holds the effort."""
        parts = []
        for row, found in zip(self.choices, self.optima(), strict=True):
            part = Findings.untried(
                np.tile(row, (max(len(found.cost), 1), 1)), found.values.shape[1]
            )
            part.values[: len(found.cost)], part.cost[: len(found.cost)] = found.values, found.cost
            part.evaluations[0], part.failed_solves[0] = found.evaluations, found.failed_solves
            parts.append(part)
        return Findings.joined(parts)


class RootFits(GlobalFits):
    """Stages with the same `settings` can share this search."""

    def __init__(
        self,
        study: Study,
        projection: Projection,
        guesses: Floats,
        effort: float,
        seed: int,
        target: float = -np.inf,
        unit: float = 1.0,
        has_slopes: bool = True,
    ) -> None:
        roots, demands = (
            roots_of(projection.space),
            replace(demands_of(study, effort), target=target),
        )
        guesses = np.concatenate([nominal_guess(study, projection), guesses[:_MOST_GUESSES]])
        box = projection.box
        self.settings = [guesses, float(effort), seed, target, unit, box.lower, box.upper]
        title, each = "Fitting the root model", [guesses] * len(roots)
        super().__init__(
            title, study, projection, roots, each, demands, seed, unit=unit, has_slopes=has_slopes
        )
