"""sigmoid, and the functions that multiply x by it or by something like it."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import clip, times
    from fastact.formulas.coefficients import (
        EXP_LAST_STEP,
        EXP_LIMIT,
        EXP_WIDE_LIMIT,
        LARGEST,
        LDEXP_REACH,
        SATURATION,
    )
    from fastact.formulas.exp import exp_parts, exp_parts_of_sum, wide_ldexp
    from fastact.formulas.lanes import TABLES, at_least, at_most, fabs, fma, ldexp, mask, vec, where


@cython.cfunc
def opposite_power(n: vec) -> vec:
    """m with floor(m) = -floor(n)."""
    return EXP_LAST_STEP - n if TABLES else -n


@cython.cfunc
def odds(z: vec) -> tuple[vec, vec, vec]:
    """(s, p, n) with exp(z) = s/p and s = ldexp(1, n), so that sigmoid(z) = s/(s + p).

    One form serves both signs of z, and p stays near 1 where exp(-z) would overflow.
    """
    p, n = exp_parts(-z)
    return ldexp(1.0, opposite_power(n)), p, opposite_power(n)


@cython.cfunc
def odds_of_sum(high: vec, low: vec) -> tuple[vec, vec, vec]:
    p, n = exp_parts_of_sum(-high, -low)
    return ldexp(1.0, opposite_power(n)), p, opposite_power(n)


@cython.cfunc
def square_of_sum(s: vec, p: vec) -> vec:
    """(s + p)**2, with a single rounding that matters where s is small."""
    return fma(p, p, s * fma(2.0, p, s))


@cython.cfunc
def product_slope(s: vec, p: vec, n: vec, growth: vec) -> vec:
    """The derivative of x sigmoid(z), from the odds of z and growth = 1 + x dz/dx."""
    return ldexp(fma(p, growth, s) / square_of_sum(s, p), n)


@cython.cfunc
def sigmoid(x: vec) -> vec:
    s, p, _ = odds(clip(x, -EXP_LIMIT, SATURATION))
    return s / (s + p)


@cython.cfunc
def sigmoid_slope(x: vec, factor: vec) -> vec:
    """factor * sigmoid'(x)."""
    s, p, n = odds(-at_most(fabs(x), EXP_LIMIT))
    return ldexp(factor * p / square_of_sum(s, p), n)


@cython.cfunc
def sigmoid_backward(grad: vec, x: vec) -> vec:
    return grad * sigmoid_slope(x, 1.0)


@cython.cfunc
def sigmoid_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * (y * (1.0 - y))


@cython.cfunc
def silu(x: vec) -> vec:
    x = at_least(x, -EXP_LIMIT)
    s, p, n = odds(at_most(x, SATURATION))
    return ldexp(x / (s + p), n)


@cython.cfunc
def silu_backward(grad: vec, x: vec) -> vec:
    x = clip(x, -EXP_LIMIT, SATURATION)
    s, p, n = odds(x)
    return grad * product_slope(s, p, n, 1.0 + x)


@cython.cfunc
def swish(x: vec, beta: vec) -> vec:
    # With a tiny beta, a huge x still counts where sigmoid alone has long underflowed.
    z = clip(times(beta, x), -EXP_WIDE_LIMIT, SATURATION)
    p, n = exp_parts(-z)
    n = opposite_power(n)
    s = ldexp(1.0, n if TABLES else at_least(n, -LDEXP_REACH))
    x = where(z == -EXP_WIDE_LIMIT, 0.0, x)
    if TABLES:
        return ldexp(x / (s + p), n)
    # Here p may be below 1, and x/p could overflow.
    lift = where(fabs(x) > 0.5 * LARGEST, 1.0, 0.0)
    return wide_ldexp(x / ((s + p) * (1.0 + lift)), n + lift)


@cython.cfunc
def swish_backward(grad: vec, x: vec, beta: vec) -> vec:
    return silu_backward(grad, times(beta, x))


@cython.cfunc
def mish_divisor(s: vec, p: vec) -> vec:
    """s / tanh(softplus(x)). With e = exp(x), that tanh is 1/(1/e + 1 - 1/(e + 2))."""
    return fma(s, 1.0 - p / fma(2.0, p, s), p)


@cython.cfunc
def mish(x: vec) -> vec:
    x = at_least(x, -EXP_LIMIT)
    s, p, n = odds(at_most(x, SATURATION))
    return ldexp(x / mish_divisor(s, p), n)


@cython.cfunc
def mish_backward(grad: vec, x: vec) -> vec:
    x = clip(x, -EXP_LIMIT, SATURATION)
    s, p, n = odds(x)
    # The slope is tanh(softplus(x)) (1 + x b/(a + b)), with a = e (e**2 + 4e + 2), b = 4 (1 + e).
    a = s * fma(s, fma(4.0, p, s), 2.0 * p * p)
    b = 4.0 * p * p * (s + p)
    # Always divide the smaller part, whose error then matters little.
    left: mask = x < 0.0
    growth = fma(x, where(left, -a, b) / (a + b), where(left, 1.0 + x, 1.0))
    return grad * ldexp(growth / mish_divisor(s, p), n)
