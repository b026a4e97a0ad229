"""Units of measurement, through Pint. Only those of the laboratory are known.

Pint's own list would read the 'a', 'B' or 'mut' that names a sample as a year, a byte or a tonne.
"""

import re
from functools import cache
from typing import Any

from toposieve.errors import InputError

_DEFINITIONS = """
femto- = 1e-15 = f-
pico- = 1e-12 = p-
nano- = 1e-9 = n-
micro- = 1e-6 = u-
milli- = 1e-3 = m-
centi- = 1e-2 = c-
deci- = 1e-1 = d-
kilo- = 1e3 = k-
second = [time] = s = sec
minute = 60 * second = min
hour = 60 * minute = h = hr
day = 24 * hour = d
week = 7 * day = wk
year = 365.25 * day = yr
hertz = 1 / second = Hz
metre = [length] = m = meter
litre = 1e-3 * metre ** 3 = L = l = liter
gram = [mass] = g
mole = [substance] = mol
molar = mole / litre = M
item = mole / 6.02214076e23 = _ = molecule = particle = copy = copies = count
avogadro = 6.02214076e23
cell = [cells]
CFU = [colonies] = cfu
PFU = [plaques] = pfu
TCID50 = [infectious_doses]
IU = [activity] = U
OD = [optical_density] = OD600
volt = [potential] = V
pA = [current]
nA = 1000 * pA
mmHg = [pressure]
gray = [radiation] = Gy
degC = [temperature]
fraction = [] = _ = ratio = unitless
"""
_FACTOR = r"[A-Za-z]+(?:50|600)?(?:\^-?\d)?"
_WELL_FORMED = re.compile(rf"(?:1e-?\d{{1,2}} |1/)?{_FACTOR}(?:[ /*]{_FACTOR}){{0,4}}")
_SPELLINGS = [
    (r"[µμ]", "u"),
    (r"°C", "degC"),
    (r"^[x×]? ?10\^(-?\d+) ?(?=/)", r"1e\1 cells"),
    (r"^[x×]? ?10\^(-?\d+) ?", r"1e\1 "),
    (r"\s*(/| per )\s*", "/"),
    (r"(?<=[A-Za-z])(-\d|[23])\b", r"^\1"),
]
_RAISED = str.maketrans({"²": "2", "³": "3", "¹": "1", "⁻": "-", "·": "*"})
ARBITRARY = re.compile(
    r"a\.? ?u\.?|arb(itrary|\.)?( ?units?| ?u\.?)?|r[fl]u|mfi"
    r"|(rel(ative|\.)?|norm(ali[sz]ed|\.)?|fold|%)([ -](?!.*(log|ln\b|err|dev)).*)?",
    re.IGNORECASE,
)


@cache
def _registry() -> Any:
    import pint  # only tables that state a unit pay for this

    return pint.UnitRegistry(_DEFINITIONS.splitlines())


@cache
def _quantity(unit: str) -> Any:
    """One of that unit; None if it is none. A model's own unit is a size and base units."""
    size, is_derived, text = unit.rpartition(" × ")
    if not is_derived:
        text = text.translate(_RAISED)
        for spelling, plain in _SPELLINGS:
            text = re.sub(spelling, plain, text)
        if not _WELL_FORMED.fullmatch(text):
            return None
    from pint import PintError

    try:
        return (float(size or 1) * _registry().Quantity(text)).to_root_units()
    except (PintError, ValueError, AttributeError):
        return None


def is_unit(text: str) -> bool:
    return _quantity(text) is not None


def are_alike(unit: str, other: str) -> bool:
    """Whether one can be converted into the other."""
    return bool(_quantity(unit).dimensionality == _quantity(other).dimensionality)


def is_per_volume(unit: str) -> bool:
    return bool(_quantity(unit).dimensionality["[length]"] == -3)


@cache
def factor(unit: str, target: str) -> float:
    """What turns a number in `unit` into one in `target`; 1 if either is not stated."""
    if not unit or not target or unit == target:
        return 1.0
    if not are_alike(unit, target):
        raise InputError(f"{unit} cannot be converted to {target}")
    return float(f"{_quantity(unit).magnitude / _quantity(target).magnitude:.14g}")


def converted(value: float, unit: str, target: str) -> float:
    """Rounded, so that 0.2 µM and 200 nM are the same number."""
    times = factor(unit, target)
    return value if times == 1 else float(f"{value * times:.12g}")


def familiar(unit: str) -> str:
    """The usual name of a model's own unit, if it has one."""
    names = [prefix + base for base in ("M", "mol") for prefix in ("", "m", "µ", "n", "p")]
    usual = (x for x in ("ms", "s", "min", "h", "d", "molecules", *names) if are_alike(unit, x))
    return next((name for name in usual if abs(factor(unit, name) - 1) < 1e-9), unit)
