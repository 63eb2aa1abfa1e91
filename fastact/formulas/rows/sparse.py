"""sparsemax and hardmax, which give most entries exactly 0."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import keep_nan
    from fastact.formulas.lanes import INFINITY, any_lane, at_least, mask, vec, where
    from fastact.formulas.rows.access import (
        Peak,
        Row,
        gradient,
        position,
        put,
        row_max,
        steps,
        writing_steps,
    )
    from fastact.formulas.rows.totals import add_term, empty_total, row_total
    from fastact.formulas.rows.weights import gap, logit, peak_at, row_top


@cython.cfunc
def sparsemax_level(row: Row, peak: Peak) -> vec:
    """The depth above which the entries' heights add up to 1, by Newton's method.

    Each round at least quarters the excess times the count, so the limit on rounds is never felt.
    """
    level: vec = -1.0
    for _ in range(48):
        count = empty_total()
        total = empty_total()
        for i in range(steps(row)):
            d = gap(logit(row, i, False), peak)
            sunk: mask = d <= level
            count = add_term(count, i, where(sunk, 0.0, 1.0))
            total = add_term(total, i, where(sunk, 0.0, d))
        excess = row_total(row, total) - 1.0
        previous = level
        level = at_least(excess / row_total(row, count), previous)
        if not any_lane(level > previous):
            break
    return level


@cython.cfunc
def sparsemax(row: Row) -> cython.void:
    peak = peak_at(row_top(row, False), 1.0)
    level = sparsemax_level(row, peak)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, at_least(gap(logit(row, i, False), peak) - level, 0.0))


@cython.cfunc
def sparsemax_backward(row: Row) -> cython.void:
    peak = peak_at(row_top(row, False), 1.0)
    level = sparsemax_level(row, peak)
    count = empty_total()
    total = empty_total()
    for i in range(steps(row)):
        counts: mask = gap(logit(row, i, False), peak) > level
        count = add_term(count, i, where(counts, 1.0, 0.0))
        total = add_term(total, i, where(counts, gradient(row, i), 0.0))
    incoming = row_total(row, total)
    mean = incoming / row_total(row, count)
    for i in range(writing_steps(row, 0.0)):
        counts = gap(logit(row, i, False), peak) > level
        put(row, i, keep_nan(level, where(counts, gradient(row, i) - mean, 0.0)))


@cython.cfunc
def first_top(row: Row) -> vec:
    """The position of the first maximum: infinity in an empty row, 0 in one that holds a NaN."""
    top = row_top(row, False)
    latest = -INFINITY
    for i in range(steps(row)):
        x = logit(row, i, False)
        latest = at_least(latest, where(x != x, 0.0, where(x == top, -position(row, i), -INFINITY)))
    return -row_max(row, latest)


@cython.cfunc
def zero_or_nan(first: vec) -> vec:
    return where(first == 0.0, INFINITY - INFINITY, 0.0)


@cython.cfunc
def hardmax(row: Row) -> cython.void:
    first = first_top(row)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, where(position(row, i) == first, 1.0, zero_or_nan(first)))


@cython.cfunc
def hardmax_backward(row: Row) -> cython.void:
    first = first_top(row)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, zero_or_nan(first))
