"""For spaces too large to list: descents from the root model to minimal viable submodels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from toposieve.filtering.inclusion import minimal_rows
from toposieve.filtering.mapping.detours import detour
from toposieve.filtering.mapping.repair import Effort, Start, Workshop
from toposieve.filtering.mapping.survey import Survey
from toposieve.fitting.findings import Findings, by_class
from toposieve.fitting.global_fits import solve_work
from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import Evaluator, Floats, Mask
from toposieve.problem.space import OFF, Choices
from toposieve.runs.search import Progress, Task, random_stream
from toposieve.structure.equivalence import Equivalence

_DESCENTS, _STREAM = 4, 104
_DONORS = 16
_TRIED_TOGETHER = 4
_QUICK = Effort((Start.PROJECTED, Start.SHAKEN), fits=3)
# An end is minimal once each drop has resisted the first two numbers of fits, and near misses the
# third as well. Some drops succeed from only one start in a hundred.
_CHECKS = (24, 96, 320)
_CHECK_STARTS = (Start.PROJECTED, Start.RANDOM, Start.SHAKEN, Start.RANDOM)
_FRUITLESS = 48  # descents in a row that find nothing new, before the search ends
# Where off values lie within the bounds, a drop starts close to its fit, and needs fewer tries.
# Such spaces can have minimal submodels without end, as when parameters make up for each other,
# so no descent begins after so many seconds of solving.
_NESTED_SHARE, _NESTED_WORK = 0.15, 20.0
_DETOURS = 32  # drawn in search of one that is not known to fail


@dataclass
class Reduction:
    """Goes down one path, so that every witness on record leads to a checked minimal submodel."""

    row: int
    resisted: Mask  # hypotheses that a quick repair could not drop, here or higher up
    first: Choices | None = None  # where to go first, away from the known minimal submodels
    check: int = 0  # counts from 1, once no quick repair is left to try


@dataclass
class MinimalState:
    findings: Findings
    descents: list[Reduction] = field(default_factory=list)
    checked: list[int] = field(default_factory=list)  # rows that resisted every drop
    rounds: int = 0
    fruitless: int = 0
    polished: float = np.inf


class MinimalSearch:
    """Descends until many descents in a row have found nothing new.

    In a nested space, a submodel fits at least as well as any that it contains. So a failure holds
    for all below it, and the search ends when no way round the known minimal submodels is left.
    """

    def __init__(self, survey: Survey, equivalence: Equivalence, effort: float) -> None:
        self._survey, self._equivalence = survey, equivalence
        self._space, self._effort = survey.projection.space, effort
        self._is_nested = _is_nested(survey.projection)
        fits = survey.fits_by_class(equivalence)
        self.state = MinimalState(fits[np.arange(0)])
        self.state.findings.record(fits)
        self._roots = len(self.state.findings)

    @property
    def outlook(self) -> str:
        """Whether more could be found, in words."""
        if self._has_enough:
            return "With more --effort, it finds more."
        limit = self._survey.rule.limit(self.state.findings.best)
        if self._is_fruitless or not (self.state.descents or self._new_descents(limit)):
            return "Further descents found no new ones."
        return "With more time, the same command finds more."

    @property
    def _is_fruitless(self) -> bool:
        return self.state.fruitless >= _FRUITLESS * self._effort

    @property
    def _has_enough(self) -> bool:
        work = 1e-6 * solve_work(self._equivalence.study) * self.state.findings.evaluations.sum()
        return self._is_nested and bool(self.state.checked) and work >= _NESTED_WORK * self._effort

    def unchecked(self) -> Choices:
        """The viable submodels that contain no other, but have not had every drop tried."""
        return self.state.findings.choices[self._loose_ends()]

    def take_in(self, found: Findings) -> bool:
        """Record fits from elsewhere; returns whether they give new ends to descend from."""
        before = self._loose_ends()
        self.state.findings.record(found)
        return self._loose_ends() != before

    def propose(self) -> Sequence[Task]:
        state, findings = self.state, self.state.findings
        shop = self._survey.workshop(findings.best)
        self._descents = [*state.descents, *self._new_descents(shop.limit)]
        self._polishing = self._survey.rule.base is None and findings.best < state.polished - 0.01
        if self._polishing:
            return [partial(shop.polish, findings[np.array([findings.cost.argmin()])])]
        pool = np.concatenate([self._survey.samples, findings.values[findings.cost <= shop.limit]])
        self._owners, tasks = [], list[Task]()
        for descent in self._descents:
            rng = random_stream(self._survey.seed, _STREAM, state.rounds, len(tasks))
            here = findings[np.array([descent.row])]
            donors = np.concatenate([here.values, rng.permutation(pool)[: _DONORS - 1]])
            children, dropped = self._children(here.choices[0])
            effort = self._effort * (_NESTED_SHARE if self._is_nested else 1)
            fits = math.ceil(_CHECKS[max(descent.check - 1, 0)] * effort)
            thorough = Effort(_CHECK_STARTS, fits, patience=60, iterations=80)
            if descent.first is not None:
                tasks.append(partial(shop.repair, descent.first[None], donors[None], thorough, rng))
            elif descent.check:
                children = self._to_check(descent)
                for child, stream in zip(children, rng.spawn(len(children)), strict=True):
                    tasks.append(partial(shop.repair, child[None], donors[None], thorough, stream))
            else:
                step = (here.choices[0], children[~descent.resisted[dropped]], donors, rng)
                tasks.append(partial(_step_down, shop, *step))
            self._owners.append(len(tasks))
        return tasks

    def absorb(self, results: Sequence[Findings]) -> None:
        state = self.state
        if self._polishing:
            state.findings.record(results[0])
            state.polished = state.findings.best
            return
        spans = zip([0, *self._owners], self._owners, strict=False)
        outcomes = [Findings.joined(results[first:end]) for first, end in spans]
        state.descents = [
            d for d, found in zip(self._descents, outcomes, strict=True) if self._advance(d, found)
        ]
        state.rounds += 1

    def progress(self) -> Progress:
        stage = f"Seeking minimal submodels ({len(self.state.checked)} so far)"
        return Progress(stage, self.state.rounds)

    def _advance(self, descent: Reduction, found: Findings) -> bool:
        """Record a round's outcome; returns whether the descent goes on."""
        state, findings = self.state, self.state.findings
        found = by_class(found, self._equivalence, self._survey.projection)
        limit, here = self._survey.rule.limit(findings.best), findings.choices[descent.row]
        fits = found.cost <= limit
        known = findings.rows_of(found.choices)
        fits[known >= 0] |= findings.cost[known[known >= 0]] <= limit
        descent.resisted |= ((found.choices[~fits] == OFF) & (here != OFF)).any(axis=0)
        taken = np.flatnonzero(fits)[np.argsort(found.cost[fits], kind="stable")[:1]]
        findings.record(found[np.concatenate([np.flatnonzero(~fits), taken])])
        is_detour, descent.first = descent.first is not None, None
        if is_detour and not len(taken):
            state.fruitless += 1
            return False
        if len(taken):
            descent.row, descent.check = int(findings.rows_of(found.choices[taken])[0]), 0
            if descent.row in state.checked:
                state.fruitless += 1
                return False
            if len(self._children(findings.choices[descent.row])[0]):
                return True
        elif descent.check < len(_CHECKS):
            descent.check += bool(descent.check or descent.resisted[self._children(here)[1]].all())
            if len(self._to_check(descent)):
                return True
        state.fruitless = state.fruitless + 1 if descent.row in state.checked else 0
        state.checked = [*dict.fromkeys([*state.checked, descent.row])]
        return False

    def _to_check(self, descent: Reduction) -> Choices:
        findings, rule = self.state.findings, self._survey.rule
        children = self._children(findings.choices[descent.row])[0]
        if descent.check < len(_CHECKS):
            return children
        cost = findings.cost[findings.rows_of(self._equivalence.classify(children)[0])]
        return children[cost < rule.limit(findings.best) + abs(rule.allowance)]

    def _loose_ends(self) -> list[int]:
        findings = self.state.findings
        viable = np.flatnonzero(findings.cost <= self._survey.rule.limit(findings.best))
        leaves = viable[minimal_rows(findings.choices[viable])].tolist()
        return [row for row in leaves if row not in self.state.checked]

    def _new_descents(self, limit: float) -> list[Reduction]:
        state, findings = self.state, self.state.findings
        busy = {each.row for each in state.descents}
        starts = [row for row in self._loose_ends() if row not in busy]  # as when the limit fell
        rng = random_stream(self._survey.seed, _STREAM, state.rounds)
        none = np.zeros(len(self._space.hypotheses), bool)
        descents = [Reduction(row, none.copy()) for row in starts]
        if not (self._is_fruitless or self._has_enough):
            costs = findings.cost[: self._roots]
            for row in rng.choice(np.flatnonzero(costs <= max(limit, costs.min())), _DESCENTS):
                if not (self._is_nested and (findings.cost[state.checked] <= limit).any()):
                    first = self._first_move(findings.choices[row], limit, rng)
                elif (first := self._open_detour(findings.choices[row], limit, rng)) is None:
                    continue
                descents.append(Reduction(int(row), none.copy(), first))
        return descents[: _DESCENTS - len(state.descents)]

    def _open_detour(self, root: Choices, limit: float, rng: np.random.Generator) -> Choices | None:
        """A first move that lies below no failure."""
        findings = self.state.findings
        failures = findings.choices[(findings.cost > limit) & (findings.evaluations > 0)] != OFF
        for _ in range(_DETOURS):
            first = self._first_move(root, limit, rng)
            if first is not None and not failures[:, first != OFF].all(axis=1).any():
                return first
        return None

    def _first_move(self, root: Choices, limit: float, rng: np.random.Generator) -> Choices | None:
        """A submodel that holds no known minimal one; None for a descent that may go anywhere."""
        findings = self.state.findings
        known = findings[np.array(self.state.checked, int)]
        if not (known.cost <= limit).any():
            return None if findings.best <= limit else self._exchange(rng)
        children, dropped = self._children(root)
        rows = findings.rows_of(self._equivalence.classify(children)[0])
        needed, untested = np.ones(len(root), bool), np.zeros(len(root), bool)
        needed[dropped], untested[dropped] = (rows >= 0) & (findings.cost[rows] > limit), rows < 0
        needed &= ~self._space.grouped  # another member may take its place
        avoided = detour(known.choices[known.cost <= limit] != OFF, needed, untested, rng)
        if avoided is None:
            return None
        if diagram := self._equivalence.members.diagram:
            weights = np.where(avoided, -np.inf, 1 + root + rng.random(len(root)))
            return next(iter(diagram.heaviest(weights)), None)
        first = self._space.coupled(root * ~avoided)
        return first if self._space.contains(first) else None

    def _exchange(self, rng: np.random.Generator) -> Choices | None:
        """While nothing fits: the best so far, filled up, with another member of some group."""
        findings, diagram = self.state.findings, self._equivalence.members.diagram
        best = findings.choices[findings.cost.argmin()]
        if not diagram or not len(absent := np.flatnonzero(self._space.grouped & (best == OFF))):
            return None
        weights = 1.0 + best
        weights[rng.choice(absent)] = np.inf
        return diagram.heaviest(weights)[0]

    def _children(self, choices: Choices) -> tuple[Choices, np.ndarray]:
        """The submodels with one hypothesis less, and which."""
        dropped = np.flatnonzero(choices != OFF)
        children = self._space.coupled(choices * (np.arange(len(choices)) != dropped[:, None]))
        inside = self._space.contains(children)
        return children[inside], dropped[inside]


def _is_nested(projection: Projection) -> bool:
    """Whether whatever is on can take its off value too."""
    space, box = projection.space, projection.box
    off = projection.project(box.lower, space.root * OFF)
    return not (space.subspaces or space.groups) and bool(
        ((box.lower <= off) & (off <= box.upper)).all()
    )


def _step_down(
    shop: Workshop,
    here: Choices,
    children: Choices,
    donors: Floats,
    rng: np.random.Generator,
    evaluator: Evaluator,
) -> Findings:
    """Drop as much as some donor survives; if none survives a drop, repair the likeliest drops."""
    projection, space = shop.projection, shop.projection.space
    cost = shop.scores(evaluator, projection.project(donors, children[:, None]))
    excess = np.maximum(cost.min(axis=1, initial=np.inf) - shop.limit, 0)
    order = np.lexsort((rng.random(len(excess)), excess * rng.lognormal(size=len(excess))))
    survivors = order[excess[order] == 0]
    runs = space.coupled(here * np.logical_and.accumulate(children[survivors] != OFF))
    runs = runs[space.contains(runs)]
    holds = (
        shop.scores(evaluator, projection.project(donors, runs[:, None])).min(axis=1) <= shop.limit
    )
    chosen = runs[holds][-1:] if holds.any() else children[order[:_TRIED_TOGETHER]]
    return shop.repair(
        chosen, np.broadcast_to(donors, (len(chosen), *donors.shape)), _QUICK, rng, evaluator
    )
