"""PyTorch's losses with their gradients: by autograd, and by hand in fewer passes."""

from collections.abc import Iterator
from functools import partial
from math import prod

import torch
from torch import Tensor
from torch.nn import functional

from case import Case
from timing import Call

Pair = tuple[Tensor, Tensor]


def _by_sample(weights: Tensor, like: Tensor) -> Tensor:
    return weights.view(-1, *[1] * (like.ndim - 1))


def loss_of(case: Case, logits: Tensor, labels: Tensor, *weights: Tensor) -> Tensor:
    reduction, by_class = ("none", weights[0]) if weights else ("mean", None)
    if case.function == "sigmoid_cross_entropy":
        samples = _by_sample(weights[1], logits) if weights else None
        loss = functional.binary_cross_entropy_with_logits(
            logits, labels, samples, pos_weight=by_class
        )
        return loss / samples.mean() if weights else loss
    losses = functional.cross_entropy(
        logits, labels, by_class, reduction=reduction, label_smoothing=case.smoothing
    )
    if not weights:
        return losses
    samples = _by_sample(weights[1], labels)
    return (losses * samples).sum() / (by_class[labels] * samples).sum()


def _by_autograd(case: Case, logits: Tensor, *others: Tensor) -> Pair:
    loss = loss_of(case, logits, *others)
    return loss, torch.autograd.grad(loss, logits)[0]


def _softmax_by_hand(logits: Tensor, labels: Tensor, d: Tensor, *weights: Tensor) -> Pair:
    labels = labels[:, None]
    if logits.dtype == torch.float16:  # where a probability may be too small to have a logarithm
        logarithms = torch._log_softmax(logits, 1, False, out=d).gather(1, labels)
        picked = d.exp_().gather(1, labels)
    else:
        picked = torch._softmax(logits, 1, False, out=d).gather(1, labels)
        logarithms = picked.log()
    d.scatter_(1, labels, picked - 1)
    if not weights:
        return -logarithms.mean(), d.mul_(1 / labels.numel())
    shares = weights[0][labels] * _by_sample(weights[1], labels)
    shares /= shares.sum()
    return -(logarithms * shares).sum(), d.mul_(shares)


def _soft_by_hand(logits: Tensor, labels: Tensor, d: Tensor) -> Pair:
    share = d.shape[1] / d.numel()
    logarithms = torch._log_softmax(logits, 1, False, out=d)
    loss = -share * (logarithms * labels).sum()
    return loss, d.exp_().sub_(labels).mul_(share)


def _sigmoid_by_hand(logits: Tensor, targets: Tensor, d: Tensor) -> Pair:
    loss = functional.binary_cross_entropy_with_logits(logits, targets)
    return loss, torch.sigmoid(logits, out=d).sub_(targets).mul_(1 / d.numel())


def calls(
    case: Case, logits: Tensor, labels: Tensor, d: Tensor, *weights: Tensor
) -> Iterator[Call]:
    if case.takes("labels") and (logits.ndim == 1 or case.axis % logits.ndim != 1):
        before, after = prod(case.shape[: case.axis]), prod(case.shape[case.axis :][1:])
        shape = (before, case.shape[case.axis], after)[: 2 + (after > 1)]  # the classes on axis 1
        logits, d = logits.reshape(shape), d.reshape(shape)
        labels = labels.reshape(shape if case.soft else shape[::2])
    if case.alone:
        yield Call(partial(loss_of, case, logits, labels, *weights))
        return
    yield Call(partial(_by_autograd, case, logits.detach().requires_grad_(), labels, *weights))
    if case.soft:
        yield Call(partial(_soft_by_hand, logits, labels, d))
    if case.has_labels and not case.smoothing:
        yield Call(partial(_softmax_by_hand, logits, labels, d, *weights))
    if case.function == "sigmoid_cross_entropy" and not weights:
        yield Call(partial(_sigmoid_by_hand, logits, labels, d))
