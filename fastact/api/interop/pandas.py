"""Series and data frames keep their labels. Next to a data frame, a series broadcasts by column."""

from typing import Any

import numpy as np
import pandas as pd

from fastact import dispatch
from fastact.api.call import Call, Proceed, Results
from fastact.api.geometry import Placement, Shape
from fastact.api.interop.groups import with_numbered_groups
from fastact.api.interop.labels import are_names, positions, with_class_positions
from fastact.api.interop.masked import with_nan_in_out
from fastact.catalogue import Kind
from fastact.protocol import Array

_LABELLED = (pd.Series, pd.DataFrame)


def run(call: Call, proceed: Proceed) -> Results:
    if any(isinstance(out, _LABELLED) for out in call.out):
        raise TypeError(f"{call.name}: out cannot be a pandas object, whose memory may be shared")
    call = call.with_axis_names({"index": 0, "columns": 1})
    call, groups = with_numbered_groups(call)
    geometry = call.geometry()
    operands = {operand.name: operand for operand in geometry.function.inputs}
    labels: dict[int | None, Any] = {}  # by axis of x; the first operand to have some decides
    arrays = {}
    for name, value in call.principal_first():
        if isinstance(value, _LABELLED):
            for place, (axis, own) in enumerate(
                zip(geometry.arrays[name], value.axes, strict=True)
            ):
                wanted = own if axis is None else labels.setdefault(axis, own)
                if geometry.is_half(operands[name], axis) and wanted is not own:
                    wanted = wanted[: len(wanted) // 2]
                if (indexer := positions(call, name, own, wanted)) is not None:
                    value = value.take(indexer, axis=place)
            arrays[name] = _to_numpy(value)
    plain = call.with_arrays(**arrays)
    for name in (name for name, operand in operands.items() if operand.kind is Kind.INDEX):
        classes, given = labels.get(geometry.rows.axes[0]), call.arrays[name]
        if isinstance(call.x, _LABELLED) and are_names(given):
            plain = with_class_positions(plain, name, classes)
        elif isinstance(given, _LABELLED):
            _check_unambiguous(call, name, classes)
    lacks_ids = np.ma.isMaskedArray(plain.arrays.get("segment_ids"))
    results = with_nan_in_out(plain, proceed) if lacks_ids else proceed(plain)
    labels[None] = groups  # of an axis of segments

    def labelled(result: Any, placement: Placement, shape: Shape) -> Any:
        if len(shape) not in (1, 2):
            return result
        axes = [
            _first(labels.get(axis), length, cut=axis == geometry.halved)
            for axis, length in zip(placement, shape, strict=True)
        ]
        return _like(call.x, np.asanyarray(result), axes)

    return call.deliver(*map(labelled, results, geometry.results, geometry.result_shapes))


def _check_unambiguous(call: Call, name: str, classes: Any) -> None:
    if classes is None or classes.inferred_type not in (
        "integer",
        "floating",
        "mixed-integer",
        "categorical",
    ):
        return
    numbers = pd.to_numeric(np.asarray(classes, object), errors="coerce")
    if not (np.isnan(numbers) | (numbers == np.arange(len(classes)))).all():
        raise ValueError(
            f"{call.name}: {name} could be positions or the names of the columns, which are numbers"
            f" in another order. For names, pass {name}.astype('category'); for positions,"
            f" {name}.to_numpy()"
        )


def _first(labels: Any, length: int, cut: bool) -> Any:
    """The labels of a result's axis; None if it was broadcast or summed, and so has none."""
    if labels is None:
        return None
    labels = labels[:length] if cut else labels
    return labels if len(labels) == length else None


def _like(x: Any, result: Array, axes: list[Any]) -> Any:
    """With the `attrs` of x, and its name."""
    labelled = (pd.Series if result.ndim == 1 else pd.DataFrame)(result, *axes, copy=False)
    return labelled.__finalize__(x) if isinstance(x, _LABELLED) else labelled


def _to_numpy(value: Any) -> Array:
    array: Array = value.to_numpy()
    if array.dtype == object:
        dtypes = value.dtypes if value.ndim == 2 else [value.dtype]
        if all(dtype.kind in "biuf" for dtype in dtypes):  # nullable, Arrow or mixed columns
            kinds = {dtype.kind for dtype in dtypes}
            if "f" not in kinds and not pd.isna(array).any():
                return array.astype(bool if kinds == {"b"} else np.int64)
            held = {getattr(dtype, "numpy_dtype", dtype).type for dtype in dtypes}
            common = np.result_type(*held) if kinds == {"f"} else np.float64
            return np.asarray(value.astype(common))
    return array


def _unwrap(value: Any, x: Any) -> Array | None:
    is_aligned = value is x or all(map(pd.Index.equals, value.axes, x.axes))
    return value.to_numpy() if is_aligned else None


if dispatch.COMPILED:
    from fastact.compiled.binding.wrappers import Wrapper

    for _kind in _LABELLED:
        Wrapper([_kind], _unwrap, lambda result, x: _like(x, result, x.axes))
