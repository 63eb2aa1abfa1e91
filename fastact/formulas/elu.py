"""The exponential linear units."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import decay, exponential_backward, times_exp, times_expm1
    from fastact.formulas.prelude import *


# Worst in float32: 1.01 ULP at -0.28457817, on generic.
@cython.cfunc
def elu(x: vec, alpha: vec) -> vec:
    return where(x > 0.0, x, times_expm1(alpha, at_least(x, -SATURATION)))


# Worst in float32: 1.19 ULP at -25.35951, on avx2.
@cython.cfunc
def elu_backward(grad: vec, x: vec, alpha: vec) -> vec:
    left = product(grad, product(alpha, decay(-x)))
    # A large alpha would magnify what a subnormal exp has lost, and 0 makes the left side flat.
    unusual: mask = (fabs(alpha) > 2.0) | (alpha == 0.0)
    if any_lane(unusual):
        left = where(unusual, chain(grad, times_exp(alpha, x)), left)
    return where(x > 0.0, grad, left)


@cython.cfunc
def elu_backward_from_output(grad: vec, y: vec, alpha: vec) -> vec:
    return where(y > 0.0, grad, chain(grad, y + alpha))


# Worst in float32: 1.93 ULP at -0.15258926, on generic.
@cython.cfunc
def selu(x: vec) -> vec:
    return where(x > 0.0, SELU_SCALE * x, elu(x, SELU_DEPTH))


# Worst in float32: 2.40 ULP at -1.9598285, on avx512.
@cython.cfunc
def selu_backward(grad: vec, x: vec) -> vec:
    return product(grad, where(x > 0.0, SELU_SCALE, product(SELU_DEPTH, decay(-x))))


@cython.cfunc
def selu_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * where(y > 0.0, SELU_SCALE, (y + SELU_DEPTH) + SELU_DEPTH_LOW)


@cython.cfunc
def divided(x: vec, divisor: vec) -> vec:
    return x / divisor if any_lane(divisor != 1.0) else x


# Worst in float32: 1.01 ULP at -0.28457817, on generic.
@cython.cfunc
def celu(x: vec, alpha: vec) -> vec:
    z = divided(x, alpha)
    y = alpha * times_expm1(1.0, at_least(z, -SATURATION))
    # With a negative alpha, the left side grows without limit.
    if any_lane(alpha < 0.0):
        y = where(z > 1.7, times_exp(alpha, z) - alpha, y)
    return where(x > 0.0, x, y)


# Worst in float32: 1.19 ULP at -25.35951, on avx2.
@cython.cfunc
def celu_backward(grad: vec, x: vec, alpha: vec) -> vec:
    z = divided(x, alpha)
    left = product(grad, decay(-z))
    if any_lane(alpha < 0.0):
        left = where(alpha < 0.0, exponential_backward(grad, z), left)
    return where(x > 0.0, grad, left)
