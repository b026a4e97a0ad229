"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from toposieve.runs.clock import Countdown

ProblemFile = Annotated[
    Path, Argument(metavar="PROBLEM", help="A PEtab or PEtab Select YAML file.")
]
ProblemFiles = Annotated[
    list[Path],
    Argument(metavar="PROBLEM...", help="A PEtab or PEtab Select YAML file; several are rivals."),
]
RunFolder = Annotated[Path, Argument(metavar="RUN", help="The folder of a run.")]
Out = Annotated[Path, Option(metavar="RUN", help="The folder for results.")]
HypothesesFile = Annotated[
    Path | None, Option(help="The hypotheses table.", show_default="hypotheses.tsv beside PROBLEM")
]
Requirements = Annotated[
    list[str] | None,
    Option(
        metavar="TABLE|FILE.py:FUNCTION",
        help="What the model must do, beside fitting the data.",
        show_default="requirements.tsv beside PROBLEM",
    ),
]
Seed = Annotated[int, Option(min=0, help="The same seed gives the same result.")]
Workers = Annotated[int | None, Option(min=1, help="Cores to use.", show_default="all cores")]
TimeLimit = Annotated[
    float | None,
    Option(
        min=0,
        metavar="SECONDS",
        help="Stop then; the same command carries on.",
        callback=lambda seconds: seconds and Countdown(seconds),
    ),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
Device = Annotated[str, Option(help="cpu, or cuda for an NVIDIA GPU.")]
ParameterFile = Annotated[
    Path | None,
    Option(metavar="TABLE", help="A row for each vector, on linear scale.", show_default="nominal"),
]
NewValues = Annotated[
    list[str] | None,
    Option(metavar="NAME=VALUE", help="Change a dose, a rate or an initial amount. Repeatable."),
]
Rtol = Annotated[float, Option(help="The solver's relative tolerance.")]
