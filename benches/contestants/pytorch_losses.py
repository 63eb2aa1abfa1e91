"""PyTorch's losses with their gradients: by autograd, and by hand in fewer passes."""

from collections.abc import Iterator
from functools import partial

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
    picked = torch._softmax(logits, 1, False, out=d).gather(1, labels)
    d.scatter_(1, labels, picked - 1)
    if not weights:
        return -picked.log().mean(), d.mul_(1 / labels.numel())
    shares = weights[0][labels] * _by_sample(weights[1], labels)
    shares /= shares.sum()
    return -(picked.log() * shares).sum(), d.mul_(shares)


def _sigmoid_by_hand(logits: Tensor, targets: Tensor, d: Tensor) -> Pair:
    loss = functional.binary_cross_entropy_with_logits(logits, targets)
    return loss, torch.sigmoid(logits, out=d).sub_(targets).mul_(1 / d.numel())


def calls(
    case: Case, logits: Tensor, labels: Tensor, d: Tensor, *weights: Tensor
) -> Iterator[Call]:
    if case.alone:
        yield Call(partial(loss_of, case, logits, labels, *weights))
        return
    yield Call(partial(_by_autograd, case, logits.detach().requires_grad_(), labels, *weights))
    if case.function == "softmax_cross_entropy" and not case.smoothing:
        yield Call(partial(_softmax_by_hand, logits, labels, d, *weights))
    if case.function == "sigmoid_cross_entropy" and not weights:
        yield Call(partial(_sigmoid_by_hand, logits, labels, d))
