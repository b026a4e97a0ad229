import math
import random

import libsbml
import numpy as np
import pytest
import sympy as sp

from toposieve.errors import InputError
from toposieve.formats.mathml import MathReader
from toposieve.formats.petab import formulas
from toposieve.formats.petab.formulas import parse_formula
from toposieve.formats.printing import to_mathml, to_petab
from toposieve.problem.expression import TIME, evaluate, symbol, symbols_in
from toposieve.problem.functions import call
from toposieve.problem.symbolic import from_sympy, to_sympy

POINT = {"x": 3.0, "y": 0.7, "pi": 1.3, "lambda": 2.1, TIME.name: 1.9}


def mathml(body):
    tree = libsbml.readMathMLFromString(
        f'<math xmlns="http://www.w3.org/1998/Math/MathML">{body}</math>'
    )
    return evaluate(MathReader()(tree, {}), POINT)


def applied(operator, *operands):
    parts = (each if isinstance(each, str) else f"<cn>{each}</cn>" for each in operands)
    return f"<apply><{operator}/>{''.join(parts)}</apply>"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (applied("minus", applied("power", "<ci>x</ci>", 2)), -9),
        (applied("power", 2, applied("power", 3, 2)), 512),
        (applied("log", 100), 2),
        (applied("log", "<logbase><cn>2</cn></logbase>", 8), 3),
        (applied("ln", "<exponentiale/>"), 1),
        (applied("root", 16), 4),
        (applied("root", "<degree><cn>3</cn></degree>", -8), -2),
        (applied("lt", 1, 2, "<ci>x</ci>"), 1),
        (applied("lt", 1, 4, "<ci>x</ci>"), 0),
        (applied("eq", 3, 3, "<ci>x</ci>"), 1),
        (applied("geq", 3, "<ci>x</ci>", 1), 1),
        (applied("xor", "<true/>", "<true/>", "<true/>"), 1),
        (applied("and", "<ci>x</ci>"), 1),
        (applied("plus"), 0),
        (applied("times"), 1),
        (applied("ceiling", -1.5), -1),
        (applied("plus", *[1] * 3000), 3000),
        ('<cn type="rational">1<sep/>4</cn>', 0.25),
        ("<ci>pi</ci>", 1.3),
        ("<piecewise><piece><cn>1</cn><false/></piece></piecewise>", math.nan),
    ],
    ids=lambda each: str(each)[:40],
)
def test_mathml_means_what_its_specification_says(body, expected):
    assert mathml(body) == pytest.approx(expected, nan_ok=True)


def test_e_notation_is_rounded_once():
    assert mathml('<cn type="e-notation">3<sep/>-1</cn>') == 0.3


@pytest.mark.parametrize("x", [-30, -0.6, 1e-9, 0.4, 2.5])
@pytest.mark.parametrize(
    "name", ["tan", "sinh", "cosh", "arcsin", "arcsinh", "arccosh", "arctanh", "sign"]
)
def test_spelt_functions_agree_with_numpy(name, x):
    with np.errstate(invalid="ignore"):
        expected = getattr(np, name)(x)
    value = evaluate(call(name, symbol("x")), {"x": x})
    assert value == pytest.approx(expected, rel=1e-13, abs=1e-15, nan_ok=True)


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7.5, -2)])
def test_quotient_and_remainder_round_towards_zero(a, b):
    at = {"a": a, "b": b}
    assert evaluate(call("quotient", symbol("a"), symbol("b")), at) == math.trunc(a / b)
    assert evaluate(call("rem", symbol("a"), symbol("b")), at) == math.fmod(a, b)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("-x^2", -9),
        ("-x**2", -9),
        ("2^3^2", 512),
        ("2^(1 + 2)^2", 512),
        ("2^-1e-0^2", 0.5),
        ("x^-1*6", 2),
        ("12/x/2", 2),
        ("log(exp(2))", 2),
        ("log(8, 2)", 3),
        ("log10(100) + log2(8) + ln(1)", 5),
        ("pow(x, 2) + sqrt(4)", 11),
        ("lambda * pi", 2.1 * 1.3),
        ("time", 1.9),
        ("1 / inf", 0),
        ("2 * (x > 1) + (x == 2)", 2),
        ("true || false && false", 0),
        ("!(x < 1)", 1),
        ("piecewise(1, x - 3, 2, y != 0, 3)", 2),
    ],
)
def test_petab_formulas_mean_what_petab_says(text, expected):
    assert evaluate(parse_formula(text), POINT) == pytest.approx(expected)


def test_no_name_is_special_but_time():
    names = ["t", "E", "I", "S", "N", "lambda", "gamma", "pi", "avogadro", "Time", "e"]
    assert symbols_in(parse_formula(" + ".join(names))) == names
    assert symbols_in(parse_formula(" < ".join(names))) == names


@pytest.mark.parametrize(
    "text", ["x +", "2 x", "x.y", "f(x)", "exp(1, 2)", "__import__('os')", "x, y", "1,5 * x", "()"]
)
def test_other_text_is_refused(text):
    with pytest.raises(InputError):
        parse_formula(text)


def random_formula(rng, depth, logic):
    if depth == 0:
        return rng.choice(["x", "y", "pi", "lambda", "time", "2", "0.5", "1e-1"])
    forms = ["{} + {}", "{} - {}", "{} * {}", "{} / {}", "-{}", "({})", "{}^{}", "tanh({})"]
    forms += ["log({}, {})", "min({}, {})", "abs({})", "arctan({})"]
    if logic:
        forms += ["piecewise({}, x < 2 || !(y >= 1), {})", "(y <= 1 && x != 2) * {}"]
    parts = (random_formula(rng, rng.randrange(depth), logic) for _ in range(2))
    return rng.choice(forms).format(*parts)


def test_the_quick_parser_agrees_with_petabs():
    rng, compared = random.Random(0), 0
    for _ in range(400):
        text = random_formula(rng, 5, logic=False)
        if quick := formulas._arithmetic(text):
            expected = evaluate(formulas._convert(formulas._parse(text)), POINT)
            assert evaluate(quick, POINT) == pytest.approx(expected, nan_ok=True), text
            compared += 1
    assert compared > 300


@pytest.mark.parametrize(
    "there_and_back",
    [
        lambda formula: parse_formula(to_petab(formula)),
        lambda formula: MathReader()(to_mathml(formula), {}),
        lambda formula: from_sympy(to_sympy(formula)),
    ],
    ids=["petab", "mathml", "sympy"],
)
def test_formulas_survive_conversion(there_and_back):
    rng, compared = random.Random(1), 0
    for _ in range(80):
        formula = parse_formula(random_formula(rng, 3, logic=True))
        if math.isfinite(expected := evaluate(formula, POINT)):
            assert evaluate(there_and_back(formula), POINT) == pytest.approx(expected), formula
            compared += 1
    assert compared > 60


def test_sympy_gets_exact_numbers_and_the_callers_symbols():
    x = sp.Symbol("x", positive=True)
    assert to_sympy(parse_formula("0.1 * sqrt(x^2)"), symbols={"x": x}) == x / 10
