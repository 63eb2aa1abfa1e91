"""PyTorch's two cross entropies, with its signatures, defaults and results.

>>> from fastact.torch import cross_entropy  # was torch.nn.functional

What fastact does not compute goes to PyTorch's own function, which also raises the errors.
"""

from torch import Tensor, nn

from fastact.import_hooks import import_after
from fastact.torch.routes import compute, compute_cross_entropy

__all__ = [
    "BCEWithLogitsLoss",
    "CrossEntropyLoss",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
]

import_after("torch._dynamo", f"{__name__}.dynamo")


def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """`torch.nn.functional.cross_entropy`, by way of `fastact.softmax_cross_entropy`."""
    if size_average is not None or reduce is not None:
        reduction = nn._reduction.legacy_get_string(size_average, reduce)
    return compute_cross_entropy(input, target, weight, reduction, ignore_index, label_smoothing)


def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`torch.nn.functional`'s function of this name, by way of `fastact.sigmoid_cross_entropy`."""
    if size_average is not None or reduce is not None:
        reduction = nn._reduction.legacy_get_string(size_average, reduce)
    return compute("binary_cross_entropy_with_logits", input, target, weight, pos_weight, reduction)


class CrossEntropyLoss(nn.CrossEntropyLoss):  # type: ignore[misc]
    """PyTorch's module, around fastact's `cross_entropy`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return cross_entropy(
            input,
            target,
            self.weight,
            ignore_index=self.ignore_index,
            reduction=self.reduction,
            label_smoothing=self.label_smoothing,
        )


class BCEWithLogitsLoss(nn.BCEWithLogitsLoss):  # type: ignore[misc]
    """PyTorch's module, around fastact's `binary_cross_entropy_with_logits`."""

    def forward(self, input: Tensor, target: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(
            input, target, self.weight, reduction=self.reduction, pos_weight=self.pos_weight
        )
