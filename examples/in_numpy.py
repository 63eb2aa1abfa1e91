"""The functions that the examples use, in careful NumPy and with fastact's signatures.

Each makes few passes, works in place, and allocates nothing of its input's size. The activations
do not guard against overflow.
"""

from functools import cache
from math import inf, pi, sqrt

import numpy as np
from numpy.typing import NDArray

LINEAR = sqrt(2 / pi)
CUBIC = LINEAR * 0.044715


@cache
def scratch(shape: tuple[int, ...], slot: int = 0) -> NDArray:
    return np.empty(shape, np.float32)


@cache
def causal_mask(length: int) -> NDArray:
    return np.triu(np.full((length, length), -inf, np.float32), 1)


def biased(x: NDArray, bias: NDArray | None, out: NDArray) -> NDArray:
    return x if bias is None else np.add(x, bias, out)


def relu(x: NDArray, *, out: NDArray) -> NDArray:
    return x.clip(0, inf, out)  # faster than np.maximum with a scalar


def tanh(x: NDArray, *, out: NDArray, bias: NDArray | None = None) -> NDArray:
    return np.tanh(biased(x, bias, out), out)


def tanh_backward_from_output(grad: NDArray, y: NDArray, *, out: NDArray) -> NDArray:
    t = np.square(y, scratch(y.shape))
    return np.multiply(grad, np.subtract(1, t, t), out)


def sigmoid(x: NDArray, *, out: NDArray, bias: NDArray | None = None) -> NDArray:
    np.exp(np.negative(biased(x, bias, out), out), out)
    out += 1
    return np.divide(1, out, out)


def sigmoid_backward_from_output(grad: NDArray, y: NDArray, *, out: NDArray) -> NDArray:
    t = np.subtract(1, y, scratch(y.shape))
    t *= y
    return np.multiply(grad, t, out)


def elu(x: NDArray, *, out: NDArray, bias: NDArray | None = None) -> NDArray:
    x = biased(x, bias, out)
    t = x.clip(-inf, 0, scratch(x.shape))
    np.exp(t, t)
    t -= 1
    return np.maximum(x, t, out=out)


def elu_backward_from_output(grad: NDArray, y: NDArray, *, out: NDArray) -> NDArray:
    t = y.clip(-inf, 0, scratch(y.shape))
    t += 1
    return np.multiply(grad, t, out)


def silu(x: NDArray, *, out: NDArray) -> NDArray:
    t = np.negative(x, scratch(x.shape))
    np.exp(t, t)
    t += 1
    return np.divide(x, t, out)


def silu_backward(grad: NDArray, x: NDArray, *, out: NDArray) -> NDArray:
    s = sigmoid(x, out=scratch(x.shape))
    t = np.subtract(1, s, scratch(x.shape, 1))
    t *= x
    t += 1
    t *= s
    return np.multiply(grad, t, out)


def gelu_tanh(x: NDArray, *, out: NDArray, bias: NDArray | None = None) -> NDArray:
    x = biased(x, bias, out)
    t = np.square(x, scratch(x.shape))
    t *= CUBIC
    t += LINEAR
    t *= x
    np.tanh(t, t)
    t += 1
    t *= 0.5
    return np.multiply(x, t, out)


def softmax(x: NDArray, *, out: NDArray, scale: float = 1.0, causal: bool = False) -> NDArray:
    if scale != 1:
        x = np.multiply(x, scale, out)
    if causal:
        x = np.add(x, causal_mask(x.shape[-1]), out)
    np.exp(np.subtract(x, x.max(-1, keepdims=True), out), out)
    out *= 1 / out.sum(-1, keepdims=True)
    return out


def logsumexp(x: NDArray, *, out: NDArray) -> NDArray:
    tops = x.max(-1, keepdims=True)
    t = np.subtract(x, tops, scratch(x.shape))
    return np.add(tops[..., 0], np.log(np.exp(t, t).sum(-1)), out)


def logaddexp(a: NDArray, b: NDArray, *, out: NDArray) -> NDArray:
    return np.logaddexp(a, b, out)


def softmax_cross_entropy(
    logits: NDArray, labels: NDArray, *, out: NDArray
) -> tuple[float, NDArray]:
    count = len(labels)
    chosen = np.arange(count), labels
    shifted = np.subtract(logits, logits.max(-1, keepdims=True), out)
    reward = shifted[chosen].sum()
    totals = np.exp(shifted, out).sum(-1, keepdims=True)
    out *= 1 / (count * totals)
    out[chosen] -= 1 / count
    return (np.log(totals).sum() - reward) / count, out
