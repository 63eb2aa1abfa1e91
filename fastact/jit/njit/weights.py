"""The steps of fastact.api.weights, for `@njit` code to compile. Each array may have any type."""

import math
from typing import Any

import numpy as np

from fastact.api.weights import HIGH_EXPONENT, USUAL_WEIGHT


def are_usual(weights: Any) -> bool:
    """Whether they are valid, and none is too large to be taken as it is."""
    usual = True
    for weight in weights.flat:
        usual &= (weight >= 0) & (weight < USUAL_WEIGHT)
    return usual


def is_usual_divisor(divisor: float) -> bool:
    return 1 / USUAL_WEIGHT < divisor < USUAL_WEIGHT


def usual_scalar(weight: float) -> float:
    """A weight that all terms share, or its mantissa if it is extreme."""
    return weight if is_usual_divisor(weight) else math.frexp(weight)[0]


def scaled(weights: Any, exponent: int, real: Any) -> Any:
    """Times a power of two, in the type `real`.

    One that does not count may overflow, and is held where a tally can still take it.
    """
    result, largest = np.empty(weights.shape, real), min(np.finfo(real).max, 2.0**HIGH_EXPONENT)
    for i, weight in enumerate(weights.flat):
        result.flat[i] = min(math.ldexp(np.float64(weight), exponent), largest)
    return result


def raised(weights: Any) -> Any:
    """In float64, and as large as a tally can take them."""
    greatest = 0.0
    for weight in weights.flat:
        greatest = max(greatest, np.float64(weight))
    return scaled(weights, HIGH_EXPONENT - math.frexp(greatest)[1], np.float64)


def signs(weights: Any) -> Any:
    result = np.empty(weights.shape)
    for i, weight in enumerate(weights.flat):
        result.flat[i] = weight > 0
    return result
