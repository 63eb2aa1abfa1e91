"""softmax, softmin, log_softmax, and logsumexp, whose gradient is softmax."""

import cython

if not cython.compiled:
    from fastact.formulas.rows.logits import *
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def probabilities(row: Row, z: Logits, out: Entries, weighted: bool, factor: vec) -> cython.void:
    """softmax, times `factor` if `weighted`."""
    peak = peak_at(row_top(row, z), z.sharpness)
    weights = empty_total()
    for i in range(steps(row)):
        w = lifted_weight(logit(row, z, i), peak)
        keep(row, i, w)
        fetch_next(row, z.x, i)
        fetch(row, out, i)
        weights = add_term(weights, i, w)
    total = at_least(row_total(row, weights), LIFT)  # only an empty row has less
    share = 1.0 / total
    # Subnormal probabilities would slow whatever multiplies by them next.
    least = SMALLEST * total
    for i in range(writing_steps(row, out, 0.0)):
        w = weight_again(row, z, i, peak, True)
        p = unless_left_out(row, z.bias, i, where(w < least, 0.0, w) * share, 0.0)
        put(row, out, i, chain(factor, p) if weighted else p)


@cython.cfunc
def softmax(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    probabilities(row, scaled_logits(x, False, bias, scale, temperature, sharpness), y, False, 1.0)


@cython.cfunc
def softmin(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    probabilities(row, scaled_logits(x, True, bias, scale, temperature, sharpness), y, False, 1.0)


@cython.cfunc
def log_total_weight(row: Row, z: Logits, peak: Peak, out: Entries) -> tuple[vec, vec]:
    """That log, and how many entries tie for the top."""
    ties = empty_total()
    others = empty_total()
    for i in range(steps(row)):
        x = logit(row, z, i)
        ties, w = count_ties(ties, i, x == peak.top, lifted_weight(x, peak))
        others = add_term(others, i, w)
        fetch_next(row, z.x, i)
        fetch(row, out, i)
    count = row_total(row, ties)
    return log_of_total(count, row_total(row, others)), count


@cython.cfunc
def log_softmax(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    z = scaled_logits(x, False, bias, scale, temperature, sharpness)
    peak = peak_at(row_top(row, z), z.sharpness)
    log_total, _ = log_total_weight(row, z, peak, y)
    for i in range(writing_steps(row, y, -INFINITY)):
        log_p = fma(gap(logit(row, z, i), peak), peak.unit, -log_total)
        put(row, y, i, unless_left_out(row, bias, i, log_p, -INFINITY))


@cython.cfunc
def logsumexp(row: Row, x: Entries) -> vec:
    top = row_top(row, as_logits(x))
    log_total, ties = log_total_weight(row, as_logits(x), peak_at(top, 1.0), no_entries())
    return where(ties == 0.0, -INFINITY, top) + log_total


@cython.cfunc
def logsumexp_backward(row: Row, grad: vec, x: Entries, dx: Entries) -> cython.void:
    probabilities(row, as_logits(x), dx, True, grad)
