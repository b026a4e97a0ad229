"""What each constant of a model does, as far as its place in the formulas shows."""

from collections.abc import Iterable

from toposieve.formats.petab.start import at_start
from toposieve.problem.editing import varying_names
from toposieve.problem.expression import Expr, symbol, symbols_in, walk
from toposieve.problem.network import Network


def constant_values(network: Network) -> dict[str, float]:
    """The parameters that are plain numbers throughout; NaN where the model gives none."""
    others = {*varying_names(network), *network.species}
    others.update(each.compartment for each in network.species.values())
    return {x: y.value for x, y in network.initial.items() if y.op == "number" and x not in others}


def start_values(network: Network) -> dict[str, float]:
    """Each initial value that comes to a number."""
    value_of = at_start(network, (), {})
    values = {name: value_of(formula) for name, formula in network.initial.items()}
    return {name: each.value for name, each in values.items() if each.op == "number"}


class Usage:
    """The parts of a model that use each name, directly or by way of rules.

    A part is a reaction (by its id) or anything else that has an effect (the empty string).
    """

    def __init__(self, network: Network, others: Iterable[Expr]) -> None:
        constants = constant_values(network)
        own = {*network.species, *varying_names(network)}
        self.definitions = {
            **{x: y for x, y in network.initial.items() if x not in own and x not in constants},
            **network.rules,
        }
        self.parts = {each.id: [each.rate] for each in network.reactions}
        self.parts[""] = [
            *others,
            *network.rates.values(),
            *(formula for name, formula in network.initial.items() if name in own),
            *(symbol(each.compartment) for each in network.species.values()),
            *(each.conversion for each in network.species.values()),
            *(x for each in network.reactions for x in each.stoichiometry.values()),
            *(x for each in network.events for x in (each.trigger, *each.assignments.values())),
        ]
        self.users: dict[str, set[str]] = {}
        for part, formulas in self.parts.items():
            for name in self.reached(formulas):
                self.users.setdefault(name, set()).add(part)

    def reached(self, formulas: Iterable[Expr]) -> list[str]:
        names = symbols_in(*formulas)
        seen = set(names)
        for name in names:  # grows on the way
            if name in self.definitions:
                names += [x for x in symbols_in(self.definitions[name]) if x not in seen]
                seen.update(names)
        return names

    def nodes(self) -> list[Expr]:
        return walk(
            [*(x for each in self.parts.values() for x in each), *self.definitions.values()]
        )

    def only_in_tests(self) -> set[str]:
        """Names that are only compared with something, such as the time of a dose."""
        tests = [each for each in self.nodes() if each.op in ("lt", "le", "eq")]
        roots = [*(x for each in self.parts.values() for x in each), *self.definitions.values()]
        outside = {each.name for each in walk(roots, set(tests))}
        return set(symbols_in(*tests)) - outside

    def exponents(self) -> set[str]:
        return {each.args[1].name for each in self.nodes() if each.op == "pow"}

    def divisors(self) -> set[str]:
        """Names that weaken an effect as they grow, as K does in x/K and in x/(K + x)."""
        found = set()
        for below in (each.args[1] for each in self.nodes() if each.op == "div"):
            for factor in below.args if below.op == "mul" else [below]:
                for term in factor.args if factor.op == "add" else [factor]:
                    found.add((term.args[0] if term.op == "pow" else term).name)
        return found

    def powers(self, name: str) -> tuple[float, float]:
        """The lowest power of `name` in any part as it nears 0, and the highest as it grows."""
        known: dict[Expr, tuple[float, float]] = {symbol(name): (1, 1)}

        def find(formula: Expr) -> tuple[float, float]:
            for each in walk([formula], known):
                if each.name in self.definitions:
                    known[each] = find(self.definitions[each.name])
                elif each not in known:
                    known[each] = _powers(each, [known[arg] for arg in each.args])
            return known[formula]

        found = [find(x) for part in self.users.get(name, ()) for x in self.parts[part]]
        return min(low for low, _ in found), max(high for _, high in found)


def _powers(node: Expr, of_arguments: list[tuple[float, float]]) -> tuple[float, float]:
    lows, highs = [x for x, _ in of_arguments], [x for _, x in of_arguments]
    if node.op == "mul":
        return sum(lows), sum(highs)
    if node.op == "div":
        return lows[0] - lows[1], highs[0] - highs[1]
    if node.op == "pow":
        exponent = node.args[1].value if node.args[1].op == "number" else 1
        return lows[0] * exponent, highs[0] * exponent
    if node.op in ("add", "where", "max", "abs"):
        return min(lows), max(highs)
    return 0, 0
