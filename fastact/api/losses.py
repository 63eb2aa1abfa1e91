"""What a loss adds to a row function: a tally of its targets first, and the reduction after."""

import math
from itertools import pairwise
from typing import Any

import numpy as np

from fastact import dispatch
from fastact.api import launch, scalars
from fastact.api.call import Call
from fastact.api.compute import Bound, bind, check_values, room_for_result, spread_inputs
from fastact.api.dtypes import compute_type
from fastact.api.weights import USUAL_WEIGHT, in_range, weights_in_divisor
from fastact.catalogue import Axis, Extent, Kernel, Kind
from fastact.protocol import Array, Rows

_INT64 = np.iinfo(np.int64)
_SHORT_ROW = 16  # entries
_ROUNDING = 2.0**-10  # how far outside [0, 1] the tallies let a target or a probability lie


def compute(call: Call, is_scaled: bool = False) -> list[Array]:
    bound = bind(call)
    geometry, real, reduction = bound.geometry, compute_type(bound.dtype), call.options["reduction"]
    function = geometry.function
    may_scale = reduction == "mean" and function.tally and not is_scaled
    scalable = weights_in_divisor(function, call) if may_scale else []
    if check_values(bound, scalable) >= USUAL_WEIGHT:
        return _on_scaled_weights(bound, scalable)
    given = spread_inputs(bound)
    axes = _chosen_rows(bound, given) if function.axis is Axis.NONE else geometry.rows.axes
    rows = Rows(axes, ignore_index=_ignore_index(bound))
    operands = given | _indices(bound, given, rows.ignore_index)
    one_for_each_row = [1 if a in rows.axes else n for a, n in enumerate(geometry.shape)]
    sums = np.empty_like(given[function.principal], real, shape=one_for_each_row)  # in its order
    operands[function.kernel.row_results[0].name] = sums

    def run(kernel: Kernel, parameters: list[float]) -> float:
        by_slot = [*map(operands.get, kernel.slots)]
        launch.run(kernel, by_slot, bound.dtype, parameters, rows, call.out[-1] is not None)
        return dispatch.current().total(sums)

    divisor = run((function.tally or function).kernel, [])
    if not math.isfinite(divisor):
        raise ValueError(f"{call.name}: {_fault(bound, given, axes, sums)}")
    if not function.tally:  # then it is the tally, and only the divisor is wanted
        return [np.asarray(divisor)]
    if scalable and not 1 / USUAL_WEIGHT < divisor < USUAL_WEIGHT:
        return _on_scaled_weights(bound, scalable)

    divisor = divisor if reduction == "mean" else 1
    grad = scalars.rounded(bound.parameters[0] / divisor, real) if divisor else 0.0
    results = {}
    for index, output in enumerate(function.outputs):
        if output.extent is Extent.ENTRY and (index or reduction == "none"):
            results[index] = operands[output.name] = room_for_result(bound, index)
    total = run(function.kernel, [grad, *bound.parameters[1:]])
    if reduction != "none":
        results[0] = np.asarray(scalars.rounded(total / divisor if divisor else 0.0, real), real)
    elif 0 not in results:
        results[0] = sums.reshape(geometry.result_shapes[0])
    return [results[index] for index in range(len(results))]


def as_tally(call: Call, logits: Any) -> Call:
    """A call whose one result is the divisor of the mean. Only the type of `logits` counts."""
    tally: Any = call.function.tally
    return call.with_arrays(**{tally.principal: logits})._replace(function=tally, out=(None,))


def _on_scaled_weights(bound: Bound, names: list[str]) -> list[Array]:
    call = bound.call.with_arrays(**bound.arrays)
    in_float64 = as_tally(call, np.broadcast_to(0.0, bound.geometry.shape))
    scaled = in_range(
        {name: bound.arrays[name] for name in names},
        compute_type(bound.dtype),
        lambda weights: compute(in_float64.with_arrays(**weights))[0],
    )
    return compute(call.with_arrays(**scaled), is_scaled=True)


def _chosen_rows(bound: Bound, given: dict[str, Array]) -> tuple[int, ...]:
    """For a loss without an axis, as `choose_rows` does in cext/abi/loss.c."""
    shape, out = bound.geometry.shape, bound.call.out[-1]
    axes = [axis for axis in reversed(range(len(shape))) if shape[axis] != 1]
    axes.sort(key=lambda axis: abs(given[bound.call.function.principal].strides[axis]))
    arrays = [*given.values(), *[out] * (isinstance(out, np.ndarray) and out.shape == shape)]

    def stride(array: Array, axis: int) -> int:
        return array.strides[axis] if array.shape[axis] != 1 else 0

    for count, (inner, outer) in enumerate(pairwise(axes), 1):
        if any(a.size and stride(a, outer) != stride(a, inner) * shape[inner] for a in arrays):
            is_short = math.prod(shape[axis] for axis in axes[:count]) < _SHORT_ROW
            longest = max(axes, key=lambda axis: (shape[axis], axis))
            return (longest,) if is_short else tuple(sorted(axes[:count]))
    return tuple(sorted(axes))


def _ignore_index(bound: Bound) -> int | None:
    name, given = bound.call.name, bound.call.options.get("ignore_index")
    if given is None:
        return None
    if bound.geometry.function.inputs[1].kind is not Kind.INDEX:
        raise ValueError(f"{name}: ignore_index needs labels that are indices")
    index = scalars.integer(name, "ignore_index", given)
    if not _INT64.min <= index <= _INT64.max:
        raise ValueError(f"{name}: ignore_index must fit in int64, not be {index}")
    return index


def _indices(bound: Bound, given: dict[str, Array], ignore_index: int | None) -> dict[str, Array]:
    """The labels as int64, if they are indices. One that does not fit comes out of range."""
    operand = bound.geometry.function.inputs[1]
    if operand.kind is not Kind.INDEX:
        return {}
    labels = given[operand.name]
    if np.can_cast(labels.dtype, np.int64):
        return {operand.name: labels.astype(np.int64, copy=False)}
    with np.errstate(all="ignore"):
        indices = labels.astype(np.int64)
        fits = (indices == labels) & (indices != _INT64.min)
    return {operand.name: np.where(fits, indices, -2 if ignore_index == -1 else -1)}


def _fault(bound: Bound, given: dict[str, Array], axes: tuple[int, ...], terms: Array) -> str:
    """What is wrong with the first row whose tally is NaN."""
    geometry = bound.geometry
    operand = geometry.function.inputs[1]
    overflow = f"the weights add up to more than {terms.dtype} can hold; scale them down"
    if not np.isnan(terms).any():
        return overflow
    first = np.unravel_index(np.isnan(terms).argmax(), terms.shape)
    index: Any = [slice(None) if a in axes else int(i) for a, i in enumerate(first)]

    def row(name: str) -> Array:
        return np.ravel(np.broadcast_to(given.get(name, True), geometry.shape)[*index])

    if operand.kind is Kind.INDEX:
        label = given[operand.name][first].item()
        return _bad_label(label, geometry.shape[axes[0]])
    with np.errstate(all="ignore"):
        values = row(operand.name)[row("where") & (row("sample_weight") != 0)].astype(float)
        if geometry.function.axis is Axis.NONE:
            bad = values[~((values >= -_ROUNDING) & (values <= 1 + _ROUNDING))]
            return _bad_target(bad[0]) if bad.size else overflow  # of weights with both signs
        place = [i for i in index if isinstance(i, int)]
        return _bad_probabilities(values, place, axes[0], "where" in given)


def _bad_probabilities(values: Array, row: list[int], axis: int, is_masked: bool) -> str:
    total, has_negative = values.sum(), (values < -_ROUNDING).any()
    found = f"holds {values.min():.6g} and " if has_negative else ""
    found += f"sums to {total:.6g}" + " over the classes that are not left out" * is_masked
    advice = ""
    if not values.any():
        advice = f"To ignore rows that are all 0, pass sample_weight=labels.any({axis}). "
    elif not has_negative and 1 < total < math.inf:
        advice = (
            f"For counts, take totals = labels.sum({axis}, keepdims=True), and pass labels / totals"
            " with sample_weight=totals. "
        )
    return (
        f"labels has the shape of logits, so it must hold probabilities, but its row {row} {found}."
        f" {advice}For labels that are independent of each other, use sigmoid_cross_entropy. If the"
        " classes lie along another axis, pass axis"
    )


def _bad_label(label: Any, classes: int) -> str:
    if label % 1 != 0:
        return f"labels that are indices must be whole numbers, but one is {label}"
    advice = f"; to skip such rows, pass ignore_index={int(label)}"
    return f"labels holds {int(label)}, which is out of range for {classes} classes" + (
        advice if label < 0 or label == 255 else "; they count from 0" * (label == classes)
    )


def _bad_target(target: float) -> str:
    advice = ". To skip an entry, give it a sample_weight of 0"
    if target == -1:
        advice = ". For labels of -1 and 1, pass targets > 0"
    return f"targets must lie from 0 to 1, but one is {target:.9g}{advice}"
