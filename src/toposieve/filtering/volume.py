"""Ranks the viable submodels of a run by how much of their parameter box is viable."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toposieve.engine.building import Builder, on_device
from toposieve.engine.restricted import compile_custom
from toposieve.engine.solver import Processor
from toposieve.errors import Faults, InputError
from toposieve.filtering.result import Filtering, ViableVolumes
from toposieve.filtering.volume_search import COLUMNS, Volumes
from toposieve.fitting.projection import Projection
from toposieve.problem.evaluator import WITNESS_RTOL
from toposieve.problem.space import OFF
from toposieve.runs.execution import Execution
from toposieve.runs.results import stored
from toposieve.runs.store import Store
from toposieve.sampling.samplers import SAMPLERS, SamplerName
from toposieve.sampling.volume import FEWEST_EVALUATIONS
from toposieve.scoring.custom_scores import Score, custom_score
from toposieve.scoring.problem import CompiledProblem
from toposieve.scoring.running import space_of, stored_problem

_log = logging.getLogger("toposieve")
_MOST_EVALUATIONS = 100_000_000
_WITNESSES_CHECKED = 16


def volume(
    run: Path | str,
    *,
    score: Score | None = None,
    sampler: SamplerName = "walkers",
    evaluations: int | None = None,
    most: int = 100,
    seed: int = 0,
    workers: int | None = None,
    time_limit: float | None = None,
    scheduler: Any = None,
    device: str = "cpu",
) -> pd.DataFrame:
    """The viable share of the box of the `most` smallest viable submodels, largest share first.

    `low` and `high` bound it with 95% confidence. A run made with a custom score needs that
    `score` again. The table is also written to volumes.tsv in the run's folder.
    `evaluations` is the budget of the `sampler` for each submodel.

    The same `seed` gives the same result, on any number of `workers` (by default all cores).
    After `time_limit` seconds it gives what is known, and the same call carries on. `scheduler`
    is the address or client of a Dask cluster, and `device` is "cpu" or "cuda".
    """
    execution = Execution(workers, time_limit, scheduler, device)
    _check(sampler, evaluations, most)
    with Store(Path(run)) as store, stored_problem(store) as problem:
        if (filtering := stored(store, Filtering)) is None:
            raise InputError(f"{run}: this run has no viable submodels yet; run `filter` first")
    witnesses, limit = filtering.witnesses, filtering.limit
    if not len(witnesses):
        raise InputError(f"{run}: no submodel is viable, so there is nothing to measure")
    build, identity = _builder(problem, filtering, score)
    rows = np.lexsort((witnesses.cost, (witnesses.choices != OFF).sum(axis=1)))[:most]
    choices, values = witnesses.choices[rows], witnesses.values[rows]
    projection = Projection(problem.study, space_of(problem))
    search = Volumes(projection, choices, values, limit, sampler, evaluations, seed)
    settings = {"sampler": sampler, "evaluations": evaluations, "most": most, "seed": seed}
    with execution.open(run, on_device(build)) as opened:
        opened.drive("volume", search, (settings, identity, limit, choices, values))
        measured = pd.DataFrame(search.state.measured, columns=COLUMNS)
        table = _table(filtering.viable.iloc[rows[: len(measured)]], measured)
        opened.publish(ViableVolumes(volumes=table, settings=settings))
    _remark(table, len(rows), len(witnesses))
    return table


def _check(sampler: str, evaluations: int | None, most: int) -> None:
    faults = Faults()
    if sampler not in SAMPLERS:
        faults.add("sampler", f"must be one of {', '.join(SAMPLERS)}, not '{sampler}'")
    if evaluations is not None and not FEWEST_EVALUATIONS <= evaluations <= _MOST_EVALUATIONS:
        faults.add(
            "evaluations", f"must lie between {FEWEST_EVALUATIONS:,} and {_MOST_EVALUATIONS:,}"
        )
    if most < 1:
        faults.add("most", "must be at least 1")
    faults.raise_any()


def _builder(
    problem: CompiledProblem, filtering: Filtering, score: Score | None
) -> tuple[Builder, Any]:
    """The evaluator that the run was filtered with. A run never brings code of its own."""
    used = filtering.custom_score
    if used is None:
        if score is not None:
            raise InputError("this run was filtered by its data, not by a custom score")
        return problem.builder(filtering.misfit_only), None
    (name, times), witnesses = used, filtering.witnesses
    if score is None:
        raise InputError(f"this run was filtered by a custom score: add --score {name}")
    custom = custom_score(score, times, problem.study)
    build = partial(compile_custom, problem.study, score=custom)
    values, cost = (each[:_WITNESSES_CHECKED] for each in (witnesses.values, witnesses.cost))
    again = build(Processor())(values, rtol=WITNESS_RTOL).cost
    if not np.allclose(again, cost, rtol=1e-3, atol=1e-6 * abs(filtering.limit)):
        raise InputError(
            f"{custom.name} does not score this run's witnesses as {name} did; "
            "filter again with it first"
        )
    return build, custom.identity


def _table(viable: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    log, error = measured["log_volume"], measured["error"]
    table = viable[["kept", "irrelevant"]].reset_index(drop=True)
    table = table.assign(
        volume=np.exp(log),
        low=np.exp(log - 2 * error),
        high=np.exp((log + 2 * error).fillna(0).clip(upper=0)),
    )
    table = table.join(measured.astype({"evaluations": int, "failed_solves": int}))
    return table.sort_values("log_volume", ascending=False, kind="stable", ignore_index=True)


def _remark(table: pd.DataFrame, chosen: int, viable: int) -> None:
    if len(table) < chosen:
        _log.warning(f"Out of time after {len(table)} of {chosen}; the same command carries on.")
    elif chosen < viable:
        _log.info(f"These are the {chosen:,} smallest of {viable:,} viable submodels; see --most.")
    if unsure := int(np.isinf(table["error"]).sum()):
        _log.warning(
            f"{unsure} of the volumes have no error bar and may be far off; raise --evaluations."
        )
    if failed := table["failed_solves"].sum():
        total = table["evaluations"].sum()
        _log.info(f"{failed:,} of {total:,} simulations failed, and count as not viable.")
