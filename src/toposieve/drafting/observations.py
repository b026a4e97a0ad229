"""The observable and measurement tables, with the parameters that they bring."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping

import pandas as pd

from toposieve.drafting.bounds import around
from toposieve.drafting.noise import find_noise, peak
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import parse_formula
from toposieve.problem.editing import fresh_name
from toposieve.problem.expression import TIME, symbols_in
from toposieve.problem.network import Network
from toposieve.problem.protocol import Reading
from toposieve.problem.study import Parameter

_SCALE_SPAN = 1000.0
_SIGMA_SHARE, _SIGMA_SPAN = 0.03, 100.0  # of the peak, so up to three times the peak


def check_definitions(definitions: Mapping[str, str], network: Network) -> None:
    faults = Faults()
    for name, text in definitions.items():
        with faults.at(f"--observe {name}"):
            for unknown in set(symbols_in(parse_formula(text))) - {*network.names, TIME.name}:
                hint = did_you_mean(unknown, network.names)
                raise InputError(f"'{unknown}' is not in the model{hint}")
    faults.raise_any()


class Observations:
    def __init__(self, readings: list[Reading], definitions: Mapping[str, str]) -> None:
        self._readings: dict[str, list[Reading]] = defaultdict(list)
        for each in readings:
            self._readings[each.quantity].append(each)
        # A definition with no data yet is kept, so that `suggest` can propose measuring it.
        self.formulas = {name: name for name in self._readings} | dict(definitions)
        self.parameters: list[Parameter] = []
        self._assumed: dict[str, list[str]] = defaultdict(list)
        self._observables: list[tuple[str, str, str, str]] = []
        self._measurements: list[tuple[str, str, str, float, float, float | str]] = []

    def add_all(
        self,
        network: Network,
        renamed: Mapping[str, str],
        scaled: Collection[str],
        noise: float | None,
        taken: set[str],
    ) -> None:
        starts = [network.initial.get(name) for name in network.species]
        typical = max((x.value for x in starts if x and x.value > 0), default=1.0)
        for quantity, formula in self.formulas.items():
            name = fresh_name(f"obs_{quantity}" if quantity in taken else quantity, taken)
            taken.add(name)
            formula = re.sub(r"(?<![\w.])[A-Za-z_]\w*", lambda x: renamed.get(x[0], x[0]), formula)
            readings = self._readings[quantity]
            if quantity in scaled and readings:
                scale = self._estimate(
                    f"scale_{quantity}", peak(readings) / typical, _SCALE_SPAN, taken
                )
                formula = f"{scale} * ({formula})"
                self._assumed["In arbitrary units, so a scale factor is estimated for {}."].append(
                    quantity
                )
            elif formula.startswith(("+", "-")):
                formula = f"({formula})"  # so that a spreadsheet leaves it as text
            self._observables.append((name, quantity, formula, f"noiseParameter1_{name}"))
            if readings:
                self._measure(name, readings, noise, taken)

    def _estimate(self, wish: str, value: float, span: float, taken: set[str]) -> str:
        taken.add(name := fresh_name(wish, taken))
        self.parameters.append(around(name, float(f"{value:.2g}"), span))
        return name

    def _measure(
        self, name: str, readings: list[Reading], noise: float | None, taken: set[str]
    ) -> None:
        found, quantity = find_noise(readings, noise), readings[0].quantity
        self._assumed[f"Noise of {{}}: {found.source}."].append(quantity)
        if found.sds is None:
            sigma = self._estimate(
                f"sd_{quantity}", _SIGMA_SHARE * peak(readings), _SIGMA_SPAN, taken
            )
        sds = [sigma] * len(readings) if found.sds is None else found.sds.tolist()
        self._measurements += [
            (name, each.rested_in, each.label, each.time, each.value, sd)
            for each, sd in zip(readings, sds, strict=True)
        ]

    def notes(self) -> list[str]:
        notes = [text.format(listed(names)) for text, names in self._assumed.items()]
        return notes or ["There are no data yet."]

    def observable_table(self) -> pd.DataFrame:
        columns = ["observableId", "observableName", "observableFormula", "noiseFormula"]
        return pd.DataFrame(self._observables, columns=columns)

    def measurement_table(self) -> pd.DataFrame:
        conditions = ["preequilibrationConditionId", "simulationConditionId"]
        columns = ["observableId", *conditions, "time", "measurement", "noiseParameters"]
        table = pd.DataFrame(self._measurements, columns=columns)
        return table if table[conditions[0]].any() else table.drop(columns=conditions[0])
