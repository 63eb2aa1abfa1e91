"""A plan is a compiled kernel, and its way through arrays of given shapes and strides."""

import math
from array import array
from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import NamedTuple

from fastact.catalogue import KERNEL, ROW_KERNEL
from fastact.jit import elementwise, rows
from fastact.jit.axes import SHORT, Axis, Layout, broadcast_axes, simplify, table, walk
from fastact.jit.compiler import c_function
from fastact.jit.values import Value

# The arguments are the address of what `walk` reads, that of the `row_table`, and a range of items.
Function = Callable[[int, int, int, int], None]
Codes = tuple[tuple[str, str], ...]  # each operand's name and type

_TYPE_NAMES = {"f": "f32", "d": "f64", "e": "f16", "E": "bf16"}


class Plan(NamedTuple):
    function: Function
    items: int  # elements or rows, which may be shared out in any way
    table: "array[int]"
    row_table: "array[int]"


def _plan(function: Function, axes: Sequence[Axis], row_table: Sequence[int] = ()) -> Plan:
    items = math.prod(axis.length for axis in axes)
    return Plan(function, items, array("q", table(axes)), array("q", row_table))


@lru_cache(1024)
def elementwise_plan(name: str, code: str, layouts: tuple[Layout, ...]) -> Plan:
    axes = simplify(broadcast_axes(layouts), len(layouts))
    if axes[1:] and axes[0].length < min(SHORT, axes[1].length):
        axes[:2] = axes[1], axes[0]
    return _plan(_elementwise_function(name, code, len(layouts)), axes)


@lru_cache(1024)
def row_plan(
    name: str, codes: Codes, layouts: tuple[Layout, ...], row_axes: tuple[int, ...]
) -> Plan:
    axes = broadcast_axes(layouts)
    along = simplify((axis for i, axis in enumerate(axes) if i in row_axes), len(layouts))
    between = simplify((axis for i, axis in enumerate(axes) if i not in row_axes), len(layouts))
    across = rows.lanes_go_across(dict(codes), along[0], between[0])
    return _plan(_row_function(name, codes), between, [across, *table(along)])


@cache
def _elementwise_function(name: str, code: str, operands: int) -> Function:
    def emit(plan: Value, _: Value, begin: Value, end: Value) -> None:
        walk(plan, operands, begin, end, partial(elementwise.loop, KERNEL[name], code))

    label = f"{name}_{_TYPE_NAMES[code]}_{operands}"
    function: Function = c_function(label, code, elementwise.VECTOR_BYTES, emit).ctypes
    return function


@cache
def _row_function(name: str, codes: Codes) -> Function:
    def emit(plan: Value, row_table: Value, begin: Value, end: Value) -> None:
        walk(plan, len(codes), begin, end, rows.make_loop(ROW_KERNEL[name], dict(codes), row_table))

    label = "_".join([name, *(operand + _TYPE_NAMES.get(code, "") for operand, code in codes)])
    function: Function = c_function(label, dict(codes)["x"], rows.VECTOR_BYTES, emit).ctypes
    return function
