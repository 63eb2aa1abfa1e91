"""sigmoid, and the functions that multiply x by it or by something like it."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import (
        decay,
        exp_mantissa,
        exp_parts,
        exp_stepped,
        reduce_by_ln2,
        times_exp,
        times_power_of_two,
        usual_rounder,
    )
    from fastact.formulas.prelude import *


@cython.cfunc
def reduced_odds(r: vec, n: vec, key: vec) -> tuple[vec, vec, vec]:
    """(s, p, s + p) with exp(n ln 2 + r) = s/p and s = ldexp(1, n). So sigmoid is s/(s + p).

    One form serves both signs, and p stays near 1 where exp would overflow.
    """
    s = ldexp(1.0, n)
    if TABLES:
        step = lookup(INVERSE_STEPS, key)
        series = polynomial(r, INVERSE_STEP_SERIES)
        return s, fma(step, r * series, step), fma(step, fma(r, series, 1.0), s)
    p = exp_mantissa(-r, key)
    return s, p, s + p


@cython.cfunc
def odds(z: vec) -> tuple[vec, vec, vec, vec]:
    """`reduced_odds` of z, and n."""
    r, n, key = reduce_by_ln2(z, usual_rounder())
    s, p, total = reduced_odds(r, n, key)
    return s, p, total, n


@cython.cfunc
def square_of_sum(s: vec, p: vec) -> vec:
    """(s + p)**2, with a single rounding that matters where s is small."""
    return fma(p, p, s * fma(2.0, p, s))


@cython.cfunc
def product_slope(s: vec, p: vec, n: vec, growth: vec) -> vec:
    """The derivative of x sigmoid(z), from the odds of z and growth = 1 + x dz/dx."""
    return ldexp(exact_fma(p, growth, s) / square_of_sum(s, p), n)


@cython.cfunc
def over_one_plus_exp(a: vec, key: vec, r: vec) -> vec:
    """a / (1 + 2**n exp(r)), for key = STEP_ROUNDER - LOG2_MARGIN + n. A huge `a` overflows."""
    return a / (exp_stepped(key, r) + 1.0 / MARGIN) * (1.0 / MARGIN)


@cython.cfunc
def times_sigmoid(a: vec, z: vec) -> vec:
    """Scaling comes last, since a division with a subnormal result is slow."""
    if TABLES:
        _, _, total, n = odds(z)
        return ldexp(a / total, n)
    r, n, key = reduce_by_ln2(-z, STEP_ROUNDER - LOG2_MARGIN)
    return over_one_plus_exp(a, key, r)


# Worst in float32: 3.08 ULP at -6.282353, on avx512.
@cython.cfunc
def sigmoid(x: vec) -> vec:
    if not TABLES or any_lane(x < LOG_SMALLEST):
        return times_sigmoid(1.0, clip(x, -EXP_LIMIT, SATURATION))
    s, _, total, _ = odds(at_most(x, SATURATION))
    return s / total


@cython.cfunc
def sigmoid_slope(x: vec, divisor: vec) -> vec:
    """sigmoid'(x) / divisor, where that is a power of two."""
    e = decay(-fabs(x))
    return e / fma(e, fma(e, divisor, divisor + divisor), divisor)


# Worst in float32: 3.03 ULP at 3.4053154, on avx512.
@cython.cfunc
def sigmoid_backward(grad: vec, x: vec) -> vec:
    return grad * sigmoid_slope(x, 1.0)


@cython.cfunc
def sigmoid_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * (y * (1.0 - y))


# Worst in float32: 3.14 ULP at -66.588066, on avx512.
@cython.cfunc
def silu(x: vec) -> vec:
    x = at_least(x, -EXP_LIMIT)
    y = times_sigmoid(x, at_most(x, SATURATION))
    return y if TABLES else where(x > SATURATION, x, y)


# Worst in float32: 3.94 ULP at -5.6992264, on avx2.
@cython.cfunc
def silu_backward(grad: vec, x: vec) -> vec:
    x = clip(x, -EXP_LIMIT, SATURATION)
    if TABLES:
        s, p, _, n = odds(x)
        return grad * product_slope(s, p, n, 1.0 + x)
    r, n, key = reduce_by_ln2(-fabs(x), STEP_ROUNDER + LOG2_MARGIN)
    lifted = exp_stepped(key, r)
    e = lifted * (1.0 / MARGIN)
    rise = where(x < 0.0, lifted * ((1.0 + x) + e), fma(lifted, 1.0 + x, MARGIN))
    return grad * (rise / fma(e, e + 2.0, 1.0) * (1.0 / MARGIN))


# Worst in float32: 3.15 ULP at -16.68141, on avx512.
@cython.cfunc
def swish(x: vec, beta: vec) -> vec:
    z = times(beta, x)
    p, n = exp_parts(-at_most(z, SATURATION))
    y = x / (1.0 + times_power_of_two(p, n))
    # With a tiny beta, a huge x still counts where sigmoid alone has long underflowed.
    faint: mask = z < LOG_SMALLEST
    if any_lane(faint):
        y = where(faint, times_exp(clip(x, -LARGEST, LARGEST), z), y)
    return y


# Worst in float32: 3.94 ULP at -5.6992264, on avx2.
@cython.cfunc
def swish_backward(grad: vec, x: vec, beta: vec) -> vec:
    return silu_backward(grad, times(beta, x))


@cython.cfunc
def mish_divisor(s: vec, p: vec) -> vec:
    """s / tanh(softplus(x)). With e = exp(x), that tanh is 1/(1/e + 1 - 1/(e + 2))."""
    return fma(s, 1.0 - p / fma(2.0, p, s), p)


# Worst in float32: 3.15 ULP at -15.966577, on avx512.
@cython.cfunc
def mish(x: vec) -> vec:
    x = at_least(x, -EXP_LIMIT)
    s, p, _, n = odds(at_most(x, SATURATION))
    return ldexp(x / mish_divisor(s, p), n)


# Worst in float32: 3.36 ULP at -0.39408484, on generic.
@cython.cfunc
def mish_backward(grad: vec, x: vec) -> vec:
    x = clip(x, -EXP_LIMIT, SATURATION)
    s, p, _, n = odds(x)
    # The slope is tanh(softplus(x)) (1 + x b/(a + b)), with a = e (e**2 + 4e + 2), b = 4 (1 + e).
    a = s * fma(s, fma(4.0, p, s), 2.0 * p * p)
    b = 4.0 * p * p * (s + p)
    # Always divide the smaller part, whose error then matters little.
    left: mask = x < 0.0
    growth = fma(x, where(left, -a, b) / (a + b), where(left, 1.0 + x, 1.0))
    return grad * ldexp(growth / mish_divisor(s, p), n)
