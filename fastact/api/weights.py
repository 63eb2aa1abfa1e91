"""Bringing a mean's weights into the range of the compute type.

A mean does not depend on their scale, and those of importance sampling can be extreme. So they may
be multiplied by a power of two, which is exact. cext/abi/loss_scaling.c does the same for C.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastact.api.call import Call
from fastact.api.dtypes import FLOAT64, DType
from fastact.catalogue import Function

# Weights can be taken as they are if each is below this, and the divisor lies between it and its
# reciprocal. One that is small enough to underflow then counts for nothing.
USUAL_WEIGHT = 2.0**40
# As the exponent of the greatest weight, this leaves float64 room for a sum of products of two.
HIGH_EXPONENT = 400


class ArrayOperations(NamedTuple):
    """NumPy's, or their lazy twins."""

    greatest: Callable[[Any], Any]  # value of an array, and at least 0
    apply: Callable[..., Any]  # a function of NumPy arrays that gives float64, entry by entry


def greatest(weights: Any, **keywords: Any) -> Any:
    with np.errstate(all="ignore"):
        return np.max(np.ma.filled(weights, 0), initial=0, **keywords).astype(FLOAT64)


EAGER = ArrayOperations(greatest, lambda function, *arrays: function(*arrays))


def weights_in_divisor(function: Function, call: Call) -> list[str]:
    """`function` is the form that the call's shapes select."""
    return [o.name for o in function.inputs if o.in_divisor and o.name in call.arrays]


def in_range(
    weights: dict[str, Any],
    real: DType,
    divisor_with: Callable[[dict[str, Any]], Any],
    operations: ArrayOperations = EAGER,
) -> dict[str, Any]:
    """The weights, scaled so that the divisor is about 1. `divisor_with` tallies it in float64.

    The greatest weight cannot set the scale, since it may belong to an ignored row or to an absent
    class. It only makes the tallies safe, and they see just the weights that count.
    """
    apply, largest = operations.apply, float(np.finfo(real).max)
    has_two_kinds = len(weights) > 1
    signs = {name: apply(_sign, each) for name, each in weights.items()} if has_two_kinds else {}
    scaled = {}
    for name, each in weights.items():
        # Each kind comes to add up to about 1, if the other kind is taken as ones and zeros.
        high = apply(_scaled, each, HIGH_EXPONENT - _exponent(operations.greatest(each)))
        scaled[name] = apply(_scaled, high, -_exponent(divisor_with(signs | {name: high})))
    # Two kinds share equally what their product then lacks.
    lacking = -_exponent(divisor_with(scaled)) // 2 if has_two_kinds else 0
    return {name: apply(_scaled, each, lacking, largest) for name, each in scaled.items()}


def _exponent(value: Any) -> Any:
    return np.frexp(value)[1]


def _sign(weights: Any) -> Any:
    return np.sign(weights.astype(FLOAT64))


def _scaled(weights: Any, exponent: Any, largest: float = 2.0**HIGH_EXPONENT) -> Any:
    """One that does not count may overflow, and is held at `largest`.

    One that is negative or not finite stays as it is, for the error that names it.
    """
    with np.errstate(all="ignore"):
        wide = weights.astype(FLOAT64)
        scaled = np.ldexp(wide, exponent * (wide > 0))
        return np.minimum(scaled, np.where(np.isinf(wide), np.inf, largest))
