"""One pass of a row algorithm over a group of rows: over its members, and each member's steps.

A member is one row or, if the lanes lie across the rows, the whole group.
"""

import math
from functools import partial, reduce
from operator import and_
from typing import Any

from llvmlite import ir

from fastact.catalogue import Extent, Kernel
from fastact.formulas.rows.passes import Pass, Reduction
from fastact.jit.loops import lanes
from fastact.jit.loops.access import Row, Step
from fastact.jit.loops.axes import Addresses, advance, pieces
from fastact.jit.loops.interpreter import Scope, formula, run
from fastact.jit.tracer.memory import ITEMSIZE, load, on_stack, store
from fastact.jit.tracer.primitives import at_least
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    alike,
    choose,
    each,
    fold,
    larger,
    map_state,
    smaller,
    splat,
    trace,
    where,
)


def vector_bytes() -> int:
    return trace().lanes * trace().bits // 8


def run_pass(kernel: Kernel, row: Row, this: Pass, scope: Scope, is_last: bool) -> list[Value]:
    """Its reductions, with a lane for each row. `scope` has all that its step reads."""

    def on_member(member: Value, variables: Scope) -> list[Value]:
        partials = _on_member(kernel, row, this, scope | variables, member, is_last)
        pairs = zip(this.reductions, partials, strict=True)
        return [at_least(a, b) if reduction.is_max else a + b for reduction, (a, b) in pairs]

    if not isinstance(row.count, Value):  # a lone row's values are the same in every lane
        results = on_member(Value(WORD(0)), {})
        return [*map(lanes.of_one_row, results, this.reductions)]

    vector = trace().vector(trace().real)
    rooms = [on_stack(vector, trace().lanes) for _ in this.reductions]
    variables = {name: scope[name] for name in this.variables}
    spilled = map_state(_spilled, variables)

    def visit(member: Value) -> None:
        own = choose(
            row.across,
            lambda: variables,
            lambda: map_state(partial(_in_all_lanes, member), variables, spilled),
        )
        for room, result in zip(rooms, on_member(member, own), strict=True):
            store(room + member * vector_bytes(), result)

    each(where(row.across, 1, row.count), visit)

    def result(room: Value, reduction: Reduction) -> Value:
        def of_row(r: int) -> Value:
            return load(room + smaller(row.count - 1, r) * vector_bytes(), vector)  # type: ignore[arg-type]

        return choose(row.across, lambda: of_row(0), lambda: lanes.of_rows(of_row, reduction))

    return [*map(result, rooms, this.reductions)]


def _on_member(
    kernel: Kernel, row: Row, this: Pass, scope: Scope, member: Value, is_last: bool
) -> list[tuple[Value, Value]]:
    width, runs = trace().lanes, row.runs
    origins, span = advance(row.origins, row.strides, member), where(row.across, 1, width)
    steps_per_run, visible = pieces(runs.length, span), runs.length
    if "visible" in row.codes:
        visible = smaller(visible, larger(load(origins[row.slot("visible")]), 0))
    between_lanes = (
        where(row.across, *pair) for pair in zip(row.strides, runs.strides, strict=True)
    )
    strides = dict(zip(row.codes, between_lanes, strict=True))
    entries = [o.key for o in kernel.operands if o.extent is not Extent.ROW and o.key in row.codes]
    is_dense = reduce(and_, [strides[name] == ITEMSIZE[row.codes[name]] for name in entries])
    is_full = where(row.across, row.count == width, True)
    plain_steps = where(is_dense & is_full, visible // span, 0)
    room = row.room + member * runs.count * steps_per_run * vector_bytes()

    def step_at(number: Value, start: Addresses, i: Value, is_plain: bool, end: Value) -> Step:
        first = i * span
        count = width if is_plain else where(row.across, row.count, smaller(end - first, span))
        addresses, kept_at = advance(start, runs.strides, first), room + number * vector_bytes()
        return Step(row, number, first, addresses, count, kept_at, is_plain)

    def along_run(index: Value, partials: Scope) -> Scope:
        start = runs.start(index, origins)

        def take_step(first: Number, is_plain: bool, i: Value, partials: Scope) -> Scope:
            step = step_at(index * steps_per_run + first + i, start, first + i, is_plain, visible)
            after = run(this.step, scope | partials | {"i": step})
            return {name: after[name] for name in partials}

        # The plain steps get a loop of their own, free of tests.
        partials = fold(plain_steps, partial(take_step, 0, True), partials)
        others = pieces(visible, span) - plain_steps
        return fold(others, partial(take_step, plain_steps, False), partials)

    lowest = -formula("LARGEST")  # type: ignore[operator]
    nothing = {
        r.name: formula("Partial")(*[lowest if r.is_max else 0.0] * 2) for r in this.reductions
    }
    partials = fold(runs.count, along_run, nothing)
    if is_last and "visible" in row.codes:
        start, hidden = advance(origins, runs.strides, visible), runs.length - visible
        out, fill = kernel.outputs[0], -math.inf if kernel.gives_logarithms else 0.0
        each(
            pieces(hidden, span),
            lambda i: step_at(i, start, i, False, hidden).strip(out).write(fill),
        )
    return list(partials.values())


def _is_vec(number: Any) -> bool:
    return isinstance(number, Value) and isinstance(number.llvm.type, ir.VectorType)


def _spilled(number: Number) -> Number:
    if not _is_vec(number):
        return number
    store(address := on_stack(trace().vector(trace().real)), Value(*alike(number)))
    return address


def _in_all_lanes(lane: Value, number: Number, address: Value) -> Number:
    if not _is_vec(number):
        return number
    return splat(load(address + lane * (trace().bits // 8), trace().real))
