"""tanh, tanh_shrink = x - tanh(x), and softcap = cap tanh(x / cap)."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import plus_decay, times_expm1
    from fastact.formulas.logistic import sigmoid_slope
    from fastact.formulas.prelude import *


@cython.cfunc
def over_tanh(t: vec) -> vec:
    """t / tanh(t), near 0."""
    return fma(t * t, polynomial(t * t, OVER_TANH_SERIES), 1.0)


# Worst in float32: 2.78 ULP at 0.5207184, on generic.
@cython.cfunc
def tanh(x: vec) -> vec:
    """By the addition formula, from a point c near |x| whose tanh, T, is known.

    With t = |x| - c and q = t / tanh(t),

        tanh(c + t) = (T + tanh(t)) / (1 + T tanh(t)) = (T q + t) / (T t + q)
    """
    if TABLES and not DOUBLE:
        a = at_most(fabs(x), TANH_LIMIT)
        key = fma(a, TANH_RATE, ROUNDER)
        t = a - lookup(TANH_CENTRES, key)
        known = lookup(TANH_STEPS, key)
        return with_sign(fma(known, over_tanh(t), t) / fma(known, t, over_tanh(t)), x)
    # Without a table, exp(2c) = 2**n. Then T = h / (h + 1) for h = (2**n - 1) / 2, and the
    # quotient becomes (h (q + t) + t) / (h (q + t) + q).
    a = at_most(fabs(x), SATURATION)
    n = fma(a, 2.0 * LOG2_E, ROUNDER) - ROUNDER
    t = fma(n, -0.5 * LN2, a)
    h = power_of_two(n - 1.0) - 0.5
    both = over_tanh(t) + t
    return with_sign(fma(h, both, t) / fma(h, both, over_tanh(t)), x)


# Worst in float32: 3.11 ULP at 2.4194593, on avx512.
@cython.cfunc
def tanh_backward(grad: vec, x: vec) -> vec:
    """1 - tanh(x)**2 = 4 sigmoid'(2x), which does not cancel in the tails."""
    return product(grad, sigmoid_slope(x + x, 0.25))


@cython.cfunc
def tanh_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * ((1.0 - y) * (1.0 + y))


# Worst in float32: 3.18 ULP at 1.0099051, on avx512.
@cython.cfunc
def tanh_shrink(x: vec) -> vec:
    # Below 1, a - tanh(a) is a**3 over a short series. From there on, it is the sum of two
    # positive terms: a - 1 and 2/(exp(2a) + 1). The two share a division.
    a = fabs(x)
    near: mask = a < 1.0
    square = a * a
    z = at_least(-2.0 * a, -SATURATION)
    key = fma(z, LOG2_E, -LOWERED_ROUNDER)
    # One part of ln 2 will do: its error grows as a, in a term that falls as exp(-2a).
    r = fma(key + LOWERED_ROUNDER, -LN2, z)
    divisor = where(near, polynomial(square, TANH_SHRINK_SERIES), plus_decay(1.0, key, r))
    return with_sign(where(near, a * square, 2.0) / divisor + at_least(a - 1.0, 0.0), x)


# Worst in float32: 4.48 ULP at 0.062375993, on avx512.
@cython.cfunc
def tanh_shrink_backward(grad: vec, x: vec) -> vec:
    """The slope is tanh(x)**2 = (rise / (rise + 2))**2, where rise = exp(2|x|) - 1."""
    rise = times_expm1(1.0, at_most(fabs(x + x), SATURATION))
    square = rise * rise
    return grad * (square / (fma(4.0, rise, square) + 4.0))


# Worst in float32: 3.58 ULP at 0.121077605, on avx512.
@cython.cfunc
def softcap(x: vec, cap: vec) -> vec:
    z = x / cap
    return where(fabs(z) < SQUARE_MIN, x, cap * tanh(z))  # a subnormal z has lost digits


# Worst in float32: 3.54 ULP at 1.5530385, on avx512.
@cython.cfunc
def softcap_backward(grad: vec, x: vec, cap: vec) -> vec:
    """tanh'(x / cap), where x / cap = z + lost and z is the rounded quotient.

    tanh'(z + lost) = tanh'(z) (1 - 2 tanh(z) lost), to first order. The correction is a few ULP,
    so clip(z, -1, 1) is close enough to tanh(z) in it.
    """
    z = x / cap
    lost = where(fabs(z) < EXP_LIMIT, exact_fma(-z, cap, x) * at_most(1.0 / cap, LARGEST), 0.0)
    slope = sigmoid_slope(z + z, 0.25)
    return grad * fma(slope * lost, -2.0 * clip(z, -1.0, 1.0), slope)
