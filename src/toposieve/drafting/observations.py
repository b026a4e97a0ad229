"""The observable and measurement tables, with the parameters that they bring."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace

import pandas as pd

from toposieve.drafting.bounds import around
from toposieve.drafting.gels import RARE, with_replicates_as_gels
from toposieve.drafting.noise import find_noise, on_log_scale
from toposieve.drafting.replicates import peak
from toposieve.drafting.wording import listed
from toposieve.problem.editing import fresh_name
from toposieve.problem.protocol import Reading
from toposieve.problem.study import Parameter

_SCALE_SPAN = 1000.0
_SIGMA_SHARE, _SIGMA_SPAN = 0.03, 100.0  # of the peak, so up to three times the peak
_LOG_SIGMA, _LOG_SIGMA_SPAN = 0.1, 30.0  # from under 1% to a thousandfold


@dataclass(frozen=True)
class Quantity:
    """Something measured. It may have no data yet, so that `suggest` can propose measuring it."""

    name: str
    formula: str  # in PEtab's syntax
    readings: list[Reading]
    is_scaled: bool
    has_offset: bool
    is_log: bool
    absent_in: Collection[str] = ()  # the conditions in which the model starts it at 0


class Observations:
    """`typical` is the size of the model's species."""

    def __init__(self, typical: float, noise: float | None, taken: set[str]) -> None:
        self._typical, self._noise, self._taken = typical, noise, taken
        self.parameters: list[Parameter] = []
        self._assumed: dict[str, list[str]] = defaultdict(list)
        self._observables: list[dict[str, str]] = []
        self._measurements: list[dict[str, object]] = []

    def add(self, quantity: Quantity) -> None:
        own = quantity.name
        name = self._fresh(f"obs_{own}" if fresh_name(own, ()) in self._taken else own)
        readings = with_replicates_as_gels(prepared := _prepared(quantity))
        if readings is not prepared:
            self._assume("Replicates of {} differ by a factor, so each counts as a gel.", quantity)
        if not quantity.has_offset and self._shows_background(quantity, readings):
            quantity = replace(quantity, has_offset=True)
            self._assume("At time 0 the blot shows {} and the model has none.", quantity)
        formula, overrides = self._formula(quantity, name, readings)
        noise_formula, deviations = self._deviations(quantity, name, readings)
        self._observables.append(
            {
                "observableId": name,
                "observableName": own,
                "observableFormula": formula,
                "noiseFormula": noise_formula,
                "observableTransformation": "log10" if _is_log(quantity) else "lin",
            }
        )
        if any(each.censoring for each in readings):
            self._assume("Values of {} beyond a detection limit count as censored.", quantity)
        self._measurements += [
            {
                "observableId": name,
                "preequilibrationConditionId": each.rested_in,
                "simulationConditionId": each.label,
                "time": each.time,
                "measurement": each.value,
                "observableParameters": override,
                "noiseParameters": deviation,
                "measurementType": each.censoring or "",
                "censoringBounds": each.value if each.censoring else "",
            }
            for each, override, deviation in zip(readings, overrides, deviations, strict=True)
        ]

    def _shows_background(self, quantity: Quantity, readings: list[Reading]) -> bool:
        """Whether a blot has a signal that no parameter values could give."""
        from scipy.special import ndtr

        blanks = [
            index
            for index, x in enumerate(readings)
            if x.is_arbitrary and x.time == 0 and x.label in quantity.absent_in
            if not x.rested_in and not x.censoring
        ]
        if not blanks or _is_log(quantity):
            return bool(blanks)
        noise = find_noise(readings, self._noise)
        score = sum(readings[x].value / noise.sds[x] for x in blanks) / math.sqrt(len(blanks))
        return not noise.is_estimated and bool(ndtr(-score) < RARE)

    def _assume(self, text: str, quantity: Quantity) -> None:
        self._assumed[text].append(quantity.name)

    def _fresh(self, wish: str) -> str:
        self._taken.add(name := fresh_name(wish, self._taken))
        return name

    def _formula(
        self, quantity: Quantity, name: str, readings: list[Reading]
    ) -> tuple[str, list[str]]:
        """With its scale and offset, and what each reading puts in their place if they differ."""
        series: dict[tuple[bool, str], list[float]] = defaultdict(list)
        for each in readings:
            series[each.is_arbitrary, each.gel].append(each.value)
        is_scaled, has_offset = any(x for x, _ in series), quantity.has_offset and bool(series)
        names = {}
        for (is_arbitrary, gel), values in series.items():
            stem = f"{quantity.name} {gel}" if len(series) > 1 else quantity.name
            scale = self._scale(stem, values) if is_arbitrary else "1"
            offset = [self._offset(stem, values)] if has_offset else []
            names[is_arbitrary, gel] = [scale] * is_scaled + offset
        terms = next(iter(names.values()), [])
        if len(series) > 1:
            terms = [f"observableParameter{n}_{name}" for n in range(1, len(terms) + 1)]
        formula = quantity.formula
        if is_scaled:
            formula = f"{terms[0]} * ({formula})"
            where = " on each gel" if len(series) > 1 else ""
            self._assume(f"Arbitrary units: a scale factor is estimated{where} for {{}}.", quantity)
        elif formula.startswith(("+", "-")):
            formula = f"({formula})"  # so that a spreadsheet leaves it as text
        if has_offset:
            formula += f" + {terms[-1]}"
            self._assume("A constant background is estimated for {}.", quantity)
        overrides = {key: ";".join(x) if len(series) > 1 else "" for key, x in names.items()}
        return formula, [overrides[each.is_arbitrary, each.gel] for each in readings]

    def _scale(self, stem: str, values: list[float]) -> str:
        return self._estimate(f"scale_{stem}", peak(values) / self._typical, _SCALE_SPAN)

    def _offset(self, stem: str, values: list[float]) -> str:
        """Between nothing and the whole signal. Negative data show that too much was subtracted."""
        name, lowest = self._fresh(f"offset_{stem}"), min(values)
        bounds = min(0.0, 2 * lowest), peak(values)
        self.parameters.append(Parameter(name, lowest / 2, *bounds, "lin", estimated=True))
        return name

    def _estimate(self, wish: str, value: float, span: float) -> str:
        self.parameters.append(around(name := self._fresh(wish), float(f"{value:.2g}"), span))
        return name

    def _deviations(
        self, quantity: Quantity, name: str, readings: list[Reading]
    ) -> tuple[str, list]:
        """The noise formula, and each reading's parameters for it."""
        formula = f"noiseParameter1_{name}"
        if not readings:
            return formula, []
        found, is_log = find_noise(readings, self._noise, quantity.has_offset), _is_log(quantity)
        family = "normal on log10 scale" if is_log else "normal"
        self._assume(f"Noise of {{}}: {family}, {found.source}.", quantity)
        if not found.is_estimated:
            return formula, found.sds.tolist()
        size = _SIGMA_SHARE * peak([each.value for each in readings] / found.sds)
        guess = (_LOG_SIGMA, _LOG_SIGMA_SPAN) if is_log else (size, _SIGMA_SPAN)
        sigma = self._estimate(f"sd_{quantity.name}", *guess)
        if (found.sds == 1).all():
            return formula, [sigma] * len(readings)
        return f"{formula} * noiseParameter2_{name}", [f"{sigma};{x}" for x in found.sds.tolist()]

    def notes(self) -> list[str]:
        notes = [text.format(listed(names)) for text, names in self._assumed.items()]
        return notes or ["There are no data yet."]

    def observable_table(self) -> pd.DataFrame:
        columns = ["observableId", "observableName", "observableFormula", "noiseFormula"]
        return _table(self._observables, columns, "lin")

    def measurement_table(self) -> pd.DataFrame:
        columns = ["observableId", "simulationConditionId", "time", "measurement"]
        return _table(self._measurements, [*columns, "noiseParameters"], "")


def _is_log(quantity: Quantity) -> bool:
    return quantity.is_log or any(each.is_log for each in quantity.readings)


def _prepared(quantity: Quantity) -> list[Reading]:
    """Readings in the model's own units share one scale, whatever their gel."""
    readings = [
        replace(x, is_arbitrary=True)
        if x.is_arbitrary or quantity.is_scaled
        else replace(x, gel="")
        for x in quantity.readings
    ]
    if len({each.is_arbitrary for each in readings}) > 1:
        readings = [replace(x, gel=x.gel or "blot") if x.is_arbitrary else x for x in readings]
    return list(map(on_log_scale, readings)) if _is_log(quantity) else readings


def _table(rows: list, required: Collection[str], default: str) -> pd.DataFrame:
    """Without the other columns in which every row has the default."""
    table = pd.DataFrame(rows, columns=list(rows[0] if rows else required))
    return table[[x for x in table if x in required or (table[x] != default).any()]]
