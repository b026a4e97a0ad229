"""Rewrites that make a right-hand side cheaper, or safer, to evaluate millions of times."""

from collections import Counter
from collections.abc import Sequence

from toposieve.engine.elementary import is_whole, power_in_rate
from toposieve.engine.slots import Layout
from toposieve.problem.equations import Dependence
from toposieve.problem.expression import (
    INFINITY,
    ZERO,
    Expr,
    Rewriter,
    add,
    apply,
    mul,
    rebuild,
    walk,
    where,
)


def _uses(roots: Sequence[Expr]) -> Counter[Expr]:
    return Counter([*roots, *(arg for each in walk(roots) for arg in each.args)])


def with_constants_gathered(roots: Sequence[Expr], varies: Dependence) -> list[Expr]:
    """Brings the constant factors and terms of each product and sum together, ready to hoist."""
    uses, new = _uses(roots), dict[Expr, Expr]()
    for each in walk(roots):
        op, args = each.op, [new[arg] for arg in each.args]
        if op == "div" and varies(args[0]) and not varies(args[1]):
            op, args = "mul", [args[0], 1 / args[1]]
        if op not in ("add", "mul") or not varies(each):
            new[each] = rebuild(each, tuple(args))
            continue
        parts: list[Expr] = []
        for old, arg in zip(each.args, args, strict=True):
            parts += arg.args if arg.op == op and uses[old] == 1 else [arg]
        combine = add if op == "add" else mul
        # A sign stays outside, so that a flux and its negative share their product.
        numbers = [part for part in parts if part.op == "number"]
        constants = [part for part in parts if part.op != "number" and not varies(part)]
        varying = [part for part in parts if varies(part)]
        new[each] = combine(*numbers, combine(combine(*constants), *varying))
    return [new[root] for root in roots]


class Hoister:
    """Moves what stays constant during a solve into slots; `hoisted` says how to fill them."""

    def __init__(self, layout: Layout, varies: Dependence) -> None:
        self._layout, self._varies = layout, varies
        self._slot_of: dict[Expr, Expr] = {}
        self._rewrite = Rewriter(self._with_hoisted_arguments)

    def __call__(self, formula: Expr) -> Expr:
        return self._hoist(self._rewrite(formula))

    @property
    def hoisted(self) -> dict[Expr, Expr]:
        return {slot: formula for formula, slot in self._slot_of.items()}

    def _with_hoisted_arguments(self, each: Expr) -> Expr:
        return rebuild(each, tuple(map(self._hoist, each.args))) if self._varies(each) else each

    def _hoist(self, formula: Expr) -> Expr:
        if not formula.args or self._varies(formula):
            return formula
        if formula not in self._slot_of:
            self._slot_of[formula] = self._layout.scalar("constant")
        return self._slot_of[formula]


def with_roots_guarded(
    roots: Sequence[Expr], on_state: Dependence
) -> tuple[list[Expr], list[Expr]]:
    """Takes fractional powers of negative numbers as 0, since trial steps overshoot.

    Also returns the conditions under which that happens.
    """
    guards = []

    def guard(each: Expr) -> Expr:
        if each.op != "pow" or not on_state(each.args[0]):
            return each
        base, exponent = each.args
        guards.append((base < 0) & ~is_whole(exponent))
        is_reciprocal = base.op == "div" and not on_state(base.args[0])  # as in (K/x)^n
        return where(guards[-1], INFINITY if is_reciprocal else 0, base) ** exponent

    rewrite = Rewriter(guard)
    return [rewrite(root) for root in roots], [each for each in guards if each is not ZERO]


def with_cheap_powers(on_state: Dependence) -> Rewriter:
    """For rates whose roots are guarded, and their derivatives."""
    return Rewriter(
        lambda f: power_in_rate(*f.args) if f.op == "pow" and on_state(f.args[0]) else f
    )


def with_exact_balances(roots: Sequence[Expr]) -> list[Expr]:
    """Sums each state's fluxes without rounding error (Knuth's two-sum).

    Near a steady state large fluxes cancel, and steps are so long that the rounding left over
    would change conserved totals.
    """

    def exact(formula: Expr) -> Expr:
        if formula.op == "mul":
            return mul(*map(exact, formula.args))
        if formula.op != "add" or len(formula.args) == 2:
            return formula
        total, errors = formula.args[0], []
        for term in formula.args[1:]:
            new_total = apply("rounded_add", total, term)
            taken = apply("rounded_sub", new_total, total)
            left = apply("rounded_sub", total, apply("rounded_sub", new_total, taken))
            errors.append(left + apply("rounded_sub", term, taken))
            total = new_total
        return apply("rounded_add", total, add(*errors))

    return [exact(root) for root in roots]
