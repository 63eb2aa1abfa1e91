"""Gated linear units: an activation of one array, times another, in one pass."""

from __future__ import annotations

from numpy.typing import ArrayLike

from fastact.backends.protocol import Array
from fastact.operations.base import OutPair, Pair, accelerate, accelerate_pair
from fastact.operations.checks import approximation
from fastact.operations.elementwise import Elementwise
from fastact.operations.glu import Glu

_glu = accelerate(Glu("glu"))
_glu_backward = accelerate(Glu("glu_backward"))
_swiglu = accelerate(Elementwise("swiglu"))
_swiglu_backward = accelerate_pair(Elementwise("swiglu_backward"))
_geglu = accelerate(Elementwise("geglu"))
_geglu_backward = accelerate_pair(Elementwise("geglu_backward"))
_geglu_tanh = accelerate(Elementwise("geglu_tanh", name="geglu"))
_geglu_tanh_backward = accelerate_pair(Elementwise("geglu_tanh_backward", name="geglu_backward"))
_reglu = accelerate(Elementwise("reglu"))
_reglu_backward = accelerate_pair(Elementwise("reglu_backward"))


def glu(x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None) -> Array:
    """``first * sigmoid(second)``, where first and second are the halves of x along `axis`.

    The result is half as long as x along that axis. `out` may be either half.
    """
    return _glu(x, axis, out)


def glu_backward(
    grad: ArrayLike, x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None
) -> Array:
    """The gradient of `glu`, with the shape of its input x.

    `grad` broadcasts to the shape of the forward's output. `out` may be x.
    """
    return _glu_backward(grad, x, axis, out)


def swiglu(gate: ArrayLike, up: ArrayLike, *, out: ArrayLike | None = None) -> Array:
    """``silu(gate) * up``.

    The two may be the halves of one projection, which are read where they lie. `out` may be either.
    """
    return _swiglu(gate, up, out)


def swiglu_backward(
    grad: ArrayLike, gate: ArrayLike, up: ArrayLike, *, out: OutPair | None = None
) -> Pair:
    """The gradients of `swiglu`: ``(dgate, dup)``, each of the arguments' broadcast shape.

    `out` is a pair, of which either may be None. It may be ``(gate, up)``.
    """
    return _swiglu_backward(grad, gate, up, out)


def geglu(
    gate: ArrayLike,
    up: ArrayLike,
    approximate: str | bool = "none",
    *,
    out: ArrayLike | None = None,
) -> Array:
    """``gelu(gate, approximate) * up``.

    The two may be the halves of one projection, which are read where they lie. `out` may be either.
    """
    if approximate == "none":
        return _geglu(gate, up, out)
    if approximate == "tanh":
        return _geglu_tanh(gate, up, out)
    return geglu(gate, up, approximation("geglu", approximate), out=out)


def geglu_backward(
    grad: ArrayLike,
    gate: ArrayLike,
    up: ArrayLike,
    approximate: str | bool = "none",
    *,
    out: OutPair | None = None,
) -> Pair:
    """The gradients of `geglu`: ``(dgate, dup)``, each of the arguments' broadcast shape.

    `out` is a pair, of which either may be None. It may be ``(gate, up)``.
    """
    if approximate == "none":
        return _geglu_backward(grad, gate, up, out)
    if approximate == "tanh":
        return _geglu_tanh_backward(grad, gate, up, out)
    return geglu_backward(grad, gate, up, approximation("geglu_backward", approximate), out=out)


def reglu(gate: ArrayLike, up: ArrayLike, *, out: ArrayLike | None = None) -> Array:
    """``relu(gate) * up``.

    The two may be the halves of one projection, which are read where they lie. `out` may be either.
    """
    return _reglu(gate, up, out)


def reglu_backward(
    grad: ArrayLike, gate: ArrayLike, up: ArrayLike, *, out: OutPair | None = None
) -> Pair:
    """The gradients of `reglu`: ``(dgate, dup)``, each of the arguments' broadcast shape.

    `out` is a pair, of which either may be None. It may be ``(gate, up)``.
    """
    return _reglu_backward(grad, gate, up, out)
