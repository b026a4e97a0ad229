"""pydiffsol and numbalsoda, which read no SBML. They get the equations as code, and compile it."""

import math
import time

import numpy as np

from toposieve.problem.equations import Dependence, Equations
from toposieve.problem.expression import TIME, Rewriter, evaluate, symbol, walk


class Unsupported(Exception):
    pass


class _Code:
    """A job's rates, with each constant part worked out ahead, as a column of `inputs`."""

    def __init__(self, job, rows):
        network = job.network
        equations = Equations(network)
        if network.events or equations.amounts:
            raise Unsupported("events")
        self.states = [symbol(name.strip("[]")) for name in job.variables]
        known = {name: np.full(rows, value.value) for name, value in network.initial.items()}
        known |= {x.strip("[]"): own.to_numpy()[:rows] for x, own in job.starting_values().items()}
        varies = Dependence(TIME, *self.states)

        def decided(part):
            if part.op != "where" or varies(part.args[0]):
                return part
            holds = np.atleast_1d(evaluate(part.args[0], known)) != 0
            return part.args[1] if holds.all() else part if holds.any() else part.args[2]

        self.rates = list(
            map(Rewriter(decided), (equations.derivatives[x.name] for x in self.states))
        )
        self.parts = [each for each in walk(self.rates) if each.args and varies(each)]
        operands = dict.fromkeys([*self.rates, *(arg for each in self.parts for arg in each.args)])
        self.numbers = [each for each in operands if each.op == "number"]
        self.constants = [x for x in operands if not varies(x) and x.op != "number"]
        self.starts = np.stack([known[x.name] for x in self.states], axis=1)
        self.inputs = np.zeros((rows, len(self.constants)))
        for column, each in zip(self.inputs.T, self.constants, strict=True):
            column[:] = evaluate(each, known)

    def spelled(self, forms, state, constant, name=lambda text: text):
        """The text of each rate. `name` may put a part in a variable."""
        texts = {TIME: "t"} | {
            each: f"({each.value!r})".replace("e+", "e") for each in self.numbers
        }
        texts |= {x: state.format(i) for i, x in enumerate(self.states)}
        texts |= {x: constant.format(i) for i, x in enumerate(self.constants)}
        for each in self.parts:
            args = [texts[arg] for arg in each.args]
            if each.op == "pow" and each.args[1].value in (2, 3, 4):
                text = "*".join(args[:1] * int(each.args[1].value))
            elif each.op in ("add", "mul", "div"):
                text = {"add": "+", "mul": "*", "div": "/"}[each.op].join(args)
            elif each.op in forms:
                text = forms[each.op].format(*args)
            else:
                raise Unsupported(each.op)
            texts[each] = name(f"({text})")
        return [texts[rate] for rate in self.rates]


_FUNCTIONS = {"pow": "pow({}, {})"} | {x: x + "({})" for x in ("exp", "log", "sin", "cos", "tanh")}


class DiffsolCourses:
    """Its BDF method, with dense matrices: KLU crashes in 0.6.2. Only `solve_dense` is timed."""

    name = "pydiffsol"

    def __init__(self, job, rows):
        import pydiffsol

        code = _Code(job, rows)
        forms = _FUNCTIONS | {"where": "{0}*{1} + (1 - {0})*{2}", "not": "1 - {}"}
        forms |= {"le": "heaviside({1} - {0})", "lt": "1 - heaviside({0} - {1})"}
        forms |= {"and": "{}*{}", "or": "1 - (1 - {})*(1 - {})"}
        count, size = len(code.constants), len(code.states)
        text = "\n".join(
            [
                f"in_i {{ {', '.join(f'p{i} = 1' for i in range(count + size))} }}",
                f"u_i {{ {', '.join(f'x{i} = p{count + i}' for i in range(size))} }}",
                f"F_i {{ {', '.join(code.spelled(forms, 'x{}', 'p{}'))} }}",
            ]
        )
        self.ode = pydiffsol.Ode(text, pydiffsol.llvm)
        self.times, self.inputs, self.size = job.times, np.hstack([code.inputs, code.starts]), size

    def __call__(self, rows, rtol, atol):
        self.ode.rtol, self.ode.atol = rtol, atol
        result, seconds = np.full((rows, len(self.times), self.size), np.nan), 0.0
        for course, inputs in zip(result, self.inputs, strict=False):
            started = time.process_time()
            try:
                solution = self.ode.solve_dense(inputs, self.times)
            except (RuntimeError, ValueError):
                solution = None
            seconds += time.process_time() - started
            course[:] = np.nan if solution is None else solution.ys.T
        return result, seconds


class LsodaCourses:
    """LSODA, called for all rows from a compiled loop."""

    name = "numbalsoda"
    _loop = None

    def __init__(self, job, rows):
        import numba
        from numbalsoda import lsoda, lsoda_sig

        self.code, self.times, lines = _Code(job, rows), job.times, []

        def name(text):
            lines.append(f"v{len(lines)} = {text}")
            return f"v{len(lines) - 1}"

        forms = _FUNCTIONS | {"where": "{1} if {0} else {2}", "le": "{} <= {}", "lt": "{} < {}"}
        forms |= {"and": "{} and {}", "or": "{} or {}", "not": "not {}"}
        rates = self.code.spelled(forms, "u[{}]", "p[{}]", name)
        lines += [f"du[{i}] = {rate}" for i, rate in enumerate(rates)]
        exec("def slope(t, u, du, p): " + "; ".join(lines), scope := dict(vars(math)))
        self.slope = numba.cfunc(lsoda_sig, error_model="numpy")(scope["slope"])

        def loop(address, starts, times, inputs, rtol, atol, result):
            for row in range(len(result)):
                course, is_solved = lsoda(
                    address, starts[row], times, inputs[row], rtol, atol, 20000
                )
                if is_solved:
                    result[row] = course

        LsodaCourses._loop = LsodaCourses._loop or numba.njit(loop)
        self(0, 1e-3, 1e-3)

    def __call__(self, rows, rtol, atol):
        code, address = self.code, self.slope.address
        result = np.full((rows, len(self.times), len(code.states)), np.nan)
        started = time.process_time()
        LsodaCourses._loop(address, code.starts, self.times, code.inputs, rtol, atol, result)
        return result, time.process_time() - started
