"""softmax, softmin, log_softmax, and logsumexp, whose gradient is softmax."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain
    from fastact.formulas.coefficients import LIFT, SMALLEST
    from fastact.formulas.lanes import INFINITY, at_least, fma, vec, where
    from fastact.formulas.rows.access import (
        Peak,
        Row,
        factor,
        keep,
        look_ahead,
        put,
        put_result,
        steps,
        writing_steps,
    )
    from fastact.formulas.rows.totals import add_term, empty_total, row_total
    from fastact.formulas.rows.weights import (
        count_ties,
        gap,
        lifted_weight,
        log_of_total,
        logit,
        peak_at,
        row_top,
        weight_again,
    )


@cython.cfunc
def probabilities(row: Row, scale: vec, negated: bool, weighted: bool) -> cython.void:
    """softmax, times the row's factor if `weighted`."""
    peak = peak_at(row_top(row, negated), scale)
    weights = empty_total()
    for i in range(steps(row)):
        w = lifted_weight(logit(row, i, negated), peak)
        keep(row, i, w)
        look_ahead(row, i)
        weights = add_term(weights, i, w)
    total = at_least(row_total(row, weights), LIFT)  # only an empty row has less
    share = 1.0 / total
    # Subnormal probabilities would slow whatever multiplies by them next.
    least = SMALLEST * total
    multiplier: vec = 1.0
    if weighted:
        multiplier = factor(row)
    for i in range(writing_steps(row, 0.0)):
        w = weight_again(row, i, peak, negated, True)
        p = where(w < least, 0.0, w) * share
        put(row, i, chain(multiplier, p) if weighted else p)


@cython.cfunc
def softmax(row: Row, scale: vec) -> cython.void:
    probabilities(row, scale, False, False)


@cython.cfunc
def softmin(row: Row, scale: vec) -> cython.void:
    probabilities(row, scale, True, False)


@cython.cfunc
def log_total_weight(row: Row, peak: Peak) -> tuple[vec, vec]:
    """That log, and how many entries tie for the top."""
    ties = empty_total()
    others = empty_total()
    for i in range(steps(row)):
        x = logit(row, i, False)
        ties, w = count_ties(ties, i, x == peak.top, lifted_weight(x, peak))
        others = add_term(others, i, w)
        look_ahead(row, i)
    count = row_total(row, ties)
    return log_of_total(count, row_total(row, others)), count


@cython.cfunc
def log_softmax(row: Row, scale: vec) -> cython.void:
    peak = peak_at(row_top(row, False), scale)
    log_total, _ = log_total_weight(row, peak)
    for i in range(writing_steps(row, -INFINITY)):
        put(row, i, fma(gap(logit(row, i, False), peak), peak.unit, -log_total))


@cython.cfunc
def logsumexp(row: Row) -> cython.void:
    top = row_top(row, False)
    log_total, ties = log_total_weight(row, peak_at(top, 1.0))
    put_result(row, where(ties == 0.0, -INFINITY, top) + log_total)


@cython.cfunc
def logsumexp_backward(row: Row) -> cython.void:
    probabilities(row, 1.0, False, True)
