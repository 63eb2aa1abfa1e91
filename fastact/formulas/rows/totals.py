"""Sums whose error does not grow with the length of the row."""

import cython

if not cython.compiled:
    from fastact.formulas.lanes import INFINITY, fabs, vec, where
    from fastact.formulas.rows.access import Index, Row, Total, row_sum


@cython.cfunc
def empty_total() -> Total:
    """(the last few terms, all earlier terms)."""
    zero: vec = 0.0
    return zero, zero


@cython.cfunc
def carry(total: Total) -> Total:
    """Move the last few terms to the rest, but for what rounding loses (Kahan's summation)."""
    recent, earlier = total
    both = earlier + recent
    lost = recent - (both - earlier)
    return where(fabs(both) < INFINITY, lost, 0.0), both


@cython.cfunc
def add_term(total: Total, i: Index, term: vec) -> Total:
    recent, earlier = total
    if i & 3 == 0 and i != 0:
        recent, earlier = carry(total)
    return recent + term, earlier


@cython.cfunc
def row_total(row: Row, total: Total) -> vec:
    recent, earlier = total
    return row_sum(row, earlier + recent)
