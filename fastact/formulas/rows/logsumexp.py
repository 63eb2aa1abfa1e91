"""logsumexp, whose gradient is softmax. With factors `b`, its sum may have either sign."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import exponential, reduce_by_ln2, stepped_decay
    from fastact.formulas.log import log, log1p
    from fastact.formulas.rows.logits import as_logits, row_top
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.softmax import probabilities
    from fastact.formulas.rows.weights import *


@cython.cfunc
def counted_logit(row: Row, x: Entries, b: Entries, i: Index) -> vec:
    return where(entry(row, b, i, 0.0) == 0.0, -INFINITY, entry(row, x, i, -INFINITY))


@cython.cfunc
def sum_with_factors(row: Row, x: Entries, b: Entries) -> tuple[vec, vec, vec]:
    """The top, and sum(b exp(x - top)) in two parts: for the entries at the top, and the rest."""
    top = -LARGEST
    for i in range(steps(row)):
        top = at_least(top, counted_logit(row, x, b, i))
    top = row_max(row, top)
    gauge = level_gauge(top)
    tied = empty_total()
    others = empty_total()
    for i in range(steps(row)):
        z = unmasked_entry(row, x, i)
        factor = entry(row, b, i, 0.0)
        tied = add_term(tied, i, where(z == top, factor, 0.0))
        others = add_term(others, i, chain(weight(z, gauge), where(z == top, 0.0, factor)))
        fetch(row, x, i)
        fetch(row, b, i)
    at_top = row_total(row, tied)
    return top, at_top, row_total(row, others) / weight(top, gauge)


@cython.cfunc
def from_the_top(row: Row, x: Entries) -> vec:
    """The textbook's two passes, which make the shortest chain of operations."""
    top = row_top(row, as_logits(x, 1.0))
    most: vec = 0.0
    others = empty_total()
    for i in range(steps(row)):
        z = entry(row, x, i, -INFINITY)
        gap = top - z
        r, _, key = reduce_by_ln2(gap, -STEP_ROUNDER)
        w = stepped_decay(key, r + (top - (z + gap)))  # with what rounding took from the gap
        w = where(z == top, 1.0, where(gap > -1.0 - LOG_SMALLEST, 0.0, w))
        others = add_finite(others, i, at_most(w, most))
        most = at_least(most, w)
    most, rest = largest_apart(row, most, others.earlier + others.recent)
    return where(most == 0.0, -INFINITY, top) + log1p(rest)


@cython.cfunc
def logsumexp(row: Row, x: Entries, b: Entries, with_its_sign: bool) -> tuple[vec, vec]:
    """The logarithm and the sign of the sum."""
    if not is_given(b):
        if is_lone(row):
            y = from_the_top(row, x)
        else:
            weighing = weigh(row, as_logits(x, 1.0), no_entries(), False, no_entries(), False)
            y = where(weighing.most == 0.0, -INFINITY, weighing.top) + log_of_total(weighing)
        return y, keep_nan(y, where(y == -INFINITY, 0.0, 1.0))
    top, at_top, rest = sum_with_factors(row, x, b)
    total = at_top + rest
    lost = chain(1.0 / total, lost_from_sum(at_top, rest))  # all that a tiny rest adds
    y = top + (log(fabs(total) if with_its_sign else total) + lost)
    return y, keep_nan(y, where(total == 0.0, 0.0, with_sign(1.0, total)))


@cython.cfunc
def logsumexp_backward(
    row: Row, grad: vec, x: Entries, b: Entries, dx: Entries, db: Entries
) -> cython.void:
    if not is_given(b):
        probabilities(row, as_logits(x, 1.0), dx, True, grad)
        return
    top, at_top, rest = sum_with_factors(row, x, b)
    gauge = level_gauge(top)
    total = (at_top + rest) * weight(top, gauge)
    for i in range(writing_steps(row, dx, 0.0)):
        term = entry(row, b, i, 0.0) * weight(counted_logit(row, x, b, i), gauge)
        if is_given(db):  # where b is 0, x may lie above the top
            z = entry(row, x, i, -INFINITY)
            ratio = exponential(where(z == top, 0.0, z - top))
            put(row, db, i, chain(grad / (at_top + rest), ratio))
        put(row, dx, i, where(term == 0.0, 0.0, grad * (term / total)))
