"""The loop around a row algorithm."""

from itertools import pairwise
from typing import Any

from fastact.catalogue import Extent, Kernel, Kind, Operand, Role
from fastact.jit.loops import access
from fastact.jit.loops.axes import SHORT, Addresses, Axis, Loop, Runs, advance, pieces
from fastact.jit.loops.interpreter import formula
from fastact.jit.tracer.memory import read_one
from fastact.jit.tracer.values import Value, alike, each, smaller, trace, where

VECTOR_BYTES = 64  # on every CPU, so that sums are added in the same order
SHORT_ROW = 32  # entries. Below this, gathering them costs less than a reduction for each row


def lanes_go_across(codes: dict[str, str], leader: int, along: Axis, between: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT_ROW) & (between.length > along.length)
    closer = abs(between.strides[leader]) < abs(along.strides[leader])
    one_length = "visible" not in codes  # causal rows each have their own
    return (short | (closer & (between.length >= SHORT))) & one_length


def make_loop(
    kernel: Kernel, codes: dict[str, str], across: Value, runs: Runs, is_lone: bool = False
) -> Loop:
    """A loop over rows that span `runs`. `codes` has the type of each operand that is present.

    Parameters are operands, as are "ignores" and "ignore_index" and, for causal rows, their
    "visible" lengths.
    """
    together = where(across, trace().lanes, 1)
    masks = (o.key for o in kernel.operands if o.kind is Kind.MASK and not o.unused)
    entries = [o.key for o in kernel.operands if o.extent is not Extent.ROW and o.key in codes]
    mask = next((key for key in masks if key in codes), None)

    def argument(row: access.Row, operand: Operand) -> Any:
        is_given = operand.key in codes
        if operand.extent is not Extent.ROW:
            return operand.key if is_given else None
        if operand.role is Role.OUTPUT:
            return is_given
        values = row.per_row(operand.key).read() if is_given else Value(*alike(1.0))
        return access.as_positions(row, values) if operand.kind is Kind.INDEX else values

    def for_rows(row: access.Row, parameters: dict[str, Value]) -> dict[str, Value]:
        """With those that the rows have values of their own for."""
        own = {o.name: argument(row, o) for o in kernel.row_parameters if o.key in codes}
        parameters = parameters | {name: parameters[name] * own[name] for name in own}
        for divisor, quotient in pairwise(kernel.parameters):
            if quotient.dividend and divisor.name in own:
                terms = parameters[quotient.dividend], parameters[divisor.name]
                parameters[quotient.name] = formula("tempered")(*terms)
        return parameters

    def loop(addresses: Addresses, strides: Addresses, count: Value) -> None:
        places = dict(zip(codes, addresses, strict=True))
        parameters = {p.name: read_one(codes[p.name], places[p.name]) for p in kernel.parameters}

        def process(i: Value) -> None:
            first = i * together
            origins = advance(addresses, strides, first)
            rows = smaller(count - first, together)
            row = access.Row(codes, entries, mask, origins, strides, rows, runs, across, is_lone)
            operands = (argument(row, operand) for operand in kernel.formula_operands)
            results = formula(kernel.formula)(row, *operands, *for_rows(row, parameters).values())
            results = results if isinstance(results, tuple) else (results,)
            for operand, result in zip(kernel.row_results, results, strict=False):
                if operand.key in codes:
                    row.per_row(operand.key).write(result)

        each(pieces(count, together), process)

    return loop
