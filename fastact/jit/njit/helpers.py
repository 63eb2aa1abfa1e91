"""What the source that a `Writer` writes may call."""

import math
from typing import Any

import numpy as np

from fastact.jit.compiler import jitable
from fastact.jit.njit import overlap, sequences, shapes, views, weights


def add_axis(axes: int, axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise np.exceptions.AxisError("axis is out of bounds")
    bit = 1 << (axis + ndim if axis < 0 else axis)
    if axes & bit:
        raise np.exceptions.AxisError("axis names an axis twice")
    return axes | bit


def last_long_axis(shape: tuple[int, ...]) -> int:
    axes = 0
    for axis, length in enumerate(shape):
        axes = 1 << axis if length != 1 else axes
    return axes


def visible(shape: tuple[int, ...], causal: bool) -> Any:
    """How many entries each row sees, as a column."""
    queries = shape[len(shape) - 2] if causal else 1
    counts = np.empty((queries, 1), np.int64)
    for row in range(queries):
        counts[row, 0] = shape[-1] - queries + 1 + row if causal else np.iinfo(np.int64).max
    return counts


def are_nonnegative(values: Any) -> bool:
    valid = True
    for value in values.flat:
        valid &= (value >= 0) & (value < math.inf)
    return valid


def are_finite(values: Any) -> bool:
    valid = True
    for value in values.flat:
        valid &= abs(value) < math.inf
    return valid


def whole_numbers(labels: Any) -> Any:
    """As int64. Those that do not fit come out of range."""
    fits = (labels == np.floor(labels)) & (np.abs(labels) < 2.0**62)
    return np.where(fits, labels, 2.0**62).astype(np.int64)


def total(terms: Any) -> float:
    """In float64, a few at a time, and those by Kahan's rule."""
    flat, high, low = terms.ravel(), 0.0, 0.0
    for start in range(0, flat.size, 16):
        few = 0.0  # which need not wait for the few before
        for i in range(start, min(start + 16, flat.size)):
            few += flat[np.uint64(i)]
        low += few
        both = high + low
        high, low = both, low - (both - high) if math.isfinite(both) else 0.0
    return high


_COMPILED = (
    *(add_axis, last_long_axis, visible, are_nonnegative, are_finite, whole_numbers, total),
    *(weights.are_usual, weights.is_usual_divisor, weights.usual_scalar),
    *(weights.scaled, weights.raised, weights.signs),
)
HELPERS = {
    "np": np,
    "inf": np.inf,
    "frexp": math.frexp,
    "borrowed": views.borrowed,
    "row_on_stack": sequences.row_on_stack,
    **{helper.__name__: jitable(helper) for helper in _COMPILED},
    **{name: getattr(shapes, name) for name in ("common_shape", "collapsed", "halved")},
    **{name: getattr(overlap, name) for name in ("clashes", "overlaps", "overlaps_itself")},
}
