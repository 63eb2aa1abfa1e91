"""Beside pandas objects, `segment_ids` may be any labels that `groupby` takes."""

from typing import Any

import numpy as np
import pandas as pd

from fastact.api.call import Call
from fastact.api.geometry import segmented_axis
from fastact.api.interop.labels import positions
from fastact.catalogue import Axis, Extent


def with_numbered_groups(call: Call) -> tuple[Call, Any]:
    """The call with a number for each label, and the labels in the order of their numbers.

    The second is None if the ids are numbers already, as they are beside `num_segments`.
    """
    if call.function.axis is not Axis.SEGMENTS:
        return call, None
    keys: Any = call.arrays.get("segment_ids")
    axis = segmented_axis(call.function, call.options, np.ndim(x := call.x))
    is_labelled = isinstance(x, pd.Series | pd.DataFrame)
    if (
        keys is None
        or np.ma.isMaskedArray(keys)
        or not (is_labelled or isinstance(keys, pd.Series))
    ):
        return _in_order(call, None, axis), None
    index = x.axes[axis] if is_labelled else keys.index
    if call.options.get("num_segments") is not None:
        return _in_order(_with_missing_ids_masked(call, keys, index), None, axis), None
    if hasattr(keys, "__dask_graph__"):  # the result is not lazy either
        keys = keys.compute()
    groups = _grouped(call, keys, index)
    numbers, labels = np.empty(len(index)), groups.size().index
    numbers[groups.obj.to_numpy()] = groups.ngroup().to_numpy()  # a `Grouper` sorts the entries

    # A missing label leaves its entry out, as in `groupby`.
    is_missing = ~(numbers >= 0)
    ids = np.where(is_missing, 0, numbers).astype(np.int64)
    call = call.with_arrays(
        segment_ids=np.ma.array(ids, mask=is_missing) if is_missing.any() else ids
    )
    if "num_segments" not in call.options:
        return call, labels
    if is_missing.any() and labels.empty:
        raise ValueError(
            f"{call.name}: every label of segment_ids is missing, so there is no group"
        )
    return _in_order(call, labels, axis).with_options(num_segments=len(labels)), labels


def _with_missing_ids_masked(call: Call, ids: Any, index: Any) -> Call:
    """Nullable integers would otherwise turn into floats."""
    if not (isinstance(ids, pd.Series) and ids.dtype.kind in "iu" and ids.hasnans):
        return call
    if (indexer := positions(call, "segment_ids", ids.index, index)) is not None:
        ids = ids.take(indexer)
    masked = np.ma.array(ids.fillna(0).to_numpy(np.int64), mask=ids.isna().to_numpy())
    return call.with_arrays(segment_ids=masked)


def _grouped(call: Call, keys: Any, index: Any) -> Any:
    """The entries' positions, by group."""
    if isinstance(keys, range | tuple) and keys not in index.names:  # `groupby` takes only a list
        keys = list(keys)
    for key in keys if isinstance(keys, list) else [keys]:
        if isinstance(key, pd.Series):  # `groupby` would take labels that it lacks for missing keys
            positions(call, "segment_ids", key.index, index)
    try:
        return pd.Series(np.arange(len(index)), index).groupby(keys, observed=True)
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{call.name}: segment_ids must give a label to each of {len(index)} entries, as for"
            f" groupby, which says {error!r}. For a column, pass frame[name] and not its name"
        ) from None


def _in_order(call: Call, labels: Any, axis: int) -> Call:
    """Aligns any operand that has a value for each group. Without labels, groups count from 0."""
    for name in (operand.name for operand in call.function.inputs if operand.extent is Extent.ROW):
        value = call.arrays[name]
        place = axis - (np.ndim(call.x) - np.ndim(value))
        if isinstance(value, pd.Series | pd.DataFrame) and place >= 0:
            own = value.axes[place]
            wanted = pd.RangeIndex(len(own)) if labels is None else labels
            if (indexer := positions(call, name, own, wanted)) is not None:
                call = call.with_arrays(**{name: value.take(indexer, axis=place)})
    return call
