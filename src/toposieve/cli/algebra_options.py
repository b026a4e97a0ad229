"""Options of the commands that derive steady-state invariants."""

from typing import Annotated

from typer import Option

Order = Annotated[
    str | None,
    Option(metavar="A,B,...", help="Use this one order of the variables, highest first."),
]
Totals = Annotated[
    str | None,
    Option(
        metavar="A,B,...",
        help="The parameters that may differ between steady states.",
        show_default="those that species are subtracted from",
    ),
]
Budget = Annotated[
    float, Option(metavar="SECONDS", help="About how long one model's elimination may take.")
]
