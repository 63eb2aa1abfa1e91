"""What a Numba user writes without fastact: the textbook formula under a plain @vectorize."""

from collections.abc import Callable, Iterator
from functools import partial
from math import erf, exp, expm1, log, log1p, pi, sqrt, tanh

import numba

from case import BETA, CAP, Case
from operands import Operands
from timing import Call

ALPHA, SCALE = 1.6732632423543772, 1.0507009873554805
LINEAR, CUBIC = sqrt(2 / pi), sqrt(2 / pi) * 0.044715


def sigmoid_backward(g: float, x: float) -> float:
    s = 1 / (1 + exp(-x))
    return g * s * (1 - s)


def swish_backward(beta: float) -> Callable:
    def formula(g: float, x: float) -> float:
        s = 1 / (1 + exp(-beta * x))
        return g * s * (1 + beta * x * (1 - s))

    return formula


def mish_backward(g: float, x: float) -> float:
    t = tanh(log1p(exp(x)))
    return g * (t + x * (1 - t * t) / (1 + exp(-x)))


def gelu_tanh_backward(g: float, x: float) -> float:
    t = tanh(LINEAR * x + CUBIC * x**3)
    return g * (1 + t) / 2 * (1 + x * (1 - t) * (LINEAR + 3 * CUBIC * x * x))


FORWARD: dict[str, Callable] = {
    "exponential": lambda x: exp(x),
    "elu": lambda x: x if x > 0 else expm1(x),
    "selu": lambda x: SCALE * (x if x > 0 else ALPHA * expm1(x)),
    "celu": lambda x: x if x > 0 else expm1(x),
    "sigmoid": lambda x: 1 / (1 + exp(-x)),
    "tanh": lambda x: tanh(x),
    "tanh_shrink": lambda x: x - tanh(x),
    "silu": lambda x: x / (1 + exp(-x)),
    "swish": lambda x: x / (1 + exp(-BETA * x)),
    "mish": lambda x: x * tanh(log1p(exp(x))),
    "gelu": lambda x: x * (1 + erf(x / sqrt(2))) / 2,
    "gelu_tanh": lambda x: x * (1 + tanh(LINEAR * x + CUBIC * x**3)) / 2,
    "softplus": lambda x: log1p(exp(x)),
    "log_sigmoid": lambda x: -log1p(exp(-x)),
    "softcap": lambda x: CAP * tanh(x / CAP),
    "logit": lambda x: log(x / (1 - x)),
    "log1mexp": lambda x: log(-expm1(-x)),
    "softplus_inverse": lambda x: log(expm1(x)),
}
BACKWARD: dict[str, Callable] = {
    "exponential": lambda g, x: g * exp(x),
    "elu": lambda g, x: g if x > 0 else g * exp(x),
    "selu": lambda g, x: g * SCALE * (1 if x > 0 else ALPHA * exp(x)),
    "celu": lambda g, x: g if x > 0 else g * exp(x),
    "sigmoid": sigmoid_backward,
    "tanh": lambda g, x: g * (1 - tanh(x) ** 2),
    "tanh_shrink": lambda g, x: g * tanh(x) ** 2,
    "silu": swish_backward(1),
    "swish": swish_backward(BETA),
    "mish": mish_backward,
    "gelu": lambda g, x: g * ((1 + erf(x / sqrt(2))) / 2 + x * exp(-x * x / 2) / sqrt(2 * pi)),
    "gelu_tanh": gelu_tanh_backward,
    "softplus": lambda g, x: g / (1 + exp(-x)),
    "log_sigmoid": lambda g, x: g / (1 + exp(x)),
    "softcap": lambda g, x: g * (1 - tanh(x / CAP) ** 2),
    "logit": lambda g, x: g / (x * (1 - x)),
    "log1mexp": lambda g, x: g / expm1(x),
    "softplus_inverse": lambda g, x: -g / expm1(-x),
}


def calls(case: Case, data: Operands) -> Iterator[Call]:
    formula = {"forward": FORWARD, "backward": BACKWARD}.get(case.direction, {}).get(case.function)
    if formula and data.x.itemsize > 2:
        signature = f"{case.dtype}({', '.join([case.dtype] * len(data.inputs))})"
        ufunc = numba.vectorize([signature], target="cpu" if case.threads == 1 else "parallel")
        yield Call(partial(ufunc(formula), *data.inputs, data.out))
