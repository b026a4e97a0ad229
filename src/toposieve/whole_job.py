"""`run`: filter, rank and report in turn."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toposieve.filtering.filter import Filtering, filter_problem
from toposieve.ranking.rank import Ranking, prepare, rank
from toposieve.report.writing import write_report
from toposieve.runs.clock import started_at
from toposieve.scoring.problem import Problem

_FILTER_SHARE, _REPORT_SHARE = 0.5, 0.03  # of a time limit


@dataclass(frozen=True, repr=False)
class Results:
    filtering: Filtering
    ranking: Ranking
    report: Path

    @property
    def summary(self) -> str:
        return "\n\n".join([self.filtering.summary, self.ranking.summary, f"Report: {self.report}"])

    def __repr__(self) -> str:
        return self.summary


def run(
    problem: Problem,
    out: Path | str,
    *,
    by: str | None = None,
    effort: float = 1.0,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> Results:
    """Filtering gets up to half of `time_limit`, and ranking what is left."""
    started = started_at(time_limit)
    prepare(problem, by, effort)

    def options(share: float) -> dict[str, Any]:
        left = time_limit and max(share * time_limit - (time.monotonic() - started), 0)
        where = {"workers": workers, "scheduler": scheduler, "device": device}
        return {"effort": effort, "seed": seed, "time_limit": left, **where}

    filtering = filter_problem(problem, out, **options(_FILTER_SHARE))
    ranking = rank(problem, out, by=by, **options(1 - _REPORT_SHARE))
    return Results(filtering, ranking, write_report(out, seed=seed, workers=workers))
