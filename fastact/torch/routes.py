"""Who computes a call of a loss: fastact at once, fastact as an operator, or PyTorch."""

from collections.abc import Sequence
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
    """`compute`, with the checks of a plain call on indices made at once in compiled code.

    On 16K logits, those in Python would cost more than fastact gains.
    """
    others = target, weight, reduction, ignore_index, smoothing
    if (
        TENSORS
        and type(ignore_index) is int
        and ignore_index.bit_length() < 64
        and type(smoothing) is float
        and not watchers.is_transformed()
        and TENSORS.has_usual_labels(input, target, weight, ignore_index)
        and input.dtype in _TYPES
    ):
        return _at_once(CROSS_ENTROPY, True, input, *others)
    return compute("cross_entropy", input, *others)


def compute(name: str, *arguments: Any) -> Tensor:
    """`torch.compile` puts this into its graph whole, and then runs it on fake tensors."""
    loss, input = LOSSES[name], arguments[0]
    if not (_are_for_fastact(arguments[: loss.tensor_count]) and loss.takes(*arguments)):
        return loss.own(*arguments)
    if type(input) in watchers.PLAIN_TENSORS and not watchers.are_present():
        return _at_once(loss, False, *arguments)
    if not operators.ARE_AVAILABLE:
        return loss.own(*arguments)
    return _narrowed(schemas.operator(name)(*arguments)[0], input)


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


def _at_once(loss: Loss, is_usual: bool, input: Tensor, *others: Any) -> Tensor:
    """`is_usual` says that `loss.is_usual` need not be asked."""
    records, is_wide = input.requires_grad and torch.is_grad_enabled(), input.itemsize > 2
    with_gradient = records and (is_wide or passes.needs_widening(input, others[0]))
    logits = input.detach() if records else input
    results = passes.forward(loss, with_gradient, logits, *others)
    if results is None or not (is_usual or loss.is_usual(logits, *others)):
        return loss.own(input, *others)
    value = results[0]
    if with_gradient:
        value = nodes.with_gradient(input, results)[0]
    elif records:
        value = nodes.with_arguments(input, (loss, value, others))
    return value if is_wide else _narrowed(value, input)


def _narrowed(value: Tensor, input: Tensor) -> Tensor:
    """Under autocast, PyTorch's loss is float32 too."""
    return value if is_cpu_autocast() else value.to(input.dtype)


if operators.ARE_AVAILABLE:
    for _name, _loss in LOSSES.items():
        operators.register(_name, _loss)
