"""One pass of a row algorithm over a block: over its members, and each member's steps.

A member is one row or, if the lanes lie across the rows, one group.
"""

import math
from dataclasses import replace
from functools import partial, reduce
from operator import and_

from fastact.catalogue import Extent, Kernel, Operand, Role
from fastact.formulas.rows.passes import Algorithm
from fastact.jit.loops import lanes
from fastact.jit.loops.access import Row, Step
from fastact.jit.loops.axes import Addresses, advance, either, either_strides, pieces, scaled
from fastact.jit.loops.interpreter import Scope, formula, run
from fastact.jit.loops.records import MOST_GROUPS, MOST_MEMBERS, Record
from fastact.jit.tracer.memory import ITEMSIZE, load, prefetch
from fastact.jit.tracer.primitives import at_least
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    as_lane_integer,
    choose,
    constants_in_registers,
    each,
    fold,
    larger,
    map_state,
    smaller,
    splat,
    trace,
    when,
    where,
)

Part = tuple[Value, Value]  # a range of a member's whole steps
LINES_IN_A_SET = 8  # of the nearest cache, at least


def entry_operands(kernel: Kernel, codes: dict[str, str]) -> list[Operand]:
    """Those that the passes read or write."""
    given = (o for o in kernel.operands if o.key in codes and not o.unused)
    return [operand for operand in given if operand.extent is not Extent.ROW]


class Sweep:
    """Its loops are compiled twice: for rows that are dense in every operand, and for any.

    Folded rows are dense. Their last entries, which fill no step, are left to the loop for any.
    """

    def __init__(self, kernel: Kernel, algorithm: Algorithm, number: int, row: Row) -> None:
        self.kernel, self.row, self.this = kernel, row, algorithm.passes[number]
        runs, width, last = row.runs, trace().lanes, len(algorithm.stages) - 2
        self.is_last = number == last
        self.span = where(row.across, row.folds, width)  # of a step, along the row
        self.steps_across = runs.length // row.folds
        self.strides = scaled(runs.strides, self.span)
        self.of_whole_row = self._steps_for(runs.length)
        entries = entry_operands(kernel, row.codes)
        side_by_side = (row.between_lanes(o.key) == ITEMSIZE[row.codes[o.key]] for o in entries)
        self.is_dense = width > 1 and reduce(and_, side_by_side, runs.count == 1)

        # The pass that computes most leaves memory idle, so it fetches what later ones will need:
        # the next block's inputs, and this one's outputs.
        self.ahead: dict[int, Number] = {}
        busiest = last - 1 if last > 1 else last
        if row.onward and number == busiest:
            for operand in entries:
                slot, is_due = row.slot(operand.key), operand.role is Role.OUTPUT and number < last
                self.ahead[slot] = 0 if is_due else row.onward[slot]

    def on_lone_row(self, scope: Scope) -> list[Value]:
        """Its reductions. Like the values in `scope`, they are the same in every lane."""
        on_row = partial(self._on_member, self.row.origins, self.row.room, scope)
        results = choose(self.is_dense, partial(on_row, True), partial(on_row, False), likely=True)
        return [*map(lanes.of_one_row, results, self.this.reductions)]

    def on_block(self, common: Scope, records: Scope) -> dict[str, Record]:
        """Its reductions. The step reads values that all rows have in `common`, and `records`."""
        row, reductions = self.row, self.this.reductions
        records = {name: records[name] for name in self.this.variables if name in records}
        results = {r.name: Record(trace().vector(trace().real), MOST_MEMBERS) for r in reductions}
        members, is_folded = row.groups * row.members, row.folds > 1
        between = either_strides(row.across, row.next_group, row.strides)

        def visit(is_dense: bool, part: Part | None, member: Value) -> None:
            own = choose(
                row.across,
                lambda: map_state(partial(Record.of_group, member), records),
                lambda: map_state(partial(Record.of_row, member), records),
            )
            origins, room = advance(row.origins, between, member), row.room_of(member)
            partials = self._on_member(origins, room, common | own, is_dense, part)
            place = member if is_dense else member + either(is_folded, MOST_GROUPS, 0)
            for result, value in zip(results.values(), partials, strict=True):
                result[place] = value

        def in_parts() -> None:
            """Stores to one set of the cache wait for each other, so groups take turns."""
            _, steps, _ = self.of_whole_row
            take_turns = row.is_crowded & (row.groups > 1)
            size = where(take_turns, LINES_IN_A_SET, steps)
            turns = where(take_turns, pieces(steps, LINES_IN_A_SET), 1)
            each(turns, lambda i: each(members, partial(visit, True, (i * size, (i + 1) * size))))

        def dense() -> None:
            with constants_in_registers():
                if self.is_last and not reductions:
                    in_parts()
                else:
                    each(members, partial(visit, True, None))

        def strided() -> None:
            each(members, partial(visit, False, None))

        def merge(g: Value) -> None:
            """A group's result takes the place of a member's that is no longer needed."""
            size = trace().lanes * trace().bits // 8
            for result, reduction in zip(results.values(), reductions, strict=True):
                own = result.address + g * (trace().lanes * size)
                lanes.merge_rows(own, row.count, reduction, result.address + g * size)

        def merge_folds() -> None:
            for result, reduction in zip(results.values(), reductions, strict=True):
                lanes.merge_folds(result.address, row.groups, row.count, reduction)

        when(self.is_dense, dense, likely=True)
        when(either(self.is_dense, is_folded, True), strided, likely=False)
        if reductions:
            each(where(row.across, 0, row.groups), merge)
            when(is_folded, merge_folds, likely=False)
        return results

    def _steps_for(self, length: Value) -> tuple[Value, Value, Value]:
        """All of them, those that have every lane, and the lanes that the others have."""
        row, width = self.row, trace().lanes
        used = row.count * row.folds
        return (
            where(row.across, self.steps_across, pieces(length, width)),
            where(row.across, where(used == width, self.steps_across, 0), length // width),
            where(row.across, used, length % width),
        )

    def _on_member(
        self,
        origins: Addresses,
        room: Value,
        scope: Scope,
        is_dense: bool,
        part: Part | None = None,
    ) -> tuple[Value, ...]:
        """Its reductions, with their lanes yet to be merged."""
        row, runs, width = self.row, self.row.runs, trace().lanes
        length, visible = self._unhidden(origins)
        steps, whole, rest = self.of_whole_row if visible is None else self._steps_for(length)

        def step_at(start: Addresses, before: Number, i: Value, count: Number) -> Step:
            number, addresses = before + i, advance(start, self.strides, i)
            kept_at = room + number * (width * trace().bits // 8)
            return Step(row, number, i * self.span, addresses, count, kept_at, is_dense, visible)

        def take(start: Addresses, before: Number, i: Value, count: Number, now: Scope) -> Scope:
            step = step_at(start, before, i, count)
            for slot, distance in self.ahead.items() if is_dense else ():
                prefetch(step.addresses[slot] + distance)
            after = run(self.this.step, scope | now | {"row": row, "i": step})
            return {name: after[name] for name in now}

        def dense(begin: Number, end: Value, count: Number, now: Scope) -> Scope:
            return fold(end - begin, lambda i, now: take(origins, 0, begin + i, count, now), now)

        def along_run(index: Value, now: Scope) -> Scope:
            in_run = partial(take, runs.start(index, origins), index * steps)
            left = length - steps * row.folds
            last_of_folded = steps, smaller(left, 1), left * row.count
            first, number, some = either(
                row.folds > 1, last_of_folded, (Value(WORD(0)), steps, rest)
            )

            def one(i: Value, now: Scope) -> Scope:
                return in_run(first + i, where(first + i < whole, width, some), now)

            return fold(number, one, now)

        def fill_hidden(i: Value) -> None:
            start, count = advance(origins, runs.strides, length), runs.length - length - i * width
            strip = step_at(start, 0, i, smaller(count, width)).strip(self.kernel.outputs[0])
            strip.write(-math.inf if self.kernel.gives_logarithms else 0.0)

        lowest, reductions = -formula("LARGEST"), self.this.reductions  # type: ignore[operator]
        partials = {
            r.name: formula("Partial")(*[lowest if r.is_max else 0.0] * 2) for r in reductions
        }
        if is_dense:
            begin, end = (part[0], smaller(part[1], whole)) if part else (0, whole)
            partials = dense(whole, steps, rest, dense(begin, end, width, partials))
        else:
            partials = fold(runs.count, along_run, partials)

        if self.is_last and visible is not None:
            each(pieces(runs.length - length, width), fill_hidden)
        pairs = zip(reductions, partials.values(), strict=True)
        return tuple(at_least(a, b) if reduction.is_max else a + b for reduction, (a, b) in pairs)

    def _unhidden(self, origins: Addresses) -> tuple[Value, Value | None]:
        """The entries that the steps must cover and, under `causal`, those that each lane sees."""
        row, length = self.row, self.row.runs.length
        if "visible" not in row.codes:
            return length, None
        address = origins[row.slot("visible")]

        def across() -> tuple[Value, Value]:
            each_row = replace(row.per_row("visible"), address=address)
            return length, as_lane_integer(smaller(larger(each_row.read(), 0), length))

        def along() -> tuple[Value, Value]:
            own = smaller(larger(load(address), 0), length)
            return own, splat(as_lane_integer(2**31 - 1))  # its steps stop short instead

        return choose(row.across, across, along)
