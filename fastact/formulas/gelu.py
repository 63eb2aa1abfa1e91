"""Both forms of gelu. Each is relu(x) less a dip that depends on |x| alone, so nothing cancels.

With TABLES, a piecewise polynomial covers the dip for the usual inputs, and the formula the rest.
"""

import cython

if not cython.compiled:
    from fastact.formulas.coefficients import (
        CUBIC_HIGH,
        CUBIC_LOW,
        GELU_DIP_SERIES,
        GELU_LIMIT,
        GELU_PIECES,
        GELU_PIECES_END,
        GELU_SLOPE_PIECES,
        GELU_TANH_LIMIT,
        GELU_TANH_PIECES,
        GELU_TANH_PIECES_END,
        GELU_TANH_SLOPE_PIECES,
        LINEAR_HIGH,
        LINEAR_LOW,
        MILLS_SERIES,
        NORMAL_PEAK,
    )
    from fastact.formulas.exp import reduce_by_ln2, times_exp_of_sum
    from fastact.formulas.lanes import (
        TABLES,
        any_lane,
        at_least,
        at_most,
        exact_fma,
        fabs,
        fma,
        ldexp,
        mask,
        piecewise,
        polynomial,
        vec,
        where,
    )
    from fastact.formulas.logistic import product_slope, reduced_odds


@cython.cfunc
def times_gaussian(factor: vec, a: vec) -> vec:
    """factor * exp(-a*a/2). The square's rounding error alone would cost up to a*a/2 ULP."""
    half = -0.5 * a
    high = half * a
    return times_exp_of_sum(factor, high, exact_fma(half, a, -high))


@cython.cfunc
def gelu_dip(x: vec) -> vec:
    """-gelu(-|x|). Of the variables and centres tried, these round the least."""
    a = at_most(fabs(x), GELU_LIMIT)
    w = a / (a + 3.0)
    return times_gaussian(w * polynomial(w - 0.375, GELU_DIP_SERIES), a)


@cython.cfunc
def gelu_left_slope(x: vec) -> vec:
    """gelu'(-|x|)."""
    a = at_most(fabs(x), GELU_LIMIT)
    mills = polynomial(a / (a + 3.0) - 0.25, MILLS_SERIES)
    return times_gaussian(fma(a, -NORMAL_PEAK, mills), a)


@cython.cfunc
def cubic(a: vec) -> tuple[vec, vec]:
    """The argument of gelu_tanh's sigmoid, and its rounding error, which exp would magnify."""
    square = a * a
    ratio = fma(CUBIC_HIGH, square, LINEAR_HIGH)
    ratio_low = fma(CUBIC_LOW, square, LINEAR_LOW)
    ratio_low = fma(CUBIC_HIGH, exact_fma(a, a, -square), ratio_low)
    ratio_low = ratio_low + exact_fma(CUBIC_HIGH, square, LINEAR_HIGH - ratio)
    high = a * ratio
    return high, fma(a, ratio_low, exact_fma(a, ratio, -high))


@cython.cfunc
def gelu_tanh_dip(x: vec) -> vec:
    a = at_most(fabs(x), GELU_TANH_LIMIT)
    high, low = cubic(a)
    r, n, key = reduce_by_ln2(-high)
    _, _, total = reduced_odds(r - low, n, key)
    return ldexp(a / total, n)


@cython.cfunc
def gelu_tanh_left_slope(x: vec) -> vec:
    a = at_most(fabs(x), GELU_TANH_LIMIT)
    high, low = cubic(a)
    r, n, key = reduce_by_ln2(-high)
    s, p, _ = reduced_odds(r - low, n, key)
    # a z'(a) is 3z less twice z's linear term.
    rest = fma(a, 2.0 * (LINEAR_HIGH + LINEAR_LOW), fma(-3.0, low, 1.0))
    return product_slope(s, p, n, exact_fma(-3.0, high, rest))


@cython.cfunc
def gelu(x: vec) -> vec:
    if not TABLES:
        return at_least(x, 0.0) - gelu_dip(x)
    dip = piecewise(fabs(x), GELU_PIECES)
    far: mask = fabs(x) > GELU_PIECES_END
    if any_lane(far):
        dip = where(far, gelu_dip(x), dip)
    return at_least(x, 0.0) - dip


@cython.cfunc
def gelu_tanh(x: vec) -> vec:
    if not TABLES:
        return at_least(x, 0.0) - gelu_tanh_dip(x)
    dip = piecewise(fabs(x), GELU_TANH_PIECES)
    far: mask = fabs(x) > GELU_TANH_PIECES_END
    if any_lane(far):
        dip = where(far, gelu_tanh_dip(x), dip)
    return at_least(x, 0.0) - dip


@cython.cfunc
def slope_from_left(x: vec, left: vec) -> vec:
    """The slopes at x and -x add up to 1."""
    return where(x > 0.0, 1.0 - left, left)


@cython.cfunc
def gelu_backward(grad: vec, x: vec) -> vec:
    if not TABLES:
        return grad * slope_from_left(x, gelu_left_slope(x))
    left = piecewise(fabs(x), GELU_SLOPE_PIECES)
    far: mask = fabs(x) > GELU_PIECES_END
    if any_lane(far):
        left = where(far, gelu_left_slope(x), left)
    return grad * slope_from_left(x, left)


@cython.cfunc
def gelu_tanh_backward(grad: vec, x: vec) -> vec:
    if not TABLES:
        return grad * slope_from_left(x, gelu_tanh_left_slope(x))
    left = piecewise(fabs(x), GELU_TANH_SLOPE_PIECES)
    far: mask = fabs(x) > GELU_TANH_PIECES_END
    if any_lane(far):
        left = where(far, gelu_tanh_left_slope(x), left)
    return grad * slope_from_left(x, left)
