"""A screen's part of a run: spreading it over cores, recording it, and handing it to `filter`."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from time import monotonic
from typing import Any

import pandas as pd

from toposieve.formats.tables import write_table
from toposieve.problem.network import Network
from toposieve.problem.space import ModelSpace
from toposieve.runs.threads import worker_count
from toposieve.submodels.screening.examination import Examination, Outcome

_WORTH_PROCESSES = 32  # submodels


def examine_all(
    examination: Examination,
    submodels: Sequence[dict[str, float]],
    workers: int | None,
    deadline: float,
) -> list[Outcome]:
    """The outcomes in order, as far as there was time. FLINT holds the GIL, hence processes."""

    def in_time(outcomes: Iterator[Outcome]) -> Iterator[Outcome]:
        while monotonic() < deadline and (outcome := next(outcomes, None)):
            yield outcome

    if worker_count(workers) == 1 or len(submodels) < _WORTH_PROCESSES:
        return list(in_time(map(examination, submodels)))
    pool = ProcessPoolExecutor(worker_count(workers))
    try:
        return list(in_time(pool.map(examination, submodels)))
    finally:
        pool.shutdown(cancel_futures=True)


def record_screen(
    run: Path,
    verdicts: pd.DataFrame,
    time_course: pd.DataFrame | None,
    settings: Mapping[str, Any],
    root: tuple[Network, ModelSpace] | None,
) -> None:
    run.mkdir(parents=True, exist_ok=True)
    write_table(verdicts, run / "verdicts.tsv")
    if time_course is not None:
        write_table(time_course, run / "time_course.tsv")
