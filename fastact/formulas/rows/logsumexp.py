"""logsumexp of z = x + bias, whose gradient is softmax. With factors b, its sum has either sign."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import exp_parts, reduce_by_ln2, stepped_decay, wide_ldexp
    from fastact.formulas.log import log, log1p_to_one
    from fastact.formulas.rows.logits import unless_left_out
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def biased_entry(x: Entries, bias: Entries, i: Step) -> vec:
    """z, which is -inf for an entry left out."""
    z = unmasked_entry(x, i)
    return unless_left_out(bias, i, z + unmasked_entry(bias, i) if is_given(bias) else z, -INFINITY)


@row_algorithm
def logsumexp(
    row: Row, x: Entries, b: Entries, bias: Entries, with_its_sign: bool
) -> tuple[vec, vec]:
    """m + log(sum(exp(z - m))), where m = max(z); and the sign of the sum. b is not given."""
    # m = max(z)
    with each_entry(row) as i:
        z = biased_entry(x, bias, i)
        top = row_max(z)
    shift: Shift = shift_for(top, 1.0)

    # sum(exp(z - m)), with the maxima apart
    with each_entry(row) as i:
        w = weight(z, shift)
        maxima = row_count(z == top)
        lesser = row_sum_of_finite(where(z == top, 0.0, w))
    y = where(maxima == 0.0, -INFINITY, top) + log_of_total(maxima, lesser)
    return y, keep_nan(y, where(y == -INFINITY, 0.0, 1.0))


@cython.cfunc
def log1p_to_three(v: vec) -> vec:
    """log(1 + v) for v <= 3. Above 1, it is log(2) + log(1 + (v - 1)/2): no exponent is needed."""
    above: mask = v > 1.0
    return log1p_to_one(where(above, fma(v, 0.5, -0.5), v)) + where(above, LN2, 0.0)


@row_algorithm
def logsumexp_of_lone_row(
    row: Row, x: Entries, b: Entries, bias: Entries, with_its_sign: bool
) -> tuple[vec, vec]:
    """The same for a 1-D array in `@njit` code, where a `Shift` would cost more than it saves."""
    # m = max(z)
    with each_entry(row) as i:
        z = biased_entry(x, bias, i)
        top = row_max(z)

    # sum(exp(z - m)), with the maxima apart
    with each_entry(row) as i:
        gap = top - z
        r, _, key = reduce_by_ln2(gap, -TOP_KEY)  # which multiplies by TOP_WEIGHT
        w = stepped_decay(key, r + (top - (z + gap)))  # with what rounding took from the gap
        maxima = row_count(z == top)
        lesser = row_sum_loosely(where((z == top) | (gap > 40.0 - LOG_SMALLEST), 0.0, w))
    if any_lane(row_length(row) > 4.0):
        log_total = log_of_total(maxima, lesser)
    else:
        log_total = log1p_to_three(rest_of(maxima, lesser))
    y = where(maxima == 0.0, -INFINITY, top) + log_total
    return y, keep_nan(y, where(y == -INFINITY, 0.0, 1.0))


@row_algorithm
def logsumexp_backward(
    row: Row, grad: vec, x: Entries, b: Entries, bias: Entries, dx: Entries, db: Entries
) -> None:
    """dx = grad * softmax(z). b is not given."""
    # m = max(z)
    with each_entry(row) as i:
        z = biased_entry(x, bias, i)
        top = row_max(z)
    shift: Shift = shift_for(top, 1.0)

    # w = exp(z - m), and its sum
    with each_entry(row) as i:
        w = weight(z, shift)
        total = row_sum_of_finite(w)
    shares: Shares = shares_of(total)

    # dx = grad * w / sum(w)
    with each_entry(row) as i:
        put(dx, i, unless_left_out(bias, i, chain(grad, probability(w, shares)), 0.0))


# ---- With factors ----
#
# A term b exp(z - m) may be in range where neither factor is, and may lead although z lies far
# below m. So it is put together from mantissas and exponents, and divided by 2**k, the size of the
# leading term.


@cython.cfunc
def factor_at(b: Entries, bias: Entries, i: Step) -> vec:
    return unless_left_out(bias, i, unmasked_entry(b, i), 0.0)


@cython.cfunc
def counted_logit(x: Entries, b: Entries, bias: Entries, i: Step) -> vec:
    return where(unmasked_entry(b, i) == 0.0, -INFINITY, biased_entry(x, bias, i))


@cython.cfunc
def octave_of(factor: vec) -> vec:
    return exponent(clip(fabs(factor), SMALLEST, LARGEST))


@cython.cfunc
def log2_of_term(z: vec, factor: vec, top: vec) -> vec:
    """log2(|b| exp(z - m)), roughly."""
    return fma(where(z == top, 0.0, z - top), LOG2_E, octave_of(factor))


@cython.cfunc
def leading_octave(log2_of_largest: vec) -> vec:
    """k, which is 0 if the largest term lies between about 2**-24 and 2**24.

    For a sum near 1, k log(2) + log(sum / 2**k) would cancel with any other k.
    """
    whole = (log2_of_largest + ROUNDER) - ROUNDER
    return where((fabs(whole) > 24.0) & (whole > -LARGEST), whole, 0.0)


@cython.cfunc
def scaled_term(z: vec, factor: vec, shift: Shift, leading: vec) -> vec:
    """b exp(z - m) / 2**k, times TOP_WEIGHT."""
    octave = octave_of(factor)
    key, r = reduced_logit(z, shift)
    return ldexp(factor, -octave) * weight_from(key + (octave - leading), r)


@cython.cfunc
def share_of_factor(z: vec, top: vec, leading: vec, total: vec) -> vec:
    """exp(z - m) / 2**k over the sum of the scaled terms. Where b is 0, z may lie above m."""
    gap = clip(where(z == top, 0.0, z - top), -EXP_WIDE_LIMIT, EXP_WIDE_LIMIT)
    p, n = exp_parts(gap)
    p = fma(p, clip(lost_from_sum(z, -top), -0.5, 0.5), p)  # what rounding took from the gap
    octaves = clip(n - leading, -1.25 * LDEXP_REACH, 1.25 * LDEXP_REACH)
    return where(z == -INFINITY, 0.0, wide_ldexp(p * (TOP_WEIGHT / total), octaves))


@row_algorithm
def logsumexp_with_factors(
    row: Row, x: Entries, b: Entries, bias: Entries, with_its_sign: bool
) -> tuple[vec, vec]:
    """m + k log(2) + log(sum(b exp(z - m) / 2**k)), and the sign of the sum."""
    # m = max(z), where b is not 0; and max(|b|)
    with each_entry(row) as i:
        z = counted_logit(x, b, bias, i)
        top = row_max(z)
        largest = row_max(fabs(factor_at(b, bias, i)))
    shift: Shift = shift_for(top, 1.0)

    # The sum for k = 0, with the terms at the maximum apart
    with each_entry(row) as i:
        term = factor_at(b, bias, i) * weight(z, shift)
        at_top = row_sum_of_finite(where(z == top, term, 0.0))
        rest = row_sum_of_finite(where(z == top, 0.0, term))

    # `weight` flushes tiny weights to 0. Their terms can count only if some |b| > 2**24, or if the
    # sum is below 1 / TOP_WEIGHT. Such a row is summed again, with its own k.
    leading: vec = 0.0
    is_extreme: mask = (largest > 16777216.0) | ((fabs(at_top + rest) < 1.0) & (top > -LARGEST))
    if any_lane(is_extreme):
        # k = max(log2(|b| exp(z - m)))
        with each_entry(row) as i:
            log2_of_largest = row_max(log2_of_term(z, factor_at(b, bias, i), top))
        leading = where(is_extreme, leading_octave(log2_of_largest), 0.0)

        with each_entry(row) as i:
            scaled = scaled_term(z, factor_at(b, bias, i), shift, leading)
            scaled_at_top = row_sum(where(z == top, scaled, 0.0))
            scaled_rest = row_sum(where(z == top, 0.0, scaled))
        at_top = where(is_extreme, scaled_at_top, at_top)
        rest = where(is_extreme, scaled_rest, rest)
    total = (at_top + rest) * (1.0 / TOP_WEIGHT)
    # at_top + rest = S + lost, where S is the rounded sum, and log(S + lost) = log(S) + lost / S.
    # If the total rounds to 1, the second term is the whole logarithm.
    lost = chain(1.0 / (at_top + rest), lost_from_sum(at_top, rest))
    y = top + fma(leading, LN2, log(fabs(total) if with_its_sign else total) + lost)
    return y, keep_nan(y, where(total == 0.0, 0.0, with_sign(1.0, total)))


@row_algorithm
def logsumexp_backward_with_factors(
    row: Row, grad: vec, x: Entries, b: Entries, bias: Entries, dx: Entries, db: Entries
) -> None:
    """dx = grad * b exp(z) / S and db = grad * exp(z) / S, where S = sum(b exp(z))."""
    # m = max(z), where b is not 0
    with each_entry(row) as i:
        z = counted_logit(x, b, bias, i)
        top = row_max(z)
    shift: Shift = shift_for(top, 1.0)

    # k = max(log2(|b| exp(z - m)))
    with each_entry(row) as i:
        log2_of_largest = row_max(log2_of_term(z, factor_at(b, bias, i), top))
    leading = leading_octave(log2_of_largest)

    # The terms b exp(z - m) / 2**k, and their sum
    with each_entry(row) as i:
        term = scaled_term(z, factor_at(b, bias, i), shift, leading)
        total = row_sum(term)

    # dx = grad * term / sum, and db = grad * exp(z - m) / 2**k / sum
    with each_entry(row) as i:
        if is_given(db):
            share = share_of_factor(biased_entry(x, bias, i), top, leading, total)
            put(db, i, chain(grad, share))
        put(dx, i, where(term == 0.0, 0.0, grad * (term / total)))
