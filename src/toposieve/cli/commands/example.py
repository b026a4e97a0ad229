from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def command(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="Leave it out for a list.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to put it.", show_default="NAME")
    ] = None,
) -> None:
    """Copy one of the examples. All their data but those of stat5 are synthetic."""
    from toposieve.drafting.examples import credit, example, examples

    if name is None:
        print("\n".join(f"{each:14}{summary}" for each, summary in examples().items()))
    else:
        print(f"Copied the example to {example(name, out)}. {credit(name)}")
