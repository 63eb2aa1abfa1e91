"""The row functions beyond the softmax family, and the fused loss."""

from __future__ import annotations

from numpy.typing import ArrayLike

from fastact.backends.protocol import Array
from fastact.operations.base import Pair, accelerate, accelerate_pair
from fastact.operations.cross_entropy import CrossEntropy
from fastact.operations.rows import LogSumExp, LogSumExpBackward, Rows

_logsumexp = accelerate(LogSumExp())
_logsumexp_backward = accelerate(LogSumExpBackward())
_sparsemax = accelerate(Rows("sparsemax"))
_sparsemax_backward = accelerate(Rows("sparsemax_backward"))
_hardmax = accelerate(Rows("hardmax"))
_hardmax_backward = accelerate(Rows("hardmax_backward"))
_cross_entropy = accelerate_pair(CrossEntropy())


def logsumexp(
    x: ArrayLike,
    axis: int | str | tuple[int | str, ...] | None = -1,
    *,
    where: ArrayLike | None = None,
    keepdims: bool = False,
    out: ArrayLike | None = None,
) -> Array:
    """``log(sum(exp(x)))`` along `axis`, without overflow. A row with nothing left gives -inf.

    Parameters
    ----------
    x : array_like
        Floats keep their type. Integers and booleans become float64.
    axis : int, tuple of int or None
        The axes that a row spans. None means all. Labelled arrays also take names.
    where : array_like of bool, optional
        False leaves an entry out, whatever it holds. It broadcasts to x.
    keepdims : bool
        Keep the summed axes, with length 1.
    out : array, optional
        Receives the result, and is returned.

    See Also
    --------
    logsumexp_backward, log_softmax
    """
    return _logsumexp(x, where, axis, keepdims, out)


def logsumexp_backward(
    grad: ArrayLike,
    x: ArrayLike,
    axis: int | str | tuple[int | str, ...] | None = -1,
    *,
    where: ArrayLike | None = None,
    keepdims: bool = False,
    out: ArrayLike | None = None,
) -> Array:
    """The gradient of `logsumexp`: ``grad * softmax(x)``, with the shape of x.

    `grad` has one entry per row: it broadcasts to the shape of the forward's output. The other
    arguments are the forward's. `out` may be x.
    """
    return _logsumexp_backward(grad, x, where, axis, keepdims, out)


def sparsemax(x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None) -> Array:
    """``max(x - tau, 0)``, with the tau that makes each row along `axis` sum to 1.

    This is the probability vector nearest to the row. Unlike softmax, it has exact zeros.
    `out` may be x.
    """
    return _sparsemax(x, axis, out)


def sparsemax_backward(
    grad: ArrayLike, x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None
) -> Array:
    """The gradient of `sparsemax` with respect to its input x.

    It is 0 where the forward's output is. Elsewhere it is `grad`, less its mean over those entries
    of the row. `grad` broadcasts to x, and `out` may be either.
    """
    return _sparsemax_backward(grad, x, axis, out)


def hardmax(x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None) -> Array:
    """1 at the first maximum of each row along `axis`, and 0 elsewhere. `out` may be x."""
    return _hardmax(x, axis, out)


def hardmax_backward(
    grad: ArrayLike, x: ArrayLike, axis: int | str = -1, *, out: ArrayLike | None = None
) -> Array:
    """The gradient of `hardmax`, which is flat: 0, but NaN in a row of x that holds a NaN."""
    return _hardmax_backward(grad, x, axis, out)


def softmax_cross_entropy(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    out: ArrayLike | None = None,
) -> Pair:
    """The loss ``-sum(target * log_softmax(logits))`` and its gradient: ``(loss, dlogits)``.

    Parameters
    ----------
    logits : array_like
        The classes lie along the last axis.
    labels : array_like
        Integer indices of shape ``logits.shape[:-1]``, or probabilities of shape ``logits.shape``.
    reduction : {"mean", "sum", "none"}
        "mean" divides the loss and its gradient by the number of rows not ignored; with no such
        row, both are 0. "none" gives each row's loss.
    ignore_index : int, optional
        Rows with this label have no loss and no gradient. Only for labels that are indices.
    label_smoothing : float
        The share of the target, from 0 to 1, that is spread evenly over all classes.
    out : array, optional
        Receives dlogits. It may be logits.
    """
    return _cross_entropy(logits, labels, reduction, ignore_index, label_smoothing, out)
