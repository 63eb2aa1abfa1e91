"""Data arrays broadcast by dimension name, align by label, and keep their coordinates."""

import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fastact import dispatch
from fastact.api.call import Call, Proceed, Results
from fastact.api.interop.labels import are_names, positions, with_class_positions
from fastact.catalogue import Axis, Extent, Kind, Role

Labelled = dict[str, xr.DataArray]


def run(call: Call, proceed: Proceed) -> Results:
    values = *call.arrays.values(), *call.out
    if any(isinstance(value, xr.Dataset) for value in values):
        return _on_each_variable(call, proceed)
    if any(isinstance(value, xr.Variable) for value in values):
        results = run(call.converted(xr.Variable, xr.DataArray), proceed)
        if not any(isinstance(value, xr.DataArray) for value in call.arrays.values()):
            results = tuple(r.variable if isinstance(r, xr.DataArray) else r for r in results)
        return call.deliver(*results)
    for name, value in call.arrays.items():
        if isinstance(value, pd.Series | pd.DataFrame):
            raise TypeError(f"{call.name}: to align with a DataArray, {name} must be one too")

    if isinstance(offsets := call.arrays.get("offsets"), xr.DataArray):  # along no dimension of x
        call = call.with_arrays(offsets=offsets.data)
    labelled = {name: a for name, a in call.principal_first() if isinstance(a, xr.DataArray)}
    dims = _dimensions(call, labelled)
    if dims is None:
        return call.deliver(*proceed(call.converted(xr.DataArray, lambda array: array.data)))
    call = call.with_axis_names({dim: axis for axis, dim in enumerate(dims)})
    call = _with_axis_of_segments(_with_axis_of_classes(call, labelled, dims), labelled, dims)
    per_row = {o.name for o in call.function.inputs if o.extent is Extent.ROW}
    weight = next((labelled[name] for name in per_row & labelled.keys()), None)
    if call.function.axis is Axis.CHANNELS and weight is not None:
        call = call.with_options(axis=None)
    halved = None
    if call.function.axis is Axis.HALVES:
        halved = dims[_stripped(call, labelled, dims).geometry().coupled_axes[0]]
    labelled = _aligned(call, labelled, halved)
    bare = _stripped(call, labelled, dims)
    geometry = bare.geometry()
    for name in (o.name for o in geometry.function.inputs if o.kind is Kind.INDEX):
        classes = getattr(call.x, "indexes", {}).get(dims[geometry.rows.axes[0]])
        if classes is not None and are_names(bare.arrays[name]):
            bare = with_class_positions(bare, name, classes)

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
    wrapped = []
    for operand, data, own, placement in zip(
        call.function.outputs,
        proceed(bare._replace(out=outs)),
        result_dims,
        geometry.results,
        strict=True,
    ):
        result = xr.DataArray(data, dims=own)
        if operand.additive and weight is not None:
            (like,) = (labelled[name] for name in per_row)
            result = result.squeeze([dim for dim in own if dim not in like.dims])
            wrapped.append(_like(result.transpose(*like.dims).data, like))
        else:
            kept = {dims[axis] for axis in placement if axis is not None}
            wrapped.append(_with_metadata(result, list(labelled.values()), kept, halved))
    return call.deliver(*wrapped)


def _on_each_variable(call: Call, proceed: Proceed) -> Results:
    if any(out is not None for out in call.out):
        raise TypeError(f"{call.name}: out is not supported with a Dataset")
    first, *others = (a for _, a in call.principal_first() if isinstance(a, xr.Dataset))
    if any(other.keys() != first.keys() for other in others):
        raise ValueError(f"{call.name}: the Datasets must have the same variables")
    results = {
        name: proceed(call.converted(xr.Dataset, operator.itemgetter(name))) for name in first
    }
    used = {dim for variable in first.values() for dim in variable.dims}

    def gathered(index: int) -> xr.Dataset:
        dataset = xr.Dataset(
            {name: each[index] for name, each in results.items()}, attrs=first.attrs
        )
        # The coordinates that no variable carries still apply, unless their dimension has changed.
        changed = [dim for dim in used if dataset.sizes.get(dim) != first.sizes[dim]]
        coords = first.coords.to_dataset().drop_dims(changed, errors="ignore")
        return dataset.assign_coords(coords.drop_vars(list(dataset.coords), errors="ignore").coords)

    return tuple(map(gathered, range(len(call.out))))


def _dimensions(call: Call, labelled: Labelled) -> list[Hashable] | None:
    """Those of x, then those that its peers add. None if some axes have no name."""
    roles = {operand.name: operand.role for operand in call.function.inputs}
    if call.function.principal in labelled:
        deciding = [a for name, a in labelled.items() if roles[name] in (Role.PRINCIPAL, Role.PEER)]
    else:  # the longest stands in for x
        deciding = sorted(labelled.values(), key=lambda array: -array.ndim)[:1]
    dims = list(dict.fromkeys(dim for array in deciding for dim in array.dims))
    unnamed = [
        name for name, a in call.arrays.items() if name not in labelled and np.ndim(a) > len(dims)
    ]
    if labelled and not unnamed:
        return dims
    if any(
        a.dims != deciding[0].dims or not a.coords.equals(deciding[0].coords)
        for a in labelled.values()
    ):
        raise TypeError(f"{call.name}: to align with the DataArrays, {unnamed[0]} must be one too")
    return None


def _with_axis_of_classes(call: Call, labelled: Labelled, dims: list[Hashable]) -> Call:
    """The classes lie along the one dimension that a loss's labels lack, if there is such a one."""
    for operand in call.function.inputs:
        if operand.kind is Kind.INDEX and operand.name in labelled:
            own = labelled[operand.name].dims
            lacking = [axis for axis, dim in enumerate(dims) if dim not in own]
            if len(lacking) == 1:
                if call.options["axis"] not in (-1, lacking[0], lacking[0] - len(dims)):
                    raise ValueError(
                        f"{call.name}: {operand.name} lacks the dimension {dims[lacking[0]]!r}, so"
                        " the classes lie along that, and not along axis"
                    )
                return call.with_options(axis=lacking[0])
    return call


def _with_axis_of_segments(call: Call, labelled: Labelled, dims: list[Hashable]) -> Call:
    """It is the dimension of their ids."""
    own: Any = labelled["segment_ids"].dims if "segment_ids" in labelled else ()
    if len(own) != 1 or own[0] not in dims:
        return call
    if call.options["axis"] not in (0, axis := dims.index(own[0]), axis - len(dims)):
        raise ValueError(f"{call.name}: segment_ids lies along {own[0]!r}, and not along axis")
    return call.with_options(axis=axis)


def _stripped(call: Call, labelled: Labelled, dims: list[Hashable]) -> Call:
    arrays = {}
    added = len(dims) - np.ndim(call.x) if call.function.principal in labelled else 0
    for operand in call.function.inputs:
        if (array := labelled.get(operand.name)) is not None:
            own = dims
            if operand.kind is Kind.INDEX and len(array.dims) == len(dims) - 1:
                own = [dim for dim in dims if dim in array.dims]
            arrays[operand.name] = _arranged(call, operand.name, array, own)
        elif added and np.ndim(plain := call.arrays.get(operand.name, 0)):
            arrays[operand.name] = np.expand_dims(plain, tuple(range(-added, 0)))  # it follows x
    return call.with_arrays(**arrays)


def _arranged(call: Call, name: str, array: xr.DataArray, dims: Sequence[Hashable]) -> Any:
    """A view of the data with the given dimensions, of length 1 where the array lacks them."""
    if not set(array.dims) <= set(dims):
        raise ValueError(
            f"{call.name}: {name} has the dimensions {array.dims}, but may only have {tuple(dims)};"
            " use xarray.broadcast first"
        )
    data = np.transpose(array.data, [array.dims.index(dim) for dim in dims if dim in array.dims])
    return data[*(slice(None) if dim in array.dims else None for dim in dims), ...]


def _aligned(call: Call, labelled: Labelled, halved: Hashable) -> Labelled:
    """Each array with its labels in the order of the first to have that dimension."""
    labels: dict[Hashable, Any] = {}
    aligned = {}
    for name, array in labelled.items():
        indexes = array.indexes
        for dim in set(array.dims) & set(indexes):
            own = indexes[dim]
            wanted = labels.setdefault(dim, own)
            if dim == halved and wanted is not own:
                wanted = wanted[: len(wanted) // 2]
            if (indexer := positions(call, name, own, wanted)) is not None:
                array = array.isel({dim: indexer})
        aligned[name] = array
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


def _like(result: Any, x: xr.DataArray) -> xr.DataArray:
    wrapped = x.copy(deep=False, data=result)
    wrapped.encoding = {}  # how x was packed on disk would not suit the result
    return wrapped


def _unwrap(value: xr.DataArray, x: xr.DataArray) -> Any:
    is_aligned = value is x or (value.dims == x.dims and not value.coords)
    return value.data if is_aligned and type(value.data) is np.ndarray else None


if dispatch.COMPILED:
    from fastact.compiled.binding.wrappers import Wrapper

    Wrapper([xr.DataArray], _unwrap, _like)
