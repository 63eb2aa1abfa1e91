"""tanh, and what it leaves of x."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import exp_parts, times_expm1, times_power_of_two
    from fastact.formulas.logistic import sigmoid_slope
    from fastact.formulas.prelude import *


# Worst in float32: 2.61 ULP at 0.062424507, on generic.
@cython.cfunc
def tanh(x: vec) -> vec:
    a = at_most(fabs(x), TANH_LIMIT)
    if TABLES and not DOUBLE:
        return with_sign(piecewise(a, TANH_PIECES), x)
    rise = times_expm1(1.0, a + a)
    return with_sign(rise / (rise + 2.0), x)


# Worst in float32: 3.15 ULP at 44.21872, on avx2.
@cython.cfunc
def tanh_backward(grad: vec, x: vec) -> vec:
    return grad * sigmoid_slope(x + x, 0.25)


@cython.cfunc
def tanh_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * ((1.0 - y) * (1.0 + y))


# Worst in float32: 2.93 ULP at 0.36262867, on generic.
@cython.cfunc
def tanh_shrink(x: vec) -> vec:
    # Below 1, a - tanh(a) is a**3 over a short series. From there on, it is the sum of two
    # positive terms: a - 1 and 2/(exp(2a) + 1). The two share a division.
    a = fabs(x)
    near: mask = a < 1.0
    square = a * a
    p, n = exp_parts(at_most(a + a, SATURATION))
    divisor = where(near, polynomial(square, TANH_SHRINK_SERIES), times_power_of_two(p, n) + 1.0)
    return with_sign(where(near, a * square, 2.0) / divisor + at_least(a - 1.0, 0.0), x)


# Worst in float32: 4.48 ULP at 0.062375993, on avx512.
@cython.cfunc
def tanh_shrink_backward(grad: vec, x: vec) -> vec:
    rise = times_expm1(1.0, at_most(fabs(x + x), SATURATION))
    square = rise * rise
    return grad * (square / (fma(4.0, rise, square) + 4.0))


# Worst in float32: 4.31 ULP at 0.12511572, on avx512.
@cython.cfunc
def softcap(x: vec, cap: vec) -> vec:
    z = x / cap
    return where(fabs(z) < SQUARE_MIN, x, cap * tanh(z))  # a subnormal z has lost digits


# Worst in float32: 4.04 ULP at 33.065407, on avx2.
@cython.cfunc
def softcap_backward(grad: vec, x: vec, cap: vec) -> vec:
    # In the tails, the slope magnifies what rounding took from z.
    z = x / cap
    lost = where(fabs(z) < EXP_LIMIT, exact_fma(-z, cap, x) / cap, 0.0)
    slope = sigmoid_slope(z + z, 0.25)
    return grad * fma(slope * lost, -2.0 * clip(z, -1.0, 1.0), slope)
