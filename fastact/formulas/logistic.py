"""sigmoid, and the functions that multiply x by it or by something like it."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import *
    from fastact.formulas.prelude import *


@cython.cfunc
def over_one_plus_exp(a: vec, key: vec, r: vec) -> vec:
    """a / (1 + exp(-z)), for z reduced with LOG2_MARGIN - LOWERED_ROUNDER.

    Scaling comes last, since a division with a subnormal result is slow. A huge `a` overflows.
    """
    return product(a / plus_decay(1.0 / MARGIN, key, r), 1.0 / MARGIN)


@cython.cfunc
def times_sigmoid(a: vec, z: vec, moderate: bool) -> vec:
    if moderate:
        r, _, key = reduce_by_ln2(z, -LOWERED_ROUNDER)
        return a / plus_decay(1.0, key, r)
    r, _, key = reduce_by_ln2(at_most(z, SATURATION), LOG2_MARGIN - LOWERED_ROUNDER)
    return over_one_plus_exp(a, key, r)


# Worst in float32: 3.81 ULP at -4.1433077, on avx512.
@cython.cfunc
def sigmoid(x: vec) -> vec:
    if is_moderate(fabs(x), MODERATE):
        return times_sigmoid(1.0, x, True)
    return times_sigmoid(1.0, at_least(x, -EXP_LIMIT), False)


@cython.cfunc
def sigmoid_slope(x: vec, divisor: vec) -> vec:
    """sigmoid'(x) = e / (1 + e)**2 with e = exp(-|x|), over a `divisor` that is a power of two."""
    e = lifted_decay(fabs(x))
    low = divisor * (1.0 / MARGIN)
    return product(e / fma(e, fma(e, low * (1.0 / MARGIN), low + low), divisor), 1.0 / MARGIN)


# Worst in float32: 3.11 ULP at 4.8389187, on avx512.
@cython.cfunc
def sigmoid_backward(grad: vec, x: vec) -> vec:
    return product(grad, sigmoid_slope(x, 1.0))


@cython.cfunc
def sigmoid_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * (y * (1.0 - y))


# Worst in float32: 3.61 ULP at -32.60446, on avx512.
@cython.cfunc
def silu(x: vec) -> vec:
    if is_moderate(fabs(x), MODERATE):
        return times_sigmoid(x, x, True)
    x = at_least(x, -EXP_LIMIT)
    return where(x > SATURATION, x, times_sigmoid(x, x, False))


@cython.cfunc
def odds_against(x: vec) -> tuple[vec, vec, vec]:
    """x, clipped to where it matters, and its `capped_decay`."""
    moderate = is_moderate(fabs(x), BELOW_CAP)
    if not moderate:
        x = clip(x, -EXP_LIMIT, SATURATION)
    r, n, key = reduce_by_ln2(x, -STEP_ROUNDER)
    e, shrink = capped_decay(r, n, key, moderate)
    return x, e, shrink


@cython.cfunc
def product_slope(e: vec, growth: vec) -> vec:
    """The derivative of x sigmoid(z), from e = exp(-z) and growth = 1 + x dz/dx.

    1 / (1 + e) + x dz/dx e / (1 + e)**2 = (1 + e growth) / (1 + e)**2
    """
    return exact_fma(e, growth, 1.0) / fma(e, e, fma(2.0, e, 1.0))


# Worst in float32: 4.26 ULP at -6.6007056, on generic.
@cython.cfunc
def silu_backward(grad: vec, x: vec) -> vec:
    x, e, shrink = odds_against(x)
    return product(grad, product(product_slope(e, 1.0 + x), shrink))


# Worst in float32: 3.61 ULP at -32.60446, on avx512.
@cython.cfunc
def swish(x: vec, beta: vec) -> vec:
    z = times(beta, x)
    y = times_sigmoid(x, at_most(z, SATURATION), True)
    # Far below 0, y = x exp(z). With a tiny beta, x is huge, so y may be normal when exp(z) is not.
    faint: mask = z < -MODERATE
    if any_lane(faint):
        y = where(faint, times_exp(clip(x, -LARGEST, LARGEST), z), y)
    return y


# Worst in float32: 4.26 ULP at -6.6007056, on generic.
@cython.cfunc
def swish_backward(grad: vec, x: vec, beta: vec) -> vec:
    return silu_backward(grad, times(beta, x))


@cython.cfunc
def mish_divisor(e: vec) -> vec:
    """1 / tanh(softplus(x)), from e = exp(-x).

    tanh(log(1 + 1/e)) = (2e + 1) / (2e*e + 2e + 1), whose reciprocal is e + 1 - e / (2e + 1).
    """
    return e + (1.0 - e / fma(2.0, e, 1.0))


# Worst in float32: 3.19 ULP at -4.2170973, on avx512.
@cython.cfunc
def mish(x: vec) -> vec:
    _, e, shrink = odds_against(x)
    return product(at_least(x, -EXP_LIMIT) / mish_divisor(e), shrink)


# Worst in float32: 3.41 ULP at -4.867908, on avx512.
@cython.cfunc
def mish_backward(grad: vec, x: vec) -> vec:
    """With T = tanh(softplus(x)), the slope is T + x (1 - T*T) sigmoid(x) = T growth, where

        growth = 1 + x b / (a + b) = (1 + x) - x a / (a + b)
        a = 2e*e + 4e + 1,  b = 4e*e (e + 1),  e = exp(-x)

    The first form serves x >= 0 and the second x < 0, so that the quotient, and with it its
    rounding error, tends to 0 in both tails.
    """
    x, e, shrink = odds_against(x)
    a = fma(e, fma(2.0, e, 4.0), 1.0)
    b = e * e * fma(4.0, e, 4.0)
    left: mask = x < 0.0
    growth = fma(x, where(left, -a, b) / (a + b), where(left, 1.0 + x, 1.0))
    return product(grad, product(growth / mish_divisor(e), shrink))
