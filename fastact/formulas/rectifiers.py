"""Functions made of straight lines and parabolas."""

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *


@cython.cfunc
def step(x: vec, threshold: vec) -> vec:
    return keep_nan(x, where(x > threshold, 1.0, 0.0))


@cython.cfunc
def step_backward(grad: vec, x: vec, threshold: vec) -> vec:
    return keep_nan(x, 0.0)


@cython.cfunc
def identity(x: vec) -> vec:
    return x


@cython.cfunc
def identity_backward(grad: vec, x: vec) -> vec:
    return keep_nan(x, grad)


@cython.cfunc
def linear(x: vec, slope: vec) -> vec:
    return times(slope, x)


@cython.cfunc
def linear_backward(grad: vec, x: vec, slope: vec) -> vec:
    return keep_nan(x, chain(grad, slope))


@cython.cfunc
def threshold(x: vec, limit: vec, value: vec) -> vec:
    return where(x <= limit, value, x)


@cython.cfunc
def threshold_backward(grad: vec, x: vec, limit: vec, value: vec) -> vec:
    return keep_nan(x, where(x > limit, grad, 0.0))


@cython.cfunc
def relu(x: vec) -> vec:
    return threshold(x, 0.0, 0.0)


@cython.cfunc
def relu_backward(grad: vec, x: vec) -> vec:
    return threshold_backward(grad, x, 0.0, 0.0)


@cython.cfunc
def relu_backward_from_output(grad: vec, y: vec) -> vec:
    return relu_backward(grad, y)


@cython.cfunc
def relu_squared(x: vec) -> vec:
    return relu(x) * relu(x)


@cython.cfunc
def relu_squared_backward(grad: vec, x: vec) -> vec:
    return where(x <= 0.0, 0.0, grad * x * 2.0)


@cython.cfunc
def leaky_relu(x: vec, negative_slope: vec) -> vec:
    return where(x > 0.0, x, times(negative_slope, x))


@cython.cfunc
def leaky_relu_backward(grad: vec, x: vec, negative_slope: vec) -> vec:
    return keep_nan(x, where(x > 0.0, grad, chain(grad, negative_slope)))


@cython.cfunc
def leaky_relu_backward_from_output(grad: vec, y: vec, negative_slope: vec) -> vec:
    return leaky_relu_backward(grad, y, negative_slope)


@cython.cfunc
def prelu(x: vec, weight: vec) -> vec:
    return leaky_relu(x, weight)


@cython.cfunc
def hard_tanh(x: vec, min_val: vec, max_val: vec) -> vec:
    return clip(x, min_val, max_val)


@cython.cfunc
def hard_tanh_backward(grad: vec, x: vec, min_val: vec, max_val: vec) -> vec:
    return keep_nan(x, where((x > min_val) & (x < max_val), grad, 0.0))


@cython.cfunc
def relu6(x: vec) -> vec:
    return at_most(relu(x), 6.0)


@cython.cfunc
def relu6_backward(grad: vec, x: vec) -> vec:
    return hard_tanh_backward(grad, x, 0.0, 6.0)


@cython.cfunc
def ramp_position(x: vec, slope: vec, offset: vec) -> tuple[vec, vec, vec]:
    """(x, low corner, high corner) of hard_sigmoid, mirrored if need be so that the ramp rises."""
    mirrored: mask = slope <= 0.0
    if any_lane(mirrored):
        x = where(mirrored, times(where(slope == 0.0, 0.0, -1.0), x), x)
    return x, -offset / fabs(slope), (1.0 - offset) / fabs(slope)


@cython.cfunc
def hard_sigmoid(x: vec, slope: vec, offset: vec) -> vec:
    x, low, high = ramp_position(x, slope, offset)
    ramp = at_most(exact_fma(fabs(slope), x, offset), 1.0)
    return where(x <= low, 0.0, where(x >= high, 1.0, ramp))


@cython.cfunc
def hard_sigmoid_backward(grad: vec, x: vec, slope: vec, offset: vec) -> vec:
    x, low, high = ramp_position(x, slope, offset)
    return hard_tanh_backward(chain(grad, slope), x, low, high)


@cython.cfunc
def hard_swish(x: vec) -> vec:
    x = at_least(x, -3.0)
    # Rounding could pass the minimum by a unit.
    return at_least(x * (at_most(x + 3.0, 6.0) * (1.0 / 6.0)), -0.375)


@cython.cfunc
def hard_swish_backward(grad: vec, x: vec) -> vec:
    return where(x <= -3.0, 0.0, where(x >= 3.0, grad, grad * ((x + 1.5) * (1.0 / 3.0))))


@cython.cfunc
def hard_shrink(x: vec, lambd: vec) -> vec:
    return where(fabs(x) <= lambd, 0.0, x)


@cython.cfunc
def hard_shrink_backward(grad: vec, x: vec, lambd: vec) -> vec:
    return threshold_backward(grad, fabs(x), lambd, 0.0)


@cython.cfunc
def soft_shrink(x: vec, lambd: vec) -> vec:
    return x - clip(x, -lambd, lambd)


@cython.cfunc
def soft_shrink_backward(grad: vec, x: vec, lambd: vec) -> vec:
    return hard_shrink_backward(grad, x, lambd)


@cython.cfunc
def sparse_sigmoid(x: vec) -> vec:
    return clip(fma(x, 0.5, 0.5), 0.0, 1.0)


@cython.cfunc
def sparse_sigmoid_backward(grad: vec, x: vec) -> vec:
    return hard_tanh_backward(grad * 0.5, x, -1.0, 1.0)


@cython.cfunc
def sparse_plus(x: vec) -> vec:
    root = sparse_sigmoid(x)
    return where(x >= 1.0, x, root * root)


@cython.cfunc
def sparse_plus_backward(grad: vec, x: vec) -> vec:
    return chain(grad, sparse_sigmoid(x))
