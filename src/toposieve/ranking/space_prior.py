"""The prior over submodels, and over their classes.

Each hypothesis has a switch, set independently of the others; it is off if its own switch is, or
if something that it requires is off. That prior is conditioned on the either-or rules. All
submodels of a PEtab Select space are equally probable.
"""

import numpy as np
from numpy.typing import NDArray

from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.space import OFF, ON, Choices, ModelSpace
from toposieve.problem.study import Shared, Study
from toposieve.sampling.weights import pick
from toposieve.structure.equivalence import Equivalence

Indices = NDArray[np.intp]

IRRELEVANT = -1  # in a pattern, which is a row of choices that stands for a class of submodels

_NEVER = -1e200  # a log probability of zero that survives a matrix product
# Shares of the moves in a space with groups, which turning single switches would mostly leave.
_EXCHANGES, _REDRAWS = 0.35, 0.15


class SpacePrior(Shared):
    def __init__(self, study: Study, space: ModelSpace) -> None:
        self._study, self.space = study, space
        self.equivalence = Equivalence(study, space)
        count = len(space.hypotheses)
        widest = 2 + max((len(each.other_values) for each in space.hypotheses), default=0)
        products = self.equivalence.members.disjoint
        blocks = np.zeros((len(products), count, widest))
        for block, product in zip(blocks, products, strict=True):
            for row, allowed, each in zip(block, product, space.hypotheses, strict=True):
                row[list(allowed)] = 1 - each.prior
                row[ON] = each.prior * (ON in allowed)
        totals = blocks.max(axis=0).sum(axis=1, keepdims=True)
        self._block_odds = blocks / totals
        self.odds = self._block_odds.max(axis=0)  # of each switch's settings, subspaces aside
        # A last column for IRRELEVANT, which admits every setting.
        factors = np.dstack([self._block_odds, self._block_odds.sum(axis=2)])
        self._log_factors = np.log(factors, out=np.full(factors.shape, _NEVER), where=factors > 0)
        self._log_block_mass = self._log_factors[..., IRRELEVANT].sum(axis=1)
        self.log_total = float(np.logaddexp.reduce(self._log_block_mass))
        self._diagram = self.equivalence.members.diagram
        self._log_obeyed = self._diagram.log_probability(self.odds[:, ON]) if self._diagram else 0
        self._requires = np.array(
            [[name in each.requires for name in space.ids] for each in space.hypotheses], bool
        ).reshape(count, count)

    def __reduce__(self) -> tuple[type, tuple[Study, ModelSpace]]:
        """Another process builds its own, which is quicker than sending the lookup tables."""
        return SpacePrior, (self._study, self.space)

    def patterns(self, switches: Choices) -> Choices:
        """The class of the submodel that each row of switches gives."""
        choices, irrelevant = self.equivalence.classify(self.space.coupled(switches))
        return np.where(irrelevant, np.int8(IRRELEVANT), choices)

    def switches_of(self, patterns: Choices) -> Choices:
        """What the patterns say of the switches: nothing, where a requirement is off."""
        return np.where((patterns == OFF) @ self._requires.T, np.int8(IRRELEVANT), patterns)

    def log_probability(self, switches: Choices) -> Floats:
        """Of these settings of the switches, where IRRELEVANT stands for any."""
        factors = self._log_factors.reshape(len(self._log_factors), -1)
        settings = np.eye(self._log_factors.shape[2])[switches]
        by_block = settings.reshape(len(switches), factors.shape[1]) @ factors.T
        total = np.logaddexp.reduce(by_block, axis=1) - self.log_total
        if self._diagram:
            is_broken = self.space.breaches(self.space.coupled(choices_of(switches))).any(axis=1)
            total = np.where(is_broken, _NEVER, total - self._log_obeyed)
        return np.where(total > _NEVER / 2, total, -np.inf)

    def log_mass(self, patterns: Choices) -> Floats:
        """The prior probability of all the submodels that each pattern stands for."""
        return self.log_probability(self.switches_of(patterns))

    def allows(self, choices: Choices) -> Mask:
        """Whether each submodel's class is possible: a hypothesis may have a prior of 0 or 1."""
        return np.isfinite(self.log_mass(self.patterns(choices)))

    def draw(self, count: int, rng: np.random.Generator) -> Choices:
        """Rows of switches."""
        if self._diagram:
            return self._diagram.draw(self.odds[:, ON], count, rng)
        shares = np.exp(self._log_block_mass - self.log_total)
        blocks = rng.choice(len(shares), count, p=shares / shares.sum())
        return pick(self._block_odds[blocks], rng).astype(np.int8)

    def flipped(self, switches: Choices, how_many: Indices, rng: np.random.Generator) -> Choices:
        """With so many switches of each row set differently. The way back is just as likely.

        In a space with groups, some of the rows that are to change move within a group instead.
        """
        others = (self.odds > 0) & ~np.eye(self.odds.shape[1], dtype=bool)[switches]
        movable = others.any(axis=2)
        places = (rng.random(switches.shape) - movable).argsort(axis=1).argsort(axis=1)
        chosen = movable & (places < how_many[:, None])
        flipped = np.where(chosen, pick(others, rng), switches).astype(np.int8)
        if self._diagram:
            luck = np.where(how_many > 0, rng.random(len(switches)), 1)
            exchanges, redraws = (
                luck < _EXCHANGES,
                (luck >= _EXCHANGES) & (luck < _EXCHANGES + _REDRAWS),
            )
            flipped[exchanges] = self._exchanged(switches[exchanges], rng)
            flipped[redraws] = self._redrawn(switches[redraws], rng)
        return flipped

    def _exchanged(self, switches: Choices, rng: np.random.Generator) -> Choices:
        """In one group, a member that is on changes places with one that is off."""
        members = self.space.membership[rng.integers(len(self.space.groups), size=len(switches))]
        lots, exchanged = rng.random(switches.shape) + 1, switches.copy()
        on, off = (lots * (members & (switches == each)) for each in (ON, OFF))
        rows = np.flatnonzero(on.any(axis=1) & off.any(axis=1))
        exchanged[rows, on[rows].argmax(axis=1)] = OFF
        exchanged[rows, off[rows].argmax(axis=1)] = ON
        return exchanged

    def _redrawn(self, switches: Choices, rng: np.random.Generator) -> Choices:
        """Any allowed setting of some interlocked groups, which single exchanges may not reach."""
        assert self._diagram
        grouped, required = np.flatnonzero(self.space.grouped), self.equivalence.members.required
        is_bound = np.isin(np.arange(len(required)), [x for at in grouped for x in required[at]])
        parts = self._diagram.parts
        chosen = is_bound & (parts == parts[rng.choice(grouped, len(switches)), None])
        fresh = self._diagram.draw(np.full(len(parts), 0.5), len(switches), rng)
        return np.where(chosen, fresh, switches)


def nearest_rows(choices: Choices, submodel: Choices, count: int) -> Indices:
    """Those that differ from `submodel` in the fewest hypotheses."""
    return np.argsort((choices != submodel).sum(axis=1), kind="stable")[:count]


def choices_of(patterns: Choices) -> Choices:
    """The submodel of each class that has everything irrelevant off."""
    return np.maximum(patterns, np.int8(OFF))
