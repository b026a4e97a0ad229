"""Which parts of a formula count, given the branches that are taken and the factors that are 0."""

from collections.abc import Callable, Mapping

from toposieve.problem.equations import Dependence
from toposieve.problem.expression import ONE, ZERO, Expr, rebuild, walk, where


def relevance(roots: Mapping[Expr, Expr], varies: Dependence) -> dict[Expr, Expr]:
    """For each part that `varies`, the condition under which it affects one of the `roots`.

    Each root comes with the condition under which it counts itself.
    """
    counts = dict(roots)
    for part in reversed(walk(roots)):
        if part not in counts:
            continue
        gates = [ONE] * len(part.args)
        if part.op == "where" and not varies(part.args[0]):
            gates = [ONE, part.args[0], ~part.args[0]]
        elif part.op in ("mul", "div"):
            gates = [_is_on(part, varies)] * len(part.args)
        for arg, gate in zip(part.args, gates, strict=True):
            if varies(arg):
                counts[arg] = either(counts.get(arg, ZERO), both(counts[part], gate))
    return counts


def zero_when_off(varies: Dependence) -> Callable[[Expr], Expr]:
    """Makes a term with a constant factor of 0 be 0, even where the rest is 0/0 or infinite."""
    is_risky: dict[Expr, bool] = {}
    inner: dict[Expr, Expr] = {}  # with guards on the terms within it
    outer: dict[Expr, Expr] = {}  # and on itself

    def guard(formula: Expr) -> Expr:
        for part in walk([formula], outer):
            is_risky[part] = _may_fail(part, varies) or any(is_risky[arg] for arg in part.args)
            factors = {"mul": part.args, "div": part.args[:1]}.get(part.op, ())
            args = tuple((inner if arg in factors else outer)[arg] for arg in part.args)
            inner[part] = outer[part] = rebuild(part, args)
            if is_risky[part] and factors and varies(part):
                outer[part] = where(_is_on(part, varies), inner[part], 0)
        return outer[formula]

    return guard


def _may_fail(part: Expr, varies: Dependence) -> bool:
    if part.op == "div":
        return varies(part.args[1])
    if part.op == "pow":
        exponent = part.args[1]
        return varies(part) and not (exponent.value > 0 and exponent.value.is_integer())
    return part.op in ("log", "asin", "acos") and varies(part)


def _is_on(product: Expr, varies: Dependence) -> Expr:
    """Whether no constant factor is 0."""
    is_on, stack = ONE, [product]
    while stack:
        part = stack.pop()
        if part.op == "mul":
            stack += part.args
        elif part.op == "div":
            stack.append(part.args[0])
        elif part.op != "number" and not varies(part):
            is_on = both(is_on, part)
    return is_on


def both(a: Expr, b: Expr) -> Expr:
    return b if a is ONE or a is b else a if b is ONE else a & b


def either(a: Expr, b: Expr) -> Expr:
    return b if a is ZERO or a is b else a if b is ZERO else a | b
