"""Each of PyTorch's losses in terms of fastact's, and the cases in which the two agree.

The methods take the same arguments: the tensors, input and target first, then `reduction` and any
other scalars.
"""

from math import inf, isfinite
from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from fastact.api.interop.torch.binding import TENSORS
from fastact.api.scalars import REDUCTIONS
from fastact.functions.losses import sigmoid_cross_entropy, softmax_cross_entropy


class Loss(Protocol):
    tensor_count: int
    per_entry_count: int  # how many of the tensors broadcast to the input, if the target does
    has_classes: bool  # along axis 1, or the only one
    parameters: str  # as in an operator's schema

    def own(self, *arguments: Any) -> Tensor:
        """PyTorch's function."""

    def takes(self, *arguments: Any) -> bool:
        """Whether PyTorch and fastact read these shapes and scalars alike."""

    def terms(self, input: Tensor) -> tuple[int, ...]:
        """The shape of the unreduced loss."""

    def is_usual(self, *arguments: Any) -> bool:
        """False if an infinite logit may make PyTorch's loss NaN, where fastact takes the limit."""

    def run(self, grad: Any, *arguments: Any) -> tuple[Tensor, Any]:
        """The loss in the compute type, and `grad` times its gradient unless `grad` is None.

        It raises ValueError for values that fastact refuses.
        """


class CrossEntropy:
    tensor_count, per_entry_count, has_classes = 3, 2, True
    parameters = (
        "Tensor input, Tensor target, Tensor? weight, str reduction, int ignore_index,"
        " float label_smoothing"
    )

    def own(self, *arguments: Any) -> Tensor:
        input, target, weight, reduction, ignore_index, smoothing = arguments
        return functional.cross_entropy(
            input, target, weight, None, ignore_index, None, reduction, smoothing
        )

    def takes(self, *arguments: Any) -> bool:
        input, target, weight, reduction, ignore_index, smoothing = arguments
        if not isinstance(ignore_index, int | torch.SymInt) or isinstance(ignore_index, bool):
            return False
        if not isinstance(smoothing, float | int | torch.SymFloat) or not 0 <= smoothing <= 1:
            return False
        if weight is not None and (weight.ndim != 1 or not weight.is_floating_point()):
            return False
        if reduction not in REDUCTIONS or not input.ndim:
            return False
        if target.dtype is torch.int64:
            return bool(target.ndim < input.ndim and target.shape == self.terms(input))
        return bool(ignore_index < 0 and target.ndim == input.ndim and target.shape == input.shape)

    def terms(self, input: Tensor) -> tuple[int, ...]:
        shape: tuple[int, ...] = tuple(input.shape)
        return shape[:1] + shape[2:] if len(shape) > 1 else ()

    def is_usual(self, *arguments: Any) -> bool:
        """Beside an index, only its own logit matters. Any other that is +inf shows in the loss."""
        input, target, weight, _, ignore_index, _ = arguments
        if target.dtype is not torch.int64:
            return _is_finite(input)
        if TENSORS and TENSORS.has_usual_labels(input, target, weight, ignore_index):
            return True
        if weight is not None and not weight.all() and not input.max() < inf:
            return False  # a weight of 0 may have hidden it
        axis, is_ignored = min(input.ndim - 1, 1), target == ignore_index
        labelled = input.gather(axis, target.masked_fill(is_ignored, 0).unsqueeze(axis))
        return _is_finite(labelled.squeeze(axis).masked_fill_(is_ignored, 0))

    def run(self, grad: Any, *arguments: Any) -> tuple[Tensor, Any]:
        input, target, weight, reduction, ignore_index, smoothing = arguments
        return softmax_cross_entropy(
            input,
            target,
            grad=grad,
            label_smoothing=smoothing,
            weight=weight,
            axis=1 if input.ndim > 1 else 0,
            reduction=reduction,
            ignore_index=ignore_index if target.dtype is torch.int64 else None,
        )


class BinaryCrossEntropy:
    tensor_count, per_entry_count, has_classes = 4, 4, False
    parameters = "Tensor input, Tensor target, Tensor? weight, Tensor? pos_weight, str reduction"

    def own(self, *arguments: Any) -> Tensor:
        input, target, weight, pos_weight, reduction = arguments
        return functional.binary_cross_entropy_with_logits(
            input, target, weight, None, None, reduction, pos_weight
        )

    def takes(self, *arguments: Any) -> bool:
        input, target, weight, pos_weight, reduction = arguments
        for each in weight, pos_weight:
            if each is not None and not (each.is_floating_point() and _broadcasts(each, input)):
                return False
        is_alike = target.is_floating_point() and target.shape == input.shape
        return bool(is_alike and reduction in REDUCTIONS)

    def terms(self, input: Tensor) -> tuple[int, ...]:
        return tuple(input.shape)

    def is_usual(self, *arguments: Any) -> bool:
        return _is_finite(arguments[0])

    def run(self, grad: Any, *arguments: Any) -> tuple[Tensor, Any]:
        input, target, weight, pos_weight, reduction = arguments
        if weight is None:
            return sigmoid_cross_entropy(
                input, target, grad=grad, pos_weight=pos_weight, reduction=reduction
            )
        # PyTorch lines the weight up with the last axes, and leaves it out of the mean's divisor.
        is_mean = reduction == "mean"
        value, dlogits = sigmoid_cross_entropy(
            input,
            target,
            grad=grad / input.numel() if is_mean and grad is not None else grad,
            pos_weight=pos_weight,
            sample_weight=weight[(None,) * (input.ndim - weight.ndim)],
            reduction="sum" if is_mean else reduction,
        )
        return value / input.numel() if is_mean else value, dlogits


def _broadcasts(tensor: Tensor, input: Tensor) -> bool:
    lengths = zip(reversed(tensor.shape), reversed(input.shape), strict=False)
    return tensor.ndim <= input.ndim and all(own == whole or own == 1 for own, whole in lengths)


def _is_finite(tensor: Tensor) -> bool:
    """A sum is the quickest pass, but one of float16 can overflow."""
    if tensor.dtype is torch.float16:
        return all(isfinite(extreme.item()) for extreme in tensor.aminmax())
    return isfinite(tensor.sum().item())


CROSS_ENTROPY = CrossEntropy()
LOSSES: dict[str, Loss] = {
    "cross_entropy": CROSS_ENTROPY,
    "binary_cross_entropy_with_logits": BinaryCrossEntropy(),
}
