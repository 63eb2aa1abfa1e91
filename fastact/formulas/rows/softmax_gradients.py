"""The gradients of softmax, softmin and log_softmax. Each needs one sum over g, the given `grad`.

Finite terms can overflow that sum although every result is in range. If it comes near, one more
pass makes it again from terms that have been divided by LIFT.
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
def unless_frozen(sharpness: vec) -> vec:
    """At a temperature of 0, the sharpness is infinite and every slope is 0."""
    return where(sharpness == INFINITY, 0.0, sharpness)


@cython.cfunc
def counted_entry(operand: Entries, bias: Entries, i: Step, fill: vec) -> vec:
    return unless_left_out(bias, i, unmasked_entry(operand, i), fill)


# fmt: off
@row_algorithm
def probabilities_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries,
                           scale: vec, temperature: vec, sharpness: vec, negated: bool) -> None:
    """dx = s p (g - sum(p g)), where p = softmax(z) and s = dz/dx."""
    # m = max(z)
    with each_entry(row) as i:
        z = logit_at(x, bias, i, scale, negated)
        top = row_max(z)
    shift: Shift = shift_for(top, remaining_scale(bias, temperature, sharpness))

    # w = exp(z - m), and sum(p g) = sum(w g) / sum(w). The error of sum(w) would enter dx twice, so
    # it comes in two parts that lose nothing.
    with each_entry(row) as i:
        w = weight(z, shift)
        coarse = row_sum_of_finite(coarse_part(w))
        fine = row_sum_loosely(w - coarse_part(w))
        weighted = row_sum_closely(w * counted_entry(grad, bias, i, 0.0))
    shares: Shares = exact_shares_of(coarse + fine)
    inverse, offset = quotients(weighted * shares.each, coarse, fine, shares)
    room = headroom(offset)
    is_wild: bool = any_lane(room != 1.0)  # which a NaN is too
    if is_wild:
        with each_entry(row) as i:
            shrunk = row_sum(chain(entry(grad, i, 0.0) / LIFT, probability(w, shares)))
        offset = where(room == 1.0, offset, shrunk * inverse * inverse)
    factor = where(room == 1.0, 1.0, 1.0 / LIFT) * inverse
    slope = unless_frozen(sharpness) * (-room if negated else room)

    # dx = s q (g / t - sum(q g) / t**2), where p = q / t
    with each_entry(row) as i:
        q = probability(w, shares)
        change = chain(fma(unmasked_entry(grad, i), factor, -offset), q) * slope
        put(dx, i, unless_left_out(bias, i, change, 0.0) if seldom(is_wild) else change)


@row_algorithm
def softmax_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries, scale: vec,
                     temperature: vec, sharpness: vec) -> None:
    probabilities_backward(row, grad, x, bias, dx, scale, temperature, sharpness, negated=False)


@row_algorithm
def softmin_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries, scale: vec,
                     temperature: vec, sharpness: vec) -> None:
    probabilities_backward(row, grad, x, bias, dx, scale, temperature, sharpness, negated=True)


@row_algorithm
def log_softmax_backward(row: Row, grad: Entries, x: Entries, bias: Entries, dx: Entries,
                         scale: vec, temperature: vec, sharpness: vec) -> None:
    """dx = s (g - p sum(g)), where p = softmax(z) and s = dz/dx."""
    # m = max(z)
    with each_entry(row) as i:
        z = logit_at(x, bias, i, scale, negated=False)
        top = row_max(z)
    shift: Shift = shift_for(top, remaining_scale(bias, temperature, sharpness))

    # w = exp(z - m), its sum, and sum(g)
    with each_entry(row) as i:
        w = weight(z, shift)
        total = row_sum_of_finite(w)
        incoming = row_sum_of_finite(counted_entry(grad, bias, i, 0.0))
    shares: Shares = shares_of(total)
    room = headroom(incoming)
    if any_lane(room != 1.0):
        with each_entry(row) as i:
            shrunk = row_sum(counted_entry(grad, bias, i, 0.0) / LIFT)
        incoming = where(room == 1.0, incoming, shrunk)
    slope = unless_frozen(sharpness)

    # dx = s (g - p sum(g))
    with each_entry(row) as i:
        change = fma(chain(incoming, probability(w, shares)), -room, unmasked_entry(grad, i))
        put(dx, i, unless_left_out(bias, i, change * slope, 0.0))


@row_algorithm
def backward_from_probabilities(row: Row, grad: Entries, y: Entries, bias: Entries, dx: Entries,
                                sharpness: vec, negated: bool) -> None:
    """dx = s y (g - sum(y g)), where s = dz/dx."""
    # sum(y g)
    with each_entry(row) as i:
        p = counted_entry(y, bias, i, 0.0)
        mean = row_sum_of_finite(chain(unmasked_entry(grad, i), p))
    room = headroom(mean)
    if any_lane(room != 1.0):
        with each_entry(row) as i:
            shrunk = row_sum(chain(unmasked_entry(grad, i) / LIFT, p))
        mean = where(room == 1.0, mean, shrunk)
    shrink = where(room == 1.0, 1.0, 1.0 / LIFT)
    slope = unless_frozen(sharpness) * (-room if negated else room)

    # dx = s y (g - mean)
    with each_entry(row) as i:
        put(dx, i, chain(fma(unmasked_entry(grad, i), shrink, -mean), p) * slope)


@row_algorithm
def softmax_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries, dx: Entries,
                                 scale: vec, temperature: vec, sharpness: vec) -> None:
    backward_from_probabilities(row, grad, y, bias, dx, sharpness, negated=False)


@row_algorithm
def softmin_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries, dx: Entries,
                                 scale: vec, temperature: vec, sharpness: vec) -> None:
    backward_from_probabilities(row, grad, y, bias, dx, sharpness, negated=True)


@row_algorithm
def log_softmax_backward_from_output(row: Row, grad: Entries, y: Entries, bias: Entries,
                                     dx: Entries, scale: vec, temperature: vec,
                                     sharpness: vec) -> None:
    """dx = s (g - exp(y) sum(g)), where s = dz/dx."""
    # sum(g)
    with each_entry(row) as i:
        incoming = row_sum_of_finite(counted_entry(grad, bias, i, 0.0))
    room = headroom(incoming)
    if any_lane(room != 1.0):
        with each_entry(row) as i:
            shrunk = row_sum(counted_entry(grad, bias, i, 0.0) / LIFT)
        incoming = where(room == 1.0, incoming, shrunk)
    slope = unless_frozen(sharpness)
    shift: Shift = shift_for(top=0.0, scale=1.0)

    # dx = s (g - exp(y) sum(g))
    with each_entry(row) as i:
        p = probability(weight(entry(y, i, -INFINITY), shift), shares_of(TOP_WEIGHT))
        change = fma(chain(incoming, p), -room, unmasked_entry(grad, i))
        put(dx, i, unless_left_out(bias, i, change * slope, 0.0))
# fmt: on
