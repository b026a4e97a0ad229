"""Statements as an LLVM module with one entry point, `kernel(which, workspace)`."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count, product
from operator import mul

from toposieve.engine.elementary import in_arithmetic
from toposieve.engine.instructions import Function, Lanes
from toposieve.engine.lowering import in_issue_order, lowered
from toposieve.engine.slots import Layout, Slot
from toposieve.engine.statements import (
    Assign,
    Eliminate,
    ForEach,
    IfAny,
    Routine,
    Statement,
    Updates,
    WhileAny,
)
from toposieve.problem.expression import Expr, Operand, node, number, walk

ENTRY = "toposieve_kernel"
# LLVM's time grows faster than the length of a function, so long assignments are cut into pieces.
_PIECE = 600
_TILE_HEIGHT, _TILE_WIDTH = 2, 4  # larger ones waste more at the edges of a block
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
                case Updates(rows) if rows:
                    self._updates(f, statement)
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

    def _updates(self, f: Function, statement: Updates) -> None:
        slots = self._layout.slots
        table = self._table(f, [[slots[name] for name in row] for row in statement.rows])

        def update(index: str) -> None:
            d, c, a, b = table(index)
            f.store(f.call("fmuladd", f.load(a), f.load(b), f.load(c)), d)

        self._loop(f, 0, len(statement.rows), update)

    def _eliminate(self, f: Function, statement: Eliminate) -> None:
        """Blocks are cut into tiles of one size, each of which reads its factors only once."""
        slots, heads, tiles = self._layout.slots, [], list[list[int]]()
        places = list(product(range(_TILE_HEIGHT), range(_TILE_WIDTH)))
        for pivot, column, row, block in statement.pivots:
            first = len(tiles)
            for top in range(0, len(column), _TILE_HEIGHT):
                for left in range(0, len(row), _TILE_WIDTH):
                    targets = [
                        slots[block[top + i][left + j]]
                        if top + i < len(column) and left + j < len(row)
                        else Slot.SCRAP
                        for i, j in places
                    ]
                    tiles.append([slots[column[top]], slots[row[left]], *targets])
            if len(tiles) == first:
                tiles.append([Slot.SCRAP] * (2 + len(places)))
            heads.append([slots[pivot], first, len(tiles)])
        head_table, tile_table = self._table(f, heads, counts=2), self._table(f, tiles)

        def eliminate(index: str) -> None:
            pivot, first, end = head_table(index)
            inverse = f.arithmetic("fdiv", f.number(-1), f.load(pivot))
            f.store(inverse, pivot)

            def update(index: str) -> None:
                column, row, *targets = tile_table(index)
                a = [f.load(f.address(i, column)) for i in range(_TILE_HEIGHT)]
                a = [f.arithmetic("fmul", each, inverse) for each in a]
                b = [f.load(f.address(j, row)) for j in range(_TILE_WIDTH)]
                old = list(map(f.load, targets))
                for (i, j), value, target in zip(places, old, targets, strict=True):
                    f.store(f.call("fmuladd", a[i], b[j], value), target)

            self._loop(f, first, end, update)

        self._loop(f, 0, len(heads), eliminate)

    def _table(
        self, f: Function, rows: list[list[int]], counts: int = 0
    ) -> Callable[[str], list[str]]:
        """A function that reads a row: the addresses of its slots, and then its last `counts`."""
        name, size = f"@t{next(self._ids)}", len(rows[0])
        scales = [self._lanes.stride] * (size - counts) + [1] * counts
        items = ", ".join([f"i32 {each}" for row in rows for each in map(mul, row, scales)])
        self._text.append(f"{name} = internal constant [{len(rows) * size} x i32] [{items}]")

        def read(index: str) -> list[str]:
            row = f"getelementptr inbounds [{size} x i32], ptr {name}, i64 {index}"
            words = [f.emit(f"load i32, ptr {f.emit(f'{row}, i64 {k}')}") for k in range(size)]
            longs = [f.emit(f"zext i32 {word} to i64") for word in words]
            place = "getelementptr inbounds double, ptr %w, i64"
            return [f.emit(f"{place} {x}") for x in longs[: size - counts]] + longs[size - counts :]

        return read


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
