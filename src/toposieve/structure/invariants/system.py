"""The steady-state conditions as polynomial equations."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache, reduce
from math import comb

from toposieve.problem.expression import Expr, add, symbol, symbols_in, walk
from toposieve.structure.invariants.balances import Balances, Flows
from toposieve.structure.invariants.budget import Budget
from toposieve.structure.invariants.ring import Polynomial, Ring
from toposieve.structure.invariants.signs import Sign, sign_of

Ratio = tuple[Polynomial, Polynomial]


@dataclass
class PolynomialSystem:
    ring: Ring
    equations: list[Polynomial]


def polynomial_system(balances: Balances, budget: Budget) -> PolynomialSystem:
    """A term with a variable in its denominator becomes a hidden variable of its own, so that
    sums never need a common denominator."""
    sums = _upstream_sums(balances)
    terms = list(dict.fromkeys(term for each in sums for term in each))
    rates = {t: f"rate#{i}" for i, t in enumerate(terms) if _divides_by(t, balances.variables)}
    signs = balances.signs | {name: sign_of(t, balances.signs) for t, name in rates.items()}
    names = [name for name in symbols_in(*terms) if name not in balances.observed]
    hidden = [*rates.values(), *(name for name in names if name in balances.variables)]
    constants = [name for name in names if name not in balances.variables]
    names = [*hidden, *balances.observed, *constants]
    ring = Ring(
        names,
        [signs.get(name, Sign.ANY) for name in names],
        hidden=range(len(hidden)),
        observed=range(len(hidden), len(names) - len(constants)),
        definitions={name: x for name, x in balances.opaque.items() if name in constants},
    )
    renamed = [{symbol(rates[t]) if t in rates else t: w for t, w in s.items()} for s in sums]
    formulas = [add(*(weight * term for term, weight in each.items())) for each in renamed]
    formulas += [symbol(name) - term for term, name in rates.items()]
    return PolynomialSystem(ring, numerators(formulas, ring, budget))


def _upstream_sums(balances: Balances) -> list[Flows]:
    """What the observables do not depend on need not have settled: a product may pile up."""
    sums, seen = [], list(balances.observed)
    for name in seen:
        each: Flows = {}
        for term, weight in balances.flows.get(name, {}).items():
            rational = balances.rational(term)
            each[rational] = each.get(rational, 0) + weight
        if name in balances.readings:
            each = {balances.rational(balances.readings[name]): 1, symbol(name): -1}
        sums.append({term: weight for term, weight in each.items() if weight})
        seen += [other for other in symbols_in(*sums[-1]) if other not in seen]
    return sums


def _divides_by(term: Expr, variables: set[str]) -> bool:
    denominators = [each.args[1] for each in walk([term]) if each.op == "div"]
    denominators += [x.args[0] for x in walk([term]) if x.op == "pow" and x.args[1].value < 0]
    return not variables.isdisjoint(symbols_in(*denominators))


def numerators(formulas: Iterable[Expr], ring: Ring, budget: Budget) -> list[Polynomial]:
    """Each rational formula's numerator, in lowest terms."""
    generators = dict(zip(ring.names, ring.generators, strict=True))

    def times(a: Ratio, b: Ratio) -> Ratio:
        budget.charge(len(a[0]) * len(b[0]) + len(a[1]) * len(b[1]))
        return _lowest_terms(a[0] * b[0], a[1] * b[1])

    def plus(a: Ratio, b: Ratio) -> Ratio:
        budget.charge((len(a[0]) + len(a[1])) * len(b[1]) + len(b[0]) * len(a[1]))
        return _lowest_terms(a[0] * b[1] + b[0] * a[1], a[1] * b[1])

    formulas = list(formulas)
    found: dict[Expr, Ratio] = {}
    for each in walk(formulas):
        inner = [found[arg] for arg in each.args]
        match each.op:
            case "number":
                value = exact(each.value)
                found[each] = value.numerator * ring.one, value.denominator * ring.one
            case "symbol":
                found[each] = generators[each.name], ring.one
            case "add" | "mul":
                found[each] = reduce(plus if each.op == "add" else times, inner)
            case "div":
                found[each] = times(inner[0], inner[1][::-1])
            case "pow":
                power = int(each.args[1].value)
                top, bottom = inner[0] if power > 0 else inner[0][::-1]
                budget.charge(comb(len(top) + len(bottom) + abs(power), abs(power)))
                found[each] = top ** abs(power), bottom ** abs(power)
    return [
        0 * top if bottom.is_zero() else top for top, bottom in map(found.__getitem__, formulas)
    ]


def _lowest_terms(top: Polynomial, bottom: Polynomial) -> Ratio:
    if bottom.is_one() or bottom.is_zero():
        return top, bottom
    common = top.gcd(bottom)
    return top / common, bottom / common


@lru_cache(4096)
def exact(value: float) -> Fraction:
    """The number that was meant: a third must cancel against 3."""
    simple = Fraction(value).limit_denominator(1_000_000)
    return simple if abs(simple - value) <= 1e-14 * abs(value) else Fraction(f"{value:.15g}")
