"""The loop around a row algorithm."""

from typing import Any

from fastact.catalogue import Extent, Kernel, Kind, Operand, Role
from fastact.jit.loops import access
from fastact.jit.loops.axes import SHORT, Addresses, Axis, Loop, Runs, advance, pieces
from fastact.jit.loops.interpreter import formula
from fastact.jit.tracer.memory import load, read_one
from fastact.jit.tracer.values import Value, each, smaller, trace, where

VECTOR_BYTES = 64  # on every CPU, so that sums are added in the same order


def lanes_go_across(codes: dict[str, str], leader: int, along: Axis, between: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT) & (between.length > along.length)
    closer = abs(between.strides[leader]) < abs(along.strides[leader])
    one_length = "visible" not in codes  # causal rows each have their own
    return (short | (closer & (between.length >= SHORT))) & one_length


def make_loop(kernel: Kernel, codes: dict[str, str], row_table: Value) -> Loop:
    """A loop over rows. `codes` has the type of each operand that is present, by name.

    Parameters are operands, as are "ignore_index" and, for causal rows, their "visible" lengths.
    At `row_table` is whether lanes go across, and then a table of the axes along a row.
    """
    across, runs = load(row_table) != 0, Runs(row_table + 8, len(codes))
    together = where(across, trace().lanes, 1)
    mask = next((o.name for o in kernel.operands if o.kind is Kind.MASK and o.name in codes), None)
    results = [o for o in kernel.operands if o.role is Role.OUTPUT and o.extent is Extent.ROW]
    passed = [o for o in kernel.operands if o.kind is not Kind.MASK and o not in results]

    def argument(row: access.Row, operand: Operand) -> Any:
        if operand.extent is Extent.ENTRY:
            return operand.name if operand.name in codes else None
        values = row.per_row(operand.name).read()
        return access.as_positions(row, values) if operand.kind is Kind.INDEX else values

    def loop(addresses: Addresses, strides: Addresses, count: Value) -> None:
        places = dict(zip(codes, addresses, strict=True))
        parameters = [read_one(codes[p.name], places[p.name]) for p in kernel.parameters]

        def process(i: Value) -> None:
            first = i * together
            origins = advance(addresses, strides, first)
            rows = smaller(count - first, together)
            row = access.Row(codes, mask, origins, strides, rows, runs, across)
            result = formula(kernel.formula)(row, *(argument(row, o) for o in passed), *parameters)
            for operand in results:
                row.per_row(operand.name).write(result)

        each(pieces(count, together), process)

    return loop
