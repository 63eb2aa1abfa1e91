"""Finishing a reduction across the lanes of a vector, as cext/simd/across.h does."""

import math
from collections.abc import Callable

from fastact.formulas.rows.passes import Reduction
from fastact.jit.tracer.functions import call_shared
from fastact.jit.tracer.memory import load, store
from fastact.jit.tracer.primitives import at_least
from fastact.jit.tracer.values import Number, Value, choose, shuffled, trace, where

Partial = tuple[Value, ...]  # a sum has a second part, for what rounding has taken from it


def of_rows(row: Callable[[int], Value], reduction: Reduction, count: Number = math.inf) -> Value:
    """A transposed reduction: lane r gets that of all the lanes of `row(r)`.

    Lanes from `count` on repeat others.
    """

    def folded(first: int, size: int) -> Partial:
        if size == 1:
            return (row(first),)
        half = size // 2
        low = folded(first, half)
        high = choose(count > first + half, lambda: folded(first + half, half), lambda: low, True)
        return _merged(low, high, half, reduction)

    return _settled(folded(0, trace().lanes))


def merge_rows(rows: Value, count: Number, reduction: Reduction, result: Value) -> None:
    """`of_rows` for `count` vectors in memory. The result goes to that address."""
    vector, size = trace().vector(trace().real), trace().lanes * trace().bits // 8

    def emit(rows: Value, count: Value, result: Value) -> None:
        store(result, of_rows(lambda r: load(rows + r * size, vector), reduction, count))

    kind = "maxima" if reduction.is_max else "sums" if reduction.is_compensated else "plain_sums"
    call_shared(f"{kind}_of_rows", emit, rows, count, result)


def of_one_row(row: Value, reduction: Reduction) -> Value:
    """Every lane gets it."""
    partial: Partial = (row,)
    for level in range(trace().lanes.bit_length() - 1):
        partial = _merged(partial, partial, 1 << level, reduction)
    return _settled(partial)


def _merged(a: Partial, b: Partial, distance: int, reduction: Reduction) -> Partial:
    """Lanes that lack the bit `distance` merge two lanes of a, and the others two of b."""
    lanes = trace().lanes

    def mixed(flip: int) -> list[Value]:
        sources = [(lane ^ flip) + lanes * bool(lane & distance) for lane in range(lanes)]
        return [shuffled(x, y, sources) for x, y in zip(a, b, strict=True)]

    (x, *x_low), (y, *y_low) = mixed(0), mixed(distance)
    if reduction.is_max:
        return (at_least(x, y),)
    if not reduction.is_compensated:
        return (x + y,)
    total = x + y
    part = total - x
    lost = (x - (total - part)) + (y - part)  # Knuth's two-sum
    return total, lost + (x_low[0] + y_low[0]) if x_low else lost


def _settled(partial: Partial) -> Value:
    """An infinite sum has left NaN in its second part."""
    high, low = partial[0], partial[-1]
    return where(low == low, high + low, high) if partial[1:] else high
