"""Smooth functions that need only a division or a square root."""

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *


@cython.cfunc
def softsign(x: vec) -> vec:
    x = clip(x, -SQUARE_MAX, SQUARE_MAX)
    return x / (1.0 + fabs(x))


@cython.cfunc
def softsign_backward(grad: vec, x: vec) -> vec:
    root = 1.0 / (1.0 + fabs(x))
    return grad * (root * root)


@cython.cfunc
def scaled_hypotenuse(a: vec, b: vec) -> tuple[vec, vec, vec]:
    """(k sqrt(a*a + b), k, 1/k), where the power of two k keeps the squares in range."""
    size = at_least(a, sqrt(b))
    large: mask = size > SQUARE_MAX
    small: mask = size < SQUARE_MIN
    k = where(large, SQUARE_SHRINK, where(small, SQUARE_GROW, 1.0))
    inverse = where(large, 1.0 / SQUARE_SHRINK, where(small, 1.0 / SQUARE_GROW, 1.0))
    return sqrt(fma(a * k, a * k, b * k * k)), k, inverse


@cython.cfunc
def squareplus(x: vec, b: vec) -> vec:
    """(x + h) / 2, where h = sqrt(x*x + b).

    That sum cancels for x < 0. But (h - |x|) (h + |x|) = b, so there y = b / (4 squareplus(|x|)).
    """
    hypotenuse, k, inverse = scaled_hypotenuse(fabs(x), b)
    right = fma(fabs(x), k, hypotenuse) * (0.5 * inverse)
    return where(x < 0.0, b / right * 0.25, right)


@cython.cfunc
def squareplus_backward(grad: vec, x: vec, b: vec) -> vec:
    """The slope at -a is (h - a) / 2h = b / (2h (h + a)), and that at a is 1 minus this."""
    a = fabs(x)
    hypotenuse, k, _ = scaled_hypotenuse(a, b)
    # The divisor is scaled by k*k, so b must be too. If k < 1, b k*k could underflow, so the
    # second k is applied after the division.
    left = b * k * at_least(k, 1.0) / (fma(a, k, hypotenuse) * hypotenuse) * (0.5 * at_most(k, 1.0))
    return chain(grad, where(x == 0.0, 0.5, where(x < 0.0, left, 1.0 - left)))
