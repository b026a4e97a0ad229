"""The report as one HTML file that needs nothing else."""

from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup

from toposieve.plotting.rendering import as_svg
from toposieve.plotting.style import support_colour
from toposieve.ranking.result import CRITERIA
from toposieve.report.contents import Contents
from toposieve.report.figures.catalogue import KINDS, Figures
from toposieve.report.figures.network import drawable
from toposieve.report.headline import VERDICTS, groups, headline
from toposieve.report.methods import methods
from toposieve.runs.execution import Execution
from toposieve.sentences import short_number

_MOST_PANELS, _MOST_ROWS = 60, 12


def template(name: str) -> Template:
    environment = Environment(
        loader=PackageLoader("toposieve.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": _cell, "colour": support_colour}
    environment.globals["version"] = version("toposieve")
    return environment.get_template(name)


class Page:
    """`drawings` has the SVG of each figure, by its kind."""

    def __init__(self, contents: Contents, execution: Execution) -> None:
        self.contents, self._figures = contents, Figures(contents, execution, _MOST_PANELS)
        self.drawings = {
            kind: [
                Markup(as_svg(plot, title)) for title, plot in self._figures.of_kind(kind).items()
            ]
            for kind in KINDS
        }

    def render(self) -> str:
        contents, figures = self.contents, self._figures
        ranking = contents.conclusive_ranking
        names = [name for key, name in CRITERIA.items() if ranking and key in ranking.ranking]
        return template("page.html").render(
            contents=contents,
            drawings=self.drawings,
            criterion=next(iter(names), ""),
            headline=headline(contents),
            groups=groups(contents),
            summaries={name: _paragraphs(x.paragraphs) for name, x in contents.stages.items()},
            methods=methods(contents),
            network=self._network() if self.drawings["network"] else None,
            residuals=self._residuals(),
            estimates=pd.DataFrame(
                [
                    (x.name, x.bounds[0], x.values[0], x.bounds[1], x.presses)
                    for x in figures.estimates
                ],
                columns=["parameterId", "lower bound", "estimate", "upper bound", "at bound"],
            ),
            spreads=pd.DataFrame(
                [
                    (x.name, x.bounds[0], *x.values[::2], x.bounds[1], x.presses)
                    for x in figures.spreads
                ],
                columns=[
                    "parameterId",
                    "lower bound",
                    "5%",
                    "median",
                    "95%",
                    "upper bound",
                    "presses on",
                ],
            ),
            most_rows=_MOST_ROWS,
        )

    def _network(self) -> dict[str, Any]:
        shown, space = drawable(steps := self._figures.steps), self.contents.space
        placed = {name for each in shown for name in each.hypotheses}
        elsewhere = [name for name in (space.ids if space else []) if name not in placed]
        return {"shown": len(shown), "steps": len(steps), "elsewhere": elsewhere}

    def _residuals(self) -> pd.DataFrame | None:
        if (residuals := self._figures.residuals) is None:
            return None
        columns: dict[str, Any] = {
            "points": "size",
            "mean": "mean",
            "chi2": lambda x: x @ x.to_numpy(),
        }
        return residuals.groupby(level=0, sort=False).agg(**columns).reset_index()


def _paragraphs(summary: list[str]) -> list[str]:
    """Without the lists of verdicts and of intervals, which the page shows in full."""
    return [each for each in summary if each.partition(":")[0] not in (*VERDICTS, "95% intervals")]


def _cell(value: object) -> str:
    if isinstance(value, float):
        return "" if value != value else short_number(value, 5)
    if isinstance(value, list):
        return ", ".join(map(str, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "" if value is None else str(value).replace(";", "; ")
