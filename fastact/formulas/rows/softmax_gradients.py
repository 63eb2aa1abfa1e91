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
def unless_frozen(scale: vec) -> vec:
    """At a temperature of 0, the scale is infinite and every slope is 0."""
    return where(fabs(scale) == INFINITY, 0.0, scale)


@cython.cfunc
def probability_slope(grad: vec, p: vec, mean: vec, room: vec, scale: vec) -> vec:
    """scale p (grad - mean), where `mean` comes divided by `room`."""
    return chain(fma(grad, where(room == 1.0, 1.0, 1.0 / LIFT), -mean), p) * (
        unless_frozen(scale) * room
    )


@cython.cfunc
def log_probability_slope(grad: vec, p: vec, total: vec, room: vec, scale: vec) -> vec:
    """scale (grad - p total), where `total` comes divided by `room`."""
    return fma(chain(total, p), -room, grad) * unless_frozen(scale)


@cython.cfunc
def probabilities_backward(
    row: Row, grad: Entries, z: Logits, dx: Entries, outer: vec
) -> cython.void:
    weighing = weigh(row, z, dx, True, grad, True)
    shares = shares_of(row, weighing)
    mean = weighing.extra * shares.each
    room: vec = 1.0
    for attempt in range(2):  # with probabilities for weights, and then with smaller terms too
        doubtful: mask = headroom(mean) > room
        if attempt == 0:  # where one entry takes all, the mean must be exactly its grad
            doubtful = doubtful | (shares.top == 1.0)
        else:
            room = headroom(mean)
        if not needs_care(row, any_lane(doubtful)):
            break
        terms = empty_total()
        for i in range(steps(row)):
            p = probability(weight_again(row, z, i, weighing.gauge), shares)
            terms = add_term(terms, i, chain(entry(row, grad, i, 0.0) / room, p))
        mean = where(doubtful, row_total(row, terms), mean)
    for i in range(writing_steps(row, dx, 0.0)):
        p = probability(weight_again(row, z, i, weighing.gauge), shares)
        slope = probability_slope(entry(row, grad, i, 0.0), p, mean, room, outer)
        put_unless(row, dx, z.bias, i, slope, shares.unusual, 0.0)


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
    weighing = weigh(row, z, dx, True, grad, False)
    shares = shares_of(row, weighing)
    total = weighing.extra
    room = headroom(total)
    if needs_care(row, any_lane(room != 1.0)):
        total = gradient_total(row, grad, bias, 1.0 / room)
    for i in range(writing_steps(row, dx, 0.0)):
        p = probability(weight_again(row, z, i, weighing.gauge), shares)
        slope = log_probability_slope(entry(row, grad, i, 0.0), p, total, room, sharpness)
        put_unless(row, dx, bias, i, slope, is_masked(row) or is_given(bias), 0.0)


@cython.cfunc
def log_softmax_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries,
                                     dx: Entries, scale: vec, temperature: vec,
                                     sharpness: vec) -> cython.void:
    total = gradient_total(row, grad, bias, 1.0)
    room = headroom(total)
    if any_lane(room != 1.0):
        total = gradient_total(row, grad, bias, 1.0 / room)
    for i in range(writing_steps(row, dx, 0.0)):
        p = weight(entry(row, y, i, -INFINITY), usual_gauge(1.0)) * power_of_two(-LOG2_LIFT)
        slope = log_probability_slope(entry(row, grad, i, 0.0), p, total, room, sharpness)
        put_unless(row, dx, bias, i, slope, is_masked(row) or is_given(bias), 0.0)
# fmt: on
