"""The entropy of a softmax, and its gradient.

Let d = s (m - x) be an entry's depth below the maximum m, so that p = exp(-d) / sum(exp(-d)). Then

    H = -sum(p log(p)) = log(sum(exp(-d))) + sum(p d)

Neither term is negative, so H keeps its digits even when one entry takes nearly all.
"""

import cython

if not cython.compiled:
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.softmax_gradients import unless_frozen
    from fastact.formulas.rows.weights import *


@cython.cfunc
def depth_of(x: vec, top: vec, shift: Shift) -> vec:
    """d, kept finite so that a weight of 0 can multiply it."""
    return at_most(difference(top, x, shift) * shift.scale, LARGEST)


@row_algorithm
def softmax_entropy(row: Row, x: Entries, temperature: vec, sharpness: vec) -> vec:
    # m = max(x)
    with each_entry(row) as i:
        z = entry(x, i, -INFINITY)
        top = row_max(z)
    shift: Shift = shift_for(top, sharpness)

    # w = exp(-d) and its sum, with the maxima apart; and sum(w d)
    with each_entry(row) as i:
        w = weight(z, shift)
        maxima = row_count(z == top)
        lesser = row_sum_of_finite(where(z == top, 0.0, w))
        weighted = row_sum_of_finite(w * depth_of(z, top, shift))
    total = fma(at_least(maxima, 1.0), TOP_WEIGHT, lesser)
    return log_of_total(maxima, lesser) + weighted / total


@row_algorithm
def softmax_entropy_backward(
    row: Row, grad: vec, x: Entries, dx: Entries, temperature: vec, sharpness: vec
) -> None:
    """dx = -grad s p (log(p) + H) = grad s p (d - sum(p d))."""
    # m = max(x)
    with each_entry(row) as i:
        z = entry(x, i, -INFINITY)
        top = row_max(z)
    shift: Shift = shift_for(top, sharpness)

    # w = exp(-d), and sum(p d) = sum(w d) / sum(w), with sum(w) in two parts as in softmax's
    with each_entry(row) as i:
        w = weight(z, shift)
        coarse = row_sum_of_finite(coarse_part(w))
        fine = row_sum_loosely(w - coarse_part(w))
        weighted = row_sum_closely(w * depth_of(z, top, shift))
    shares: Shares = exact_shares_of(coarse + fine)
    inverse, offset = quotients(weighted * shares.each, coarse, fine, shares)
    slope = unless_frozen(sharpness)

    # dx = grad s q (d / t - sum(q d) / t**2), where p = q / t
    with each_entry(row) as i:
        change = fma(depth_of(unmasked_entry(x, i), top, shift), inverse, -offset)
        put(dx, i, if_present(i, chain(grad, probability(w, shares) * change * slope), 0.0))
