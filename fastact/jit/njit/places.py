"""fastact.catalogue.placement inside `@njit` code, where `axis` may not be known until it runs.

Ranks are known while compiling, and so is the number of axes that `axis` names. So each operand is
placed for every set of axes of that size, and the running code looks its own set up.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from fastact.catalogue import Function
from fastact.catalogue.placement import Place, fits, place_operands
from fastact.jit.njit.views import ONE, ZERO, View
from fastact.jit.tracer.values import Number, Value, alike, where

Axes = tuple[int, ...] | None
Table = tuple[tuple[int, Place], ...]  # of one operand: each set of axes, and its place then


def as_bits(axes: Iterable[int]) -> int:
    return sum(1 << axis for axis in axes)


def tabulate(
    function: Function, ranks: Mapping[str, int], choices: Sequence[Axes], keepdims: bool
) -> dict[str, Table]:
    """The table of every output, and of each input that has a rank, by key."""
    rows = [
        (as_bits(axes or ()), place_operands(function, ranks, axes, keepdims)) for axes in choices
    ]
    return {
        operand.key: tuple((bits, places[operand.name]) for bits, places in rows)
        for operand in function.operands
        if operand.name in rows[0][1]
    }


def rank_at(table: Table) -> int | None:
    """That of an operand which lies there. None if its own rank cannot fit."""
    placement = table[0][1].axes
    return None if placement is None else len(placement)


def look_up(
    table: Table, axes: Value, describe: Callable[[Place], Sequence[Number]]
) -> list[Value]:
    """What `describe` says of the place that `axes` selects."""
    (_, first), *others = table
    found = [Value(*alike(number)) for number in describe(first)]
    for bits, place in others:
        if place != first:
            pairs = zip(describe(place), found, strict=True)
            found = [where(axes == bits, new, old) for new, old in pairs]
    return found


def fits_at(table: Table, axes: Value, view: View, shape: list[Value]) -> Value:
    traced: Any = view.shape, shape  # `fits` asks of a length only what a traced one can do too
    return look_up(table, axes, lambda place: [fits(place, *traced)])[0]


def placed_at(table: Table, axes: Value, view: View, ndim: int) -> View:
    """The view with all `ndim` axes of x, of length 1 where it has none."""

    def spread(own: list[Value], otherwise: Value) -> list[Value]:
        def describe(place: Place) -> list[Value]:
            by_axis = dict(zip(place.axes or (), own, strict=True))
            return [by_axis.get(axis, otherwise) for axis in range(ndim)]

        return look_up(table, axes, describe)

    return view._replace(shape=spread(view.shape, ONE), strides=spread(view.strides, ZERO))
