"""One ensemble over rival models, in which the choice of a rival counts as a hypothesis."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

import numpy as np

from toposieve.comparing.turns import concerning
from toposieve.errors import InputError
from toposieve.filtering.result import Filtering
from toposieve.predicting.ensemble import Ensemble, best_ensemble
from toposieve.predicting.predictions import Predictions
from toposieve.problem.space import ON
from toposieve.ranking.result import Ranking
from toposieve.runs.results import stored
from toposieve.runs.store import Store
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.rivals import rival_folders
from toposieve.scoring.running import space_of, stored_problem


@dataclass(frozen=True)
class RivalEnsemble:
    """A member's first choices say which rival it is of; its values are padded with zeros."""

    problems: Mapping[str, CompiledProblem]
    ensemble: Ensemble

    @property
    def ids(self) -> list[str]:
        own = (f"{name}.{x}" for name, each in self.problems.items() for x in space_of(each).ids)
        return [*self.problems, *own]

    @property
    def first(self) -> CompiledProblem:
        """Its data are those of all."""
        return next(iter(self.problems.values()))

    def predictions(
        self, ensemble: Ensemble, predict: Callable[[CompiledProblem, Ensemble], Predictions]
    ) -> Predictions:
        """For a part of the whole `ensemble`. Each rival must `predict` the same points.

        It is given its members with its own choices, and may change those.
        """
        self._check_ids()
        parts, widths = [], [len(space_of(each).ids) for each in self.problems.values()]
        for place, (name, problem) in enumerate(self.problems.items()):
            if (rows := ensemble.choices[:, place] == ON).any():
                own = ensemble.only(rows)
                values = own.values[:, : len(problem.study.parameters)]
                own = replace(own, values=values, choices=own.choices[:, _columns(widths, place)])
                with concerning(name):
                    found = predict(problem, own)
                found = replace(found, ensemble=_among_rivals(found.ensemble, widths, place))
                parts.append((found, ensemble.weights[rows].sum()))
        return Predictions(
            _pooled([(each.ensemble, share) for each, share in parts]),
            np.concatenate([each.signals for each, _ in parts]),
            np.concatenate([each.sigmas for each, _ in parts]),
            sum(each.failed for each, _ in parts),
        )

    def _check_ids(self) -> None:
        ids = {
            frozenset((x.observable, x.experiment) for x in each.study.measurements)
            for each in self.problems.values()
        }
        if len(ids) > 1:
            raise InputError("the rivals must give their observables and conditions the same ids")


@contextmanager
def rival_ensemble(store: Store) -> Iterator[RivalEnsemble | None]:
    """By the rivals' probabilities, or else with an equal share for each that has witnesses."""
    ranking, problems, ensembles = stored(store, Ranking), {}, {}
    models = None if ranking is None else ranking.models
    shares = {} if models is None else dict(models[["model", "probability"]].to_numpy())
    with ExitStack() as stack:
        for name, folder in (
            rival_folders(store).items() if ranking or stored(store, Filtering) else ()
        ):
            with Store(folder) as own:
                found = best_ensemble(stored(own, Filtering), ranking and stored(own, Ranking))
                if found and shares.get(name, 1) > 0:
                    ensembles[name] = found
                    problems[name] = stack.enter_context(stored_problem(own))
        if not ensembles:
            yield None
            return
        widths = [each.choices.shape[1] for each in ensembles.values()]
        parts = [
            (_among_rivals(each, widths, place), shares.get(name, 1))
            for place, (name, each) in enumerate(ensembles.items())
        ]
        yield RivalEnsemble(problems, _pooled(parts))


def _columns(widths: list[int], place: int) -> slice:
    """Those of one rival's hypotheses, if each rival has so many."""
    first = len(widths) + sum(widths[:place])
    return slice(first, first + widths[place])


def _among_rivals(own: Ensemble, widths: list[int], place: int) -> Ensemble:
    choices = np.zeros((len(own), len(widths) + sum(widths)), np.int8)
    choices[:, place], choices[:, _columns(widths, place)] = ON, own.choices
    return replace(own, choices=choices)


def _pooled(parts: list[tuple[Ensemble, float]]) -> Ensemble:
    widest = max(each.values.shape[1] for each, _ in parts)
    values = [np.pad(x.values, [(0, 0), (0, widest - x.values.shape[1])]) for x, _ in parts]
    weights = np.concatenate([each.weights * share for each, share in parts])
    choices = np.concatenate([each.choices for each, _ in parts])
    return Ensemble(np.concatenate(values), choices, weights / weights.sum(), parts[0][0].kind)
