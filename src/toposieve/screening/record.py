"""A screen's part of a run: spreading it over cores, recording it, and handing it to `filter`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any

import numpy as np
import pandas as pd

from toposieve.errors import InputError
from toposieve.problem.evaluator import Floats
from toposieve.problem.network import Network
from toposieve.problem.space import ON, Choices, ModelSpace
from toposieve.runs.progress import progress_display
from toposieve.runs.run import Run, digest
from toposieve.runs.search import Progress
from toposieve.runs.store import Store
from toposieve.runs.threads import process_pool, worker_count
from toposieve.screening.examination import Examination, Outcome
from toposieve.screening.verdict import REJECTED

_WORTH_PROCESSES = 32  # submodels


def examine_all(
    examination: Examination,
    submodels: Sequence[dict[str, float]],
    workers: int | None,
    deadline: float,
) -> list[Outcome]:
    """The outcomes in order, as far as there was time. FLINT holds the GIL, hence processes."""

    done: list[Outcome] = []
    with ExitStack() as stack:
        outcomes: Iterator[Outcome] = map(examination, submodels)
        if worker_count(workers) > 1 and len(submodels) >= _WORTH_PROCESSES:
            pool = process_pool(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            outcomes = pool.map(examination, submodels)
        show = stack.enter_context(progress_display())
        while monotonic() < deadline and (outcome := next(outcomes, None)):
            done.append(outcome)
            show(Progress("Screening submodels", len(done), len(submodels)))
    return done


def record_screen(
    run: Run,
    tables: Mapping[str, pd.DataFrame],
    settings: Mapping[str, Any],
    summary: list[str],
    root: tuple[Network, ModelSpace] | None,
) -> None:
    """Replace the run's screen. Whatever else the run holds stays."""
    if run.store.folder and "time_course" in run.store.load("screen", {}):
        (run.store.folder / "time_course.tsv").unlink(missing_ok=True)
    run.publish("screen", settings, {"summary": summary, "root": root and _identity(*root)}, tables)


def rejected_submodels(store: Store, network: Network, space: ModelSpace) -> tuple[Choices, Floats]:
    """The submodels of this root model that the run's screen rejected, and the p of each."""
    record = store.load("screen")
    if not record or not record["root"]:
        raise InputError(f"{store.folder}: no screen of submodels here; run `screen PROBLEM` first")
    if record["root"] != _identity(network, space):
        cause = "its screen was of another model or other hypotheses; run `screen PROBLEM`"
        raise InputError(f"{store.folder}: {cause}")
    if record["settings"]["test"] != "cone":
        raise InputError(f"{store.folder}: --test paper can reject true models; screen without it")
    table = record["verdicts"]
    table = table[(table["verdict"] == REJECTED) & table["kept"].notna()]
    places = {
        label: (index, choice)
        for index, each in enumerate(space.hypotheses)
        for choice in range(ON, 2 + len(each.other_values))
        for label in space.labels(choice * (np.arange(len(space.hypotheses)) == index))
    }
    choices = np.zeros((len(table), len(space.hypotheses)), np.int8)
    for row, kept in zip(choices, table["kept"], strict=True):
        for index, choice in (places[label] for label in kept.split(";") if label):
            row[index] = choice
    return choices, table["p"].to_numpy(float)


def _identity(network: Network, space: ModelSpace) -> str:
    """All that a submodel's verdict says something about, in whatever order it was listed."""
    reactions = [(each.rate, sorted(each.stoichiometry.items())) for each in network.reactions]
    switches = [(each.id, sorted(each.off_values.items())) for each in space.hypotheses]
    return digest(
        sorted(map(repr, [*reactions, *network.rates.items(), *network.rules.items(), *switches]))
    )
