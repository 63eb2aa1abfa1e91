"""What a loss adds to a row function: checks of its labels, and the reduction over rows."""

from typing import Any

import numpy as np

from fastact import dispatch
from fastact.api import launch, scalars
from fastact.api.call import Call
from fastact.api.compute import Bound, bind, execute
from fastact.api.dtypes import DType, cast, compute_type, is_float
from fastact.catalogue import PROBABILITY_TOLERANCE, Kernel
from fastact.protocol import Array

_INT64 = np.iinfo(np.int64)


def compute(call: Call) -> list[Array]:
    reduction = scalars.reduction(call.name, call.options["reduction"])
    bound, counts = checked(bind(call.with_options(reduction="none")))
    divisor = max(int(np.count_nonzero(counts)), 1) if reduction == "mean" else 1
    bound.parameters[-1] = float(compute_type(bound.dtype).type(1 / divisor))
    losses, gradient = execute(bound)
    if reduction == "none":
        return [losses, gradient]
    return [cast(np.asarray(dispatch.current().total(losses) / divisor), losses.dtype), gradient]


def checked(bound: Bound) -> tuple[Bound, Array]:
    """The call with its labels as the kernel takes them, and whether each row counts."""
    call, arrays, _, geometry, _ = bound
    counts = np.ones(geometry.shape[:-1], bool)
    if "where" in arrays:
        counts &= np.any(arrays["where"], -1) if arrays["where"].ndim else arrays["where"]
    if check := geometry.function.target_check:
        if call.options["ignore_index"] is not None:
            raise ValueError(f"{call.name}: ignore_index needs labels that are indices")
        _check_probabilities(bound, check, counts)
        return bound, counts

    labels, ignore_index = arrays["labels"], _ignore_index(call)
    if labels.size and is_float(labels.dtype):
        raise TypeError(
            f"{call.name}: labels that are indices must be integers, not {labels.dtype}"
        )
    if ignore_index is not None:
        counts &= labels != ignore_index
    _check_indices(call, labels[counts], geometry.shape[-1])
    arrays["labels"] = np.where(counts, labels.astype(np.int64), geometry.rows.ignore_index)
    return bound, counts


def _ignore_index(call: Call) -> int | None:
    if call.options["ignore_index"] is None:
        return None
    index = scalars.integer(call.name, "ignore_index", call.options["ignore_index"])
    if not _INT64.min <= index <= _INT64.max:
        raise ValueError(f"{call.name}: ignore_index must fit in int64, not be {index}")
    return index


def _check_indices(call: Call, labels: Array, classes: int) -> None:
    for label in map(int, (labels.min(), labels.max()) if labels.size else ()):
        if not 0 <= label < classes:
            advice = f"; to skip such rows, pass ignore_index={label}" if label < 0 else ""
            raise ValueError(
                f"{call.name}: labels holds {label}, which is out of range for {classes}"
                f" classes{advice}"
            )


def _check_probabilities(bound: Bound, check: Kernel, counts: Array) -> None:
    labels, where = bound.arrays["labels"], bound.arrays.get("where")
    dtype: DType = (
        np.dtype(labels.dtype.type) if is_float(labels.dtype) else compute_type(bound.dtype)
    )
    sums = np.empty((*counts.shape, 1), compute_type(dtype))
    launch.run(check, [labels, where, sums], dtype, [], bound.geometry.rows, [])
    with np.errstate(all="ignore"):
        wrong = counts & ~(abs(sums[..., 0] - 1) <= PROBABILITY_TOLERANCE)
    if wrong.any():
        index: Any = tuple(map(int, np.argwhere(wrong)[0])) if wrong.ndim else ()
        row = labels[index][... if where is None else np.broadcast_to(where, labels.shape)[index]]
        with np.errstate(all="ignore"):
            row = row.astype(float)
            found = (
                f"holds {row.min():.6g} and " * bool((row < 0).any()) + f"sums to {row.sum():.6g}"
            )
            found += " over the classes that are not left out" * (where is not None)
        raise ValueError(
            f"{bound.call.name}: labels has the shape of logits, so it must hold probabilities, but"
            f" its row {list(index)} {found}. For labels of 0 and 1 that are independent of each"
            " other, use the sigmoid cross entropy, softplus(logits) - labels * logits. If the"
            " classes lie along another axis, move that axis to the end"
        )
