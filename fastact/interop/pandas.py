"""Series and data frames keep their labels. Next to a data frame, a series broadcasts by column."""

from typing import Any

import numpy as np
import pandas as pd

from fastact.backends.protocol import Array
from fastact.interop.labels import positions
from fastact.operations.base import Call

_LABELLED = (pd.Series, pd.DataFrame)


def run(call: Call) -> tuple[Any, ...]:
    if any(isinstance(out, _LABELLED) for out in call.out):
        raise TypeError(f"{call.name}: out cannot be a pandas object, whose memory may be shared")
    call = call.with_axis_names({"index": 0, "columns": 1})
    geometry = call.geometry()
    labels: dict[int | None, Any] = {}  # by axis of x; the first operand to have some decides
    arrays = dict(call.arrays)
    for name, value in call.principal_first():
        if isinstance(value, _LABELLED):
            indexers = []
            for axis, own in zip(geometry.arrays[name], value.axes, strict=False):
                wanted = own if axis is None else labels.setdefault(axis, own)
                if name == "grad" and axis == geometry.halved and wanted is not own:
                    wanted = wanted[: len(wanted) // 2]
                indexers.append(positions(call, name, own, wanted))
            arrays[name] = _to_numpy(value.iloc[tuple(indexers)])
    results = call._replace(arrays=arrays).run()

    def labelled(result: Any, placement: tuple[int | None, ...]) -> Any:
        axes = [
            _first(labels.get(axis), length, cut=axis == geometry.halved)
            for axis, length in zip(placement, result.shape, strict=True)
        ]
        if result.ndim == 1:
            name = call.x.name if isinstance(call.x, pd.Series) else None
            return pd.Series(result, *axes, name=name, copy=False)
        return pd.DataFrame(result, *axes, copy=False) if result.ndim == 2 else result

    return call.deliver(*map(labelled, results, geometry.results))


def _first(labels: Any, length: int, cut: bool) -> Any:
    """The labels of a result's axis; None if it was broadcast or summed, and so has none."""
    if labels is None:
        return None
    labels = labels[:length] if cut else labels
    return labels if len(labels) == length else None


def _to_numpy(value: Any) -> Array:
    array = np.asarray(value)
    dtypes = value.dtypes if value.ndim == 2 else [value.dtype]
    if array.dtype == object and all(dtype.kind in "biuf" for dtype in dtypes):
        # Nullable or mixed columns.
        if all(dtype.kind == "b" for dtype in dtypes) and not pd.isna(array).any():
            return array.astype(bool)
        single = all(dtype.type is np.float32 for dtype in dtypes)
        return np.asarray(value.astype(np.float32 if single else np.float64))
    return array
