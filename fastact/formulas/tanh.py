"""tanh, and what it leaves of x."""

import cython

if not cython.compiled:
    from fastact.formulas.coefficients import (
        SATURATION,
        TANH_LIMIT,
        TANH_PIECES,
        TANH_SHRINK_SERIES,
    )
    from fastact.formulas.exp import times_expm1
    from fastact.formulas.lanes import (
        DOUBLE,
        TABLES,
        at_most,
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
    rise = times_expm1(1.0, a + a)
    return with_sign(rise / (rise + 2.0), x)


@cython.cfunc
def tanh_backward(grad: vec, x: vec) -> vec:
    return grad * sigmoid_slope(x + x, 0.25)


@cython.cfunc
def tanh_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * ((1.0 - y) * (1.0 + y))


@cython.cfunc
def tanh_shrink(x: vec) -> vec:
    square = x * x
    near = x * square / polynomial(square, TANH_SHRINK_SERIES)
    # From 1 on, a - tanh(a) is the sum of two positive terms: a - 1 and 2 sigmoid(-2a).
    a = fabs(x)
    s, _, total, _ = odds(-2.0 * at_most(a, SATURATION))
    return where(a < 1.0, near, with_sign(fma(2.0, s / total, a - 1.0), x))


@cython.cfunc
def tanh_shrink_backward(grad: vec, x: vec) -> vec:
    rise = times_expm1(1.0, at_most(fabs(x + x), SATURATION))
    square = rise * rise
    return grad * (square / (fma(4.0, rise, square) + 4.0))
