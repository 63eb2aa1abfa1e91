"""Careful NumPy: the fewest passes, each into a buffer that exists already.

A forward function writes y, and may use t on the way. t is y itself, unless x is. A slope function
writes f'(x) to d, and may use another buffer t. `clip` is faster than `maximum` with a scalar.
"""

from collections.abc import Callable, Iterator
from functools import partial
from math import inf, pi, sqrt

import numpy as np
from numpy import add, divide, exp, log1p, maximum, multiply, negative, subtract, tanh
from numpy.typing import NDArray

from case import BETA, CAP, ROWWISE, SLOPE, Case
from contestants.adapters import in_memory_order, staged
from operands import Operands, empty
from timing import Call

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805
LINEAR, CUBIC = sqrt(2 / pi), sqrt(2 / pi) * 0.044715


def one_plus_exp(x: NDArray, factor: float, t: NDArray) -> NDArray:
    return add(exp(multiply(x, factor, t), t), 1, t)


def sigmoid(x: NDArray, y: NDArray, t: NDArray) -> NDArray:
    return divide(1, one_plus_exp(x, -1, t), y)


def elu(x: NDArray, y: NDArray, t: NDArray) -> NDArray:
    return maximum(x, subtract(exp(x.clip(-inf, 0, t), t), 1, t), out=y)


def selu(x: NDArray, y: NDArray, t: NDArray) -> NDArray:
    exp(x.clip(-inf, 0, t), t)
    t -= 1
    t *= SELU_ALPHA
    t += x.clip(0, inf)
    return multiply(t, SELU_SCALE, y)


def gelu_tanh_gate(x: NDArray, t: NDArray) -> NDArray:
    """(1 + tanh(...)) / 2"""
    multiply(x, x, t)
    t *= CUBIC
    t += LINEAR
    t *= x
    tanh(t, t)
    t += 1
    t *= 0.5
    return t


def shifted(x: NDArray, y: NDArray, axis: int) -> NDArray:
    return subtract(x, x.max(axis, keepdims=True), y)


def softmax(x: NDArray, y: NDArray, t: NDArray, axis: int) -> NDArray:
    exp(shifted(x, y, axis), y)
    y *= 1 / y.sum(axis, keepdims=True)
    return y


def log_softmax(x: NDArray, y: NDArray, t: NDArray, axis: int) -> NDArray:
    """This one needs a t that is not y."""
    shifted(x, y, axis)
    return subtract(y, np.log(exp(y, t).sum(axis, keepdims=True)), y)


def logsumexp(x: NDArray, y: NDArray, t: NDArray, axis: int) -> NDArray:
    top = x.max(axis, keepdims=True)
    return add(np.log(exp(subtract(x, top, t), t).sum(axis)), top.squeeze(axis), y)


def weighted_logsumexp(x: NDArray, b: NDArray, y: NDArray, t: NDArray, axis: int) -> NDArray:
    top = x.max(axis, keepdims=True)
    return add(np.log(np.vecdot(exp(subtract(x, top, t), t), b, axis=axis)), top.squeeze(axis), y)


def softmax_entropy(x: NDArray, y: NDArray, t: NDArray, axis: int) -> NDArray:
    below = x - x.max(axis, keepdims=True)
    total = exp(below, t).sum(axis)
    return subtract(np.log(total), np.vecdot(t, below, axis=axis) / total, y)


def logdiffexp_calls(a: NDArray, b: NDArray, y: NDArray) -> Iterator[Call]:
    """Each recipe loses its digits at one end, but either may be the faster."""
    yield Call(lambda: add(np.log(negative(np.expm1(subtract(b, a, y), y), y), y), a, y))
    yield Call(lambda: add(log1p(negative(exp(subtract(b, a, y), y), y), y), a, y))


FORWARD: dict[str, Callable] = {
    "step": lambda x, y, t: np.greater(x, 0, y),
    "identity": lambda x, y, t: np.positive(x, y),
    "linear": lambda x, y, t: multiply(x, SLOPE, y),
    "relu": lambda x, y, t: x.clip(0, inf, y),
    "relu6": lambda x, y, t: x.clip(0, 6, y),
    "leaky_relu": lambda x, y, t: maximum(x, multiply(x, 0.01, t), out=y),
    "hard_tanh": lambda x, y, t: x.clip(-1, 1, y),
    "hard_sigmoid": lambda x, y, t: add(multiply(x, 1 / 6, t), 0.5, t).clip(0, 1, y),
    "soft_shrink": lambda x, y, t: subtract(x, x.clip(-0.5, 0.5, t), y),
    "softsign": lambda x, y, t: divide(x, add(np.abs(x, t), 1, t), y),
    "exponential": lambda x, y, t: exp(x, y),
    "elu": elu,
    "selu": selu,
    "celu": elu,
    "sigmoid": sigmoid,
    "tanh": lambda x, y, t: tanh(x, y),
    "tanh_shrink": lambda x, y, t: subtract(x, tanh(x, t), y),
    "silu": lambda x, y, t: divide(x, one_plus_exp(x, -1, t), y),
    "swish": lambda x, y, t: divide(x, one_plus_exp(x, -BETA, t), y),
    "mish": lambda x, y, t: multiply(x, tanh(log1p(exp(x, t), t), t), y),
    "gelu_tanh": lambda x, y, t: multiply(x, gelu_tanh_gate(x, t), y),
    "softplus": lambda x, y, t: log1p(exp(x, t), y),
    "log_sigmoid": lambda x, y, t: negative(log1p(exp(negative(x, t), t), t), y),
    "softcap": lambda x, y, t: multiply(tanh(multiply(x, 1 / CAP, t), t), CAP, y),
    "logit": lambda x, y, t: np.log(divide(x, subtract(1, x, t), t), y),
    "log1mexp": lambda x, y, t: np.log(negative(np.expm1(negative(x, t), t), t), y),
    "softplus_inverse": lambda x, y, t: np.log(np.expm1(x, t), y),
    "softmax": softmax,
    "log_softmax": log_softmax,
    "softmin": lambda x, y, t, axis: softmax(negative(x, y), y, t, axis),
    "logsumexp": logsumexp,
    "softmax_entropy": softmax_entropy,
}


def swish_slope(beta: float, x: NDArray, d: NDArray, t: NDArray) -> NDArray:
    divide(1, one_plus_exp(x, -beta, t), t)
    subtract(1, t, d)
    d *= x
    if beta != 1:
        d *= beta
    d += 1
    d *= t
    return d


def gelu_tanh_slope(x: NDArray, d: NDArray, t: NDArray) -> NDArray:
    gate = gelu_tanh_gate(x, t)
    multiply(x, x, d)
    d *= 6 * CUBIC
    d += 2 * LINEAR
    d *= x
    d *= gate
    subtract(1, gate, t)
    d -= 1
    d *= t
    d += 1
    return d


def mish_slope(x: NDArray, d: NDArray, t: NDArray) -> NDArray:
    log1p(exp(x, t), t)
    exp(subtract(x, t, d), d)  # sigmoid(x)
    d *= x
    tanh(t, t)
    d *= 1 - t * t
    d += t
    return d


SLOPES: dict[str, Callable] = {
    "relu": lambda x, d, t: x > 0,
    "exponential": lambda x, d, t: exp(x, d),
    "elu": lambda x, d, t: exp(x.clip(-inf, 0, d), d),
    "celu": lambda x, d, t: exp(x.clip(-inf, 0, d), d),
    "sigmoid": lambda x, d, t: multiply(sigmoid(x, t, t), subtract(1, t, d), d),
    "tanh": lambda x, d, t: subtract(1, multiply(tanh(x, d), d, d), d),
    "tanh_shrink": lambda x, d, t: multiply(tanh(x, d), d, d),
    "silu": partial(swish_slope, 1),
    "swish": partial(swish_slope, BETA),
    "mish": mish_slope,
    "gelu_tanh": gelu_tanh_slope,
    "softplus": lambda x, d, t: sigmoid(x, d, d),
    "log_sigmoid": lambda x, d, t: divide(1, add(exp(x, d), 1, d), d),
    "softcap": lambda x, d, t: SLOPES["tanh"](multiply(x, 1 / CAP, d), d, t),
    "logit": lambda x, d, t: divide(1, multiply(x, subtract(1, x, d), d), d),
    "log1mexp": lambda x, d, t: divide(1, np.expm1(x, d), d),
    "softplus_inverse": lambda x, d, t: divide(-1, np.expm1(negative(x, d), d), d),
}


def softmax_backward(grad: NDArray, x: NDArray, d: NDArray, t: NDArray, axis: int) -> NDArray:
    softmax(x, t, t, axis)
    subtract(grad, np.vecdot(grad, t, axis=axis, keepdims=True), d)
    return multiply(d, t, d)


def log_softmax_backward(grad: NDArray, x: NDArray, d: NDArray, t: NDArray, axis: int) -> NDArray:
    exp(shifted(x, d, axis), d)
    d *= grad.sum(axis, keepdims=True) / d.sum(axis, keepdims=True)
    return subtract(grad, d, d)


ROW_BACKWARD = {"softmax": softmax_backward, "log_softmax": log_softmax_backward}


def _forward(form: Callable, case: Case, data: Operands, spare: NDArray) -> Callable[[], NDArray]:
    x, y = data.x, data.out
    last = [case.axis] if case.function in ROWWISE else []
    z = y if y.shape == x.shape else spare  # x, after what fastact fuses into its kernel
    if case.bias:
        return lambda: form(add(x, data.bias, z), y, spare, *last)
    if data.keep is not None:
        mask = data.additive_mask
        if case.scale == 1:
            return lambda: form(add(x, mask, z), y, spare, *last)
        return lambda: form(add(multiply(x, case.scale, z), mask, z), y, spare, *last)
    if case.scale != 1:
        return lambda: form(multiply(x, case.scale, z), y, spare, *last)
    needs_spare = y is x or y.shape != x.shape or form is log_softmax
    if case.out == "no out":
        return lambda: form(x, new := np.empty_like(y), spare if needs_spare else new, *last)
    return partial(form, x, y, spare if needs_spare else y, *last)


def calls_from(
    forward: dict, slopes: dict, row_backward: dict, case: Case, data: Operands
) -> Iterator[Call]:
    if data.x.itemsize == 2 or case.weighted:  # NumPy converts 16-bit types one by one.
        return
    grad, x, d, spare = data.grad, data.x, data.out, empty(case.shape, case.dtype)
    if case.direction == "forward" and (form := forward.get(case.function)):
        yield Call(_forward(form, case, data, spare))
    if case.direction == "backward" and not (case.bias or case.mask or case.scale != 1):
        if slope := slopes.get(case.function):
            yield Call(lambda: multiply(slope(x, d, spare), grad, d))
        if backward := row_backward.get(case.function):
            yield Call(partial(backward, np.broadcast_to(grad, x.shape), x, d, spare, case.axis))


@in_memory_order
@staged
def calls(case: Case, data: Operands) -> Iterator[Call]:
    x, y, t = data.x, data.out, empty(case.shape, case.dtype)
    if case.name == "logaddexp":
        yield Call(partial(np.logaddexp, x, data.second, y))
    if case.name == "logdiffexp" and x.itemsize > 2:
        yield from logdiffexp_calls(x, data.second, y)
    if case.name == "logsumexp" and case.weighted and x.itemsize > 2:
        yield Call(partial(weighted_logsumexp, x, data.weights[0], y, t, case.axis))
    yield from calls_from(FORWARD, SLOPES, ROW_BACKWARD, case, data)
