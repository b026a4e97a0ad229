"""IQM Tools models: differential equations (.txt) and reaction schemes (.txtbc)."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from toposieve.errors import Faults, InputError, did_you_mean
from toposieve.formats.iqm.formulas import FormulaReader, scope_of
from toposieve.formats.iqm.syntax import Tree, read_sections
from toposieve.problem.calculus import gradients
from toposieve.problem.editing import fresh_name
from toposieve.problem.expression import ONE, ZERO, Expr, add, substitution, symbol, walk, where
from toposieve.problem.network import Event, Network, Reaction, Species

_FORMS = {
    "FUNCTIONS": "function",
    "PARAMETERS": "definition",
    "VARIABLES": "definition",
    "REACTIONS": "reaction",
    "STATES": "state",
    "STATE INFORMATION": "state",
    "EVENTS": "event",
}


def read_iqm_model(path: Path) -> tuple[Network, FormulaReader]:
    """The model, and a reader that knows its functions, which experiments may call."""
    return _ModelReader(path).model()


@dataclass
class _State:
    initial: Expr = ZERO
    ode: Expr | None = None
    changes: dict[str, float] = field(default_factory=dict)  # by reaction, from schemes
    compartment: str = ""  # if it is a concentration in one
    limits: tuple[Expr, ...] = ()


class _ModelReader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._faults = Faults()
        self._formulas = FormulaReader()
        self._trees: dict[str, list[tuple[str, Tree]]] = {name: [] for name in _FORMS}
        self._states: dict[str, _State] = {}
        self._scope = scope_of([])

    def model(self) -> tuple[Network, FormulaReader]:
        self._parse()
        self._declare()
        parameters, variables = self._values("PARAMETERS"), self._values("VARIABLES")
        rates = self._rates()
        for place, tree in self._trees["STATES"]:
            with self._faults.at(place):
                self._read_state(tree)
        events = tuple(self._events(fixed={*variables, *rates}))
        if not self._states:
            self._faults.add(str(self._path), "the model has no states")
        self._faults.raise_any()
        return _assemble(self._states, parameters, variables, rates, events), self._formulas

    def _parse(self) -> None:
        sections = read_sections(self._path, "MODEL", [*_FORMS, "MATLAB FUNCTIONS"])
        for statement in sections["MATLAB FUNCTIONS"][:1]:
            cause = "embedded MATLAB code (MODEL MATLAB FUNCTIONS) is not supported"
            self._faults.add(statement.place, f"{cause}; write it as formulas in MODEL FUNCTIONS")
        for section, form in _FORMS.items():
            for statement in sections[section]:
                with self._faults.at(statement.place):
                    self._trees[section].append((statement.place, statement.parse(form)))
        self._trees["STATES"] += self._trees.pop("STATE INFORMATION")
        self._faults.raise_any()

    def _declare(self) -> None:
        for _, tree in self._trees["FUNCTIONS"]:
            name, *arguments, body = tree.children
            self._formulas.functions[str(name)] = [str(x) for x in arguments if x], body
        schemes = [tree for _, tree in self._trees["REACTIONS"] if tree.data == "scheme"]
        for section in ("PARAMETERS", "VARIABLES", "REACTIONS", "STATES"):
            for place, tree in self._trees[section]:
                if tree.data == "scheme":
                    self._add_name(str(tree.children[3]), place)
                elif tree.data != "initial" and not (schemes and section == "REACTIONS"):
                    self._add_name(str(tree.children[0]), place)
                if tree.data == "ode":
                    self._states[str(tree.children[0])] = _State()
        for scheme in schemes:
            self._add_participants(scheme)

    def _add_name(self, name: str, place: str) -> None:
        if name in self._scope:
            self._faults.add(place, f"'{name}' is already defined")
        self._scope[name] = symbol(name)

    def _add_participants(self, scheme: Tree) -> None:
        """Parameters and variables may take part in a reaction, which leaves them unchanged."""
        reactants, _, products, reaction, _ = scheme.children
        for sign, side in ((-1, reactants), (1, products)):
            for count, name in (each.children for each in side.children):
                if name not in self._scope:
                    self._scope[str(name)], self._states[str(name)] = symbol(str(name)), _State()
                if name in self._states:
                    changes = self._states[name].changes
                    changes[str(reaction)] = changes.get(reaction, 0) + sign * float(count or 1)

    def _values(self, section: str) -> dict[str, Expr]:
        return {
            str(tree.children[0]): self._formula(place, tree.children[1])
            for place, tree in self._trees[section]
        }

    def _formula(self, place: str, tree: Tree) -> Expr:
        with self._faults.at(place):
            return self._formulas(tree, self._scope)
        return ZERO

    def _rates(self) -> dict[str, Expr]:
        trees = self._trees["REACTIONS"]
        for place, tree in trees:
            if any(tag.children[0].lower() == "fast" for tag in tree.children[-1].children):
                self._faults.add(place, "fast reactions are not supported")
        starts = [index for index, (_, tree) in enumerate(trees) if tree.data == "scheme"]
        if not starts:
            return self._values("REACTIONS")
        if starts[0]:
            self._faults.add(trees[0][0], "a rate needs a scheme such as 'A => B : name' above it")
        rates = {}
        for start, end in zip(starts, [*starts[1:], len(trees)], strict=True):
            (place, scheme), *laws = trees[start:end]
            wanted = ["vf", "vr"] if scheme.children[1] == "<=>" else ["vf"]
            if [law.children[0] for _, law in laws] != wanted:
                self._faults.add(place, f"this reaction needs just {' and then '.join(wanted)}")
            forward, *reverse = [self._formula(at, law.children[1]) for at, law in laws] or [ZERO]
            rates[str(scheme.children[3])] = forward - add(*reverse)
        return rates

    def _read_state(self, tree: Tree) -> None:
        name, *_, formula, tags = tree.children
        if name not in self._states:
            raise InputError(f"'{name}' is not a state{did_you_mean(name, self._states)}")
        state = self._states[name]
        if tree.data == "initial":
            if float(tree.children[1]):
                raise InputError(f"an initial value is written {name}(0)")
            state.initial = self._formulas(formula, self._scope)
        elif state.changes:
            raise InputError(f"'{name}' has both a differential equation and reactions")
        else:
            state.ode = self._formulas(formula, self._scope)
        for tag in tags.children:
            kind, *details = tag.children
            if tag.data == "limits" and kind.lower() == "constraints":
                state.limits = tuple(self._formulas(each, self._scope) for each in details)
            elif kind.lower() not in ("isspecie", "isspecies", "isparameter", "iscompartment"):
                raise InputError(f"unknown tag '{kind}'")
            elif len(details) == 2 and details[0] and str(details[1]).lower() == "concentration":
                state.compartment = self._formulas(details[0], self._scope).name

    def _events(self, fixed: set[str]) -> Iterator[Event]:
        for place, tree in self._trees["EVENTS"]:
            name, trigger, *pairs = tree.children
            for target in pairs[::2]:
                if self._formula(place, target).name in fixed or target == "time":
                    self._faults.add(place, f"'{target}' is neither a state nor a parameter")
            values = [self._formula(place, each) for each in pairs[1::2]]
            assignments = dict(zip(map(str, pairs[::2]), values, strict=True))
            yield Event(str(name), self._formula(place, trigger), assignments)


def _assemble(
    states: dict[str, _State],
    parameters: dict[str, Expr],
    variables: dict[str, Expr],
    rates: dict[str, Expr],
    events: tuple[Event, ...],
) -> Network:
    """States follow their reactions where SBML would mean the same, or else an equation."""
    unit = fresh_name("unit_volume", {*states, *parameters, *variables, *rates})
    constant = set(parameters).difference(*(event.assignments for event in events))
    species, odes = {}, {}
    stoichiometry: dict[str, dict[str, Expr]] = {name: {} for name in rates}
    for name, state in states.items():
        size = symbol(state.compartment) if state.compartment else ONE
        flux = add(*(count * symbol(reaction) for reaction, count in state.changes.items()))
        ode = flux / size if state.ode is None else state.ode
        is_diluted = ode.op == "div" and ode.args[1] is size and size.name in constant
        counts = _counts(ode.args[0] if is_diluted else ode, rates)
        species[name] = Species(size.name if is_diluted else unit)
        if counts is None or state.limits:
            odes[name] = _within(state.limits, symbol(name), ode)
        else:
            for reaction, count in counts.items():
                stoichiometry[reaction.name][name] = count
    return Network(
        initial={unit: ONE, **{name: each.initial for name, each in states.items()}, **parameters},
        rules=variables,
        rates=odes,
        species=species,
        reactions=tuple(Reaction(name, rate, stoichiometry[name]) for name, rate in rates.items()),
        events=events,
    )


def _counts(ode: Expr, rates: dict[str, Expr]) -> dict[Expr, Expr] | None:
    """How often each reaction occurs in `ode`, if that is a plain sum of reactions."""
    parts = walk([ode])
    names = [each.name for each in parts if each.op == "symbol"]
    is_arithmetic = all(each.op in ("add", "mul", "div", "number", "symbol") for each in parts)
    if not is_arithmetic or any(name not in rates for name in names):
        return None
    counts = gradients([ode], map(symbol, names))[0]
    is_linear = all(count.op == "number" for count in counts.values())
    return counts if is_linear and substitution(dict.fromkeys(names, 0))(ode) is ZERO else None


def _within(limits: tuple[Expr, ...], state: Expr, ode: Expr) -> Expr:
    """At a limit, a state stands still for as long as it is pushed outwards."""
    if not limits:
        return ode
    lower, upper = limits
    return where(((state >= upper) & (ode > 0)) | ((state <= lower) & (ode < 0)), 0, ode)
