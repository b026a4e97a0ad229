"""Elementary functions in plain arithmetic, so that they run on whole vectors and on a GPU.

Two primitives read and write a double's leading bits: `rough_log2` and its inverse `rough_exp2`
are exact at powers of two and linear in between. Two more split a positive double exactly, into
an `exponent` of two and a `mantissa` between √½ and √2.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from toposieve.problem.expression import (
    INFINITY,
    NAN,
    ONE,
    Expr,
    Operand,
    Rewriter,
    apply,
    number,
    where,
)

floor, absolute, sqrt = partial(apply, "floor"), partial(apply, "abs"), partial(apply, "sqrt")
minimum, maximum, equal = partial(apply, "min"), partial(apply, "max"), partial(apply, "eq")
rough_log2, rough_exp2 = partial(apply, "rough_log2"), partial(apply, "rough_exp2")

# Split so that whole multiples of the leading part are exact (Cody and Waite).
_LN2 = (0.6931471803691238, 1.9082149292705877e-10)
_LEAST_NORMAL = 2.0**-1022
_PI = (3.1415926218032837, 3.178650942459171e-08, 1.2246467991473532e-16)


def clip(x: Expr, low: Operand, high: Operand) -> Expr:
    """NaN stays NaN."""
    x = where(x > high, high, x)
    return where(x < low, low, x)


def is_whole(x: Expr) -> Expr:
    return equal(floor(x), x)


def log2_size(x: Expr) -> Expr:
    """log2 |x| to within 0.008, and -1023 at 0."""
    if x.op == "number":
        return number(math.log2(abs(x.value)) if x.value else -1023)
    rough = rough_log2(absolute(x))
    fraction = rough - floor(rough)
    return rough + fraction * (0.3466 - 0.3466 * fraction)


def _polynomial(x: Expr, coefficients: Sequence[Operand]) -> Expr:
    """Estrin's scheme, whose chain of dependent operations is short."""
    terms = [ONE * coefficient for coefficient in coefficients]
    while len(terms) > 1:
        pairs = [low + high * x for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def _exp(x: Expr) -> Expr:
    x = clip(x, -746, 710)
    n = floor(x * (1 / math.log(2)) + 0.5)
    rest = x - n * _LN2[0] - n * _LN2[1]
    half = floor(n * 0.5)  # in two factors, so that results may overflow or be subnormal
    series = _polynomial(rest, [1 / math.factorial(k) for k in range(14)])
    return series * rough_exp2(half) * rough_exp2(n - half)


def _log_of_mantissa(x: Expr, terms: int, unit: float = 1.0) -> Expr:
    mantissa = apply("mantissa", x)
    s = (mantissa - 1) / (mantissa + 1)
    return s * _polynomial(s * s, [2 / (2 * k + 1) / unit for k in range(terms)])


def _log(x: Expr) -> Expr:
    is_subnormal = x < _LEAST_NORMAL
    scaled = where(is_subnormal, x * 2.0**64, x)
    n = apply("exponent", scaled) - where(is_subnormal, 64, 0)
    regular = n * math.log(2) + _log_of_mantissa(scaled, 10)
    return where(x > 0, where(x < INFINITY, regular, x), where(equal(x, 0), -INFINITY, NAN))


def _whole_power(x: Expr, n: int) -> Expr:
    if n < 2:
        return x if n else ONE
    half = _whole_power(x, n // 2)
    return half * half * _whole_power(x, n % 2)


def _is_spelled_by_products(y: Expr) -> bool:
    return y.op == "number" and abs(y.value) <= 64 and (2 * y.value).is_integer()


def _pow(x: Expr, y: Expr) -> Expr:
    if _is_spelled_by_products(y):
        size = _whole_power(x, int(abs(y.value))) * (ONE if y.value.is_integer() else sqrt(x))
        return size if y.value > 0 else 1 / size
    size = where(equal(y, 0), 1, _exp(y * _log(absolute(x))))
    size = where(is_whole(x) & is_whole(y) & (y > 0), floor(size + 0.5), size)  # 2^3 is 8
    return where(x < 0, where(is_whole(y), where(is_whole(y * 0.5), size, -size), NAN), size)


def power_in_rate(x: Expr, y: Expr) -> Expr:
    """Cheaper than "pow". It has 13 digits, no subnormal numbers, and needs a whole y if x < 0."""
    if _is_spelled_by_products(y):
        return x**y
    size = absolute(x)
    # At 0 and infinity, a logarithm that is as good as infinite, but still 0 when y is.
    whole_bits = where(size < INFINITY, apply("exponent", size), minimum(size, 1e300))
    whole_bits = where(size < _LEAST_NORMAL, -1e300, whole_bits)
    bits = clip(y * (whole_bits + _log_of_mantissa(size, 8, math.log(2))), -1023, 1024)
    n = floor(bits + 0.5)
    series = _polynomial(bits - n, [math.log(2) ** k / math.factorial(k) for k in range(12)])
    sign = where(x < 0, where(is_whole(y * 0.5), 1, -1), 1)
    return series * (sign * rough_exp2(n))


def _sine(x: Expr, phase: float) -> Expr:
    """sin(x + phase * pi)."""
    n = floor(x * (1 / math.pi) + (phase + 0.5))
    rest = x
    for part in _PI:
        rest = rest - (n - phase) * part
    odd_terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(11)]
    series = clip(rest * _polynomial(rest * rest, odd_terms), -1, 1)
    return where(is_whole(n * 0.5), series, -series)


def _tanh(x: Expr) -> Expr:
    small = x * _polynomial(x * x, [1, -1 / 3, 2 / 15, -17 / 315])
    return where(absolute(x) < 0.02, small, 1 - 2 / (_exp(2 * x) + 1))


def _atan(x: Expr) -> Expr:
    x = clip(x, -1e100, 1e100)
    for _ in range(3):
        x = x / (1 + sqrt(1 + x * x))  # halves the angle
    return 8 * x * _polynomial(x * x, [(-1) ** k / (2 * k + 1) for k in range(11)])


def _factorial(x: Expr) -> Expr:
    z = x + 12  # where Stirling's series has converged
    series = _polynomial(1 / (z * z), [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188]) / z
    value = _exp((z + 0.5) * _log(z) - z + series) * math.sqrt(2 * math.pi)
    for k in range(1, 13):
        value = value / (x + k)
    return where(x < 0, NAN, where(is_whole(x), floor(value + 0.5), value))


_SPELLINGS: dict[str, Callable[..., Expr]] = {
    "exp": _exp,
    "log": _log,
    "pow": _pow,
    "sin": partial(_sine, phase=0),
    "cos": lambda x: where(equal(x, 0), 1, _sine(x, 0.5)),
    "tanh": _tanh,
    "atan": _atan,
    "asin": lambda x: 2 * _atan(x / (1 + sqrt((1 - x) * (1 + x)))),
    "acos": lambda x: 2 * _atan(sqrt((1 - x) / (1 + x))),
    "factorial": _factorial,
    "min": lambda a, b: where(b < a, b, a),
    "max": lambda a, b: where(b > a, b, a),
}


def in_arithmetic() -> Rewriter:
    """A function that spells out the elementary functions in a formula."""
    return Rewriter(lambda f: _SPELLINGS[f.op](*f.args) if f.op in _SPELLINGS else f)
