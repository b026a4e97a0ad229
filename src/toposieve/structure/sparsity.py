"""Which parameters can reach which measurement, and which of them get there without a solve.

Sets of parameters are bits of an integer, in the order of the parameter vector.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

from toposieve.problem.equations import Equations
from toposieve.problem.expression import ZERO, Expr, substitution, symbol, symbols_in, walk
from toposieve.problem.study import Experiment, Study
from toposieve.structure.sources import ExperimentKind, Sources, given

_ZERO_AT_ZERO = frozenset({"add", "sin", "tanh", "asin", "atan", "abs", "min", "max"})


@dataclass(frozen=True)
class Sparsity:
    """The lists have an entry for each measurement."""

    formulas: list[tuple[Expr, Expr]]  # signal and noise, with the scales and offsets in view
    dynamic: list[int]  # the estimated parameters that reach it by way of a solve
    observational: int  # those that no solve depends on: scales, offsets and noise levels


def sparsity_of(study: Study) -> Sparsity:
    sources, data = Sources(study), study.measurements
    bits = {p.id: p.estimated << index for index, p in enumerate(study.parameters)}
    leaves = {n if n in sources.unchanging else given(n): bit for n, bit in bits.items()}
    written_out = _Constants(study, sources.unchanging)
    formulas, reached, solved = [(ZERO, ZERO)] * len(data), [0] * len(data), 0
    for setting in sources.settings():
        for index, pair in setting.measured.items():
            formulas[index] = written_out.pair(data[index].experiment, *pair)
        own = list(dict.fromkeys(formulas[index] for index in setting.measured))
        reach = _reach(setting, [each for pair in own for each in pair], leaves)
        for index in setting.measured:
            reached[index] = (reach[formulas[index][0]] or 0) | (reach[formulas[index][1]] or 0)
        named = {name for pair in own for name in symbols_in(*pair)} - sources.unchanging
        needed = [*setting.watched, *map(symbol, named | written_out.moving)]
        solved = reduce(or_, (reach.get(each) or 0 for each in needed), solved)
    observational = sum(bits[name] for name in sources.unchanging) & ~solved
    return Sparsity(formulas, [each & ~observational for each in reached], observational)


def members(parameters: int) -> list[int]:
    return [index for index in range(parameters.bit_length()) if parameters >> index & 1]


class _Constants:
    """Looks through names that only pass a parameter on, as a condition table's do."""

    def __init__(self, study: Study, unchanging: frozenset[str]) -> None:
        self._equations, self._unchanging = Equations(study.network), unchanging
        assigned = {name for event in study.network.events for name in event.assignments}
        self.moving = {*self._equations.derivatives, *assigned}
        self._defaults = {
            name: value
            for name, value in study.network.initial.items()
            if name not in {*study.parameter_ids, *study.network.species}
        }
        self._experiments = {each.id: each for each in study.experiments}
        self.pair = cache(self._pair)

    def _pair(self, experiment: str, *formulas: Expr) -> tuple[Expr, Expr]:
        names = set(symbols_in(*formulas)) - self.moving - self._unchanging
        values = {name: self._value(name, self._experiments[experiment]) for name in names}
        write = substitution({name: value for name, value in values.items() if value is not None})
        return write(formulas[0]), write(formulas[1])

    def _value(self, name: str, experiment: Experiment) -> Expr | None:
        """None unless it is one formula of the parameters whenever something is measured."""
        if name in self._equations.network.species:
            return None
        value, seen = self._defaults.get(name), set()
        for period in experiment.periods:
            value = period.changes.get(name, value)
            if period.start > -float("inf") or period is experiment.periods[-1]:
                seen.add(value)
        if len(seen) > 1 or value is None:
            return None
        value = self._equations.inline(value)
        names = symbols_in(value)
        return value if names and self._unchanging.issuperset(names) else None


def _reach(
    setting: ExperimentKind, formulas: Sequence[Expr], leaves: Mapping[str, int]
) -> dict[Expr, int | None]:
    """For each part of the equations, the parameters that it depends on; None if it stays 0."""
    feeds = {symbol(name): each for name, each in setting.sources.items()}
    # A trigger decides when an event happens, and so bears on all that events assign.
    triggers = [each for each in setting.watched if each not in feeds]
    parts = walk([*(f for each in feeds.values() for f in each), *feeds, *triggers, *formulas])
    users: dict[Expr, list[Expr]] = defaultdict(list)
    for part in parts:
        for argument in feeds.get(part, part.args):
            users[argument].append(part)
    reach: dict[Expr, int | None] = dict.fromkeys(parts)
    pending = dict.fromkeys(reversed(parts))
    while pending:
        part = pending.popitem()[0]
        if part in feeds or part.args:
            found = _through(part, [reach[each] for each in feeds.get(part, part.args)])
        else:
            found = None if part is ZERO else leaves.get(part.name, 0)
        if found != reach[part]:
            reach[part] = found
            pending.update(dict.fromkeys(users[part]))
    timing = reduce(or_, (reach[each] or 0 for each in triggers), 0)
    return {part: found if found is None else found | timing for part, found in reach.items()}


def _through(part: Expr, arguments: Sequence[int | None]) -> int | None:
    match part.op:
        case "mul" | "and":
            is_zero = None in arguments
        case "div":
            is_zero = arguments[0] is None
        case "pow":
            is_zero = arguments[0] is None and part.args[1].op == "number"
        case "where":
            is_zero = arguments[1] is None and arguments[2] is None
        case op:
            is_zero = (op in _ZERO_AT_ZERO or op == "symbol") and set(arguments) == {None}
    return None if is_zero else reduce(or_, filter(None, arguments), 0)
