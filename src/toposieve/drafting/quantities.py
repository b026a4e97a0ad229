"""What was measured: each quantity with its formula, its readings and what was asked for it."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace

from toposieve.drafting.observations import Quantity
from toposieve.drafting.sources import GivenFiles
from toposieve.drafting.wishes import Wishes
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import NAME, parse_formula, plain
from toposieve.formats.petab.start import at_start
from toposieve.problem.expression import ZERO, Expr, symbol, symbols_in
from toposieve.problem.network import Network
from toposieve.problem.protocol import Protocol, Reading


def find_quantities(readings: list[Reading], sources: GivenFiles, wishes: Wishes) -> list[Quantity]:
    found: dict[str, list[Reading]] = defaultdict(list)
    for each in readings:
        found[each.quantity].append(each)
    names, vocabulary, faults = list({**found, **wishes.observe}), sources.vocabulary, Faults()

    def chosen(option: str, texts: list[str]) -> set[str]:
        meant = {text: vocabulary.name(text) for text in texts}
        for text, name in meant.items():
            if name not in {*names, *map(vocabulary.species_of, names), *sources.inputs}:
                faults.add(option, f"the data have no '{text}'{did_you_mean(text, names)}")
            elif name in sources.inputs:
                faults.add(option, f"'{text}' is an input, which is taken as it was measured")
        return {x for x in names if {x, vocabulary.species_of(x)} & set(meant.values())}

    scaled, offset = chosen("--scaled", wishes.scaled), chosen("--offset", wishes.offset)
    log = chosen("--log", wishes.log)
    for name in (each for each in found if each not in scaled):
        places = [
            sheet.place
            for sheet in sources.sheets
            if any(x.quantity == name and x.is_arbitrary and not x.gel for x in sheet.readings)
        ]
        if len(places) > 1:
            faults.add(
                places[1],
                f"{name} is in arbitrary units both here and in {places[0]}. Add a column 'gel' "
                f"that names each blot or, if they share one scale, give --scaled {name}",
            )
    faults.raise_any()
    return [
        Quantity(x, plain(wishes.observe.get(x, x)), found[x], x in scaled, x in offset, x in log)
        for x in names
    ]


def formula_of(quantity: Quantity, wishes: Wishes) -> Expr:
    """A bare name is the model's, even if it is `time` or `inf`."""
    is_name = quantity.name not in wishes.observe and NAME.fullmatch(quantity.name)
    return symbol(quantity.name) if is_name else parse_formula(quantity.formula)


def absent_in(
    formula: Expr, network: Network, protocols: list[Protocol], estimated: Collection[str]
) -> set[str]:
    """The conditions in which `formula` starts at 0, whatever the estimates."""
    found = set()
    for each in (x for x in protocols if not x.events):
        unknown = {*estimated, *each.changes, *symbols_in(*each.settings.values())}
        if at_start(network, unknown, each.settings)(formula) is ZERO:
            found.add(each.name)
    return found


def with_names(quantity: Quantity, new: Mapping[str, str], wishes: Wishes) -> Quantity:
    used = symbols_in(formula_of(quantity, wishes))
    text = NAME.sub(lambda x: new.get(x[0], x[0]) if x[0] in used else x[0], quantity.formula)
    return replace(quantity, formula=text)


def check_definitions(definitions: Mapping[str, str]) -> None:
    faults = Faults()
    for name, text in definitions.items():
        with faults.at(f"--observe {name}"):
            if nested := set(symbols_in(parse_formula(text))) & definitions.keys() - {name}:
                raise InputError(f"write out '{min(nested)}', which is another formula's name")
    faults.raise_any()
