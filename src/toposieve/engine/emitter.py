"""Statements as an LLVM module with one entry point, `kernel(which, workspace)`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count

from toposieve.engine.elementary import in_arithmetic
from toposieve.engine.instructions import Function, Lanes
from toposieve.engine.lowering import in_issue_order, lowered
from toposieve.engine.slots import Layout
from toposieve.engine.statements import (
    Assign,
    Eliminate,
    ForEach,
    IfAny,
    Routine,
    Statement,
    WhileAny,
)
from toposieve.problem.expression import Expr, Operand, node, number, walk

ENTRY = "toposieve_kernel"
# LLVM's time grows faster than the length of a function, so long assignments are cut into pieces.
_PIECE = 1200
_ATTRIBUTES = 'noinline nounwind "min-legal-vector-width"="512" "prefer-vector-width"="512"'


class Emitter:
    def __init__(self, layout: Layout, lanes: Lanes) -> None:
        self._layout, self._lanes = layout, lanes
        self._text = lanes.declarations()
        self._routines: dict[Routine, str] = {}
        self._in_arithmetic = in_arithmetic()
        self._ids = count()
        self.slots_used = len(layout)  # beyond the layout lie values passed between pieces

    def module(self, kernels: Sequence[Sequence[Statement]]) -> str:
        names = [self._routine(Routine(body)) for body in kernels]
        cases = " ".join(f"i64 {index}, label %k{index}" for index in range(1, len(names)))
        lines = [f"switch i64 %which, label %k0 [{cases}]"]
        for index, name in enumerate(names):
            lines += [f"k{index}:", f"tail call void {name}(ptr %w)", "ret void"]
        header = f"define void @{ENTRY}(i64 %which, ptr %w) nounwind {{"
        return "\n".join([*self._text, header, *lines, "}"])

    def _define(self, function: Function) -> str:
        name = f"@f{next(self._ids)}"
        header = f"define internal void {name}(ptr noalias %w) {_ATTRIBUTES} {{"
        self._text += [header, *function.lines, "ret void", "}"]
        return name

    def _routine(self, routine: Routine) -> str:
        if routine not in self._routines:
            function = Function(self._lanes)
            self._statements(function, routine.body)
            self._routines[routine] = self._define(function)
        return self._routines[routine]

    def _statements(self, f: Function, body: Sequence[Statement]) -> None:
        for statement in body:
            match statement:
                case Assign(values):
                    self._assign(f, values)
                case ForEach(repeats, values) if repeats:
                    self._for_each(f, repeats, values)
                case IfAny(condition, then, otherwise):
                    self._branch(f, condition, then, otherwise, repeat=False)
                case WhileAny(condition, then):
                    self._branch(f, condition, then, (), repeat=True)
                case Routine():
                    f.lines.append(f"call void {self._routine(statement)}(ptr %w)")
                case Eliminate():
                    self._eliminate(f, statement)

    def _branch(
        self,
        f: Function,
        condition: Expr,
        then: Sequence[Statement],
        otherwise: Sequence[Statement],
        repeat: bool,
    ) -> None:
        test, yes, no, done = (f"b{next(self._ids)}" for _ in range(4))
        f.lines.append(f"br label %{test}")
        f.label(test)
        holds = f.any_lane(f.load(f.address(self._layout.slots[condition])))
        f.lines.append(f"br i1 {holds}, label %{yes}, label %{no}")
        for label, body, after in ((yes, then, test if repeat else done), (no, otherwise, done)):
            f.label(label)
            self._statements(f, body)
            f.lines.append(f"br label %{after}")
        f.label(done)

    def _loop(
        self,
        f: Function,
        first: object,
        end: object,
        body: Callable[..., Sequence[str] | None],
        carried: Sequence[str] = (),
    ) -> Sequence[str]:
        """Run `body` for each index from `first` up to `end`, at least once.

        It also gets the `carried` values, and returns what they are for the next index.
        """
        before, head, tail, done = f.block, *(f"b{next(self._ids)}" for _ in range(3))
        f.lines.append(f"br label %{head}")
        f.label(head)
        index = f.emit(f"phi i64 [{first}, %{before}], [%{head}.next, %{tail}]")
        real, place = self._lanes.type("double"), len(f.lines)
        current = [f.emit(f"phi {real} [{value}, %{before}]") for value in carried]
        following = body(index, *current) or ()
        for offset, value in enumerate(following):
            f.lines[place + offset] += f", [{value}, %{tail}]"
        f.lines += [f"br label %{tail}", f"{tail}:", f"%{head}.next = add nuw nsw i64 {index}, 1"]
        more = f.emit(f"icmp ult i64 %{head}.next, {end}")
        f.lines.append(f"br i1 {more}, label %{head}, label %{done}")
        f.label(done)
        return following

    def _lowered(self, values: Mapping[Expr, Operand]) -> dict[Expr, Expr]:
        formulas = lowered([self._in_arithmetic(number(value)) for value in values.values()])
        return dict(zip(values, formulas, strict=True))

    def _for_each(self, f: Function, repeats: int, values: Mapping[Expr, Operand]) -> None:
        """Targets outside the arrays are running totals, and stay in registers."""
        slots, looped = self._layout.slots, self._layout.looped
        formulas = self._lowered(values)
        totals = [target for target in formulas if target not in looped]
        outside = {total: f.load(f.address(slots[total])) for total in totals}
        moving = {*looped, *totals}
        for each in walk(formulas.values()):
            if each in moving or not moving.isdisjoint(each.args):
                moving.add(each)
            elif each.args:
                outside[each] = f.compute(each, [outside[arg] for arg in each.args])
            else:
                is_number = each.op == "number"
                outside[each] = (
                    f.number(each.value) if is_number else f.load(f.address(slots[each]))
                )

        def body(index: str, *carried: str) -> list[str]:
            row = f"[{self._lanes.stride} x double]"
            base = f.emit(f"getelementptr inbounds {row}, ptr %w, i64 {index}")
            known = outside | dict(zip(totals, carried, strict=True))
            for each in walk(formulas.values(), known):
                if each.args:
                    known[each] = f.compute(each, [known[arg] for arg in each.args])
                else:
                    known[each] = f.load(f.address(looped[each], base))
            for target in formulas:
                if target in looped:
                    f.store(known[formulas[target]], f.address(looped[target], base))
            return [known[formulas[target]] for target in totals]

        results = self._loop(f, 0, repeats, body, [outside[total] for total in totals])
        for total, value in zip(totals, results, strict=True):
            f.store(value, f.address(slots[total]))

    def _assign(self, outer: Function, values: Mapping[Expr, Operand]) -> None:
        pieces = _cut(_in_safe_order(self._lowered(values)))
        last_piece = {
            arg: index
            for index, piece in enumerate(pieces)
            for target, formula in piece
            for arg in (formula.args if target is None else [formula])
        }
        homes: dict[Expr, int] = {}  # where values from earlier pieces wait
        spare = count(len(self._layout))

        def address(name: Expr) -> str:
            return f.address(homes[name] if name.args else self._layout.slots[name])

        def value_of(formula: Expr) -> str:
            if formula.op == "number":
                return f.number(formula.value)
            return computed.get(formula) or f.load(address(formula))

        for index, piece in enumerate(pieces):
            f = outer if len(pieces) == 1 else Function(self._lanes)
            computed: dict[Expr, str] = {}
            for target, formula in piece:
                if target is None:
                    args = [value_of(arg) for arg in formula.args]
                    computed[formula] = f.compute(formula, args)
                else:
                    f.store(value_of(formula), address(target))
                    if formula.args:
                        homes[formula] = self._layout.slots[target]
            for formula, value in computed.items():
                if last_piece.get(formula, 0) > index and formula not in homes:
                    homes[formula] = next(spare)
                    f.store(value, address(formula))
            if f is not outer:
                outer.lines.append(f"call void {self._define(f)}(ptr %w)")
        self.slots_used = max(self.slots_used, next(spare))

    def _eliminate(self, f: Function, statement: Eliminate) -> None:
        slots, stride = self._layout.slots, self._lanes.stride
        heads, updates = list[int](), list[int]()
        for pivot, rows in statement.pivots:
            first = len(updates) // 4
            updates += [slots[name] * stride for row in rows for name in row]
            heads += [slots[pivot] * stride if pivot else 0, first, len(updates) // 4]
        head_table, update_table = self._table(heads), self._table(updates)

        def entries(table: str, size: int, index: str) -> list[str]:
            row = f"getelementptr inbounds [{size} x i32], ptr {table}, i64 {index}"
            words = [f.emit(f"load i32, ptr {f.emit(f'{row}, i64 {k}')}") for k in range(size)]
            return [f.emit(f"zext i32 {word} to i64") for word in words]

        def at(offset: str) -> str:
            return f.emit(f"getelementptr inbounds double, ptr %w, i64 {offset}")

        def update(index: str) -> None:
            d, c, a, b = map(at, entries(update_table, 4, index))
            f.store(f.call("fmuladd", f.load(a), f.load(b), f.load(c)), d)

        def pivot_step(index: str) -> None:
            pivot, first, end = entries(head_table, 3, index)
            f.store(f.arithmetic("fdiv", f.number(-1), f.load(at(pivot))), at(pivot))
            self._loop(f, first, end, update)

        if statement.pivots[0][0] is None:
            self._loop(f, 0, len(updates) // 4, update)
        else:
            self._loop(f, 0, len(statement.pivots), pivot_step)

    def _table(self, entries: list[int]) -> str:
        name, items = f"@t{next(self._ids)}", ", ".join(f"i32 {entry}" for entry in entries)
        self._text.append(f"{name} = internal constant [{len(entries)} x i32] [{items}]")
        return name


Action = tuple[Expr | None, Expr]  # store a formula in a target, or with None, compute it


def _in_safe_order(formulas: Mapping[Expr, Expr]) -> list[Action]:
    """Each store comes as soon as its value is there and its target's old value is not needed."""
    # A bare symbol is copied first, since its own slot may be overwritten.
    copies = {
        target: node("copy", (formula,)) if formula in formulas else formula
        for target, formula in formulas.items()
        if formula is not target
    }
    nodes = in_issue_order(copies.values())
    position = {each: index for index, each in enumerate(nodes)}
    last_read = {arg: index for index, each in enumerate(nodes) for arg in each.args}
    stores: dict[int, list[Action]] = {}
    for target, formula in copies.items():
        after = max(position.get(formula, -1), last_read.get(target, -1))
        stores.setdefault(after, []).append((target, formula))
    actions = stores.get(-1, [])
    for index, each in enumerate(nodes):
        actions += [(None, each), *stores.get(index, [])]
    return actions


def _cut(actions: list[Action]) -> list[list[Action]]:
    pieces = max(1, round(len(actions) / _PIECE))
    size = len(actions) // pieces + 1
    return [actions[first : first + size] for first in range(0, len(actions), size)]
