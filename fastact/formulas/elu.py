"""The exponential linear units."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain, clip
    from fastact.formulas.coefficients import SATURATION, SELU_DEPTH, SELU_DEPTH_LOW, SELU_SCALE
    from fastact.formulas.exp import decay, expm1, exponential_backward, times_exp
    from fastact.formulas.lanes import any_lane, at_least, fabs, mask, vec, where


@cython.cfunc
def elu(x: vec, alpha: vec) -> vec:
    return where(x > 0.0, x, alpha * expm1(at_least(x, -SATURATION)))


@cython.cfunc
def elu_backward(grad: vec, x: vec, alpha: vec) -> vec:
    slope = alpha * decay(fabs(x))
    # A large alpha would magnify what a subnormal exp has lost.
    large: mask = fabs(alpha) > 2.0
    if any_lane(large):
        slope = where(large, times_exp(alpha, x), slope)
    return where(x > 0.0, grad, chain(grad, slope))


@cython.cfunc
def elu_backward_from_output(grad: vec, y: vec, alpha: vec) -> vec:
    return where(y > 0.0, grad, chain(grad, y + alpha))


@cython.cfunc
def selu(x: vec) -> vec:
    return where(x > 0.0, SELU_SCALE * x, elu(x, SELU_DEPTH))


@cython.cfunc
def selu_backward(grad: vec, x: vec) -> vec:
    return grad * where(x > 0.0, SELU_SCALE, SELU_DEPTH * decay(fabs(x)))


@cython.cfunc
def selu_backward_from_output(grad: vec, y: vec) -> vec:
    return grad * where(y > 0.0, SELU_SCALE, (y + SELU_DEPTH) + SELU_DEPTH_LOW)


@cython.cfunc
def celu(x: vec, alpha: vec) -> vec:
    z = x / alpha
    y = alpha * expm1(clip(z, -SATURATION, SATURATION))
    # With a negative alpha, the left side grows without limit.
    if any_lane(alpha < 0.0):
        y = where(z > SATURATION, times_exp(alpha, z), y)
    return where(x > 0.0, x, y)


@cython.cfunc
def celu_backward(grad: vec, x: vec, alpha: vec) -> vec:
    return where(x > 0.0, grad, exponential_backward(grad, x / alpha))
