"""What a row algorithm may use, in plain Python on one row. Each compiled driver has twins.

An algorithm takes a `Row`, then its kernel's operands in the catalogue's order, then the
parameters. An operand with a value for each entry or column comes as `Entries`. An input with one
for each row comes as a `vec`, which is 1 if it is absent; an index comes as its `position`, or 0 if
the row is to be ignored, or NaN if it is out of range. Outputs with one value for each row are
returned, and for one that is optional a `bool` comes in. The mask is part of the `Row`.

Within a step, a `vec` holds neighbours in one row, or the same entry of several rows. Between
passes, it holds one value for each of several rows. An algorithm cannot tell. Entries that are
masked, hidden by `causal` or past the end are *absent*.
"""

from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from fastact.formulas.primitives import mask, vec

Entries: TypeAlias = list[float]  # empty if the operand is not given


@dataclass
class Row:
    length: int
    absent: set[int] = field(default_factory=set)
    kept: dict[tuple[int, int], float] = field(default_factory=dict)


class Step(NamedTuple):
    """Where a pass is."""

    row: Row
    number: int


# ---- Passes and reductions. These only mark places in the source, which `passes` rewrites. ----


def each_entry(row: Row) -> AbstractContextManager[Step]:
    """A pass. Its body may use the values of earlier ones, and only the last may `put`."""
    raise TypeError("a pass must stand in a @row_algorithm")


def _reduction(term: vec | mask) -> vec:
    raise TypeError("a reduction must be a statement of a pass, as in `total = row_sum(term)`")


# Each has its result once the pass is over.
row_max = _reduction  # it ignores NaN, and is at least -LARGEST
row_sum = _reduction  # its error does not grow with the length of the row
row_sum_of_finite = _reduction  # cheaper, but a sum that is infinite may turn into NaN
row_sum_closely = _reduction  # likewise finite; dearer, and with a third of the roundings
row_sum_loosely = _reduction  # likewise finite; sooner done on a short row, with twice as many
row_count = _reduction  # of the entries for which a condition holds


# ---- Anywhere ----


def no_entries() -> Entries:
    return []


def is_given(operand: Entries) -> bool:
    return bool(operand)


def is_masked(row: Row) -> bool:
    return bool(row.absent)


# ---- Between passes ----


def row_length(row: Row) -> vec:
    """Absent entries included."""
    return float(row.length)


def entry_at(row: Row, operand: Entries, wanted: vec) -> vec:
    """The value at a `position`, absent or not. It is arbitrary if there is no such position."""
    return operand[int(wanted) - 1] if 1 <= wanted <= row.length else 0.0


# ---- Within a step ----


def if_present(i: Step, value: vec, fill: vec) -> vec:
    return fill if i.number in i.row.absent else value


def entry(operand: Entries, i: Step, fill: vec) -> vec:
    """The operand's value, or `fill` where the entry is absent."""
    return if_present(i, operand[i.number], fill)


def unmasked_entry(operand: Entries, i: Step) -> vec:
    """The operand's value. Past the end, it is arbitrary."""
    return operand[i.number]


def position(i: Step) -> vec:
    """A positive, finite number that grows along the row. Good for comparisons, not arithmetic."""
    return i.number + 1.0


def put(out: Entries, i: Step, value: vec) -> None:
    """This writes absent entries too."""
    out[i.number] = value


def is_carrying(i: Step) -> bool:
    """Every fourth step, at which a sum settles its latest terms."""
    return i.number % 4 == 3


def is_overlapped(i: Step) -> bool:
    """Whether the same loop takes steps of the other passes."""
    return False


# ---- What `passes` puts into a step, for the values that later passes use ----


def is_kept(i: Step, which: int) -> bool:
    """Whether the driver has room for it."""
    return True


def keep(i: Step, which: int, value: vec) -> None:
    i.row.kept[which, i.number] = value


def kept(i: Step, which: int) -> vec:
    return i.row.kept[which, i.number]
