"""The primitives of fastact.formulas.rows.access, as LLVM instructions."""

import math
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir

from fastact.jit.loops.axes import Addresses, Runs, advance
from fastact.jit.loops.lanes import fold_numbers, in_every_fold
from fastact.jit.tracer.memory import (
    ITEMSIZE,
    STORED_AS,
    Strip,
    load,
    on_stack,
    read_one,
    store,
    widen,
)
from fastact.jit.tracer.primitives import bits_of, float_format, from_bits, seldom
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    alike,
    as_lane_integer,
    choose,
    each,
    first_lanes,
    fold,
    splat,
    trace,
    when,
    where,
)

Entries = str | None  # the operand's name, if it is present


@dataclass
class Row:
    """A block: one or more groups of `count` rows, whose values in a stage have a lane each.

    A few rows that are interleaved in memory are *folded*: lane l serves row l % count, so that a
    step takes several entries of each.
    """

    codes: dict[str, str]  # each operand's type, in the order of the addresses and strides
    mask: Entries
    origins: Addresses
    strides: Addresses  # from one row to the next
    count: Any  # a constant 1 for a lone row
    runs: Runs  # the axes along a row
    across: Any  # a step takes entries from each row, not from one alone
    room: Value  # the address of what the passes keep
    has_room: tuple[Number, ...]  # for each value that they would
    member_room: Number = 0  # how much of it a row takes or, across, a group
    groups: Any = 1  # if there are several, each fills the lanes or has them across its rows
    next_group: Addresses = ()
    onward: Addresses = ()  # from an entry to its like in the next block, if that is to be fetched
    is_crowded: Any = False  # a row's entries share a few sets of the cache
    folds: Any = 1  # across, the entries that a step takes from each row

    def slot(self, name: str) -> int:
        return list(self.codes).index(name)

    @property
    def members(self) -> Value:
        """Of a group: its rows or, if the lanes lie across them, itself."""
        return where(self.across, 1, self.count)

    def room_of(self, member: Value) -> Value:
        return self.room + member * self.member_room

    def group(self, g: Value) -> "Row":
        origins = advance(self.origins, self.next_group, g)
        return replace(self, origins=origins, room=self.room_of(g * self.members), groups=1)

    def between_lanes(self, name: str) -> Value:
        """The stride from one lane of a step to the next."""
        return where(self.across, self.strides[self.slot(name)], self.runs.strides[self.slot(name)])

    def spread(self, values: Value) -> Value:
        """From a lane for each row to all the lanes that serve it."""
        return choose(self.folds > 1, lambda: in_every_fold(values, self.count), lambda: values)

    def per_row(self, name: str) -> Strip:
        i = self.slot(name)
        if trace().lanes == 1:
            return Strip.whole(self.codes[name], self.origins[i])
        return Strip(self.codes[name], self.origins[i], self.strides[i], Value(*alike(self.count)))


@dataclass
class Step:
    """Where a pass is. If the step `is_dense`, every operand's entries lie side by side."""

    row: Row
    number: Value  # within its row
    first: Value  # the index of its first entry, within its run
    addresses: Addresses
    count: Number  # of the lanes that have an entry
    kept_at: Value
    is_dense: bool
    visible: Value | None = None  # of each lane's entries, where `causal` hides some

    def strip(self, name: str) -> Strip:
        code, address = self.row.codes[name], self.addresses[self.row.slot(name)]
        if trace().lanes == 1:
            return Strip.whole(code, address)
        stride = ITEMSIZE[code] if self.is_dense else self.row.between_lanes(name)
        return Strip(code, address, stride, self.count)


def _position(index: Value) -> Value:
    """The index-th normal number, which unlike float(index) stays distinct past 2**24."""
    return from_bits(index + (1 << float_format()[0]))


def as_positions(row: Row, labels: Value) -> Value:
    ignores, ignored = (
        read_one("q", row.origins[row.slot(name)]) for name in ("ignores", "ignore_index")
    )
    is_class = (labels >= 0) & (labels < row.runs.length)
    found = where(is_class, _position(as_lane_integer(labels)), math.nan)
    return where((ignores != 0) & (labels == ignored), 0.0, found)


def no_entries() -> None:
    return None


def is_given(operand: Entries) -> bool:
    return operand is not None


def is_masked(row: Row) -> bool:
    return row.mask is not None


def row_length(row: Row) -> Value:
    return splat((row.runs.count * row.runs.length).cast("sitofp", trace().real))


def entry_at(row: Row, operand: str, wanted: Value) -> Value:
    rows, along = row.per_row(operand), row.runs.strides[row.slot(operand)]
    length, lanes, size = row.runs.length, trace().lanes, ITEMSIZE[rows.code]

    def by_looking_at_all() -> Value:
        def look(index: Value, found: Value) -> Value:
            column = Strip.whole(rows.code, rows.address + along * index).read()
            return where(splat(_position(as_lane_integer(index))) == wanted, column, found)

        return fold(length, look, Value(*alike(0.0)))

    def by_index() -> Value:
        indices = bits_of(wanted) - (1 << float_format()[0])
        indices = where((indices >= 0) & (indices < as_lane_integer(length)), indices, 0)
        kind = trace().vector(STORED_AS[rows.code])
        store(listed := on_stack(indices.llvm.type), indices)
        store(found := on_stack(kind), Value(kind(None)))

        def fetch(r: Value) -> None:
            index = load(listed + r * (trace().bits // 8), ir.IntType(trace().bits)).cast(
                "zext", WORD
            )
            address = rows.address + rows.stride * r + along * index
            store(found + r * size, load(address, STORED_AS[rows.code]))

        each(where(length > 0, rows.count, 0), fetch)
        return row.spread(widen(rows.code, load(found, kind)))

    is_short = (rows.count == lanes) & (rows.stride == size) & (length <= lanes)
    return choose(is_short, by_looking_at_all, by_index)


def if_present(i: Step, value: Number, fill: Number) -> Value:
    present: Number = trace().lanes == 1 or first_lanes(i.count)
    if i.row.mask:
        present &= i.strip(i.row.mask).read() != 0
    if i.visible is not None:
        present &= as_lane_integer(i.first) < i.visible
    return where(present, value, fill)


def entry(operand: str, i: Step, fill: Number) -> Value:
    return if_present(i, unmasked_entry(operand, i), fill)


def unmasked_entry(operand: str, i: Step) -> Value:
    return i.strip(operand).read()


def position(i: Step) -> Value:
    ahead = fold_numbers(where(i.row.across, i.row.count, 1))
    return _position(ahead + as_lane_integer(i.first))


def put(out: str, i: Step, value: Number) -> None:
    i.strip(out).write(value)


def is_carrying(i: Step) -> Number:
    return seldom((i.number & 3) == 3)


def is_overlapped(i: Step) -> bool:
    return False


def is_kept(i: Step, which: int) -> Number:
    return i.row.has_room[which]


def keep(i: Step, which: int, value: Number) -> None:
    when(is_kept(i, which), lambda: store(i.kept_at, Value(*alike(value))), likely=True)


def kept(i: Step, which: int) -> Value:
    return load(i.kept_at, trace().vector(trace().real))
