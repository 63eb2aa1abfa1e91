"""softmax, softmin, log_softmax and logsumexp."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain
    from fastact.formulas.coefficients import SMALLEST
    from fastact.formulas.lanes import INFINITY, at_least, vec, where
    from fastact.formulas.rows.access import (
        Row,
        entry,
        factor,
        gradient,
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
        depth,
        lifted_weight,
        log_of_total,
        logit,
        reciprocal,
        row_top,
        scaled_exp,
        weight,
        weight_again,
    )


@cython.cfunc
def total_weight(row: Row, top: vec, scale: vec, negated: bool) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, i, negated), top, scale)
        keep(row, i, w)
        look_ahead(row, i)
        total = add_term(total, i, w)
    return row_total(row, total)


@cython.cfunc
def probabilities(row: Row, scale: vec, negated: bool) -> cython.void:
    top = row_top(row, negated)
    total = total_weight(row, top, scale, negated)
    share = reciprocal(total)
    for i in range(writing_steps(row, 0.0)):
        w = weight_again(row, i, top, scale, negated)
        # Subnormal probabilities would slow whatever multiplies by them next.
        put(row, i, where(w < SMALLEST * total, 0.0, w) * share)


@cython.cfunc
def probabilities_backward(row: Row, scale: vec, negated: bool) -> cython.void:
    top = row_top(row, negated)
    total = empty_total()
    weighted = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, i, negated), top, scale)
        weighted = add_term(weighted, i, chain(gradient(row, i), w))
        total = add_term(total, i, w)
        keep(row, i, w)
        look_ahead(row, i)
    share = reciprocal(row_total(row, total))
    mean = row_total(row, weighted) * share
    outer = -scale if negated else scale
    for i in range(writing_steps(row, 0.0)):
        p = weight_again(row, i, top, scale, negated) * share
        put(row, i, chain(gradient(row, i) - mean, p) * outer)


@cython.cfunc
def softmax(row: Row, scale: vec) -> cython.void:
    probabilities(row, scale, False)


@cython.cfunc
def softmax_backward(row: Row, scale: vec) -> cython.void:
    probabilities_backward(row, scale, False)


@cython.cfunc
def softmax_backward_from_output(row: Row, scale: vec) -> cython.void:
    weighted = empty_total()
    for i in range(steps(row)):
        weighted = add_term(weighted, i, chain(gradient(row, i), entry(row, i, 0.0)))
    mean = row_total(row, weighted)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, chain(gradient(row, i) - mean, entry(row, i, 0.0)) * scale)


@cython.cfunc
def softmin(row: Row, scale: vec) -> cython.void:
    probabilities(row, scale, True)


@cython.cfunc
def softmin_backward(row: Row, scale: vec) -> cython.void:
    probabilities_backward(row, scale, True)


@cython.cfunc
def softmin_backward_from_output(row: Row, scale: vec) -> cython.void:
    softmax_backward_from_output(row, -scale)


@cython.cfunc
def log_total_weight(row: Row, top: vec, scale: vec) -> tuple[vec, vec]:
    """That log, and how many entries tie for the top."""
    ties = empty_total()
    others = empty_total()
    for i in range(steps(row)):
        x = logit(row, i, False)
        ties, w = count_ties(ties, x == top, lifted_weight(x, top, scale))
        others = add_term(others, i, w)
        look_ahead(row, i)
    count = row_total(row, ties)
    return log_of_total(count, row_total(row, others)), count


@cython.cfunc
def log_softmax(row: Row, scale: vec) -> cython.void:
    top = row_top(row, False)
    log_total, _ = log_total_weight(row, top, scale)
    for i in range(writing_steps(row, -INFINITY)):
        put(row, i, depth(logit(row, i, False), top, scale) - log_total)


@cython.cfunc
def log_softmax_backward(row: Row, scale: vec) -> cython.void:
    top = row_top(row, False)
    total = empty_total()
    incoming = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, i, False), top, scale)
        incoming = add_term(incoming, i, gradient(row, i))
        total = add_term(total, i, w)
        keep(row, i, w)
        look_ahead(row, i)
    share = reciprocal(row_total(row, total))
    grad_total = row_total(row, incoming)
    for i in range(writing_steps(row, 0.0)):
        p = weight_again(row, i, top, scale, False) * share
        put(row, i, (gradient(row, i) - chain(grad_total, p)) * scale)


@cython.cfunc
def log_softmax_backward_from_output(row: Row, scale: vec) -> cython.void:
    incoming = empty_total()
    for i in range(steps(row)):
        incoming = add_term(incoming, i, gradient(row, i))
    total = row_total(row, incoming)
    for i in range(writing_steps(row, 0.0)):
        p = scaled_exp(logit(row, i, False), 1.0, False)
        put(row, i, (gradient(row, i) - chain(total, p)) * scale)


@cython.cfunc
def logsumexp(row: Row) -> cython.void:
    top = row_top(row, False)
    log_total, ties = log_total_weight(row, top, 1.0)
    put_result(row, where(ties == 0.0, -INFINITY, top) + log_total)


@cython.cfunc
def logsumexp_backward(row: Row) -> cython.void:
    top = row_top(row, False)
    share = factor(row) / at_least(total_weight(row, top, 1.0, False), 1.0)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, weight_again(row, i, top, 1.0, False) * share)
