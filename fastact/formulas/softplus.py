"""softplus and its relatives."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import decay, exp_parts, wide_ldexp
    from fastact.formulas.log import log1p_to_one
    from fastact.formulas.logistic import sigmoid
    from fastact.formulas.prelude import *


@cython.cfunc
def softplus_tail(x: vec) -> vec:
    """What softplus adds to relu: log(1 + exp(-|x|))."""
    a = fabs(x)
    if DOUBLE or not TABLES:
        return log1p_to_one(decay(a))
    tail = piecewise(a, SOFTPLUS_PIECES)
    far: mask = a > SOFTPLUS_PIECES_END
    if any_lane(far):
        tail = where(far, log1p_to_one(decay(a)), tail)
    return tail


# Worst in float32: 2.28 ULP at -0.46493182, on avx2.
@cython.cfunc
def softplus(x: vec, beta: vec) -> vec:
    """log(1 + exp(z)) / beta = max(x, 0) + log(1 + exp(-|z|)) / beta, where z = beta x."""
    z = beta * x
    tail = softplus_tail(z)
    if any_lane(beta != 1.0):
        tail = tail / beta
        # A subnormal tail has lost digits that tail / beta needs. There it is exp(z) = p 2**n,
        # so divide p by beta first, and scale last.
        faint: mask = (z < LOG_SMALLEST) & (beta < 1.0)
        if any_lane(faint):
            p, n = exp_parts(at_least(z, -EXP_WIDE_LIMIT))
            tail = where(faint, wide_ldexp(p / (beta * power_of_two(60.0)), n + 60.0), tail)
    return at_least(x, 0.0) + tail


# Worst in float32: 3.81 ULP at -4.1433077, on avx512.
@cython.cfunc
def softplus_backward(grad: vec, x: vec, beta: vec) -> vec:
    return product(grad, sigmoid(beta * x))


# Worst in float32: 2.28 ULP at 0.46493182, on avx2.
@cython.cfunc
def log_sigmoid(x: vec) -> vec:
    return at_most(x, 0.0) - softplus_tail(x)


# Worst in float32: 3.81 ULP at 4.1433077, on avx512.
@cython.cfunc
def log_sigmoid_backward(grad: vec, x: vec) -> vec:
    return product(grad, sigmoid(-x))
