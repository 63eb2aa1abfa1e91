"""How row algorithms reach their data, in plain Python on one lane.

A pass is a loop over `steps(row)`, and each step yields one `vec`. Its lanes are either neighbours
in one row, or the same entry of several rows. An algorithm cannot tell: it reduces over the steps,
and `row_max` or `row_sum` finishes the job. Entries that are masked, hidden by `causal` or past the
end are absent. fastact/kernels/row_access.pxi is the SIMD twin.

A long row is shared among threads by replay: the algorithm runs once per pass on each segment, with
the other passes empty and the reductions of earlier ones already known. So a pass may hand on
nothing but its reductions and what it has put in `keep`.
"""

from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from fastact.formulas.lanes import vec

Index: TypeAlias = int
Total: TypeAlias = tuple[vec, vec]  # a running sum: see `totals`


class Peak(NamedTuple):
    """What the weights of a softmax depend on: see `weights`."""

    top: vec
    scale: vec
    unit: vec  # turns a `gap` into (x - top) * scale
    rate: vec  # turns it into a power of two
    any_extreme: bool


@dataclass
class Row:
    x: list[float]
    grad: list[float] = field(default_factory=list)
    bias: list[float] = field(default_factory=list)
    absent: set[int] = field(default_factory=set)
    factor: float = 0.0
    label: int | None = None
    out: list[float] = field(default_factory=list)
    result: float = 0.0
    kept: dict[int, float] = field(default_factory=dict)


def steps(row: Row) -> Index:
    """Begin a pass that reads."""
    return len(row.x)


def writing_steps(row: Row, fill: vec) -> Index:
    """Begin the last pass, which calls `put`. Absent entries get `fill`."""
    row.out = [fill] * len(row.x)
    return len(row.x)


def if_present(row: Row, i: Index, value: vec, fill: vec) -> vec:
    return fill if i in row.absent else value


def entry(row: Row, i: Index, fill: vec) -> vec:
    """x, or `fill` where it is absent."""
    return if_present(row, i, row.x[i], fill)


def gradient(row: Row, i: Index) -> vec:
    """grad, or 0 where the entry is absent."""
    return if_present(row, i, row.grad[i], 0.0)


def with_bias(row: Row, i: Index, x: vec) -> vec:
    return x + row.bias[i] if row.bias else x


def position(row: Row, i: Index) -> vec:
    """A positive, finite number that grows along the row. Good for comparisons, not arithmetic."""
    return i + 1.0


def label(row: Row) -> vec:
    """The position of the row's label, or 0 if the row is to be ignored."""
    return 0.0 if row.label is None else position(row, row.label)


def factor(row: Row) -> vec:
    return row.factor


def put(row: Row, i: Index, value: vec) -> None:
    row.out[i] = if_present(row, i, value, row.out[i])


def put_result(row: Row, value: vec) -> None:
    row.result = value


def can_keep(row: Row) -> bool:
    """Whether there is room for one `vec` a step. It may be x's, which `keep` then overwrites."""
    return True


def keep(row: Row, i: Index, value: vec) -> None:
    """Store a value for `kept`, if there is room."""
    row.kept[i] = value


def kept(row: Row, i: Index) -> vec:
    return row.kept[i]


def look_ahead(row: Row, i: Index) -> None:
    """A hint, for the pass that computes most: fetch what the passes after it will wait for."""


def row_max(row: Row, partial: vec) -> vec:
    """The largest of the lanes that belong to one row, in each of them. None may be NaN."""
    return partial


def row_sum(row: Row, partial: vec) -> vec:
    """The sum of the lanes that belong to one row, in each of them."""
    return partial
