"""Formulas as LLVM instructions, at any lane width. No name from a model reaches the text."""

import struct
from dataclasses import dataclass

from toposieve.problem.expression import Expr

_COMPARISONS = {"lt": "olt", "le": "ole", "eq": "oeq"}
_INTRINSICS = {"abs": "fabs", "floor": "floor", "sqrt": "sqrt", "fma": "fmuladd"}
_ARITHMETIC = {
    op: f"f{op[-3:]}" for op in ("add", "sub", "mul", "div", "rounded_add", "rounded_sub")
}
_LOGICAL = frozenset({*_COMPARISONS, "and", "or", "not"})
_MANTISSA_STEPS = 2.0**20  # in the upper half of a double
_WHOLE = 2.0**52  # from here on a double's low bits are a whole number, with no conversion
_LEAST_MANTISSA = 0.5**0.5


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
        counts = dict.fromkeys(_INTRINSICS.values(), 1) | {"fmuladd": 3}
        return [
            f"declare {real} {self.intrinsic(name)}({', '.join([real] * count)})"
            for name, count in counts.items()
        ]


class Function:
    """The text of one function of the workspace `%w`."""

    def __init__(self, lanes: Lanes) -> None:
        self.lanes = lanes
        self.lines = ["start:"]
        self.block = "start"
        self._real, self._bit = lanes.type("double"), lanes.type("i1")
        self._bits: dict[str, str] = {}  # of values that are truths
        self._choices: set[str] = set()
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
        # LLVM would turn a choice into a masked store, which takes AMD's processors 20 cycles.
        kind = "store volatile" if value in self._choices and self.lanes.width > 1 else "store"
        self.lines.append(f"{kind} {self._real} {value}, ptr {address}, {self._access}")

    def number(self, value: float) -> str:
        return self.lanes.constant("double", f"0x{_bits_of(value):016X}")

    def arithmetic(self, operation: str, a: str, b: str) -> str:
        return self.emit(f"{operation} {self._real} {a}, {b}")

    def negative(self, value: str) -> str:
        return self.emit(f"fneg {self._real} {value}")

    def call(self, intrinsic: str, *args: str) -> str:
        typed = ", ".join([f"{self._real} {arg}" for arg in args])
        return self.emit(f"call {self._real} {self.lanes.intrinsic(intrinsic)}({typed})")

    def any_lane(self, value: str) -> str:
        bits = self._truth(value)
        width = self.lanes.width
        if width == 1:
            return bits
        packed = self.emit(f"bitcast {self._bit} {bits} to i{width}")
        return self.emit(f"icmp ne i{width} {packed}, 0")

    def compute(self, formula: Expr, args: list[str]) -> str:
        """The value of one node, given those of its arguments."""
        op = formula.op
        if op in _ARITHMETIC:
            return self.arithmetic(_ARITHMETIC[op], *args)
        if op in _INTRINSICS:
            return self.call(_INTRINSICS[op], *args)
        if op in ("neg", "copy"):
            return self.negative(*args) if op == "neg" else args[0]
        if op == "where":
            return self._select(self._truth(args[0]), args[1], args[2])
        if op in _LOGICAL:
            bits = self._logic(op, args)
            value = self._select(bits, self.number(1), self.number(0))
            self._bits[value] = bits
            return value
        if op in ("exponent", "mantissa"):
            return self._part_of_double(op, args[0])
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
        choice = self.emit(f"select {self._bit} {condition}, {real} {then}, {real} {otherwise}")
        self._choices.add(choice)
        return choice

    def _on_bits(self, x: str, *operations: tuple[str, int]) -> str:
        long = self.lanes.type("i64")
        bits = self.emit(f"bitcast {self._real} {x} to {long}")
        for operation, operand in operations:
            bits = self.emit(f"{operation} {long} {bits}, {self.lanes.constant('i64', operand)}")
        return self.emit(f"bitcast {long} {bits} to {self._real}")

    def _part_of_double(self, part: str, x: str) -> str:
        carry = ("add", _bits_of(1) - _bits_of(_LEAST_MANTISSA))
        if part == "mantissa":
            return self._on_bits(x, carry, ("and", 2**52 - 1), ("add", _bits_of(_LEAST_MANTISSA)))
        biased = self._on_bits(x, carry, ("lshr", 52), ("or", _bits_of(_WHOLE)))
        return self.arithmetic("fsub", biased, self.number(_WHOLE + 1023))

    def _rough_log2(self, x: str) -> str:
        steps = self._on_bits(x, ("lshr", 32), ("or", _bits_of(_WHOLE)))
        bias = self.number(-_WHOLE / _MANTISSA_STEPS - 1023)
        return self.call("fmuladd", steps, self.number(1 / _MANTISSA_STEPS), bias)

    def _rough_exp2(self, x: str) -> str:
        bias = self.number(_WHOLE + 1023 * _MANTISSA_STEPS)
        steps = self.call("fmuladd", x, self.number(_MANTISSA_STEPS), bias)
        return self._on_bits(steps, ("shl", 32))


def _bits_of(value: float) -> int:
    return int.from_bytes(struct.pack(">d", value))
