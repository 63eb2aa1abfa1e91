"""Sums whose error does not grow with the length of the row."""

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *
    from fastact.formulas.rows.access import Index, Row, row_sum
    from fastact.formulas.rows.records import Total


@cython.cfunc
def empty_total() -> Total:
    return Total(0.0, 0.0)


@cython.cfunc
def carry(total: Total) -> Total:
    """Move the last few terms to the rest, but for what rounding loses (Kahan's summation)."""
    both = total.earlier + total.recent
    lost = total.recent - (both - total.earlier)
    return Total(where(fabs(both) < INFINITY, lost, 0.0), both)


@cython.cfunc
def add_term(total: Total, i: Index, term: vec) -> Total:
    if i & 3 == 0 and i != 0:
        total = carry(total)
    return Total(total.recent + term, total.earlier)


@cython.cfunc
def row_total(row: Row, total: Total) -> vec:
    return row_sum(row, total.earlier + total.recent)
