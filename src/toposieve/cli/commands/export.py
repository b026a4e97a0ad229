from pathlib import Path
from typing import Annotated

from typer import Option

from toposieve.cli.options import RunFolder


def command(
    run: RunFolder,
    kept: Annotated[
        str,
        Option(metavar="A,B", help="The hypotheses that are on, as in viable.tsv; '' for none."),
    ],
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="The folder to write.", show_default="a new one in RUN/export"),
    ] = None,
) -> None:
    """Write a viable submodel with its witness as SBML and PEtab."""
    from toposieve.exporting.export import export

    print(export(run, kept, out))
