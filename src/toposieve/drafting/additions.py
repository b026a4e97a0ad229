"""Parameters that the model lacks: unknown initial amounts, and those of observed formulas."""

import math
from collections.abc import Mapping
from dataclasses import replace

from toposieve.drafting.roles import constant_values, start_values
from toposieve.drafting.sources import Model
from toposieve.drafting.wishes import Wishes
from toposieve.drafting.wording import listed
from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.petab.formulas import parse_formula
from toposieve.problem.editing import fresh_name, varying_names
from toposieve.problem.expression import NAN, TIME, Expr, number, symbol, symbols_in
from toposieve.problem.network import Network
from toposieve.problem.protocol import Reading


class Additions:
    """`network` has the new parameters; `estimated` are all that `--estimate` asks for."""

    def __init__(
        self, model: Model, readings: list[Reading], wishes: Wishes, taken: set[str]
    ) -> None:
        network, self.sizes = model.network, model.sizes
        self.network, self._readings, self._taken = network, readings, taken
        self.estimated: list[str] = []
        self.notes: list[str] = []
        faults = Faults()
        formulas = {name: parse_formula(text) for name, text in wishes.observe.items()}
        asked = {
            x.strip(): y.strip() for x, _, y in (each.partition("=") for each in wishes.estimate)
        }
        self.new = new = [
            x for x in symbols_in(*formulas.values()) if x not in {*network.names, TIME.name}
        ]
        for owner, formula in formulas.items():
            for name in (x for x in symbols_in(formula) if x in new and x not in asked):
                with faults.at(f"--observe {owner}"):
                    _check_new(name, formula, network)
        if new:
            self._set(dict.fromkeys(new, NAN))
            self.notes.append(f"New parameters, from --observe: {listed(new)}.")
            taken.update(new)
        for name, text in asked.items():
            with faults.at("--estimate"):
                self._estimate(name, _guess(name, text))
        faults.raise_any()

    def _set(self, values: Mapping[str, Expr]) -> None:
        self.network = replace(self.network, initial={**self.network.initial, **values})

    def _estimate(self, name: str, guess: float | None) -> None:
        network = self.network
        if name in constant_values(network) and name not in self.sizes:
            if guess is not None:
                self._set({name: number(guess)})
            self.estimated.append(name)
        elif name in network.initial:
            self._taken.add(start := fresh_name(f"{name}_0", self._taken))
            self._set({start: number(guess or self._size(name)), name: symbol(start)})
            self.estimated.append(start)
            self.notes.append(f"{start} is the unknown initial value of {name}.")
        elif name in network.names:
            raise InputError(f"the model computes '{name}' at all times")
        else:
            raise InputError(f"'{name}' is not in the model{did_you_mean(name, network.initial)}")

    def _size(self, name: str) -> float:
        """The model's value, or else the earliest one measured; NaN if there is neither."""
        own = (x for x in self._readings if x.quantity == name and not x.is_arbitrary)
        earliest = min(((x.time, x.value) for x in own if x.value > 0), default=(0, math.nan))[1]
        value = start_values(self.network).get(name, 0)
        return earliest if value == 0 or math.isnan(value) else value


def _guess(name: str, text: str) -> float | None:
    try:
        if not text or 0 < abs(float(text)) < math.inf:
            return float(text) if text else None
    except ValueError:
        pass
    raise InputError(f"the guess '{text}' for '{name}' must be a number other than 0")


def _check_new(name: str, formula: Expr, network: Network) -> None:
    """A misspelt species must not become a parameter."""
    others = {*varying_names(network), *network.species} - {*symbols_in(formula)}
    if name.islower():  # 'bg' is no slip for 'B', but 'b' may be
        others = {each for each in others if len(each) >= len(name)}
    hint = did_you_mean(name, others)
    terms = (symbols_in(each) for each in (formula.args if formula.op == "add" else [formula]))
    stands_alone = any(name in each and network.names.isdisjoint(each) for each in terms)
    if hint or (stands_alone and (not name.islower() or formula.op != "add")):
        cause = f"for a new parameter, add --estimate {name}"
        raise InputError(f"'{name}' is not in the model{hint}; {cause}")
