"""Which condition each reading was taken in."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from toposieve.drafting.sources import Sources
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, did_you_mean
from toposieve.problem.editing import fresh_name
from toposieve.problem.expression import number
from toposieve.problem.protocol import Protocol, Reading

_AS_WRITTEN = "default"
_Settings = tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Design:
    protocols: list[Protocol]  # their names are ids
    readings: list[Reading]  # `label` and `rested_in` are those ids
    notes: list[str]


def find_conditions(sources: Sources, taken: set[str], equilibrate: bool) -> Design:
    faults = Faults()
    paired = _pair(sources)
    defined = _by_name(sources.conditions, faults)
    table = _Conditions((x for sheet in sources.sheets for x in sheet.readings), taken, faults)
    known = {each.name.lower(): each for each in sources.experiments.values()} | defined
    readings = []
    for sheet in sources.sheets:
        own = paired.get(sheet.place) or defined.get(sheet.name.lower())
        for each in sheet.readings:
            base = known.get(each.label.lower()) or own
            readings.append(replace(each, label=table.id_of(base, each)))
    table.check_labels(defined)
    readings = [replace(x, rested_in=table.rest(x, defined, equilibrate)) for x in readings]
    used = {each.place for each in table.protocols.values()}
    for protocol in sources.experiments.values():
        if protocol.place not in used:
            faults.add(protocol.place, "no data belong to it; name its data file right after it")
    faults.raise_any()
    notes = [f"{place} was measured in {each.place}." for place, each in paired.items()]
    if equilibrate:
        notes.append("Experiments start from the steady state of the model as written.")
    protocols = list(table.protocols.values()) or [Protocol(fresh_name(_AS_WRITTEN, taken))]
    return Design(protocols, readings, [*notes, _summary(protocols)])


def _by_name(protocols: list[Protocol], faults: Faults) -> dict[str, Protocol]:
    named: dict[str, Protocol] = {}
    for each in protocols:
        if (first := named.setdefault(each.name.lower(), each)) is not each:
            faults.add(each.place, f"'{each.name}' is already defined in {first.place}")
    return named


def _pair(sources: Sources) -> dict[str, Protocol]:
    """The .exp file of each sheet: by name, else by folder, else by the order of the files."""
    paired: dict[str, Path] = {}
    labels = {each.label.lower() for sheet in sources.sheets for each in sheet.readings}
    for sheet in sources.sheets:
        alike = [path for path in sources.experiments if path.stem.lower() == sheet.name.lower()]
        if alike:
            paired[sheet.place] = max(alike, key=lambda path: path.parent == sheet.path.parent)
    free = [
        x for x in sources.experiments if x not in paired.values() and x.stem.lower() not in labels
    ]
    rest = [sheet for sheet in sources.sheets if sheet.place not in paired]
    for position, sheet in enumerate(rest if free else []):
        beside = [path for path in free if path.parent == sheet.path.parent]
        before = [path for path in sources.order[: sources.order.index(sheet.path)] if path in free]
        if len(beside) == 1 and len(free) > 1:
            paired[sheet.place] = beside[0]
        elif len(rest) == len(free):
            paired[sheet.place] = free[position]
        elif before:
            paired[sheet.place] = before[-1]
    return {place: sources.experiments[path] for place, path in paired.items()}


class _Conditions:
    """A condition is a named protocol, if any, together with what its rows set."""

    def __init__(self, readings: Iterable[Reading], taken: set[str], faults: Faults) -> None:
        self._variants: dict[str, set[_Settings]] = defaultdict(set)
        for each in readings:
            self._variants[each.label.lower()].add(each.settings)
        self.protocols: dict[tuple[str, str, _Settings], Protocol] = {}
        self._first_rows: dict[tuple[str, str, _Settings], Reading] = {}
        self._taken, self._faults = taken, faults

    def id_of(self, base: Protocol | None, reading: Reading) -> str:
        key = (base.place if base else "", reading.label.lower(), reading.settings)
        if key not in self.protocols:
            base = base or Protocol("")
            label = reading.label or base.name
            is_enough = label and label.isascii() and len(self._variants[key[1]]) <= 1
            values = [] if is_enough else [f"{x}_{y:g}" for x, y in reading.settings]
            name = fresh_name(" ".join([label, *values]).strip() or _AS_WRITTEN, self._taken)
            self._taken.add(name)
            settings = {**base.settings, **{x: number(y) for x, y in reading.settings}}
            self.protocols[key] = replace(base, name=name, settings=settings)
            self._first_rows[key] = reading
        return self.protocols[key].name

    def check_labels(self, defined: dict[str, Protocol]) -> None:
        """Labels that the model cannot tell apart would be fitted as one experiment."""
        alike: dict[_Settings, list[Reading]] = defaultdict(list)
        columns: dict[str, dict[tuple[str, ...], Reading]] = defaultdict(dict)
        for (base, label, settings), row in self._first_rows.items():
            columns[label].setdefault(tuple(name for name, _ in settings), row)
            if label and not base:
                alike[settings].append(row)
        for settings, rows in alike.items():
            if len(rows) > 1 or (defined and not settings):
                hint = did_you_mean(rows[-1].label, [each.name for each in defined.values()])
                labels = listed(f"'{row.label}'" for row in rows)
                self._faults.add(
                    rows[-1].place,
                    f"nothing says what is particular to {labels}{hint}: add a column headed by "
                    "the parameter that differs, or a table of conditions; for repeats of one "
                    "experiment, head the column 'replicate'",
                )
        for label, rows_by_names in columns.items():
            if label and len(rows_by_names) > 1:
                row = rows_by_names[min(rows_by_names, key=len)]
                self._faults.add(
                    row.place, f"a value that other rows of '{row.label}' set is blank"
                )

    def rest(self, reading: Reading, defined: dict[str, Protocol], equilibrate: bool) -> str:
        """The id of the condition in which the system comes to rest first; empty if none."""
        label = reading.rested_in.lower()
        if not label and not equilibrate:
            return ""
        found = [each.name for key, each in self.protocols.items() if label and key[1] == label]
        if len(found) == 1:
            return found[0]
        if label and label not in defined:
            cause = "stands for several conditions" if found else "is no condition"
            self._faults.add(reading.place, f"the pre-equilibration '{reading.rested_in}' {cause}")
        return self.id_of(
            defined.get(label), replace(reading, label=reading.rested_in, settings=())
        )


def _summary(protocols: list[Protocol]) -> str:
    def describe(protocol: Protocol) -> str:
        parts = [
            f"{name} = {value.value:g}" if value.op == "number" else f"{name} from a formula"
            for name, value in protocol.settings.items()
        ]
        parts += [f"{name} varying in time" for name in protocol.changes]
        parts += [f"{listed(event.assignments)} changed on the way" for event in protocol.events]
        return f"{protocol.name} ({', '.join(dict.fromkeys(parts)) or 'the model as written'})"

    return f"Conditions: {listed(map(describe, protocols))}."
