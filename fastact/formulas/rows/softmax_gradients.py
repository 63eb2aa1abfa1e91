"""The gradients of softmax, softmin and log_softmax. Each needs one sum over `grad`.

If that sum comes near overflow, it is made again from terms that have been divided by LIFT.
"""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain
    from fastact.formulas.coefficients import LIFT, SQUARE_MAX
    from fastact.formulas.lanes import any_lane, fabs, fma, vec, where
    from fastact.formulas.rows.access import (
        Row,
        entry,
        gradient,
        keep,
        look_ahead,
        put,
        steps,
        writing_steps,
    )
    from fastact.formulas.rows.totals import add_term, empty_total, row_total
    from fastact.formulas.rows.weights import (
        logit,
        peak_at,
        reciprocal,
        row_top,
        weight,
        weight_again,
    )


@cython.cfunc
def headroom(total: vec) -> vec:
    """What a sum's terms should have been divided by."""
    return where(fabs(total) < SQUARE_MAX, 1.0, LIFT)


@cython.cfunc
def output_weighted_total(row: Row, shrink: vec) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        total = add_term(total, i, chain(gradient(row, i) * shrink, entry(row, i, 0.0)))
    return row_total(row, total)


@cython.cfunc
def gradient_total(row: Row, shrink: vec) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        total = add_term(total, i, gradient(row, i) * shrink)
    return row_total(row, total)


@cython.cfunc
def probability_slope(grad: vec, p: vec, mean: vec, room: vec, scale: vec) -> vec:
    """scale p (grad - mean), where `mean` comes divided by `room`."""
    return chain(fma(grad, where(room == 1.0, 1.0, 1.0 / LIFT), -mean), p) * (scale * room)


@cython.cfunc
def log_probability_slope(grad: vec, p: vec, total: vec, room: vec, scale: vec) -> vec:
    """scale (grad - p total), where `total` comes divided by `room`."""
    return fma(chain(total, p), -room, grad) * scale


@cython.cfunc
def probabilities_backward(row: Row, scale: vec, negated: bool) -> cython.void:
    peak = peak_at(row_top(row, negated), scale)
    weights = empty_total()
    weighted = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, i, negated), peak)
        weighted = add_term(weighted, i, chain(gradient(row, i), w))
        weights = add_term(weights, i, w)
        keep(row, i, w)
        look_ahead(row, i)
    share = reciprocal(row_total(row, weights))
    total = row_total(row, weighted)
    room = headroom(total)
    if any_lane(room != 1.0):
        weighted = empty_total()
        for i in range(steps(row)):
            w = weight_again(row, i, peak, negated, False)
            weighted = add_term(weighted, i, chain(gradient(row, i) / room, w))
        total = row_total(row, weighted)
    outer = -scale if negated else scale
    for i in range(writing_steps(row, 0.0)):
        p = weight_again(row, i, peak, negated, False) * share
        put(row, i, probability_slope(gradient(row, i), p, total * share, room, outer))


@cython.cfunc
def softmax_backward(row: Row, scale: vec) -> cython.void:
    probabilities_backward(row, scale, False)


@cython.cfunc
def softmin_backward(row: Row, scale: vec) -> cython.void:
    probabilities_backward(row, scale, True)


@cython.cfunc
def softmax_backward_from_output(row: Row, scale: vec) -> cython.void:
    mean = output_weighted_total(row, 1.0)
    room = headroom(mean)
    if any_lane(room != 1.0):
        mean = output_weighted_total(row, 1.0 / room)
    for i in range(writing_steps(row, 0.0)):
        put(row, i, probability_slope(gradient(row, i), entry(row, i, 0.0), mean, room, scale))


@cython.cfunc
def softmin_backward_from_output(row: Row, scale: vec) -> cython.void:
    softmax_backward_from_output(row, -scale)


@cython.cfunc
def log_softmax_backward(row: Row, scale: vec) -> cython.void:
    peak = peak_at(row_top(row, False), scale)
    weights = empty_total()
    incoming = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, i, False), peak)
        incoming = add_term(incoming, i, gradient(row, i))
        weights = add_term(weights, i, w)
        keep(row, i, w)
        look_ahead(row, i)
    share = reciprocal(row_total(row, weights))
    total = row_total(row, incoming)
    room = headroom(total)
    if any_lane(room != 1.0):
        total = gradient_total(row, 1.0 / room)
    for i in range(writing_steps(row, 0.0)):
        p = weight_again(row, i, peak, False, False) * share
        put(row, i, log_probability_slope(gradient(row, i), p, total, room, scale))


@cython.cfunc
def log_softmax_backward_from_output(row: Row, scale: vec) -> cython.void:
    total = gradient_total(row, 1.0)
    room = headroom(total)
    if any_lane(room != 1.0):
        total = gradient_total(row, 1.0 / room)
    for i in range(writing_steps(row, 0.0)):
        p = weight(logit(row, i, False), peak_at(0.0, 1.0))
        put(row, i, log_probability_slope(gradient(row, i), p, total, room, scale))
