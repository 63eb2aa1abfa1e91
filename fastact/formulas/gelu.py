"""gelu, as relu(x) less a dip that depends on |x| alone, so that nothing cancels; and gelu_tanh."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import capped_decay, is_moderate, plus_decay
    from fastact.formulas.logistic import over_one_plus_exp, product_slope
    from fastact.formulas.prelude import *


@cython.cfunc
def padded_square(a: vec) -> vec:
    """a*a + ln 16, which serves both factors of the far tail.

    A series in its reciprocal is shorter than one in 1/a**2. And since
    exp(-(a*a + ln 16) / 2) = exp(-a*a/2) / 4, it gives the gaussian's exponent, less 2.
    """
    return fma(a, a, LN16)


@cython.cfunc
def gaussian_parts(a: vec) -> tuple[vec, vec]:
    """(g, p) with exp(-a*a/2) * MARGIN = (1 + g) p.

    With a*a = r - n ln 4, p = 2**n MARGIN and g = expm1(-r/2). r comes from the exact square,
    since rounding a*a would cost up to a*a/2 ULP.
    """
    key = fma(padded_square(a), -0.5 * LOG2_E, STEP_ROUNDER + LOG2_MARGIN + 2.0)
    n = key - (STEP_ROUNDER + LOG2_MARGIN)
    r = fma(n, LN4_LOW, exact_fma(a, a, n * LN4_HIGH))
    return r * polynomial(r, GAUSSIAN_SERIES), stepped_power(OCTAVE, key)


@cython.cfunc
def times_gaussian(factor: vec, a: vec) -> vec:
    """factor * exp(-a*a/2) * MARGIN."""
    growth, power = gaussian_parts(a)
    if STEPPED:  # p is no power of two, so (f + f g) p would round twice; f p + (f p) g does once
        return fma(factor, power, (factor * power) * growth)
    return fma(factor, growth, factor) * power


@cython.cfunc
def plus_far_tail(base: vec, factor: vec, a: vec) -> vec:
    """base + factor * exp(-a*a/2) * MARGIN, for a factor that is never tiny."""
    growth, power = gaussian_parts(a)
    return fma(fma(factor, growth, factor), power, base)


@cython.cfunc
def less_stepped_dip(ramp: vec, a: vec) -> vec:
    """ramp - a Phi(-a) for float32 on AVX2.

    a Phi(-a) = w (1 + v P(v)) exp(-a*a/2). P also makes up for the rounding of log(2).
    """
    w = a / (a + GELU_POLE)
    square = a * a
    key = fma(square, -0.5 * LOG2_E, STEP_ROUNDER + LOG2_MARGIN)
    r = fma(key - (STEP_ROUNDER + LOG2_MARGIN), 2.0 * LN2, square) + fma(a, a, -square)
    v = w - GELU_CENTRE
    factor = fma(w * v, polynomial(v, GELU_STEPPED_SERIES), w)
    growth = r * polynomial(r, GAUSSIAN_SERIES)
    power = product(stepped_power(OCTAVE, key), -1.0 / MARGIN)
    return fma(factor, power, fma(factor, product(growth, power), ramp))


# Worst in float32: 3.89 ULP at -9.685557, on avx2.
@cython.cfunc
def gelu(x: vec) -> vec:
    """x Phi(x) = max(x, 0) - a Phi(-a), where a = |x|. The second term is the dip."""
    ramp = at_least(x, 0.0)
    if not TABLES:
        a = where(fabs(x) > GELU_LIMIT, 0.0, fabs(x))  # the same dip, without a slow underflow
        if STEPPED:
            return less_stepped_dip(ramp, a)
        # a Phi(-a) = w (1 + P(w - 0.375)) exp(-a*a/2), where w maps every a into [0, 1).
        w = a / (a + 3.5)
        series = polynomial(w - 0.375, GELU_DIP_SERIES)
        # Without an FMA, float64's long series leaves no room for a second rounding here.
        dip = times_gaussian(exact_fma(w, series, w) if DOUBLE else fma(w, series, w), a)
        return fma(dip, -1.0 / MARGIN, ramp)
    y = ramp - piecewise(fabs(x), GELU_PIECES)
    far: mask = fabs(x) > GELU_PIECES_END
    if any_lane(far):
        a = at_most(fabs(x), GELU_LIMIT)
        factor = polynomial(1.0 / padded_square(a), GELU_FAR_SERIES)
        y = where(far, plus_far_tail(ramp, factor, a), y)
    return y


@cython.cfunc
def gelu_left_slope(x: vec) -> vec:
    """gelu'(-a) = Phi(-a) - a phi(a), where a = |x|.

    That is (mills - a / sqrt(2 pi)) exp(-a*a/2), where mills = Phi(-a) exp(a*a/2).
    """
    a = at_most(fabs(x), GELU_LIMIT)
    if not TABLES:
        mills = polynomial(a / (a + 3.5) - 0.25, MILLS_SERIES)
        return product(times_gaussian(fma(a, -NORMAL_PEAK, mills), a), 1.0 / MARGIN)
    slope = piecewise(fabs(x), GELU_SLOPE_PIECES)
    far: mask = fabs(x) > GELU_PIECES_END
    if any_lane(far):
        factor = a * polynomial(1.0 / padded_square(a), GELU_SLOPE_FAR_SERIES)
        slope = where(far, plus_far_tail(-0.0, factor, a), slope)
    return slope


# Worst in float32: 3.92 ULP at -6.3772206, on avx512.
@cython.cfunc
def gelu_backward(grad: vec, x: vec) -> vec:
    left = gelu_left_slope(x)
    return product(grad, where(x > 0.0, 1.0 - left, left))  # the slopes at x and -x add up to 1


@cython.cfunc
def reduce_cubic(x: vec, rounder: vec) -> tuple[vec, vec, vec]:
    """`reduce_by_ln2` of gelu_tanh's argument z = CUBIC x (x*x + KNEE).

    exp would magnify any rounding of z, so z/CUBIC is carried in two parts until it is reduced.
    """
    ratio = fma(x, x, KNEE_HIGH)
    ratio_low = exact_fma(x, x, KNEE_HIGH - ratio) + KNEE_LOW
    high = x * ratio
    low = fma(x, ratio_low, exact_fma(x, ratio, -high))
    key = fma(high, CUBIC_LOG2_E, rounder)
    n = key - rounder
    return CUBIC * (fma(n, -CUBIC_LN2_HIGH, high) + fma(n, -CUBIC_LN2_LOW, low)), n, key


# Worst in float32: 3.55 ULP at -1.8692056, on avx512.
@cython.cfunc
def gelu_tanh(x: vec) -> vec:
    """x (1 + tanh(z/2)) / 2 = x / (1 + exp(-z)), for the z of `reduce_cubic`."""
    if is_moderate(-x, GELU_TANH_MODERATE):
        r, _, key = reduce_cubic(at_most(x, GELU_TANH_SATURATION), -LOWERED_ROUNDER)
        return x / plus_decay(1.0, key, r)
    x = at_least(x, -GELU_TANH_LIMIT)
    r, _, key = reduce_cubic(at_most(x, GELU_TANH_SATURATION), LOG2_MARGIN - LOWERED_ROUNDER)
    return where(x > GELU_TANH_SATURATION, x, over_one_plus_exp(x, key, r))


# Worst in float32: 5.52 ULP at -3.751927, on avx512.
@cython.cfunc
def gelu_tanh_backward(grad: vec, x: vec) -> vec:
    moderate = is_moderate(-x, GELU_TANH_BELOW_CAP)
    x = clip(x, -GELU_TANH_LIMIT, GELU_TANH_SATURATION)
    r, n, key = reduce_cubic(x, -STEP_ROUNDER)
    e, shrink = capped_decay(r, n, key, moderate)
    growth = exact_fma(x, exact_fma(THRICE_CUBIC, x * x, LINEAR), 1.0)
    return product(grad, product(product_slope(e, growth), shrink))
