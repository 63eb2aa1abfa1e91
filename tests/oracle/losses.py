"""References for the losses. Each gives what to expect of the loss and of its gradient."""

import numpy as np

from oracle.activations import sigmoid, softplus
from oracle.arithmetic import cast, compute_type, finfo, wide_type
from oracle.rows import BOUND, Distribution, quietly
from oracle.ulp import Expected


def _product(weight, value):
    """A weight of 0 counts for nothing, whatever it multiplies."""
    return np.where(weight == 0, 0, weight * value)


def _sum(terms):
    return terms.sum(axis=-1, keepdims=True)


def _as_seen(value, logits, ndim=0):
    """Rounded to the compute type, and with axes added at the end."""
    value = cast(
        cast(1 if value is None else value, compute_type(logits.dtype)), wide_type(logits.dtype)
    )
    return value.reshape(value.shape + (1,) * (ndim - value.ndim))


def _reduced(losses, divisor, reduction):
    share = 1 if reduction != "mean" else 1 / divisor if divisor else 0
    return Expected(losses if reduction == "none" else share * losses.sum(), BOUND), share


@quietly
def softmax_cross_entropy(
    logits,
    labels,
    weight=None,
    sample_weight=None,
    where=True,
    temperature=1,
    reduction="mean",
    ignore_index=None,
    label_smoothing=0,
    grad=1,
):
    """The classes lie along the last axis."""
    are_indices = labels.ndim < logits.ndim
    where, weight = np.broadcast_to(where, logits.shape), _as_seen(weight, logits)
    samples = _as_seen(sample_weight, logits, logits.ndim) * where.any(-1, keepdims=True)
    if are_indices:
        samples = samples * (labels != ignore_index)[..., None]
        given = labels[..., None] == range(logits.shape[-1])
    else:
        given = np.where(where, labels.astype(weight.dtype), 0)
    smoothing = _as_seen(label_smoothing, logits)
    target = _product(samples, weight * (given * (1 - smoothing) + where * smoothing / _sum(where)))

    sharpness = _as_seen(1 / temperature, logits)
    row = Distribution(logits, sharpness, keep=where & (samples != 0))
    losses = _sum(_product(target, row.d + row.log_total))[..., 0]
    divisor = (samples * (_sum(given * weight) if are_indices else 1)).sum()
    loss, share = _reduced(losses, divisor, reduction)

    factor = share * sharpness * _as_seen(grad, logits)[..., None]
    pull, push = factor * _sum(target) * row.p, factor * target
    slack = abs(factor) * _sum(target) * row.flushed
    return loss, Expected(row.kept(pull - push), BOUND, abs(pull) + abs(push), slack)


@quietly
def sigmoid_cross_entropy(
    logits, targets, pos_weight=None, sample_weight=None, reduction="mean", grad=1
):
    z, t = (cast(array, wide_type(logits.dtype)) for array in (logits, targets))
    samples = np.broadcast_to(_as_seen(sample_weight, logits, z.ndim), z.shape)
    positive = _product(samples, _as_seen(pos_weight, logits) * t)
    negative = _product(samples, 1 - t)
    losses = _product(positive, softplus(-z)) + _product(negative, softplus(z))
    loss, share = _reduced(
        np.where((samples != 0) & np.isnan(z), z, losses), samples.sum(), reduction
    )

    factor = share * _as_seen(grad, logits)
    pull, push = factor * _product(negative, sigmoid(z)), factor * _product(positive, sigmoid(-z))
    # A weight magnifies what a subnormal tail has lost.
    lost = (positive + negative) * float(finfo(compute_type(logits.dtype)).smallest_subnormal)
    loss = loss._replace(slack=lost if reduction == "none" else 0)
    return loss, Expected(pull - push, BOUND, abs(pull) + abs(push), lost * abs(factor))
