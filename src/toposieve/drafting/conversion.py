"""Every time, dose and value in the model's units."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from toposieve.drafting.roles import start_values
from toposieve.drafting.sources import GivenFiles, Model
from toposieve.drafting.wishes import Wishes
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.sheets.units import are_alike, converted, factor, familiar, is_unit
from toposieve.problem.protocol import Reading, Setting, Treatment

_TIME = "time"
_NEAR = 20.0  # a factor; two units of one thing mostly lie a thousandfold apart
_Stated = dict[str, str]  # each unit, with the first place that states it


def convert(sources: GivenFiles, model: Model, wishes: Wishes) -> list[str]:
    """Converts the readings and conditions of `sources` in place. Returns what was assumed."""
    targets = _Targets(sources, model, wishes)

    def settings(given: Iterable[Setting]) -> tuple[Setting, ...]:
        return tuple(Setting(x.name, targets.convert(x.name, x.value, x.unit)) for x in given)

    def reading(each: Reading) -> Reading:
        name, unit = each.quantity, each.unit
        return replace(
            each,
            time=targets.convert(_TIME, each.time, each.time_unit),
            value=targets.convert(name, each.value, unit),
            sd=each.sd if each.is_log else targets.convert(name, each.sd, unit),
            settings=settings(each.settings),
        )

    sources.sheets = [replace(x, readings=list(map(reading, x.readings))) for x in sources.sheets]
    sources.conditions = [replace(x, settings=settings(x.settings)) for x in sources.conditions]
    return targets.notes()


class _Targets:
    """The model's unit for each thing that a table gives a unit to."""

    def __init__(self, sources: GivenFiles, model: Model, wishes: Wishes) -> None:
        self._model, self._vocabulary = model, sources.vocabulary
        self._readings = [each for sheet in sources.sheets for each in sheet.readings]
        self._stated: dict[str, _Stated] = defaultdict(dict)
        rows: list[Reading | Treatment] = [*self._readings, *sources.conditions]
        for row in rows:
            pairs = [(each.name, each.unit) for each in row.settings]
            if isinstance(row, Reading):
                pairs += [(_TIME, row.time_unit), (row.quantity, row.unit)]
            for name, unit in pairs:
                if unit:
                    self._stated[name].setdefault(unit, row.place)
        self._asked = _asked(wishes.units, self._stated)
        self._scaled, self._inputs = set(wishes.scaled), set(sources.inputs)
        self._assumed: set[str] = set()
        self._units: dict[str, str] = {}
        faults = Faults()
        for name, stated in self._stated.items():
            with faults.at():
                self._units[name] = target = self._known(name) or self._from_tables(name)
                for unit in (each for each in stated if not are_alike(each, target)):
                    raise InputError(
                        f"{stated[unit]}: {name} is in {unit}, which cannot be converted to "
                        f"{target}. Convert it yourself or, if the model is in {unit}, "
                        f"give --units '{self._vocabulary.species_of(name)}={unit}'"
                    )
        faults.raise_any()

    def convert(self, name: str, value: float, unit: str) -> float:
        return converted(value, unit, self._units[name]) if unit else value

    def notes(self) -> list[str]:
        texts = defaultdict(list)
        for name, target in self._units.items():
            if others := [each for each in self._stated[name] if factor(each, target) != 1]:
                texts[f"Converted from {listed(others)} to {target}"].append(name)
            if name in self._assumed:
                texts[f"Taken to be in {target} in the model too, which states no unit"].append(
                    name
                )
        return [f"{text}: {listed(names)}." for text, names in texts.items()]

    def _known(self, name: str) -> str:
        """As the user or the model says; empty if neither does."""
        first, species = next(iter(self._stated[name])), self._vocabulary.species_of(name)
        if species in self._scaled:
            return first
        general = (unit for key, unit in self._asked if not key and are_alike(unit, first))
        asked = [*(unit for key, unit in self._asked if key in (name, species)), *general]
        own = self._model.units.get(name, "")
        if asked or is_unit(own):
            return asked[0] if asked else familiar(own)
        network = self._model.network
        of_species = (x for key, x in self._model.units.items() if key in network.species)
        usual = {familiar(x) for x in of_species if is_unit(x) and are_alike(x, first)}
        return usual.pop() if len(usual) == 1 and self._varies(name) else ""

    def _varies(self, name: str) -> bool:
        species = self._vocabulary.species_of(name)
        return name != _TIME and species not in {*self._vocabulary.constants, *self._inputs}

    def _from_tables(self, name: str) -> str:
        """Reactions turn one species into another, so all that they change share a unit."""
        self._assumed.add(name)
        first = next(iter(self._stated[name]))
        peers = [x for x in self._stated if self._varies(x) and not self._known(x)]
        names = peers if name in peers else [name]
        units: _Stated = {}
        for unit, place in (pair for each in names for pair in self._stated[each].items()):
            if are_alike(unit, first) and all(factor(unit, other) != 1 for other in units):
                units[unit] = place
        likely = list(units) if len(units) == 1 else [x for x in units if self._suits(x, names)]
        if len(likely) == 1:
            return likely[0]
        found = listed(f"{unit} ({place})" for unit, place in units.items())
        raise InputError(
            f"the tables have {found} for {listed(names)}, and the model does not say which it "
            f"is in; give its unit, as in --units {next(iter(units))}"
        )

    def _suits(self, unit: str, names: list[str]) -> bool:
        """Whether data in this unit are of the size of the model's own initial values."""
        starts = {
            x: y for x, y in start_values(self._model.network).items() if x in names and y > 0
        }
        values = [
            converted(each.value, each.unit, unit)
            for each in self._readings
            if each.quantity in starts and each.unit and are_alike(each.unit, unit)
        ]
        return bool(values) and 1 / _NEAR < max(values) / max(starts.values()) < _NEAR


def _asked(entries: list[str], stated: dict[str, _Stated]) -> list[tuple[str, str]]:
    """Each name, or nothing, with its unit."""
    pairs = [(x.strip(), y.strip()) for x, _, y in (each.rpartition("=") for each in entries)]
    names = {*stated, *(each.split()[0] for each in stated)}
    for name, unit in pairs:
        if not is_unit(unit):
            raise InputError(f"--units: '{unit}' is no unit that is known, such as nM or min")
        if name and name not in names:
            raise InputError(f"--units: no table gives '{name}' a unit{did_you_mean(name, names)}")
    return pairs
