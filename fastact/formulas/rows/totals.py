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
def carried(total: Total, i: Index, may_overflow: bool) -> Total:
    """Now and then, move the last few terms to the rest, but for what rounding loses (Kahan)."""
    if i & 3 == 0 and i != 0:
        both = total.earlier + total.recent
        lost = total.recent - (both - total.earlier)
        total = Total(where(fabs(both) < INFINITY, lost, 0.0) if may_overflow else lost, both)
    return total


@cython.cfunc
def add_term(total: Total, i: Index, term: vec) -> Total:
    total = carried(total, i, True)
    return Total(total.recent + term, total.earlier)


@cython.cfunc
def add_finite(total: Total, i: Index, term: vec) -> Total:
    """Cheaper, but an infinite sum may turn into NaN."""
    total = carried(total, i, False)
    return Total(total.recent + term, total.earlier)


@cython.cfunc
def add_product(total: Total, i: Index, a: vec, b: vec) -> Total:
    total = carried(total, i, False)
    return Total(fma(a, b, total.recent), total.earlier)


@cython.cfunc
def row_total(row: Row, total: Total) -> vec:
    return row_sum(row, total.earlier + total.recent)
