"""Who computes a call of a loss: fastact at once, fastact as an operator, or PyTorch."""

from collections.abc import Sequence
from math import inf
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensor
from torch._subclasses.functional_tensor import FunctionalTensor
from torch.autograd import forward_ad

from fastact.api.interop.torch import memory, schemas, watchers
from fastact.api.interop.torch.binding import TENSORS
from fastact.api.interop.torch.promotion import is_cpu_autocast
from fastact.torch import nodes, operators, passes
from fastact.torch.losses import CROSS_ENTROPY, LOSSES, Loss

_KINDS = {*watchers.PLAIN_TENSORS, FakeTensor, FunctionalTensor}
_AUTOCAST_TYPES = {torch.float32, torch.float16, *[torch.bfloat16] * memory.HAS_BFLOAT16}
_TYPES = {torch.float64, *_AUTOCAST_TYPES}


def compute_cross_entropy(
    input: Tensor, target: Tensor, weight: Any, reduction: str, ignore_index: int, smoothing: float
) -> Tensor:
    """`compute`, with a short cut for the commonest call, since a small one is mostly overhead."""
    others = target, weight, reduction, ignore_index, smoothing
    if (
        TENSORS
        and weight is None
        and type(ignore_index) is int
        and ignore_index.bit_length() < 64
        and type(smoothing) is float
        and reduction in ("mean", "sum")
        and not watchers.is_transformed()
        and TENSORS.has_finite_labelled_logits(input, target, ignore_index)
        and input.itemsize > 2
        and 0 <= smoothing <= 1
    ):
        records = input.requires_grad and torch.is_grad_enabled()
        grad, logits = (1.0, input.detach()) if records else (None, input)
        results = CROSS_ENTROPY.run(grad, logits, *others)
        if 0 < results[0].item() < inf:
            return nodes.with_gradient(input, results)[0] if records else results[0]
    return compute("cross_entropy", input, *others)


def compute(name: str, *arguments: Any) -> Tensor:
    """`torch.compile` puts this into its graph whole, and then runs it on fake tensors."""
    loss, input = LOSSES[name], arguments[0]
    if not (_are_for_fastact(arguments[: loss.tensor_count]) and loss.takes(*arguments)):
        return loss.own(*arguments)
    if type(input) in watchers.PLAIN_TENSORS and not watchers.are_present():
        value = _at_once(loss, *arguments)
    else:
        value = schemas.operator(name)(*arguments)[0] if operators.ARE_AVAILABLE else None
    if value is None:
        return loss.own(*arguments)
    # Under autocast, PyTorch's loss is float32 too.
    return value if value.dtype is input.dtype or is_cpu_autocast() else value.to(input.dtype)


def _are_for_fastact(tensors: Sequence[Any]) -> bool:
    """The input and the target come first. Only the input can get a gradient."""
    input = tensors[0]
    if input is None or tensors[1] is None or watchers.is_transformed():
        return False
    for index, tensor in enumerate(tensors):
        if tensor is None:
            continue
        if type(tensor) not in _KINDS or not tensor.is_cpu:
            return False
        if tensor.layout is not torch.strided or tensor.is_nested:
            return False
        if index and tensor.requires_grad and torch.is_grad_enabled():
            return False
        is_other_float = tensor.dtype is not input.dtype and tensor.dtype is not torch.int64
        if is_other_float and not (
            is_cpu_autocast() and {tensor.dtype, input.dtype} <= _AUTOCAST_TYPES
        ):
            return False
    return input.dtype in _TYPES and forward_ad._current_level < 0


def _at_once(loss: Loss, input: Tensor, *others: Any) -> Tensor | None:
    records = input.requires_grad and torch.is_grad_enabled()
    with_gradient = records and (input.itemsize > 2 or passes.needs_widening(input, others[0]))
    results = passes.forward(loss, with_gradient, input.detach() if records else input, *others)
    if results is None:
        return None
    if with_gradient:
        return nodes.with_gradient(input, results)[0]
    return nodes.with_arguments(input, (loss, results[0], others)) if records else results[0]


if operators.ARE_AVAILABLE:
    for _name, _loss in LOSSES.items():
        operators.register(_name, _loss)
