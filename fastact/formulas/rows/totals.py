"""Sums whose error does not grow with the length of the row."""

import cython

if not cython.compiled:
    from fastact.formulas.lanes import INFINITY, fabs, vec, where
    from fastact.formulas.rows.access import Index, Row, Total, row_sum


@cython.cfunc
def add_exactly(high: vec, low: vec, term: vec) -> tuple[vec, vec]:
    """high + term, with the rounding error added to `low` (Knuth's two-sum)."""
    total = high + term
    part = total - high
    return total, low + ((high - (total - part)) + (term - part))


@cython.cfunc
def rounded_sum(high: vec, low: vec) -> vec:
    # An infinite sum has left NaN in `low`.
    return where(fabs(high) < INFINITY, high + low, high)


@cython.cfunc
def empty_total() -> Total:
    """(the last few terms, all earlier terms, the rounding errors of those)."""
    zero: vec = 0.0
    return zero, zero, zero


@cython.cfunc
def add_term(total: Total, i: Index, term: vec) -> Total:
    recent, high, low = total
    if i & 3 == 0 and i != 0:
        high, low = add_exactly(high, low, recent)
        return term, high, low
    return recent + term, high, low


@cython.cfunc
def row_total(row: Row, total: Total) -> vec:
    recent, high, low = total
    return row_sum(row, rounded_sum(high, low) + recent)
