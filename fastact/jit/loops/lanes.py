"""Finishing a reduction across the lanes of a vector, as cext/simd/across.h does."""

import math
from collections.abc import Callable
from functools import partial

from fastact.formulas.rows.passes import Reduction
from fastact.jit.loops.records import MOST_GROUPS
from fastact.jit.tracer.functions import call_shared
from fastact.jit.tracer.memory import load, store
from fastact.jit.tracer.primitives import at_least
from fastact.jit.tracer.values import (
    Number,
    Value,
    as_lane_integer,
    choose,
    each,
    lane_numbers,
    map_state,
    repeat,
    shuffled,
    trace,
    where,
)
from fastact.jit.tracer.x86 import permuted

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

    call_shared(f"{_kind(reduction)}_of_rows", emit, rows, count, result)


def merge_folds(vectors: Value, groups: Number, rows: Value, reduction: Reduction) -> None:
    """For each of these vectors in memory, every lane gets the reduction of its row's lanes.

    That of a group's last step lies MOST_GROUPS vectors further on.
    """
    lanes, vector = trace().lanes, trace().vector(trace().real)
    size = lanes * trace().bits // 8

    def double(state: tuple[Value, Partial]) -> tuple[Value, Partial]:
        distance, own = state
        others = lane_numbers() + as_lane_integer(distance)
        both = _combined(own, tuple(permuted(part, others & lanes - 1) for part in own), reduction)
        return 2 * distance, map_state(partial(where, others < lanes), both, own)

    def merge(address: Value, rows: Value) -> None:
        start = _combined(
            (load(address, vector),), (load(address + MOST_GROUPS * size, vector),), reduction
        )
        _, merged = repeat(lambda state: state[0] < lanes, double, (rows, start))
        store(address, in_every_fold(_settled(merged), rows))

    def emit(vectors: Value, groups: Value, rows: Value) -> None:
        each(groups, lambda g: merge(vectors + g * size, rows))

    call_shared(f"{_kind(reduction)}_of_folds", emit, vectors, groups, rows)


def fold_numbers(rows: Value) -> Value:
    """`lane_numbers() // rows`. Vectors have no division, and this is exact for 16 lanes."""
    return lane_numbers() * as_lane_integer(255 // rows + 1) >> 8


def in_every_fold(values: Value, rows: Value) -> Value:
    """The first `rows` lanes, repeated."""
    return permuted(values, lane_numbers() - fold_numbers(rows) * as_lane_integer(rows))


def _kind(reduction: Reduction) -> str:
    return "maxima" if reduction.is_max else "sums" if reduction.is_compensated else "plain_sums"


def of_one_row(row: Value, reduction: Reduction) -> Value:
    """Every lane gets it."""
    so_far: Partial = (row,)
    for level in range(trace().lanes.bit_length() - 1):
        so_far = _merged(so_far, so_far, 1 << level, reduction)
    return _settled(so_far)


def _merged(a: Partial, b: Partial, distance: int, reduction: Reduction) -> Partial:
    """Lanes that lack the bit `distance` merge two lanes of a, and the others two of b."""
    lanes = trace().lanes

    def mixed(flip: int) -> Partial:
        sources = [(lane ^ flip) + lanes * bool(lane & distance) for lane in range(lanes)]
        return tuple(shuffled(x, y, sources) for x, y in zip(a, b, strict=True))

    return _combined(mixed(0), mixed(distance), reduction)


def _combined(a: Partial, b: Partial, reduction: Reduction) -> Partial:
    (x, *x_low), (y, *y_low) = a, b
    if reduction.is_max:
        return (at_least(x, y),)
    if not reduction.is_compensated:
        return (x + y,)
    total = x + y
    part = total - x
    lost = (x - (total - part)) + (y - part)  # Knuth's two-sum
    return total, lost + (x_low[0] + y_low[0]) if x_low else lost


def _settled(parts: Partial) -> Value:
    """An infinite sum has left NaN in its second part."""
    high, low = parts[0], parts[-1]
    return where(low == low, high + low, high) if parts[1:] else high
