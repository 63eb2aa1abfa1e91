"""Data arrays broadcast by dimension name, align by label, and keep their coordinates."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastact.interop.labels import positions
from fastact.operations.base import Call


def run(call: Call) -> tuple[Any, ...]:
    if any(isinstance(value, xr.Dataset) for value in (*call.arrays.values(), *call.out)):
        return _run_on_each_variable(call)
    for name, value in call.arrays.items():
        if isinstance(value, pd.Series | pd.DataFrame):
            raise TypeError(f"{call.name}: to align with a DataArray, {name} must be one too")
    labelled = {name: a for name, a in call.principal_first() if isinstance(a, xr.DataArray)}
    dims = list(dict.fromkeys(dim for array in labelled.values() for dim in array.dims))
    if not labelled or any(np.ndim(array) > len(dims) for array in call.arrays.values()):
        # Some axes have no name, so all go by position.
        return call.deliver(*call.converted(xr.DataArray, lambda array: array.data).run())

    call = call.with_axis_names({dim: axis for axis, dim in enumerate(dims)})
    if "weight" in labelled:
        call = call._replace(options={"axis": None})
    bare = _stripped(call, labelled, dims)
    geometry = bare.geometry()
    halved = None if geometry.halved is None else dims[geometry.halved]
    labelled = _aligned(call, labelled, halved)

    # An axis that keepdims left behind has no placement, but is still where it was.
    result_dims = [
        [dims[position if axis is None else axis] for position, axis in enumerate(placement)]
        for placement in geometry.results
    ]
    outs = tuple(
        _arranged(call, "out", _in_order(call, out, labelled.values(), halved), own)
        if isinstance(out, xr.DataArray)
        else out
        for out, own in zip(call.out, result_dims, strict=True)
    )
    bare_results = _stripped(call, labelled, dims)._replace(out=outs).run()
    results = []
    for name, data, own, placement in zip(
        call.operation.results, bare_results, result_dims, geometry.results, strict=True
    ):
        result = xr.DataArray(data, dims=own)
        if name == "dweight" and "weight" in labelled:
            weight = labelled["weight"]
            result = result.squeeze([dim for dim in own if dim not in weight.dims])
            results.append(weight.copy(data=result.transpose(*weight.dims).data))
        else:
            kept = {dims[axis] for axis in placement if axis is not None}
            results.append(_with_metadata(result, list(labelled.values()), kept, halved))
    return call.deliver(*results)


def _run_on_each_variable(call: Call) -> tuple[Any, ...]:
    if any(out is not None for out in call.out):
        raise TypeError(f"{call.name}: out is not supported with a Dataset")
    first, *others = (a for _, a in call.principal_first() if isinstance(a, xr.Dataset))
    if any(other.keys() != first.keys() for other in others):
        raise ValueError(f"{call.name}: the Datasets must have the same variables")
    results = {
        variable: call.converted(xr.Dataset, operator.itemgetter(variable)).run()
        for variable in first
    }
    return tuple(
        xr.Dataset({name: each[index] for name, each in results.items()}, attrs=first.attrs)
        for index in range(len(call.out))
    )


def _stripped(call: Call, labelled: dict[str, xr.DataArray], dims: list[Hashable]) -> Call:
    arrays = dict(call.arrays)
    for name, array in labelled.items():
        are_indices = name == "labels" and not set(dims[-1:]) & set(array.dims)
        arrays[name] = _arranged(call, name, array, dims[:-1] if are_indices else dims)
    return call._replace(arrays=arrays)


def _arranged(call: Call, name: str, array: xr.DataArray, dims: Sequence[Hashable]) -> Any:
    """A view of the data with the given dimensions, of length 1 where the array lacks them."""
    if not set(array.dims) <= set(dims):
        raise ValueError(f"{call.name}: {name} has dimensions {array.dims}, not {tuple(dims)}")
    data = np.transpose(array.data, [array.dims.index(dim) for dim in dims if dim in array.dims])
    return data[*(slice(None) if dim in array.dims else None for dim in dims), ...]


def _aligned(
    call: Call, labelled: dict[str, xr.DataArray], halved: Hashable
) -> dict[str, xr.DataArray]:
    """Each array with its labels in the order of the first to have that dimension."""
    labels: dict[Hashable, Any] = {}
    aligned = {}
    for name, array in labelled.items():
        indexers = {}
        for dim in set(array.dims) & set(array.indexes):
            own = array.indexes[dim]
            wanted = labels.setdefault(dim, own)
            if dim == halved and wanted is not own:
                wanted = wanted[: len(wanted) // 2]
            indexers[dim] = positions(call, name, own, wanted)
        aligned[name] = array.isel(indexers)
    return aligned


def _in_order(
    call: Call, out: xr.DataArray, inputs: Iterable[xr.DataArray], halved: Hashable
) -> xr.DataArray:
    """`out` is written in place, so its labels cannot be reordered."""
    for array in inputs:
        for dim in set(out.dims) & set(out.indexes) & set(array.indexes) - {halved}:
            if not out.indexes[dim].equals(array.indexes[dim]):
                raise ValueError(f"{call.name}: out must have the inputs' labels along {dim!r}")
    return out


def _with_metadata(
    result: xr.DataArray, sources: list[xr.DataArray], kept: set[Hashable], halved: Hashable
) -> xr.DataArray:
    """Add the coordinates that still apply, and the first source's name and attributes."""
    for source in reversed(sources):
        if halved in source.dims:
            source = source.isel({halved: slice(result.sizes[halved])})
        lost = [dim for dim, n in source.sizes.items() if dim not in kept or n != result.sizes[dim]]
        coords = source.coords.to_dataset().drop_dims(lost, errors="ignore").coords
        result = result.assign_coords(coords)
    return result.rename(sources[0].name).assign_attrs(sources[0].attrs)
