"""The rectifier with learned slopes."""

from __future__ import annotations

from numpy.typing import ArrayLike

from fastact.backends.protocol import Array
from fastact.operations.base import OutPair, Pair, accelerate, accelerate_pair
from fastact.operations.prelu import Prelu, PreluBackward

_prelu = accelerate(Prelu())
_prelu_backward = accelerate_pair(PreluBackward())


def prelu(
    x: ArrayLike,
    weight: ArrayLike,
    *,
    axis: int | str | None = None,
    out: ArrayLike | None = None,
    bias: ArrayLike | None = None,
) -> Array:
    """``prelu(x) = x if x > 0, else weight * x``.

    Parameters
    ----------
    x : array_like
        Floats keep their type. Integers and booleans become float64.
    weight : array_like
        The slopes. They broadcast to x, or are 1-D and lie along `axis`.
    axis : int, optional
        Needed when x has more than two dimensions and a 1-D weight has several entries, because
        PyTorch then means axis 1, and ONNX the last.
    out : array, optional
        Receives the result, and is returned. It may be x.
    bias : array_like, optional
        Added to x first, in the same pass. It broadcasts to x, whatever `axis` is.

    See Also
    --------
    prelu_backward, leaky_relu
    """
    return _prelu(x, weight, bias, axis, out)


def prelu_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    *,
    axis: int | str | None = None,
    out: OutPair | None = None,
    bias: ArrayLike | None = None,
) -> Pair:
    """The gradients of `prelu`: ``(dx, dweight)``, with the shapes of x and weight.

    `grad` is the gradient with respect to its output, and broadcasts to x. The other arguments
    are the forward's, but `out` is a pair, of which either may be None. At 0, the derivative is
    taken to be the weight.
    """
    return _prelu_backward(grad, x, weight, bias, axis, out)
