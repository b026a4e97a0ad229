"""Finds where rates and switches are not polynomial: their denominators, and the sums in those."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping

from toposieve.engine.elementary import log2_size
from toposieve.engine.relevance import relevance
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import TIME, ZERO, Expr, Rewriter, add, node, walk

_LOG2_E = math.log2(math.e)
_LOW_POWERS = (2, 3, 4)


class Bends:
    """`roots` are formulas, each with the condition under which it counts."""

    def __init__(self, roots: Mapping[Expr, Expr], varies: Dependence) -> None:
        self._varies = varies
        self.counts = relevance(roots, varies)
        self.divisors: dict[Expr, list[Expr]] = {}  # with the quotients, powers and logs they serve
        self.sums: dict[Expr, tuple[Expr, list[Expr]]] = {}  # the constant part, and other terms
        self.sharpened: set[Expr] = set()  # sums under a power
        self.in_sums: set[Expr] = set()
        self.spell = Rewriter(lambda f: log2_size(f.args[0]) if f.op == "log2_size" else f)
        self._multilinear: dict[Expr, frozenset[Expr] | None] = {}
        for part in list(self.counts):
            if part.op in ("div", "log"):
                self._note(part, part.args[-1], divides=True)
            elif part.op == "pow" and part.args[1].value not in _LOW_POWERS:
                self._note(part, part, divides=part.args[1].value < 0)

    def are_sharp(self, formulas: Iterable[Expr], switches: Collection[Expr]) -> bool:
        """Whether they hold more than polynomials, and quotients like Michaelis and Menten's."""
        for part in walk(formulas):
            is_mild = part.op in ("symbol", "add", "mul", "div", "where") or (
                part.op == "pow" and part.args[1].value in _LOW_POWERS
            )
            is_steep = part in self.sums and self.variables_if_multilinear(part) is None
            if is_steep or part in switches or (self._varies(part) and not is_mild):
                return True
        return False

    def is_tame_in_time(self) -> bool:
        """Whether time enters only by polynomials and plain exponentials, as a dose decays."""
        on_time = Dependence(TIME)
        return all(
            part.op in ("symbol", "add", "mul", "where")
            or (part.op == "div" and not on_time(part.args[1]))
            or (part.op == "pow" and part.args[1].value in _LOW_POWERS)
            or (part.op == "exp" and self.variables_if_multilinear(part.args[0]) == {TIME})
            for part in filter(on_time, self.counts)
        )

    def log2_of(self, term: Expr) -> Expr:
        """Roughly, and without computing any power. `spell` makes the result computable."""
        match term.op, term.args:
            case "mul", factors:
                constants = [each for each in factors if not self._varies(each)]
                others = [self.log2_of(each) for each in factors if self._varies(each)]
                return add(add(*map(self.log2_of, constants)), *others)
            case "div", (above, below):
                return self.log2_of(above) - self.log2_of(below)
            case "pow", (base, exponent):
                return exponent * self.log2_of(base)
            case "exp", (argument,):
                return _LOG2_E * argument
            case "where", (_, product, otherwise) if otherwise is ZERO and product.op != "number":
                return node("where", (term.args[0], self.log2_of(product), log2_size(ZERO)))
        return node("log2_size", (term,)) if self._varies(term) else log2_size(term)

    def variables_if_multilinear(self, formula: Expr) -> frozenset[Expr] | None:
        """The states and time in it, if it is linear in each of them."""
        known = self._multilinear
        for part in walk([formula], known):
            inner = [each for arg in part.args if (each := known[arg]) is not None]
            union = frozenset().union(*inner)
            if not self._varies(part) or not part.args:
                known[part] = frozenset([part] if self._varies(part) else [])
            elif len(inner) == len(part.args) and (
                part.op in ("add", "where")
                or (
                    part.op == "mul" and len(union) == sum(map(len, inner)) and self._is_plain(part)
                )
                or (part.op == "div" and not inner[1])
            ):
                known[part] = union
            else:
                known[part] = None
        return known[formula]

    def _is_plain(self, product: Expr) -> bool:
        """Unlike (x - a) * (y - b), which can turn although x and y do not."""
        factors = [factor for factor, _ in self._factors(product, False)]
        return len(factors) == 1 or not any(factor.args for factor in factors)

    def _note(self, user: Expr, argument: Expr, divides: bool) -> None:
        for factor, is_raised in self._factors(argument, False):
            if divides:
                self.divisors.setdefault(factor, []).append(user)
            self._note_sum(factor, is_raised)

    def _note_sum(self, total: Expr, is_raised: bool) -> None:
        if total.op != "add":
            return
        if is_raised:
            self.sharpened.add(total)
        if total not in self.sums:
            self.sums[total] = constant_and_terms(total, self._varies)
            for term in self.sums[total][1]:
                self.in_sums.update(walk([term]))
                for factor, is_raised in self._factors(term, False):
                    self._note_sum(factor, is_raised)

    def _factors(self, product: Expr, is_raised: bool) -> Iterator[tuple[Expr, bool]]:
        if product.op == "mul":
            for factor in product.args:
                yield from self._factors(factor, is_raised)
        elif product.op in ("div", "pow"):
            yield from self._factors(product.args[0], is_raised or product.op == "pow")
        elif self._varies(product):
            yield product, is_raised


def constant_and_terms(total: Expr, varies: Dependence) -> tuple[Expr, list[Expr]]:
    constants, terms, stack = [], [], [total]
    while stack:
        part = stack.pop()
        if not varies(part):
            constants.append(part)
        elif part.op == "add":
            stack += part.args
        else:
            terms.append(part)
    return add(*constants), terms
