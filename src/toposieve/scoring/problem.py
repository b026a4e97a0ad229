"""A problem joined to its evaluator."""

import math
from functools import partial

import numpy as np
import pandas as pd

from toposieve.engine.building import Builder, built
from toposieve.engine.diagnosis import failure_of_study
from toposieve.engine.solver import device_named
from toposieve.errors import InputError
from toposieve.formats.problems import ProblemFiles
from toposieve.problem.evaluator import Evaluator, Floats, Scores
from toposieve.runs.threads import in_chunks
from toposieve.scoring.vectors import ParameterTable, report_failures, vectors


class CompiledProblem:
    """What the jobs work on. Each evaluator is compiled when it is first asked for."""

    def __init__(self, files: ProblemFiles) -> None:
        self.files, self.study, self.space = files, files.study, files.space
        self._evaluators: dict[str, Evaluator] = {}

    def __repr__(self) -> str:
        estimated = sum(parameter.estimated for parameter in self.study.parameters)
        return (
            f"<Problem {self.files.files[0].name}: {len(self.study.network.species)} species, "
            f"{estimated} estimated parameters, {len(self.study.measurements)} data points, "
            f"{len(self.space.hypotheses) if self.space else 0} hypotheses>"
        )

    @property
    def evaluator(self) -> Evaluator:
        return self.evaluator_on("cpu")

    def evaluator_on(self, device: str) -> Evaluator:
        if device not in self._evaluators:
            self._evaluators[device] = self.builder(for_search=False)(device_named(device))
        return self._evaluators[device]

    def builder(self, misfit_only: bool = False, for_search: bool = True) -> Builder:
        """Makes the evaluator on a device, here or in another process."""
        hypotheses = self.space.hypotheses if self.space else ()
        unbounded = [n for h in hypotheses for n, off in h.off_values.items() if off == math.inf]
        return partial(built, self.study, unbounded, misfit_only, for_search)

    def score(
        self,
        table: ParameterTable = None,
        rtol: float = 1e-6,
        workers: int | None = 1,
        device: str = "cpu",
    ) -> pd.DataFrame:
        """`nllh` and `chi2` for each row of `table`; NaN, with the reason logged, if it fails.

        `table` has a column for each parameter that is not to keep its nominal value.
        """
        chunks = self._evaluate(self._vectors(table), rtol, workers, device, details=False)
        columns = np.concatenate([np.stack([each.cost, each.chi2], axis=1) for each in chunks])
        columns[np.concatenate([each.failed for each in chunks])] = np.nan
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame(columns, index, ["nllh", "chi2"])

    def simulate(
        self,
        table: ParameterTable = None,
        rtol: float = 1e-6,
        workers: int | None = 1,
        device: str = "cpu",
    ) -> pd.DataFrame:
        """A PEtab simulation table. With several rows in `table`, `parameterRow` counts them."""
        values = self._vectors(table)
        chunks = self._evaluate(values, rtol, workers, device, details=True)
        rows = self.files.measurement_table.rename(columns={"measurement": "simulation"})
        result = rows.iloc[np.tile(np.arange(len(rows)), len(values))].reset_index(drop=True)
        result["simulation"] = np.concatenate([np.ravel(each.simulations) for each in chunks])  # type: ignore[arg-type]
        if len(values) > 1:
            result["parameterRow"] = np.repeat(np.arange(len(values)) + 1, len(rows))
        return result

    def cause_of_failure(self, vector: Floats, rtol: float = 1e-6) -> str:
        """The species, rate, switch or measurement that keeps a whole vector from being scored."""
        return failure_of_study(self.study, vector, rtol, self.files.place_of_measurement)

    def _vectors(self, table: ParameterTable) -> Floats:
        nominal = {parameter.id: parameter.nominal for parameter in self.study.parameters}
        values = vectors(table, nominal)
        unset = [
            f"{self.files.files[0]}: '{name}' has no nominal value; give it in a parameter table"
            for index, (name, value) in enumerate(nominal.items())
            if math.isnan(value) and len(values) and np.isnan(values[:, index]).all()
        ]
        if unset:
            raise InputError(*unset)
        return values

    def _evaluate(
        self, values: Floats, rtol: float, workers: int | None, device: str, details: bool
    ) -> list[Scores]:
        evaluator = self.evaluator_on(device)
        chunks = in_chunks(
            lambda rows: evaluator(values[rows], rtol=rtol, details=details),
            len(values),
            workers,
            device,
        )
        status = np.concatenate([each.status for each in chunks])
        report_failures(status, lambda row: self.cause_of_failure(values[row], rtol))
        return chunks
