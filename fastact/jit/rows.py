"""The loop around a row algorithm."""

from typing import Any

from fastact.catalogue import RowKernel
from fastact.jit.access import Row
from fastact.jit.axes import SHORT, Addresses, Axis, Loop, Runs, advance, pieces
from fastact.jit.interpreter import formula
from fastact.jit.memory import load, read_one
from fastact.jit.values import Value, each, smaller, trace, where

VECTOR_BYTES = 64  # on every CPU, so that sums are added in the same order


def lanes_go_across(codes: dict[str, str], along: Axis, between: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT) & (between.length > along.length)
    closer = abs(between.strides[0]) < abs(along.strides[0])
    one_length = "visible" not in codes  # causal rows each have their own
    return (short | (closer & (between.length >= SHORT))) & one_length


def make_loop(kernel: RowKernel, codes: dict[str, str], row_table: Value) -> Loop:
    """A loop over rows. `codes` has the type of each operand, and parameters are operands too.

    At `row_table` is whether lanes go across, and then a table of the axes along a row.
    """
    across, runs = load(row_table) != 0, Runs(row_table + 8, len(codes))
    together = where(across, trace().lanes, 1)

    def loop(addresses: Addresses, strides: Addresses, count: Value) -> None:
        places = dict(zip(codes, addresses, strict=True))
        parameters = [read_one(codes[name], places[name]) for name in kernel.parameters]

        def process(i: Value) -> None:
            first = i * together
            origins = advance(addresses, strides, first)
            row = Row(codes, origins, strides, smaller(count - first, together), runs, across)
            formula(kernel.name)(row, *parameters)

        each(pieces(count, together), process)

    return loop
