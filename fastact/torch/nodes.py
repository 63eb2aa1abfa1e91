"""A loss in the autograd graph. Its value comes first, since PyTorch may have to take over."""

from math import isfinite, nan
from typing import Any

import torch
from torch import Tensor

from fastact.api.interop.torch import watchers
from fastact.api.interop.torch.autograd import bare_apply, without_derivative
from fastact.api.interop.torch.gradients import is_graph_kept, no_second_derivative
from fastact.torch import passes
from fastact.torch.losses import Loss

_NAME = "fastact.torch"


class FastactLoss(torch.autograd.Function):  # type: ignore[misc]
    """For a float32 or float64 gradient, which the forward pass gets nearly for free.

    It is scaled in place. So nothing else of the logits' size is made, and they are not kept.
    """

    @staticmethod
    def forward(context: Any, input: Tensor, results: tuple[Tensor, Tensor]) -> Any:
        """dlogits is a result too, so that a second derivative leads back here."""
        context.save_for_backward(results[1])
        context.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(context: Any, grad: Tensor | None, of_dlogits: Tensor | None) -> Any:
        if of_dlogits is not None:
            raise no_second_derivative(_NAME)
        if grad is None:
            return None, None
        (dlogits,) = context.saved_tensors
        if 0 < grad.ndim < dlogits.ndim:
            grad = grad.unsqueeze(1)  # the axis of the classes
        if torch.is_grad_enabled() or is_graph_kept():
            return dlogits * grad, None
        scale = nan if grad.ndim else passes.scale_in(grad)
        if scale == 1:
            return dlogits.detach(), None
        has_room = isfinite(scale) or watchers.may_read(grad)  # not for a batch of gradients
        return dlogits.detach().mul_(grad) if has_room else dlogits * grad, None


class FastactNarrowLoss(torch.autograd.Function):  # type: ignore[misc]
    """For a 16-bit gradient, which would underflow before a loss scale could reach it.

    So the backward pass computes it, from the logits.
    """

    @staticmethod
    def forward(context: Any, input: Tensor, call: tuple[Loss, Tensor, tuple[Any, ...]]) -> Tensor:
        loss, value, others = call
        context.save_for_backward(input, *others[: loss.tensor_count - 1])
        context.call = loss, others[loss.tensor_count - 1 :]
        return value

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor, None]:
        (loss, scalars), (input, *tensors) = context.call, context.saved_tensors
        with torch.no_grad():
            gradient = passes.backward(loss, grad, input, *tensors, *scalars)
        if torch.is_grad_enabled():
            gradient = without_derivative(_NAME, gradient, input, grad)
        return gradient, None


with_gradient = bare_apply(FastactLoss)
with_arguments = bare_apply(FastactNarrowLoss)
