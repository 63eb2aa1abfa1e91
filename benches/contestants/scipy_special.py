"""SciPy: what scipy.special offers, and NumPy's only way to the exact gelu."""

from collections.abc import Callable, Iterator
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy import special

from case import Case
from contestants.adapters import in_memory_order, staged
from contestants.numpy_in_place import calls_from
from contestants.python_api import special_call
from operands import Operands
from timing import Call


def gelu_slope(x: NDArray, d: NDArray, t: NDArray) -> NDArray:
    np.exp(np.multiply(np.multiply(x, x, d), -0.5, d), d)
    d *= x
    d *= 1 / sqrt(2 * pi)
    d += special.ndtr(x, t)
    return d


# In the same form as NumPy's.
FORWARD: dict[str, Callable] = {
    "sigmoid": lambda x, y, t: special.expit(x, y),
    "log_sigmoid": lambda x, y, t: special.log_expit(x, y),
    "logit": lambda x, y, t: special.logit(x, y),
    "gelu": lambda x, y, t: np.multiply(x, special.ndtr(x, t), y),
    "softmax": lambda x, y, t, axis: special.softmax(x, axis),
}
SLOPES: dict[str, Callable] = {
    "gelu": gelu_slope,
    "softplus": lambda x, d, t: special.expit(x, d),
}


@in_memory_order
@staged
def calls(case: Case, data: Operands) -> Iterator[Call]:
    if case.function == "logsumexp" and case.weighted and data.x.itemsize > 2:
        yield Call(lambda: special.logsumexp(data.x, case.axis, data.weights[0]))
    yield from calls_from(FORWARD, SLOPES, {}, case, data)


def as_users_call_it(case: Case, data: Operands) -> Iterator[Call]:
    yield Call(special_call(special, case, data))
