"""What the columns of a data table mean, judging by their headings and the model's names."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import parse_formula
from toposieve.formats.tables import Table
from toposieve.problem.editing import varying_names
from toposieve.problem.expression import symbols_in
from toposieve.problem.network import Network

Role = Literal["time", "label", "rested_in", "quantity", "value", "sd", "+", "-", "setting", "note"]
_SD = "sd|std|stdev|stddev|sigma|sem|se|stderr|err|error|standarddeviation|standarderror"
_WORDS: dict[Role, str] = {
    "label": "condition|conditionid|simulationconditionid|experiment|treatment|strain|genotype",
    "rested_in": "preequilibration|preequilibrationconditionid",
    "quantity": "observable|observableid|species|variable|readout|quantity|target|protein|analyte"
    "|name|component|measured",
    "value": "value|measurement|mean|average|concentration|amount|level|signal|intensity|y",
    "sd": f"{_SD}|noise|noiseparameters",
    "note": "replicate|rep|repeat|n|sample|well|plate|batch|date|id|unit|units|note|notes|comment"
    "|comments|remark|remarks|operator",
}
_ROLES = {word: role for role, words in _WORDS.items() for word in words.split("|")}
LABELS = _WORDS["label"].split("|")
EXPECTED = ("time", *LABELS, "observable", "value", "measurement", "sd")

_TIME = re.compile(r"time(?:[ _]?points?|s)?(?:[ _/,]+(?:in )?(\w+))?", re.IGNORECASE)
_TIME_UNITS = {
    "s": "s|secs?|seconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
_WITH_UNIT = re.compile(r"(.*?\S)\s*[(\[]([^()\[\]]*)[)\]]")
_ARBITRARY = re.compile(r"a\.? ?u\.?|arb.*|rel.*|r[fl]u|norm.*|fold.*|%.*", re.IGNORECASE)
_AFFIXES: list[tuple[Role, re.Pattern[str]]] = [
    ("+", re.compile(r"(.+?)\s*\+")),
    ("-", re.compile(r"(.+?)\s*-")),
    ("sd", re.compile(rf"(.+?)[ _.:-]+\(?(?:{_SD})\)?", re.IGNORECASE)),
    ("sd", re.compile(rf"(?:{_SD})(?:[ _.:-]+|\()(.+?)\)?", re.IGNORECASE)),
    ("value", re.compile(r"(.+?)[ _.]+(?:mean|avg|(?:rep|replicate|r|#)?[ _]?\d+)", re.IGNORECASE)),
    ("value", re.compile(r"(?:mean|avg)[ _.]+(.+)", re.IGNORECASE)),
]
_REPLICATE = re.compile(r"(rep|replicate|value|measurement)\d+")


@dataclass(frozen=True)
class Column:
    heading: str
    role: Role
    name: str = ""  # the quantity or model name; empty if each row names its own
    unit: str = ""

    @property
    def is_arbitrary(self) -> bool:
        return bool(_ARBITRARY.fullmatch(self.unit))


class Vocabulary:
    """The names that a data table may use."""

    def __init__(
        self, network: Network, defined: Collection[str], ignored: Collection[str]
    ) -> None:
        self.model_names, self.defined = network.names, defined
        self.settable = set(network.initial)
        self.inputs = self.settable - varying_names(network) - set(defined)
        self.ignored = {name.lower() for name in ignored}
        self._names = {*network.names, *defined}
        self._by_case: dict[str, list[str]] = {}
        for name in self._names:
            self._by_case.setdefault(name.lower(), []).append(name)

    def __contains__(self, text: str) -> bool:
        return text in self._names

    def name(self, text: str) -> str:
        """The name or formula that `text` means; empty if none."""
        text = text[1:-1] if text.startswith("[") and text.endswith("]") else text
        if text in self._names:
            return text
        if len(alike := self._by_case.get(text.lower(), [])) == 1:
            return alike[0]
        with suppress(InputError):
            names = symbols_in(parse_formula(text)) if re.search(r"[+*/].*\w", text) else []
            if len(names) > 1 and self.model_names.issuperset(names):
                return text
        return ""

    def column(self, heading: str) -> Column | None:
        """A column that is headed by a name, perhaps with a unit or a word such as SD."""
        if name := self.name(heading):
            return Column(heading, "setting" if name in self.inputs else "value", name)
        for role, pattern in _AFFIXES:
            inner = self.column(match[1]) if (match := pattern.fullmatch(heading)) else None
            if inner and inner.role == "value":
                return replace(inner, heading=heading, role=role)
        if (match := _WITH_UNIT.fullmatch(heading)) and (inner := self.column(match[1])):
            role = "setting" if match[2] == "0" else inner.role
            return Column(heading, role, inner.name, match[2])
        return None

    def unknown(self, text: str) -> str:
        hint = did_you_mean(_split_unit(text)[0], self._names)
        remedy = "use the model's name, or give its formula with --observe"
        return f"'{text}' is not in the model{hint}; {remedy}"


def time_column(table: Table, vocabulary: Vocabulary) -> Column | None:
    """Its unit is in a standard spelling, if the heading gives one."""
    found = []
    for heading in table.columns:
        bare, unit = _split_unit(heading)
        match = _TIME.fullmatch(bare)
        if heading.lower() in vocabulary.ignored:
            continue
        if match and (not match[1] or _time_unit(match[1])):
            found.append((0, Column(heading, "time", unit=_time_unit(match[1] or unit))))
        elif bare.lower() == "t" or (len(bare) > 2 and _time_unit(bare)):
            rank = 2 if bare in vocabulary else 1
            found.append((rank, Column(heading, "time", unit=_time_unit(bare) or _time_unit(unit))))
    return min(found, key=lambda each: each[0])[1] if found else None


def classify(table: Table, vocabulary: Vocabulary, time: Column | None) -> list[Column]:
    table.require()
    faults, columns = Faults(), [time] if time else []
    for heading in table.columns:
        if heading.lower() in vocabulary.ignored or (time and heading == time.heading):
            continue
        named, keyword = vocabulary.column(heading), _keyword(heading)
        is_name = named and (named.role == "sd" or _split_unit(heading)[0] in vocabulary)
        if column := named if is_name else keyword or named:
            columns.append(column)
        else:
            faults.add(table.place, f"column {vocabulary.unknown(heading)}, or --ignore it")
    for role in ("rested_in", "quantity"):
        if len(twice := [f"'{each.heading}'" for each in columns if each.role == role]) > 1:
            faults.add(table.place, f"{' and '.join(twice)} mean the same; --ignore one")
    faults.raise_any()
    return columns


def _keyword(heading: str) -> Column | None:
    bare, unit = _split_unit(heading)
    word = re.sub(r"[\W_]", "", bare.lower())
    role = "value" if _REPLICATE.fullmatch(word) else _ROLES.get(word)
    return Column(heading, role, unit=unit) if role else None


def _split_unit(heading: str) -> tuple[str, str]:
    match = _WITH_UNIT.fullmatch(heading)
    return (match[1], match[2].strip()) if match else (heading, "")


def _time_unit(word: str) -> str:
    return next((unit for unit, x in _TIME_UNITS.items() if re.fullmatch(x, word.lower())), "")
