"""The gradients of softmax, softmin and log_softmax. Each needs one sum over `grad`.

If that sum comes near overflow, it is made again from terms that have been divided by LIFT.
"""

import cython

if not cython.compiled:
    from fastact.formulas.rows.logits import *
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def headroom(total: vec) -> vec:
    """What a sum's terms should have been divided by."""
    return where(fabs(total) < SQUARE_MAX, 1.0, LIFT)


@cython.cfunc
def output_weighted_total(row: Row, grad: Entries, y: Entries, bias: Entries, shrink: vec) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        p = counted_entry(row, y, bias, i, 0.0)
        total = add_term(total, i, chain(entry(row, grad, i, 0.0) * shrink, p))
    return row_total(row, total)


@cython.cfunc
def gradient_total(row: Row, grad: Entries, bias: Entries, shrink: vec) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        total = add_term(total, i, counted_entry(row, grad, bias, i, 0.0) * shrink)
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
def probabilities_backward(
    row: Row, grad: Entries, z: Logits, dx: Entries, outer: vec
) -> cython.void:
    peak = peak_at(row_top(row, z), z.sharpness)
    weights = empty_total()
    weighted = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, z, i), peak)
        weighted = add_term(weighted, i, chain(entry(row, grad, i, 0.0), w))
        weights = add_term(weights, i, w)
        keep(row, i, w)
        fetch_next(row, z.x, i)
        fetch_next(row, grad, i)
        fetch(row, dx, i)
    share = reciprocal(row_total(row, weights))
    total = row_total(row, weighted)
    room = headroom(total)
    if any_lane(room != 1.0):
        weighted = empty_total()
        for i in range(steps(row)):
            w = weight_again(row, z, i, peak, False)
            weighted = add_term(weighted, i, chain(entry(row, grad, i, 0.0) / room, w))
        total = row_total(row, weighted)
    for i in range(writing_steps(row, dx, 0.0)):
        p = weight_again(row, z, i, peak, False) * share
        slope = probability_slope(entry(row, grad, i, 0.0), p, total * share, room, outer)
        put(row, dx, i, unless_left_out(row, z.bias, i, slope, 0.0))


# fmt: off
@cython.cfunc
def softmax_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries,
                     scale: vec, temperature: vec, sharpness: vec) -> cython.void:
    z = scaled_logits(x, False, bias, scale, temperature, sharpness)
    probabilities_backward(row, grad, z, dx, sharpness)


@cython.cfunc
def softmin_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries,
                     scale: vec, temperature: vec, sharpness: vec) -> cython.void:
    z = scaled_logits(x, True, bias, scale, temperature, sharpness)
    probabilities_backward(row, grad, z, dx, -sharpness)


@cython.cfunc
def softmax_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries, dx: Entries,
                                 scale: vec, temperature: vec, sharpness: vec) -> cython.void:
    mean = output_weighted_total(row, grad, y, bias, 1.0)
    room = headroom(mean)
    if any_lane(room != 1.0):
        mean = output_weighted_total(row, grad, y, bias, 1.0 / room)
    for i in range(writing_steps(row, dx, 0.0)):
        p = counted_entry(row, y, bias, i, 0.0)
        put(row, dx, i, probability_slope(entry(row, grad, i, 0.0), p, mean, room, sharpness))


@cython.cfunc
def softmin_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries, dx: Entries,
                                 scale: vec, temperature: vec, sharpness: vec) -> cython.void:
    softmax_backward_from_output(row, grad, y, bias, dx, scale, temperature, -sharpness)


@cython.cfunc
def log_softmax_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries,
                         scale: vec, temperature: vec, sharpness: vec) -> cython.void:
    z = scaled_logits(x, False, bias, scale, temperature, sharpness)
    peak = peak_at(row_top(row, z), z.sharpness)
    weights = empty_total()
    incoming = empty_total()
    for i in range(steps(row)):
        w = weight(logit(row, z, i), peak)
        incoming = add_term(incoming, i, counted_entry(row, grad, bias, i, 0.0))
        weights = add_term(weights, i, w)
        keep(row, i, w)
        fetch_next(row, x, i)
        fetch_next(row, grad, i)
        fetch(row, dx, i)
    share = reciprocal(row_total(row, weights))
    total = row_total(row, incoming)
    room = headroom(total)
    if any_lane(room != 1.0):
        total = gradient_total(row, grad, bias, 1.0 / room)
    for i in range(writing_steps(row, dx, 0.0)):
        p = weight_again(row, z, i, peak, False) * share
        slope = log_probability_slope(entry(row, grad, i, 0.0), p, total, room, sharpness)
        put(row, dx, i, unless_left_out(row, bias, i, slope, 0.0))


@cython.cfunc
def log_softmax_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries,
                                     dx: Entries, scale: vec, temperature: vec,
                                     sharpness: vec) -> cython.void:
    total = gradient_total(row, grad, bias, 1.0)
    room = headroom(total)
    if any_lane(room != 1.0):
        total = gradient_total(row, grad, bias, 1.0 / room)
    for i in range(writing_steps(row, dx, 0.0)):
        p = weight(entry(row, y, i, -INFINITY), peak_at(0.0, 1.0))
        slope = log_probability_slope(entry(row, grad, i, 0.0), p, total, room, sharpness)
        put(row, dx, i, unless_left_out(row, bias, i, slope, 0.0))
# fmt: on
