"""tanh, and what it leaves of x."""

import cython

if not cython.compiled:
    from fastact.formulas.coefficients import (
        SATURATION,
        TANH_LIMIT,
        TANH_PIECES,
        TANH_SHRINK_SERIES,
    )
    from fastact.formulas.exp import expm1
    from fastact.formulas.lanes import (
        DOUBLE,
        TABLES,
        at_most,
        exact_fma,
        fabs,
        fma,
        piecewise,
        polynomial,
        vec,
        where,
        with_sign,
    )
    from fastact.formulas.logistic import odds, sigmoid_slope


@cython.cfunc
def tanh(x: vec) -> vec:
    a = at_most(fabs(x), TANH_LIMIT)
    if TABLES and not DOUBLE:
        return with_sign(piecewise(a, TANH_PIECES), x)
    rise = expm1(a + a)
    return with_sign(fabs(rise / (rise + 2.0)), x)


@cython.cfunc
def tanh_backward(grad: vec, x: vec) -> vec:
    return grad * sigmoid_slope(x + x, 4.0)


@cython.cfunc
def tanh_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * ((1.0 - y) * (1.0 + y))


@cython.cfunc
def tanh_shrink(x: vec) -> vec:
    a = fabs(x)
    square = a * a
    rest = a * polynomial(square, TANH_SHRINK_SERIES)
    near = fma(rest, square, rest * exact_fma(a, a, -square))
    # From 1 on, a - tanh(a) is the sum of two positive terms: a - 1 and 2 sigmoid(-2a).
    s, p, _ = odds(-2.0 * at_most(a, SATURATION))
    return with_sign(where(a < 1.0, near, fma(2.0, s / (s + p), a - 1.0)), x)


@cython.cfunc
def tanh_shrink_backward(grad: vec, x: vec) -> vec:
    a = at_most(fabs(x), TANH_LIMIT)
    rise = expm1(a + a)
    square = rise * rise
    return grad * (square / (fma(4.0, rise, square) + 4.0))
