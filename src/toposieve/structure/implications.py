"""Facts that follow from other facts, worked out for a whole batch at once.

A column of truth values, one per submodel, is held as the bits of one Python integer.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Fact = Hashable
Rule = tuple[Fact, tuple[Fact, ...]]  # the first follows if all of the second hold


def to_bits(table: NDArray[np.bool_]) -> list[int]:
    """An integer for each column."""
    packed = np.packbits(np.ascontiguousarray(table.T), axis=1, bitorder="little")
    return [int.from_bytes(column.tobytes(), "little") for column in packed]


def from_bits(columns: Sequence[int], rows: int) -> NDArray[np.bool_]:
    size = -(-rows // 8)
    packed = np.frombuffer(b"".join(each.to_bytes(size, "little") for each in columns), np.uint8)
    bits = np.unpackbits(packed.reshape(len(columns), size), axis=1, count=rows, bitorder="little")
    return np.ascontiguousarray(bits.T).view(bool)


class Implications:
    """Tells which of `asked` follow from `rules`, given which of `given` hold.

    Whatever is the same for all inputs, or bears on nothing asked, is dropped beforehand, so the
    cost of a call grows with the uncertain part of the model only.
    """

    def __init__(self, rules: Sequence[Rule], given: Sequence[Fact], asked: Sequence[Fact]) -> None:
        always = {fact for fact, _ in _fired(rules, [])}
        open_rules = _shortened(
            [
                (fact, tuple(each for each in premises if each not in always))
                for fact, premises in _fired(rules, given)
                if fact not in always
            ],
            set(asked),
        )
        needed = _needed(open_rules, asked)
        slot = {fact: index for index, fact in enumerate(dict.fromkeys([*given, *needed]))}
        self._rules = [
            (slot[fact], slot[premises[0]], [slot[each] for each in premises[1:]])
            for fact, premises in open_rules
            if fact in needed
        ]
        self._derived = len(slot) - len(given)
        self._asked = [-1 if fact in always else slot[fact] for fact in asked]

    def __call__(self, given: Sequence[int], everywhere: int) -> list[int]:
        """`everywhere` has a bit for each row."""
        holds = [*given, *[0] * self._derived, everywhere]
        before = None
        while before != holds:
            before = holds.copy()
            for fact, first, others in self._rules:
                rows = holds[first]
                for other in others:
                    rows &= holds[other]
                holds[fact] |= rows
        return [holds[each] for each in self._asked]


def _fired(rules: Sequence[Rule], given: Iterable[Fact]) -> list[Rule]:
    """The rules that come to apply, in the order in which they do."""
    missing = [len(set(premises)) for _, premises in rules]
    waiting = defaultdict(list)
    for index, (_, premises) in enumerate(rules):
        for premise in set(premises):
            waiting[premise].append(index)
    fired = [rule for rule in rules if not rule[1]]
    queue = [*given, *(fact for fact, _ in fired)]
    for known in queue:
        for index in waiting.pop(known, ()):
            missing[index] -= 1
            if not missing[index]:
                fired.append(rules[index])
                queue.append(rules[index][0])
    return fired


def _shortened(rules: list[Rule], asked: set[Fact]) -> list[Rule]:
    """Without the facts that follow in just one way, the same as an earlier fact."""
    while True:
        ways = Counter(fact for fact, _ in rules)
        same: dict[Fact, Fact] = {}
        first_from: dict[frozenset[Fact], Fact] = {}
        kept: dict[tuple[Fact, frozenset[Fact]], Rule] = {}
        for fact, premises in rules:
            premises = tuple(dict.fromkeys(same.get(each, each) for each in premises))
            if ways[fact] == 1 and fact not in asked:
                twin = first_from.setdefault(frozenset(premises), fact)
                same[fact] = premises[0] if len(premises) == 1 else twin
            if same.get(fact, fact) == fact and fact not in premises:
                kept.setdefault((fact, frozenset(premises)), (fact, premises))
        if len(kept) == len(rules):
            return rules
        rules = list(kept.values())


def _needed(rules: Iterable[Rule], asked: Iterable[Fact]) -> dict[Fact, None]:
    sources: dict[Fact, list[Fact]] = defaultdict(list)
    for fact, premises in rules:
        sources[fact] += premises
    queue = list(asked)
    for fact in queue:
        queue += sources.pop(fact, ())
    return dict.fromkeys(queue)
