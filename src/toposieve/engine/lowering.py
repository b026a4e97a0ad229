"""Formulas as a processor's own operations, in an order that keeps it busy.

LLVM is left no freedom in rounding, and has little to do. Left to itself, it spends a product on
each minus sign, and finishes one long chain of dependent operations before it starts the next.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from heapq import heappop, heappush

from toposieve.problem.expression import Expr, node, walk

# In cycles, roughly, on any processor of the last ten years.
_LATENCY = defaultdict(lambda: 1, {"add": 3, "sub": 3, "mul": 3, "fma": 5, "div": 13, "sqrt": 20})
_LATENCY |= {"neg": 0, "floor": 3, "rough_log2": 7, "rough_exp2": 6, "exponent": 6}
_LATENCY |= {"rounded_add": 3, "rounded_sub": 3}
_ISSUE = 0.5  # from one operation to the next
_FORESIGHT = 10  # a shorter wait is bridged by the processor itself

Signed = tuple[bool, Expr]  # whether to negate it, and a value


def lowered(formulas: Sequence[Expr]) -> list[Expr]:
    """With "add", "sub" and "mul" of two values, "neg", and "fma", which is a * b + c."""
    signed = _with_signs_outside(formulas)
    cores = [core for _, core in signed]
    parts = walk(cores)
    uses = Counter([*cores, *(_unsigned(arg)[1] for each in parts for arg in _operands(each))])
    new: dict[Expr, Expr] = {}
    ready: dict[Expr, float] = defaultdict(float)

    def made(op: str, *args: Expr) -> Expr:
        result = node(op, args)
        ready[result] = _LATENCY[op] + max([ready[arg] for arg in args])
        return result

    def total(terms: Iterable[Signed]) -> Expr:
        """What is ready first is added first. A product that nothing else needs is fused."""
        factors = [
            (minus, new[term].args if term.op == "mul" and uses[term] == 1 else (new[term],))
            for minus, term in terms
        ]
        factors.sort(key=lambda each: (max([ready[x] for x in each[1]]), len(each[1])))
        if len(factors[0][1]) > len(factors[1][1]):
            factors[:2] = factors[1::-1]
        is_negated, (value, *other) = factors[0]
        value = made("mul", value, *other) if other else value
        for minus, (term, *other) in factors[1:]:
            if other:
                value = made("neg", value) if is_negated else value
                value = made("fma", made("neg", term) if minus else term, *other, value)
            elif minus == is_negated:
                value = made("add", value, term)
                continue
            else:
                value = made("sub", *((value, term) if minus else (term, value)))
            is_negated = False
        return made("neg", value) if is_negated else value

    for each in parts:
        if each.op == "add":
            new[each] = total(map(_unsigned, each.args))
        else:
            new[each] = made(each.op, *[new[arg] for arg in each.args]) if each.args else each
    return [node("neg", (new[core],)) if minus else new[core] for minus, core in signed]


def _operands(formula: Expr) -> tuple[Expr, ...]:
    return () if formula.op == "neg" else formula.args


def _unsigned(formula: Expr) -> Signed:
    return (True, formula.args[0]) if formula.op == "neg" else (False, formula)


def _with_signs_outside(formulas: Sequence[Expr]) -> list[Signed]:
    """A sign moves outwards until a sum takes it in for free. Products get two factors each."""
    new: dict[Expr, Signed] = {}
    for each in walk(formulas):
        args = [new[arg] for arg in each.args]
        if each.op in ("mul", "div"):
            is_flipped = each.op == "mul" and each.args[0].value == -1
            minus = (is_flipped + sum([sign for sign, _ in args])) % 2 == 1
            value, *others = [x for _, x in args[is_flipped:]]
            for other in others:
                value = node(each.op, (value, other))
            new[each] = minus, value
        elif args:
            minus = each.op == "add" and all(sign for sign, _ in args)
            keeps_signs = not minus and each.op != "abs"
            plain = [node("neg", (x,)) if sign and keeps_signs else x for sign, x in args]
            new[each] = minus, node(each.op, tuple(plain))
        else:
            new[each] = False, each
    return [new[formula] for formula in formulas]


def in_issue_order(formulas: Iterable[Expr]) -> list[Expr]:
    """List scheduling. Operations keep their order, but later ones fill the waits of earlier."""
    operations = [each for each in walk(formulas) if each.args]
    users: dict[Expr, list[int]] = {each: [] for each in operations}
    lacking, ready = [0] * len(operations), [0.0] * len(operations)
    for place, each in enumerate(operations):
        for arg in each.args:
            if arg.args:
                users[arg].append(place)
                lacking[place] += 1
    possible = [place for place, count in enumerate(lacking) if not count]
    waiting: list[tuple[float, int]] = []
    order, clock = [], 0.0
    while possible or waiting:
        if not possible:
            clock = max(clock, waiting[0][0] - _FORESIGHT)
        while waiting and waiting[0][0] - _FORESIGHT <= clock:
            heappush(possible, heappop(waiting)[1])
        place = heappop(possible)
        order.append(each := operations[place])
        done = max(clock, ready[place]) + _LATENCY[each.op]
        clock += _ISSUE
        for user in users[each]:
            ready[user] = max(ready[user], done)
            lacking[user] -= 1
            if not lacking[user]:
                heappush(waiting, (ready[user], user))
    return order
