"""Forward and backward through PyTorch's autograd: with fastact's function, and with PyTorch's."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import fastact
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
