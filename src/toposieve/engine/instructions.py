"""Formulas as LLVM instructions, at any lane width. No name from a model reaches the text."""

import struct
from dataclasses import dataclass

from toposieve.problem.expression import Expr

_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_INTRINSICS = {"abs": "fabs", "floor": "floor", "sqrt": "sqrt"}
_LOGICAL = frozenset({*_COMPARISONS, "and", "or", "not"})
_MANTISSA_STEPS = 2.0**20  # in the upper half of a double


@dataclass(frozen=True)
class Lanes:
    width: int  # that one kernel call advances
    stride: int  # doubles between one slot and the next

    def type(self, element: str) -> str:
        return f"<{self.width} x {element}>" if self.width > 1 else element

    def constant(self, element: str, text: object) -> str:
        return f"splat ({element} {text})" if self.width > 1 else str(text)

    def intrinsic(self, name: str) -> str:
        return f"@llvm.{name}.{f'v{self.width}' if self.width > 1 else ''}f64"

    def declarations(self) -> list[str]:
        real = self.type("double")
        return [f"declare {real} {self.intrinsic(name)}({real})" for name in _INTRINSICS.values()]


class Function:
    """The text of one function of the workspace `%w`."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.lines = ["start:"]
        self.block = "start"
        self._real, self._bit = lanes.type("double"), lanes.type("i1")
        self._bits: dict[str, str] = {}  # of values that are truths
        self._access = f"align {8 * lanes.width}"

    def emit(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name

    def address(self, slot: int, base: str = "%w") -> str:
        return self.emit(
            f"getelementptr inbounds double, ptr {base}, i64 {slot * self.lanes.stride}"
        )

    def load(self, address: str) -> str:
        return self.emit(f"load {self._real}, ptr {address}, {self._access}")

    def store(self, value: str, address: str) -> None:
        self.lines.append(f"store {self._real} {value}, ptr {address}, {self._access}")

    def number(self, value: float) -> str:
        return self.lanes.constant("double", "0x" + struct.pack(">d", value).hex().upper())

    def arithmetic(self, operation: str, a: str, b: str) -> str:
        return self.emit(f"{operation} contract {self._real} {a}, {b}")

    def any_lane(self, value: str) -> str:
        bits = self._truth(value)
        width = self.lanes.width
        if width == 1:
            return bits
        packed = self.emit(f"bitcast {self._bit} {bits} to i{width}")
        return self.emit(f"icmp ne i{width} {packed}, 0")

    def compute(self, formula: Expr, args: list[str]) -> str:
        """The value of one node, given those of its arguments."""
        op, real = formula.op, self._real
        if op in ("add", "mul"):
            total = args[0]
            for arg in args[1:]:
                total = self.arithmetic(f"f{op}", total, arg)
            return total
        if op == "div":
            return self.arithmetic("fdiv", *args)
        if op in ("rounded_add", "rounded_sub"):  # never fused with a product
            return self.emit(f"f{op[-3:]} {real} {args[0]}, {args[1]}")
        if op in _INTRINSICS:
            return self.emit(
                f"call {real} {self.lanes.intrinsic(_INTRINSICS[op])}({real} {args[0]})"
            )
        if op == "where":
            return self._select(self._truth(args[0]), args[1], args[2])
        if op in _LOGICAL:
            bits = self._logic(op, args)
            value = self._select(bits, self.number(1), self.number(0))
            self._bits[value] = bits
            return value
        return {"rough_log2": self._rough_log2, "rough_exp2": self._rough_exp2}[op](args[0])

    def _logic(self, op: str, args: list[str]) -> str:
        if op in _COMPARISONS:
            return self.emit(f"fcmp {_COMPARISONS[op]} {self._real} {args[0]}, {args[1]}")
        if op == "not":
            return self.emit(
                f"xor {self._bit} {self._truth(args[0])}, {self.lanes.constant('i1', 1)}"
            )
        return self.emit(f"{op} {self._bit} {self._truth(args[0])}, {self._truth(args[1])}")

    def _truth(self, value: str) -> str:
        known = self._bits.get(value)
        return known or self.emit(f"fcmp une {self._real} {value}, {self.number(0)}")

    def _select(self, condition: str, then: str, otherwise: str) -> str:
        real = self._real
        return self.emit(f"select {self._bit} {condition}, {real} {then}, {real} {otherwise}")

    def _rough_log2(self, x: str) -> str:
        long, short = self.lanes.type("i64"), self.lanes.type("i32")
        bits = self.emit(f"bitcast {self._real} {x} to {long}")
        bits = self.emit(f"lshr {long} {bits}, {self.lanes.constant('i64', 32)}")
        bits = self.emit(f"trunc {long} {bits} to {short}")
        steps = self.emit(f"sitofp {short} {bits} to {self._real}")
        biased = self.arithmetic("fmul", steps, self.number(1 / _MANTISSA_STEPS))
        return self.arithmetic("fsub", biased, self.number(1023))

    def _rough_exp2(self, x: str) -> str:
        # Adding 2^52 leaves a whole number in the low bits, without a conversion that could trap.
        long = self.lanes.type("i64")
        steps = self.arithmetic("fmul", x, self.number(_MANTISSA_STEPS))
        steps = self.arithmetic("fadd", steps, self.number(2.0**52 + 1023 * _MANTISSA_STEPS))
        bits = self.emit(f"bitcast {self._real} {steps} to {long}")
        bits = self.emit(f"shl {long} {bits}, {self.lanes.constant('i64', 32)}")
        return self.emit(f"bitcast {long} {bits} to {self._real}")
