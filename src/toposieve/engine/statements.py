"""The little language that kernels are written in. Each statement acts on all lanes at once."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from toposieve.problem.expression import Expr, Operand, where


@dataclass(frozen=True)
class Assign:
    """Every value is computed before any target changes."""

    values: Mapping[Expr, Operand]


@dataclass(frozen=True)
class ForEach:
    """An assignment repeated along arrays."""

    count: int
    values: Mapping[Expr, Operand]


@dataclass(frozen=True)
class IfAny:
    """Lanes share one path, so `body` must leave those alone for which `condition` is false."""

    condition: Expr
    body: Sequence["Statement"]
    otherwise: Sequence["Statement"] = ()


@dataclass(frozen=True)
class WhileAny:
    condition: Expr
    body: Sequence["Statement"]


@dataclass(frozen=True, eq=False)
class Routine:
    """Compiled once, however often it appears."""

    body: Sequence["Statement"]


@dataclass(frozen=True)
class Updates:
    """Each row (d, c, a, b) in turn sets d = c + a * b. It is a loop, however many they are."""

    rows: Sequence[tuple[Expr, Expr, Expr, Expr]]


@dataclass(frozen=True)
class Eliminate:
    """Gaussian elimination as a loop over a table, for systems too large to write out.

    Each pivot is (p, column, row, block). First p becomes -1 / p, and then block[i][j] gains
    column[i] * p * row[j]. A column or a row lies in consecutive slots.
    """

    pivots: Sequence[tuple[Expr, Sequence[Expr], Sequence[Expr], Sequence[Sequence[Expr]]]]


Statement = Assign | ForEach | IfAny | WhileAny | Routine | Updates | Eliminate


def only_where(mask: Expr, values: Mapping[Expr, Operand]) -> dict[Expr, Operand]:
    """The same assignments, leaving the other lanes as they are."""
    return {target: where(mask, value, target) for target, value in values.items()}
