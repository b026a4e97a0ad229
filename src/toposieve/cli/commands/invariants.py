import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from toposieve.cli.algebra_options import Budget, Order, Totals


def command(
    model: Annotated[Path, Argument(metavar="MODEL", help="An SBML, Antimony or PEtab file.")],
    observe: Annotated[str, Option(metavar="A,B,...", help="The species or rules measured.")],
    latex: Annotated[bool, Option("--latex", help="Write LaTeX.")] = False,
    all_orders: Annotated[bool, Option("--all-orders", help="All that `screen` tests.")] = False,
    order: Order = None,
    totals: Totals = None,
    budget: Budget = 4.0,
) -> None:
    """Print the relations that hold among some species at every steady state."""
    from toposieve.screening.invariants import invariants

    found = invariants(
        model, observe, order=order, all_orders=all_orders, totals=totals, budget=budget
    )
    if found.empty:
        print(f"No invariant was found among {observe}. Try observing more.", file=sys.stderr)
    equations, definitions = ("latex", "latex_where") if latex else ("invariant", "where")
    used = sorted({each for cell in found[definitions] for each in cell.split(";") if each})
    for line in found[equations]:
        print(rf"\[ {line} \]" if latex else line, end="\n\n")
    if used:
        print("where", *(rf"\[ {each} \]" if latex else f"  {each}" for each in used), sep="\n")
