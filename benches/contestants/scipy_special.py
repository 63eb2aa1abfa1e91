"""SciPy: what scipy.special offers, and NumPy's only way to the exact gelu."""

from collections.abc import Callable, Iterator
from math import pi, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy import special

from case import Case
from contestants.numpy_in_place import calls_from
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
    "gelu": lambda x, y, t: np.multiply(x, special.ndtr(x, t), y),
    "softmax": lambda x, y, t, axis: special.softmax(x, axis),
}
SLOPES: dict[str, Callable] = {
    "gelu": gelu_slope,
    "softplus": lambda x, d, t: special.expit(x, d),
}


def calls(case: Case, data: Operands) -> Iterator[Call]:
    return calls_from(FORWARD, SLOPES, {}, case, data)
