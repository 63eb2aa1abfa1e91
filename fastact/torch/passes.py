"""The two passes of a loss, on tensors that have values."""

from collections.abc import Iterator, Sequence
from math import isfinite, nan, prod
from typing import Any

import torch
from torch import Tensor

from fastact.api.interop.torch.promotion import compute_type
from fastact.torch.losses import Loss

BLOCK_ENTRIES = 1 << 18  # of 16-bit logits that are widened at a time


def forward(loss: Loss, with_gradient: bool, *arguments: Any) -> tuple[Tensor, Any] | None:
    """The loss in the compute type, and its gradient or None.

    None instead if only PyTorch's function gives PyTorch's result. The caller must still ask
    `loss.is_usual`.
    """
    input = arguments[0]
    if not input.numel():
        return None
    try:
        if input.itemsize > 2 or not needs_widening(input, arguments[1]):
            value, dlogits = loss.run(1.0 if with_gradient else None, *arguments)
        elif with_gradient:
            value, dlogits = loss.run(1.0, input.float(), *arguments[1:])
        else:
            value, dlogits = _widened_in_blocks(loss, arguments), None
    except ValueError:  # PyTorch takes more, such as negative weights, and words its own errors
        return None
    # Where PyTorch's loss is NaN, fastact's may be infinite, and its mean of nothing is 0.
    total = (value.sum() if value.ndim else value).item()
    return (value, dlogits) if total and isfinite(total) else None


def backward(loss: Loss, grad: Tensor, input: Tensor, *others: Any) -> Tensor:
    """The gradient, made anew with `grad` inside its one rounding, for a call `forward` took."""
    scale = grad if grad.ndim else scale_in(grad)
    if isinstance(scale, float) and not isfinite(scale):
        wide = input.to(compute_type(input.dtype))
        return (loss.run(1.0, wide, *others)[1] * grad).to(input.dtype)
    if needs_widening(input, others[0]):
        return loss.run(scale, input.float(), *others)[1].to(input.dtype)
    return loss.run(scale, input, *others)[1]


def scale_in(grad: Tensor) -> float:
    """A 0-d gradient as a number that a kernel takes, or else NaN."""
    try:
        scale = grad.item()
    except RuntimeError:  # it is a batch of gradients
        return nan
    return scale if type(scale) is float and abs(scale) < 1e38 else nan


def own_forward(loss: Loss, *arguments: Any) -> Tensor:
    """PyTorch's, in the compute type."""
    wide = compute_type(arguments[0].dtype)

    def widened(value: Any) -> Any:
        return value.to(wide) if isinstance(value, Tensor) and value.is_floating_point() else value

    return loss.own(*map(widened, arguments))


def own_backward(loss: Loss, grad: Tensor, input: Tensor, *others: Any) -> Tensor:
    """PyTorch's, inside an operator's kernel, where autograd has to be let in again."""
    keys, exclude = torch._C.DispatchKey, torch._C._SetExcludeDispatchKeyGuard
    with exclude(keys.AutogradFunctionality, False), torch.enable_grad():
        logits = input.detach().requires_grad_()
        return torch.autograd.grad(own_forward(loss, logits, *others), logits, grad)[0]


def needs_widening(input: Tensor, target: Tensor) -> bool:
    """Under autocast, float32 targets meet 16-bit logits. PyTorch converts those the fastest."""
    return input.itemsize == 2 and target.dtype not in (torch.int64, input.dtype)


def _widened_in_blocks(loss: Loss, arguments: Sequence[Any]) -> Tensor:
    input, place = arguments[0], loss.tensor_count
    reduction, count = arguments[place], loss.per_entry_count
    if reduction == "none" or input.numel() <= BLOCK_ENTRIES or input.ndim <= loss.has_classes:
        return loss.run(None, input.float(), *arguments[1:])[0]
    rest = *arguments[count:place], "sum", *arguments[place + 1 :]
    blocks = _blocks(arguments[:count], whole_axis=1 if loss.has_classes else None)
    sums = [loss.run(None, logits.float(), *others, *rest)[0] for logits, *others in blocks]
    total = torch.stack(sums).sum()
    return total / prod(loss.terms(input)) if reduction == "mean" else total


def _blocks(tensors: Sequence[Any], whole_axis: int | None) -> Iterator[tuple[Any, ...]]:
    """Parts of the first tensor, with those of the others, which broadcast to it or are None."""
    shape = tensors[0].shape
    count = -(-shape.numel() // BLOCK_ENTRIES)
    free = [axis for axis in range(len(shape)) if axis != whole_axis]
    axis = max(free, key=lambda axis: min(shape[axis], count))  # the outermost that is long enough
    step = -(-shape[axis] // count)
    for start in range(0, shape[axis], step):
        cut = (*[slice(None)] * axis, slice(start, start + step))
        yield tuple(None if each is None else each.expand(shape)[cut] for each in tensors)
