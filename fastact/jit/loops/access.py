"""The primitives of fastact.formulas.rows.access, as LLVM instructions."""

import math
from dataclasses import dataclass

from fastact.jit.loops.axes import Addresses, Runs
from fastact.jit.tracer.memory import ITEMSIZE, STORED_AS, Strip, load, read_one, store, widen
from fastact.jit.tracer.primitives import bits_of, float_format, from_bits
from fastact.jit.tracer.values import (
    WORD,
    Number,
    Value,
    alike,
    as_lane_integer,
    choose,
    first_lanes,
    lane_numbers,
    smaller,
    splat,
    trace,
    when,
    where,
)

Entries = str | None  # the operand's name, if it is present


@dataclass
class Row:
    """A group: `count` rows, whose values between passes have a lane each."""

    codes: dict[str, str]  # each operand's type, in the order of the addresses and strides
    mask: Entries
    origins: Addresses
    strides: Addresses  # from one row to the next
    count: Number
    runs: Runs  # the axes along a row
    across: Number  # a step takes one entry from each row, not several from one
    room: Value  # the address of what the passes keep
    has_room: tuple[Number, ...]  # for each value that they would

    def slot(self, name: str) -> int:
        return list(self.codes).index(name)

    def per_row(self, name: str) -> Strip:
        i = self.slot(name)
        return Strip(self.codes[name], self.origins[i], self.strides[i], Value(*alike(self.count)))


@dataclass
class Step:
    """Where a pass is. If the step `is_plain`, every operand's entries are one whole vector."""

    row: Row
    number: Value  # within its row
    first: Value  # the index of its first entry, within its run
    addresses: Addresses
    count: Number  # of the lanes that have an entry
    kept_at: Value
    is_plain: bool

    def strip(self, name: str) -> Strip:
        row, i = self.row, self.row.slot(name)
        if self.is_plain:
            return Strip(row.codes[name], self.addresses[i], ITEMSIZE[row.codes[name]], self.count)
        stride = where(row.across, row.strides[i], row.runs.strides[i])
        return Strip(row.codes[name], self.addresses[i], stride, self.count)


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
    builder, _, lanes = trace()
    rows, along = row.per_row(operand), row.runs.strides[row.slot(operand)]
    indices = bits_of(wanted) - (1 << float_format()[0])

    def of_row(lane: int) -> Value:
        index = Value(builder.extract_element(indices.llvm, WORD(lane))).cast("zext", WORD)
        index = where((index >= 0) & (index < row.runs.length), index, 0)
        own = rows.address + rows.stride * smaller(Value(WORD(lane)), row.count - 1)
        return load(own + along * index, STORED_AS[rows.code])

    def gather() -> Value:
        found = splat(of_row(0)).llvm
        for lane in range(1, lanes if isinstance(row.count, Value) else row.count):  # type: ignore[arg-type]
            found = builder.insert_element(found, of_row(lane).llvm, WORD(lane))
        return widen(rows.code, Value(found))

    return choose(row.runs.length > 0, gather, lambda: Value(*alike(0.0)))


def if_present(i: Step, value: Number, fill: Number) -> Value:
    present: Number = i.is_plain or first_lanes(i.count)
    if i.row.mask:
        present &= i.strip(i.row.mask).read() != 0
    return where(present, value, fill)


def entry(operand: str, i: Step, fill: Number) -> Value:
    return if_present(i, unmasked_entry(operand, i), fill)


def unmasked_entry(operand: str, i: Step) -> Value:
    return i.strip(operand).read()


def position(i: Step) -> Value:
    return _position(where(i.row.across, 0, lane_numbers()) + as_lane_integer(i.first))


def put(out: str, i: Step, value: Number) -> None:
    i.strip(out).write(value)


def is_carrying(i: Step) -> Value:
    return (i.number & 3) == 3


def is_kept(i: Step, which: int) -> Number:
    return i.row.has_room[which]


def keep(i: Step, which: int, value: Number) -> None:
    when(is_kept(i, which), lambda: store(i.kept_at, Value(*alike(value))))


def kept(i: Step, which: int) -> Value:
    return load(i.kept_at, trace().vector(trace().real))
