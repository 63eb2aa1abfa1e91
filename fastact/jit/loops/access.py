"""The primitives of fastact.formulas.rows.access, as LLVM instructions."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from operator import and_

from llvmlite import ir

from fastact.jit.loops.axes import Addresses, Runs, advance, pieces
from fastact.jit.tracer.memory import ITEMSIZE, Strip, load, on_stack, read_one, store
from fastact.jit.tracer.primitives import at_least, at_most, bits_of, float_format, from_bits
from fastact.jit.tracer.values import (
    WORD,
    Number,
    State,
    Value,
    alike,
    each,
    fold,
    larger,
    smaller,
    splat,
    trace,
    when,
    where,
)

Entries = str | None  # the operand's name, if it is present

KEPT_STEPS = 512  # of 64 bytes each, on the stack


@dataclass
class Row:
    """One row with the lanes along it or, if `across`, `count` rows with a lane for each."""

    codes: dict[str, str]  # each operand's type, in the order of the addresses and strides
    entries: list[str]  # the operands that run along a row
    mask: Entries
    origins: Addresses
    strides: Addresses  # from one row to the next
    count: Value
    runs: Runs  # the axes along a row
    across: Value
    is_lone: bool  # a 1-D array in `@njit` code, which is mostly short

    def __post_init__(self) -> None:
        self.span = where(self.across, 1, trace().lanes)  # the entries of a row in one step
        self.visible = self.runs.length
        if "visible" in self.codes:
            self.visible = smaller(self.visible, larger(load(self.address("visible")), 0))
        self.steps_per_run = pieces(self.visible, self.span)
        strides = dict(zip(self.codes, self.runs.strides, strict=True))
        dense = (strides[name] == ITEMSIZE[self.codes[name]] for name in self.entries)
        self.plain_steps = where(
            reduce(and_, dense, ~self.across), self.visible // trace().lanes, 0
        )
        self.room = on_stack(trace().vector(trace().real), KEPT_STEPS)

    def address(self, name: str) -> Value:
        return self.origins[list(self.codes).index(name)]

    def strip(self, name: str, addresses: Addresses, count: Value) -> Strip:
        i = list(self.codes).index(name)
        stride = where(self.across, self.strides[i], self.runs.strides[i])
        return Strip(self.codes[name], addresses[i], stride, count)

    def per_row(self, name: str) -> Strip:
        return self.strip(name, self.origins, self.count)


class Step(Value):
    """A pass's index, which knows where its entries are. If `plain`, they are one whole vector."""

    def __init__(
        self, row: Row, run: Value, start: Addresses, i: Value, plain: bool = False
    ) -> None:
        super().__init__((run * row.steps_per_run + i).llvm)
        self.row, self.plain, self.first = row, plain, i * (trace().lanes if plain else row.span)
        self.addresses = advance(start, row.runs.strides, self.first)
        self.count = where(row.across, row.count, smaller(row.visible - self.first, row.span))
        self.present: Number = plain or _lane_numbers() < _as_lane_integer(self.count)
        if row.mask:
            self.present &= self.strip(row.mask).read() != 0

    def strip(self, name: str) -> Strip:
        strip = self.row.strip(name, self.addresses, self.count)
        if self.plain:
            strip.stride, strip.count = ITEMSIZE[strip.code], trace().lanes
        return strip


@dataclass
class Pass:
    """What `steps` gives to `range`."""

    row: Row
    most: Value | int | None = None  # steps, all in the first run

    def fold(self, body: Callable[[Value, State], State], state: State) -> State:
        row = self.row
        steps, runs = row.steps_per_run, row.runs.count
        if self.most is not None:
            steps, runs = smaller(steps, self.most), smaller(runs, 1)

        def along_run(run: Value, state: State) -> State:
            start = row.runs.start(run, row.origins)
            done = row.plain_steps if self.most is None else 0
            if self.most is None:  # these get a loop of their own, free of tests
                state = fold(done, lambda i, s: body(Step(row, run, start, i, True), s), state)
            return fold(steps - done, lambda i, s: body(Step(row, run, start, done + i), s), state)

        return fold(runs, along_run, state)


def _lane_numbers() -> Value:
    return Value(trace().vector(ir.IntType(trace().bits))(list(range(trace().lanes))))


def _as_lane_integer(word: Value) -> Value:
    return word.cast("trunc", ir.IntType(trace().bits))


def steps(row: Row) -> Pass:
    return Pass(row)


def first_step(row: Row) -> Pass:
    return Pass(row, 1)


def search_steps(row: Row) -> Pass:
    return Pass(row, where(row.across, row.steps_per_run, 1))


def step_near(row: Row, wanted: Value, k: Step) -> Step:
    first = Value(trace().builder.extract_element(bits_of(wanted).llvm, WORD(0))).cast("zext", WORD)
    step = (first - (1 << float_format()[0])) // trace().lanes
    i = where(row.across, k, smaller(step, row.steps_per_run - 1))
    return Step(row, Value(WORD(0)), row.origins, i)


def writing_steps(row: Row, out: str, fill: Number) -> Pass:
    hidden = row.runs.length - row.visible

    def fill_hidden(i: Value) -> None:
        addresses = advance(row.origins, row.runs.strides, row.visible + i * row.span)
        row.strip(out, addresses, smaller(hidden - i * row.span, row.span)).write(fill)

    if "visible" in row.codes:
        each(pieces(hidden, row.span), fill_hidden)
    return Pass(row)


def if_present(row: Row, i: Step, value: Number, fill: Number) -> Value:
    return where(i.present, value, fill)


def entry(row: Row, operand: str, i: Step, fill: Number) -> Value:
    return if_present(row, i, unmasked_entry(row, operand, i), fill)


def unmasked_entry(row: Row, operand: str, i: Step) -> Value:
    return i.strip(operand).read()


def is_lone(row: Row) -> bool:
    return row.is_lone


def is_wary(row: Row) -> bool:
    return True


def set_wary(row: Row, wary: Number) -> None:
    pass


def is_hopeful(row: Row) -> bool:
    return False


def needs_care(row: Row, rare: Number) -> Number:
    return rare


def is_across(row: Row) -> Value:
    return row.across


def no_entries() -> None:
    return None


def is_given(operand: Entries) -> bool:
    return operand is not None


def is_masked(row: Row) -> bool:
    return row.mask is not None


def row_length(row: Row) -> Value:
    return splat((row.runs.count * row.runs.length).cast("sitofp", trace().real))


def _position(index: Value) -> Value:
    """The index-th normal number, which unlike float(index) stays distinct past 2**24."""
    return from_bits(index + (1 << float_format()[0]))


def position(row: Row, i: Step) -> Value:
    return _position(where(row.across, 0, _lane_numbers()) + _as_lane_integer(i.first))


def as_positions(row: Row, labels: Value) -> Value:
    ignores, ignored = (read_one("q", row.address(name)) for name in ("ignores", "ignore_index"))
    is_class = (labels >= 0) & (labels < row.runs.length)
    found = where(is_class, _position(_as_lane_integer(labels)), math.nan)
    return where((ignores != 0) & (labels == ignored), 0.0, found)


def put(row: Row, out: str, i: Step, value: Number) -> None:
    i.strip(out).write(value)


def can_keep(row: Row) -> Value:
    return row.runs.count * row.steps_per_run <= KEPT_STEPS


def fetch(row: Row, operand: Entries, i: Step) -> None:
    pass


def _place(row: Row, i: Step) -> Value:
    return row.room + i * (trace().lanes * trace().bits // 8)


def keep(row: Row, i: Step, value: Number) -> None:
    when(can_keep(row), lambda: store(_place(row, i), Value(*alike(value))))


def kept(row: Row, i: Step) -> Value:
    return load(_place(row, i), trace().vector(trace().real))


def _butterfly() -> Iterator[Callable[[Value], Value]]:
    """For each level of a reduction, what swaps every lane with its partner."""
    builder, _, lanes = trace()
    for distance in (1 << level for level in range(lanes.bit_length() - 1)):
        partners = trace().vector(ir.IntType(32))([lane ^ distance for lane in range(lanes)])
        yield lambda a: Value(builder.shuffle_vector(a.llvm, a.llvm, partners))  # noqa: B023


def _reduce(row: Row, partial: Value, combine: Callable[[Value, Value], Value]) -> Value:
    total = partial
    for swapped in _butterfly():
        total = combine(total, swapped(total))
    return where(row.across, partial, total)


def largest_apart(row: Row, most: Value, rest: Value) -> tuple[Value, Value]:
    largest, others = most, rest
    for swapped in _butterfly():
        others = (others + swapped(others)) + at_most(largest, swapped(largest))
        largest = at_least(largest, swapped(largest))
    return where(row.across, most, largest), where(row.across, rest, others)


def row_max(row: Row, partial: Value) -> Value:
    return _reduce(row, partial, at_least)


def row_sum(row: Row, partial: Value) -> Value:
    return _reduce(row, partial, lambda a, b: a + b)
