"""The fused softmax and cross-entropy loss."""

import math
from typing import Any

import numpy as np

from fastact.backends.protocol import Array
from fastact.catalogue import ROW_KERNEL
from fastact.operations import checks, launch
from fastact.operations.base import Call, Geometry, Operation
from fastact.operations.dtypes import as_array, cast, compute_type, float_operands
from fastact.operations.memory import output

_INT64 = np.iinfo(np.int64)


class CrossEntropy(Operation):
    name = "softmax_cross_entropy"
    kernel = ROW_KERNEL["cross_entropy"]
    soft_kernel = ROW_KERNEL["cross_entropy_soft"]
    arrays = ("logits", "labels")
    options = ("reduction", "ignore_index", "label_smoothing")
    results = ("loss", "dlogits")
    principal = "logits"

    def unpack_out(self, out: Any) -> tuple[Any, ...]:
        return None, out

    def compute(self, call: Call) -> tuple[Array, ...]:
        logits, labels = (as_array(call, name, call.arrays[name]) for name in self.arrays)
        soft = _are_probabilities(call, logits.shape, labels.shape)
        call = call._replace(arrays={"logits": logits, "labels": labels})
        _, dtype = float_operands(call) if soft else float_operands(call, "labels")
        reduction, smoothing = _reduction(call), _smoothing(call)
        ignore_index = _ignore_index(call, soft)
        *batch, classes = logits.shape
        counted = math.prod(batch)
        if soft:
            kernel, targets = self.soft_kernel, {"grad": labels}
        else:
            checks.check_positions(call, classes, dtype)
            counted -= _check_indices(call, labels, classes, ignore_index)
            kernel, targets = self.kernel, {"labels": labels.astype(np.int64)[..., None]}

        dlogits = output(call, 1, logits.shape, dtype, [logits])
        losses = np.empty(batch, dtype if reduction == "none" else compute_type(dtype))
        divisor = max(counted, 1) if reduction == "mean" else 1
        launch.rows(
            kernel,
            {"x": logits, **targets, "out": dlogits, "result": losses[..., None]},
            (logits.ndim - 1,),
            dtype,
            (1 - smoothing, smoothing / max(classes, 1), 1 / divisor),
            ignore_index=-1 if ignore_index is None else ignore_index,
        )
        if reduction == "none":
            return losses, dlogits
        return cast(np.asarray(_folded_sum(losses) / divisor), dtype), dlogits

    def geometry(self, call: Call) -> Geometry:
        axes = tuple(range(np.ndim(call.x)))
        soft = _are_probabilities(call, np.shape(call.x), np.shape(call.arrays["labels"]))
        arrays = {"logits": axes, "labels": axes if soft else axes[:-1]}
        loss = axes[:-1] if _reduction(call) == "none" else ()
        return Geometry(len(axes), {**arrays}, (loss, axes), axes[-1:])


def _are_probabilities(call: Call, logits: checks.Shape, labels: checks.Shape) -> bool:
    if not logits:
        raise ValueError(f"{call.name}: logits needs an axis of classes, but is a scalar")
    if tuple(labels) not in (logits, logits[:-1]):
        raise ValueError(
            f"{call.name}: labels must be indices of shape {logits[:-1]}"
            f" or probabilities of shape {logits}, not of shape {labels}"
        )
    return len(labels) == len(logits)


def _reduction(call: Call) -> str:
    reduction = call.options["reduction"]
    if not isinstance(reduction, str) or reduction not in ("mean", "sum", "none"):
        raise ValueError(
            f"{call.name}: reduction must be 'mean', 'sum' or 'none', not {reduction!r}"
        )
    return reduction


def _smoothing(call: Call) -> float:
    smoothing = checks.real_number(call, "label_smoothing")
    if not 0 <= smoothing <= 1:
        raise ValueError(f"{call.name}: label_smoothing must be from 0 to 1, not {smoothing}")
    return smoothing


def _ignore_index(call: Call, soft: bool) -> int | None:
    if call.options["ignore_index"] is None:
        return None
    index = checks.integer(call, "ignore_index", call.options["ignore_index"])
    if soft:
        raise ValueError(f"{call.name}: ignore_index needs labels that are indices")
    if not _INT64.min <= index <= _INT64.max:
        raise ValueError(f"{call.name}: ignore_index must fit in int64, not be {index}")
    return index


def _check_indices(call: Call, labels: Array, classes: int, ignore_index: int | None) -> int:
    """Returns how many are ignored."""
    if labels.size and labels.dtype.kind not in "biu":
        raise TypeError(
            f"{call.name}: labels that are indices must be integers, not {labels.dtype}"
        )
    counted = labels if ignore_index is None else labels[labels != ignore_index]
    for label in (counted.min(), counted.max()) if counted.size else ():
        if not 0 <= int(label) < classes:
            raise ValueError(
                f"{call.name}: labels holds {label}, which is out of range for {classes} classes"
            )
    return labels.size - counted.size


def _folded_sum(losses: Array) -> float:
    """A pairwise sum, in an order simple enough for the fast path to give the same bits."""
    terms = losses.astype(np.float64).ravel()
    with np.errstate(all="ignore"):
        while len(terms) > 1:
            half = len(terms) // 2
            terms[:half] += terms[-half:]
            terms = terms[:-half]
    return float(terms.sum())
