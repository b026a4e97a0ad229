"""Time courses of a model file."""

import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from toposieve.engine.diagnosis import Autopsy, without_value
from toposieve.engine.trajectories import Trajectories
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.models import open_model
from toposieve.problem.evaluator import Floats
from toposieve.problem.expression import ONE, Expr, symbol
from toposieve.problem.network import Network
from toposieve.runs.threads import in_chunks
from toposieve.scoring.vectors import RESULT_COLUMNS, report_failures, vectors


def simulate(
    model: Path | str,
    times: ArrayLike,
    parameters: pd.DataFrame | None = None,
    variables: Sequence[str] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
    workers: int | None = 1,
) -> Floats:
    """Simulate an SBML or Antimony model from time 0, as an array (rows, times, variables).

    "[S]" is a concentration and "S" an amount or any other value, both among `variables` (by
    default every concentration) and as a column of `parameters`, which sets initial values. A time
    of inf is the steady state. A row whose solve fails is NaN, and the reason is logged.
    """
    moments = _moments(times)
    if isinstance(variables, str):
        raise InputError(f"variables must be a list of names, such as ['{variables}']")
    opened = _current(Path(model).resolve())
    names = parameters.columns.tolist() if isinstance(parameters, pd.DataFrame) else ()
    columns = tuple(map(str, names))
    defaults = opened.inputs(columns)
    job = tuple(defaults), None if variables is None else tuple(variables)
    compiled = opened.compiled(*job)
    values = vectors(parameters, defaults)
    result = np.empty((len(values), 1, len(moments), compiled.width))
    status = in_chunks(
        lambda rows: compiled(values[rows], moments, rtol=rtol, atol=atol, out=result[rows])[1],
        len(values),
        workers,
    )

    def cause_in(row: int) -> str:
        return opened.autopsy(*job)(values[row], moments, rtol)[1]

    report_failures(np.concatenate(status), cause_in)
    if not any(map(np.any, status)) and np.isnan(result[:1]).any():
        network, inputs, formulas = opened.bound(*job)
        if lacking := without_value(network, formulas, inputs):
            logging.getLogger("toposieve").warning(f"{model}: {lacking}")
    return result[:, 0]


def _moments(times: ArrayLike) -> Floats:
    with suppress(TypeError, ValueError):
        moments = np.atleast_1d(np.asarray(times, float))
        if moments.ndim == 1 and len(moments) and (moments >= 0).all():
            return moments
    raise InputError("times must be a list of numbers, none of them negative")


def variable_formula(network: Network, name: str) -> Expr:
    """What "[S]" or "S" stands for."""
    bare = name.removeprefix("[").removesuffix("]")
    if bare not in (network.names if bare == name else network.species):
        kind = "nothing in the model" if bare == name else "no species"
        raise InputError(f"'{name}' names {kind}{did_you_mean(bare, network.names)}")
    return symbol(bare) * _size_factor(network, name)


def _size_factor(network: Network, name: str) -> Expr:
    species = network.species.get(name.strip("[]"))
    if species is None or species.is_amount != name.startswith("["):
        return ONE
    return symbol(species.compartment) ** (-1 if species.is_amount else 1)


class _OpenModel:
    def __init__(self, path: Path) -> None:
        file = open_model(path)
        self._path, self._files, self._network = path, file.files, file.network()
        self._contents = self._read()
        self.compiled = lru_cache(maxsize=8)(lambda *job: Trajectories(*self.bound(*job)))
        self.autopsy = lru_cache(maxsize=1)(lambda *job: Autopsy(*self.bound(*job)))
        # Every plain parameter is an input, so that another table needs no new compilation.
        fixed = {*self._network.species, *(s.compartment for s in self._network.species.values())}
        self._plain = {
            name: value.value
            for name, value in self._network.initial.items()
            if value.op == "number" and math.isfinite(value.value) and name not in fixed
        }

    def is_current(self) -> bool:
        return self._read() == self._contents

    def inputs(self, columns: Sequence[str]) -> dict[str, float]:
        known = self._network.names
        others = [
            c for c in columns if c not in self._plain and (c in known or c not in RESULT_COLUMNS)
        ]
        return self._plain | dict.fromkeys(sorted(others), math.nan)

    def _read(self) -> list[bytes]:
        return [file.read_bytes() for file in self._files]

    def bound(
        self, inputs: tuple[str, ...], variables: tuple[str, ...] | None
    ) -> tuple[Network, list[str], list[Expr]]:
        """The network, the names of its inputs, and the formulas of the `variables`."""
        network, faults, formulas = self._network, Faults(), []
        for name in [f"[{each}]" for each in network.species] if variables is None else variables:
            with faults.at(str(self._path)):
                formulas.append(variable_formula(network, name))
        initial = dict(network.initial)
        for name in inputs[len(self._plain) :]:
            with faults.at(str(self._path)):
                variable_formula(network, name)
                if name.strip("[]") not in initial:
                    raise InputError(f"'{name}' is set by a rule, so it cannot be a parameter")
                if f"[{name}]" in inputs:
                    raise InputError(f"'{name}' is set twice, as an amount and a concentration")
                initial[name.strip("[]")] = symbol(f"@column.{name}") / _size_factor(network, name)
        faults.raise_any()
        names = [name if name in self._plain else f"@column.{name}" for name in inputs]
        return replace(network, initial=initial), names, formulas


@lru_cache(maxsize=16)
def _opened(path: Path) -> list[_OpenModel]:
    return [_OpenModel(path)]


def _current(path: Path) -> _OpenModel:
    cached = _opened(path)
    if not cached[0].is_current():
        cached[0] = _OpenModel(path)
    return cached[0]
