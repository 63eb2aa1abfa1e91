"""How row algorithms reach their data, in plain Python on one lane.

An algorithm takes a `Row`, then its kernel's operands in the catalogue's order, then the
parameters. An operand with a value for each entry or column comes as `Entries`. An input with one
for each row comes as a `vec`, which is 1 if it is absent; an index comes as its `position`, or 0 if
the row is to be ignored, or NaN if it is out of range. Outputs with one value for each row are
returned, and for one that is optional a `bool` comes in. The mask is part of the `Row`.

A pass is a loop over `steps(row)`, and each step yields one `vec`. Its lanes are either neighbours
in one row, or the same entry of several rows. An algorithm cannot tell: it reduces over the steps,
and `row_max` or `row_sum` finishes the job. Entries that are masked, hidden by `causal` or past the
end are absent. fastact/compiled/loops/access.pxd is the SIMD twin.

A long row is shared among threads by replay: the algorithm runs once per pass on each segment, with
the other passes empty and the reductions of earlier ones already known. Those of later ones are
NaN. So a pass may hand on nothing but its reductions and what it has put in `keep`.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

from fastact.formulas.primitives import vec

Index: TypeAlias = int
Entries: TypeAlias = list[float]  # empty if the operand is absent


@dataclass
class Row:
    length: int
    absent: set[int] = field(default_factory=set)
    kept: dict[int, float] = field(default_factory=dict)


def steps(row: Row) -> Index:
    """Begin a pass that reads."""
    return row.length


def first_step(row: Row) -> Index:
    """Begin a pass over a sample of the row."""
    return min(row.length, 1)


def search_steps(row: Row) -> Index:
    """Begin a pass that looks for one position in each row, at the steps from `step_near`."""
    return min(row.length, 1)


def step_near(row: Row, wanted: vec, k: Index) -> Index:
    """Between them, these steps hold each row's `wanted` position. One may come twice."""
    return min(max(int(wanted) - 1, 0), row.length - 1) if wanted == wanted else 0


def writing_steps(row: Row, out: Entries, fill: vec) -> Index:
    """Begin the last pass, which calls `put`. Entries that `causal` hides get `fill`."""
    return row.length


def is_lone(row: Row) -> bool:
    """Whether this is a 1-D array in `@njit` code. Latency then counts for more than throughput."""
    return False


def is_wary(row: Row) -> bool:
    """A hint, mostly from the rows before, that a guess may fail. No result may depend on it."""
    return True


def set_wary(row: Row, wary: bool) -> None:
    """Leave that hint for the rows that come next."""


def is_hopeful(row: Row) -> bool:
    """Whether this copy of the algorithm lacks the rare cases. No result may depend on it."""
    return False


def needs_care(row: Row, rare: bool) -> bool:
    """`rare`, before anything is put. A hopeful copy gets False, and leaves the rows to another."""
    return rare


def is_across(row: Row) -> bool:
    """Whether each lane has a row of its own. No result may depend on it."""
    return True


def no_entries() -> Entries:
    return []


def is_given(operand: Entries) -> bool:
    return bool(operand)


def is_masked(row: Row) -> bool:
    return bool(row.absent)


def row_length(row: Row) -> vec:
    """Absent entries included."""
    return float(row.length)


def if_present(row: Row, i: Index, value: vec, fill: vec) -> vec:
    return fill if i in row.absent else value


def entry(row: Row, operand: Entries, i: Index, fill: vec) -> vec:
    """The operand's value, or `fill` where the entry is absent."""
    return if_present(row, i, operand[i], fill)


def unmasked_entry(row: Row, operand: Entries, i: Index) -> vec:
    """The operand's value. Past the end, it is arbitrary."""
    return operand[i]


def position(row: Row, i: Index) -> vec:
    """A positive, finite number that grows along the row. Good for comparisons, not arithmetic."""
    return i + 1.0


def put(row: Row, out: Entries, i: Index, value: vec) -> None:
    """This writes masked entries too."""
    out[i] = value


def can_keep(row: Row) -> bool:
    """Whether there is room for one `vec` a step. It may be the output's, but never an input's."""
    return True


def keep(row: Row, i: Index, value: vec) -> None:
    """Store a value for `kept`, if there is room."""
    row.kept[i] = value


def kept(row: Row, i: Index) -> vec:
    return row.kept[i]


def fetch(row: Row, operand: Entries, i: Index) -> None:
    """A hint, for the pass that computes most: fetch what later passes and rows will wait for."""


def row_max(row: Row, partial: vec) -> vec:
    """The largest of the lanes that belong to one row, in each of them. None may be NaN."""
    return partial


def row_sum(row: Row, partial: vec) -> vec:
    """The sum of the lanes that belong to one row, in each of them."""
    return partial


def largest_apart(row: Row, most: vec, rest: vec) -> tuple[vec, vec]:
    """The `row_max` of `most`, and the `row_sum` of everything else in the two."""
    return most, rest
