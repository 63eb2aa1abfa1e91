"""The driver of a row algorithm: it takes the rows in groups, and each group through the passes."""

from itertools import pairwise
from typing import Any

from fastact.catalogue import Extent, Kernel, Kind, Operand, Role
from fastact.formulas.rows.passes import Algorithm
from fastact.jit.loops import access, interpreter, sweep
from fastact.jit.loops.axes import SHORT, Addresses, Axis, Loop, Runs, advance, pieces
from fastact.jit.loops.interpreter import formula
from fastact.jit.tracer.memory import on_stack, read_one
from fastact.jit.tracer.values import Number, Value, alike, each, larger, smaller, trace, where

VECTOR_BYTES = 64  # on every CPU, so that sums are added in the same order
SHORT_ROW = 32  # entries. Below this, gathering them costs less than a reduction for each row
KEPT_STEPS = 512  # of VECTOR_BYTES each, on the stack


def lanes_go_across(codes: dict[str, str], leader: int, along: Axis, between: Axis) -> Any:
    """Whether a vector is better filled from several rows than from one."""
    short = (along.length < SHORT_ROW) & (between.length > along.length)
    closer = abs(between.strides[leader]) < abs(along.strides[leader])
    one_length = "visible" not in codes  # causal rows each have their own
    return (short | (closer & (between.length >= SHORT))) & one_length


def _what_is_kept(algorithm: Algorithm, fits: Value, is_costly: Number) -> tuple[Number, ...]:
    """Values take turns in one room. Those of the first pass are input, which may be read again."""
    kept: list[Number] = []
    busy_until = 0
    for _, first_pass, last_pass in algorithm.kept:
        kept.append(first_pass >= busy_until and fits & (first_pass > 0 or is_costly))
        busy_until = max(busy_until, last_pass)
    return tuple(kept)


def _run(kernel: Kernel, algorithm: Algorithm, row: access.Row, arguments: list[Any]) -> Any:
    scope = dict(zip(algorithm.arguments, arguments, strict=True), row=row)

    def run_pass(number: int, **variables: Any) -> list[Value]:
        is_last = number == len(algorithm.stages) - 2
        return sweep.run_pass(kernel, row, algorithm.passes[number], scope | variables, is_last)

    return interpreter.run(algorithm.body, scope | {"run_pass": run_pass}).get("return")


def make_loop(
    kernel: Kernel, codes: dict[str, str], across: Number, runs: Runs, is_lone: bool = False
) -> Loop:
    """A loop over rows that span `runs`. `codes` has the type of each operand that is present.

    Parameters are operands, as are "ignores" and "ignore_index" and, for causal rows, their
    "visible" lengths.
    """
    algorithm = interpreter.algorithm(*kernel.algorithm(codes), is_lone)
    lanes = trace().lanes
    across = False if is_lone else across
    steps = runs.count * pieces(runs.length, where(across, 1, lanes))
    fitting = larger(smaller(KEPT_STEPS // 2 // larger(steps, 1), lanes), 1)
    height = 1 if is_lone else where(across, lanes, fitting)
    is_altered = (
        any(o.key in codes for o in kernel.extras)
        or codes[kernel.operands[kernel.leader].key] in "eE"
    )
    has_room = _what_is_kept(algorithm, steps <= KEPT_STEPS, is_altered or across)
    room = on_stack(trace().vector(trace().real), KEPT_STEPS * bool(algorithm.kept))
    masks = (o.key for o in kernel.operands if o.kind is Kind.MASK and not o.unused)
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
                terms = parameters.get(quotient.dividend, 1.0), parameters[divisor.name]
                parameters[quotient.name] = formula("tempered")(*terms)
        return parameters

    def loop(addresses: Addresses, strides: Addresses, count: Value) -> None:
        places = dict(zip(codes, addresses, strict=True))
        parameters = {p.name: read_one(codes[p.name], places[p.name]) for p in kernel.parameters}

        def process(i: Value) -> None:
            first = i * height
            origins = advance(addresses, strides, first)
            rows = 1 if is_lone else smaller(count - first, height)
            row = access.Row(codes, mask, origins, strides, rows, runs, across, room, has_room)
            operands = (argument(row, operand) for operand in kernel.formula_operands)
            results = _run(kernel, algorithm, row, [*operands, *for_rows(row, parameters).values()])
            results = results if isinstance(results, tuple) else (results,)
            for operand, result in zip(kernel.row_results, results, strict=False):
                if operand.key in codes:
                    row.per_row(operand.key).write(result)

        each(pieces(count, height), process)

    return loop
