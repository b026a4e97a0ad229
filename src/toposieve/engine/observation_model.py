"""The objective's terms, compiled and laid out in blocks that share a formula and parameters."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from toposieve.engine.instructions import Lanes
from toposieve.engine.listing import Listing
from toposieve.engine.native import MachineCode
from toposieve.engine.observation_terms import (
    Form,
    Template,
    Term,
    argument,
    measurement_terms,
    prior_terms,
)
from toposieve.engine.slots import Layout
from toposieve.engine.statements import Assign
from toposieve.problem.evaluator import Floats, Mask
from toposieve.problem.expression import Expr, substitution, symbols_in
from toposieve.problem.study import Study
from toposieve.structure.noise import normalising_term
from toposieve.structure.sparsity import members, sparsity_of

PACKET = 8  # terms in one call of a kernel
LONGEST_BLOCK = 256  # terms, so that a block's derivatives stay in the fastest cache

# A block's signals and constants lie one after the other, each with a value for every term.
BLOCK = np.dtype(
    [
        (name, "i8")
        for name in (
            "kernel",  # the next one computes the cost alone
            "size",
            "first_signal",
            "signals",
            "first_constant",
            "constants",
            "first_parameter",  # in `indices`: those that the kernel takes, then the dynamic ones
            "parameters",
            "dynamic",
            "noise_is_solved",  # it depends on a signal
            "is_logarithmic",
            "is_prior",
        )
    ]
)
# Observational parameters that share no term with any others, and their blocks.
GROUP = np.dtype([(n, "i8") for n in ("first_block", "end_block", "first_parameter", "parameters")])


class ObservationTables(NamedTuple):
    entry: int
    blocks: NDArray
    groups: NDArray
    indices: NDArray[np.int64]
    constants: Floats
    powers: Floats  # (parameters, 2): see `_powers`
    colours: NDArray[np.int64]  # for each dynamic parameter, the solve that differentiates by it
    first_argument: int
    first_output: int
    base_cost: float


class ObservationModel:
    """`readouts` has, for each measurement, its signals and the columns that they go to."""

    def __init__(self, study: Study, misfit_only: bool) -> None:
        sparsity, count = sparsity_of(study), len(study.parameters)
        self.observational: Mask = np.isin(np.arange(count), members(sparsity.observational))
        # A cell is the measurements of one observable that the same parameters reach.
        cells: dict[tuple[int, str], int] = {}
        kinds = zip(sparsity.dynamic, (each.observable for each in study.measurements), strict=True)
        self.cells = np.array([cells.setdefault(kind, len(cells)) for kind in kinds], np.intp)
        self.reach: Mask = np.zeros((count, len(cells)), bool)
        for (dynamic, _), cell in cells.items():
            self.reach[members(dynamic), cell] = True
        self.colours = _colours(set(sparsity.dynamic), count)
        by_form: dict[Form, list[Term]] = defaultdict(list)
        for term in measurement_terms(study, sparsity, misfit_only):
            by_form[term.form].append(term)
        for term in prior_terms(study.parameters):
            by_form[term.form].append(term)
        self.has_priors = any(terms[0].measurement < 0 for terms in by_form.values())
        examples = {form.template: terms[0] for form, terms in by_form.items()}
        self._kernels = {template: 2 * index for index, template in enumerate(examples)}
        places = self._compile(list(examples.values()))

        self.readouts: list[list[tuple[Expr, int]]] = [[] for _ in study.measurements]
        self.columns, self._indices, self._constants = 0, list[int](), list[float]()
        blocks, groups = list[tuple](), list[tuple]()
        for inner, forms in _connected(list(by_form), self.observational):
            first = len(blocks)
            for terms in map(by_form.__getitem__, forms):
                starts = range(0, len(terms), LONGEST_BLOCK)
                blocks += [self._block(terms[at : at + LONGEST_BLOCK]) for at in starts]
            groups.append((first, len(blocks), len(self._indices), len(inner)))
            self._indices += inner
        self.columns += PACKET  # the last packet may read past the end
        self.tables = ObservationTables(
            self._code.address,
            np.array(blocks, BLOCK),
            np.array(groups, GROUP),
            np.array(self._indices, np.int64),
            np.array(self._constants + [0.0] * PACKET),
            _powers([form for form in by_form if by_form[form][0].measurement >= 0], count),
            self.colours,
            *places,
            0.0 if misfit_only else sum(map(normalising_term, study.measurements)),
        )

    def _compile(self, examples: Sequence[Term]) -> tuple[int, int]:
        """Returns the first slots of the arguments and of the outputs."""
        layout, kernels = Layout(), []
        sizes = [(len(t.signals), len(t.form.parameters), len(t.constants)) for t in examples]
        first_argument = len(layout)
        slots = layout.array("argument", max(map(sum, sizes))).items
        self.outputs = 3 + 2 * max(signals + direct for signals, direct, _ in sizes)
        first_output, targets = len(layout), layout.array("output", self.outputs).items
        for term, counts in zip(examples, sizes, strict=True):
            kinds = zip(("signal", "parameter", "constant"), counts, strict=True)
            names = [argument(kind, place) for kind, count in kinds for place in range(count)]
            in_slots = substitution({n.name: slot for n, slot in zip(names, slots, strict=False)})
            outputs = map(in_slots, term.form.template.outputs(names[: counts[0] + counts[1]]))
            values = list(zip(targets, outputs, strict=False))
            kernels += [[Assign(dict(values))], [Assign(dict(values[:1]))]]
        self._code = MachineCode(Listing(kernels, layout, Lanes(PACKET, PACKET)))
        self.slots = self._code.slots
        return first_argument, first_output

    def _block(self, terms: Sequence[Term]) -> tuple:
        (template, direct, dynamic), first, size = terms[0].form, terms[0], len(terms)
        row = (
            self._kernels[template],
            size,
            self.columns,
            len(first.signals),
            len(self._constants),
            len(first.constants),
            len(self._indices),
            len(direct),
            dynamic.bit_count(),
            any(name.startswith("@signal") for name in symbols_in(template.stretch)),
            template.scale != "lin",
            first.measurement < 0,
        )
        for column, term in enumerate(terms if first.signals else (), self.columns):
            self.readouts[term.measurement] = [
                (signal, column + place * size) for place, signal in enumerate(term.signals)
            ]
        self.columns += size * len(first.signals)
        self._constants += np.transpose([term.constants for term in terms]).ravel().tolist()
        self._indices += [*direct, *members(dynamic)]
        return row


def _colours(patterns: set[int], count: int) -> NDArray[np.int64]:
    """Parameters that reach no measurement together can share a solve; -1 for those that need none.

    This is the grouping of Curtis, Powell and Reid (1974), with the most entangled placed first.
    """
    rivals = [0] * count
    for pattern in patterns:
        for index in members(pattern):
            rivals[index] |= pattern
    colours, taken = np.full(count, -1), [0] * count
    for index in sorted(range(count), key=lambda each: -rivals[each].bit_count()):
        if rivals[index]:
            colours[index] = next(c for c, own in enumerate(taken) if not own & rivals[index])
            taken[colours[index]] |= 1 << index
    return colours


def _connected(forms: Sequence[Form], observational: Mask) -> list[tuple[list[int], list[Form]]]:
    """Sets of observational parameters that terms tie together, each with those terms' forms."""
    sets: dict[frozenset[int], list[Form]] = {}
    for form in forms:
        own = frozenset(index for index in form.parameters if observational[index])
        tied = [other for other in sets if other & own or other == own]
        sets[own.union(*tied)] = [each for other in tied for each in sets.pop(other)] + [form]
    return [(sorted(inner), own) for inner, own in sets.items()]


def _powers(forms: Sequence[Form], count: int) -> Floats:
    """For each parameter, the power of it in which a Newton step is best taken, down and up.

    With these, one step reaches the closed form for a scale, an offset or a noise level.
    """
    wishes: dict[int, set[tuple[float, float]]] = defaultdict(set)
    for template, direct, _ in forms:
        for place, index in enumerate(direct):
            wishes[index].add(_power_in(template, argument("parameter", place)))
    powers = np.zeros((count, 2))
    for index, own in wishes.items():
        powers[index] = own.pop() if len(own) == 1 else (0, 0)
    return powers


def _power_in(template: Template, parameter: Expr) -> tuple[float, float]:
    in_mean, in_noise = (parameter.name in symbols_in(f) for f in (template.mean, template.noise))
    if in_noise:
        is_alone = sum(name.startswith("@parameter") for name in symbols_in(template.noise)) == 1
        power = (-2 if template.distribution == "normal" and not in_mean else -1) * is_alone
        return power, power
    if template.scale == "lin":
        return 1, 1
    is_factor = template.mean.op == "mul" and parameter in template.mean.args
    return (0, 0) if is_factor else (0, 1)  # a sum under a log: take the shorter step either way
