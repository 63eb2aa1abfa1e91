"""Forward and backward through PyTorch's autograd: with fastact's function, and with PyTorch's."""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType

import torch
from torch import Tensor
from torch.nn import functional

import fastact.torch
from case import LOSSES, ROWWISE, Case
from contestants.pytorch_losses import loss_of
from operands import Operands
from timing import Call

OWN = {
    "gelu_tanh": partial(functional.gelu, approximate="tanh"),
    "log_sigmoid": functional.logsigmoid,
    "exponential": torch.exp,
    "tanh_shrink": functional.tanhshrink,
}


def _both_passes(function: Callable[..., Tensor], data: Operands) -> Iterator[Call]:
    x = torch.tensor(data.x, requires_grad=True)
    others = () if data.second is None else (torch.tensor(data.second),)
    grad = torch.ones_like(function(x, *others))
    if grad.ndim:
        grad.normal_(generator=torch.Generator().manual_seed(0))
    yield Call(lambda: torch.autograd.grad(function(x, *others), x, grad))


def _divided(module: ModuleType, case: Case, data: Operands) -> Iterator[Call]:
    """The loss is divided before the backward pass, as where gradients are accumulated."""
    if case.function not in LOSSES:
        return iter(())
    is_binary = case.function == "sigmoid_cross_entropy"
    loss = module.binary_cross_entropy_with_logits if is_binary else module.cross_entropy
    return _both_passes(lambda logits, target: loss(logits, target) / 4, data)


with_fastacts_loss = partial(_divided, fastact.torch)
with_pytorchs_loss = partial(_divided, functional)


def with_fastact(case: Case, data: Operands) -> Iterator[Call]:
    public = getattr(fastact, case.function)
    if case.function in LOSSES:
        return _both_passes(lambda logits, labels: public(logits, labels)[0], data)
    return _both_passes(public, data)


def eager(case: Case, data: Operands) -> Iterator[Call]:
    if case.function in LOSSES:
        return _both_passes(partial(loss_of, case), data)
    name = case.function
    own = OWN.get(name) or getattr(torch, name, None) or getattr(functional, name)
    return _both_passes(partial(own, dim=-1) if name in ROWWISE else own, data)
