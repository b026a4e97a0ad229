"""What can be said of a formula's sign without knowing any value."""

from collections.abc import Mapping
from enum import IntEnum

from toposieve.problem.expression import Expr, walk


class Sign(IntEnum):
    """From the weakest claim to the strongest."""

    ANY = 0
    NONNEGATIVE = 1
    POSITIVE = 2


def sign_of_value(value: float) -> Sign:
    """A value that the model leaves open (NaN) is a rate constant like any other."""
    return Sign.ANY if value < 0 else Sign.NONNEGATIVE if value == 0 else Sign.POSITIVE


def sign_of(formula: Expr, signs: Mapping[str, Sign]) -> Sign:
    found: dict[Expr, Sign] = {}
    for each in walk([formula]):
        inner = [found[arg] for arg in each.args]
        match each.op:
            case "number":
                found[each] = sign_of_value(each.value)
            case "symbol":
                found[each] = signs.get(each.name, Sign.ANY)
            case "add":
                found[each] = min(inner) and max(inner)
            case "mul" | "div" | "min" | "where":
                found[each] = min(inner[1:] if each.op == "where" else inner)
            case "max":
                found[each] = max(inner)
            case "pow":
                found[each] = inner[0]
            case "exp":
                found[each] = Sign.POSITIVE
            case "abs" | "lt" | "le" | "eq" | "and" | "or" | "not":
                found[each] = Sign.NONNEGATIVE
            case _:
                found[each] = Sign.ANY
    return found[formula]
