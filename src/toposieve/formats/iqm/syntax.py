"""IQM text: sections, the statements in them, and their grammar."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lark import Lark, UnexpectedInput

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.grids import read_text
from toposieve.formats.limits import check_size

Tree = Any  # lark's, whose children are trees or tokens as the grammar has them

# Operators bind as in MATLAB: -x^2 is -(x^2), and 2^3^2 is (2^3)^2.
_GRAMMAR = r"""
?state: "d/dt(" NAME ")" "=" formula tags -> ode
      | NAME "(" NUMBER ")" "=" formula tags -> initial
definition: NAME "=" formula tags
?reaction: side ARROW side ":" NAME tags -> scheme
         | NAME "=" formula tags -> definition
function: NAME "(" [NAME ("," NAME)*] ")" "=" formula
event: NAME "=" formula ("," NAME "," formula)+
setting: NAME ["(" NUMBER ")"] "=" formula
change: NAME "=" (formula | steps)
jump: NAME "=" formula ("," NAME "=" formula)+

steps: "{" formula ("," formula)* "}"
side: (participant ("+" participant)*)?
participant: [NUMBER "*"?] NAME
tags: ("{" (label | limits) "}")*
label: NAME (":" [NAME])*
limits: NAME ":" "[" formula "," formula "]"

?formula: both (OR both)* -> chain
?both: comparison (AND comparison)* -> chain
?comparison: sum (RELATION sum)* -> chain
?sum: product ((PLUS | MINUS) product)* -> chain
?product: signed (TIMES signed)* -> chain
?signed: power | (PLUS | MINUS | NOT) signed -> prefixed
?power: atom (POWER exponent)* -> chain
?exponent: atom | (PLUS | MINUS | NOT) exponent -> prefixed
?atom: NUMBER | NAME | "(" formula ")"
     | NAME "(" [argument ("," argument)*] ")" -> call
?argument: formula | "[" formula ("," formula)* "]" -> vector

ARROW: "<=>" | "=>"
OR: /\|\|?/
AND: /&&?/
RELATION: /[<>=~]=|[<>]/
PLUS: "+"
MINUS: "-"
NOT: "~"
TIMES: /\.?[*\/]/
POWER: /\.?\^/
NAME: /(?!d\/dt\()[A-Za-z_][A-Za-z0-9_]*/
NUMBER: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?/
%ignore /\s+/
"""
_FORMS = {
    "state": "d/dt(x) = formula, or x(0) = formula",
    "definition": "name = formula",
    "reaction": "A + 2*B <=> C : name, vf = formula, or name = formula",
    "function": "f(x, y) = formula",
    "event": "name = trigger, variable, value, ...",
    "setting": "k = formula, or x(0) = formula",
    "change": "k = formula, or k = {time, value, time, value, ...}",
    "jump": "time = 5, x = formula, ...",
}
_HEADING = re.compile(r"\*{3}\s*((?:MODEL|EXPERIMENT)\b.*?)[\s*]*$", re.IGNORECASE)
_OPENS_STATEMENT = re.compile(r"(?<![<>=~])=(?!=)|<=>")
_REFUSED = {
    re.compile(r"0\s*=[^>]"): "algebraic rules are not supported",
    re.compile(r"(d/dt\()?\w+<[^=]"): "arrays such as x<n> are not supported",
}


@dataclass
class Statement:
    place: str
    text: str

    def parse(self, form: str) -> Tree:
        check_size("", len(self.text), "characters in a formula")
        for pattern, cause in _REFUSED.items():
            if pattern.match(self.text):
                raise InputError(cause)
        try:
            return _parser().parse(self.text, start=form)
        except UnexpectedInput as error:
            ended = getattr(getattr(error, "token", None), "type", "") == "$END"
            where = "the end" if ended else f"'{self.text[error.pos_in_stream :][:30]}'"
            raise InputError(f"cannot be read at {where}; expected {_FORMS[form]}") from None


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, parser="lalr", start=list(_FORMS))


def is_iqm(text: str) -> bool:
    return re.search(r"^[ \t]*\*{10,} *MODEL ", text, re.MULTILINE | re.IGNORECASE) is not None


def read_sections(path: Path, kind: str, known: Collection[str]) -> dict[str, list[Statement]]:
    """The statements under each `known` heading. `kind` is the word that headings begin with."""
    sections: dict[str, list[Statement]] = {name: [] for name in (*known, "NAME", "NOTES")}
    faults = Faults()
    current, seen = "NOTES", False
    for number, line in enumerate(read_text(path).split("\n"), 1):
        place, code = f"{path}, line {number}", line.partition("%")[0]
        if heading := _HEADING.search(code):
            current, seen = " ".join(heading[1].upper().split()).removeprefix(f"{kind} "), True
            if current not in sections:
                faults.add(place, f"unknown section '{current}'{did_you_mean(current, sections)}")
                current = "NOTES"
        elif current not in ("NAME", "NOTES"):
            _extend(sections[current], code, place)
    if not seen:
        faults.add(str(path), f"no section heading such as '********** {kind} NAME'")
    faults.raise_any()
    return sections


def _extend(statements: list[Statement], code: str, place: str) -> None:
    """A line with no '=' carries on the statement before it."""
    for text in filter(None, map(str.strip, code.partition("...")[0].split(";"))):
        is_open = bool(statements) and statements[-1].text.endswith(",")
        if statements and (is_open or not _OPENS_STATEMENT.search(text)):
            statements[-1].text += f" {text}"
        else:
            statements.append(Statement(place, text))
