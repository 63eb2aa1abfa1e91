"""Dask arrays stay lazy. Each task takes whole rows, and so computes what a plain call would."""

import math
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fastact.operations import checks
from fastact.operations.base import Call, Geometry, Placement, spread
from fastact.operations.cross_entropy import CrossEntropy
from fastact.operations.dtypes import is_python_number


def run(call: Call) -> tuple[Any, ...]:
    if any(out is not None for out in call.out):
        raise TypeError(f"{call.name}: out is not supported with Dask arrays, which are lazy")
    geometry = call.geometry()
    lazy = {
        name: value if isinstance(value, da.Array) else da.asanyarray(np.asanyarray(value))
        for name, value in call.arrays.items()
        if not is_python_number(value)
    }
    samples = _rehearse(call, geometry, lazy)
    if isinstance(call.operation, CrossEntropy) and call.options["reduction"] != "none":
        return _reduced_loss(call)

    # Each block of the bundle is the tuple of one task's results.
    indexed: list[Any] = []
    for name, array in lazy.items():
        placement = geometry.arrays[name]
        indexed += _with_whole_rows(array, placement, geometry), _indices(name, geometry)
    scalars = {name: value for name, value in call.arrays.items() if name not in lazy}
    bundle = da.blockwise(
        partial(_run_task, call._replace(arrays=scalars), list(call.arrays), geometry),
        tuple(map(str, range(geometry.ndim))),
        *indexed,
        concatenate=True,
        token=call.name,
        meta=np.empty((0,) * geometry.ndim),
    )
    return tuple(
        _result(call, geometry, bundle, index, sample) for index, sample in enumerate(samples)
    )


def _rehearse(call: Call, geometry: Geometry, lazy: dict[str, Any]) -> tuple[Any, ...]:
    """Run on tiny arrays, so that bad arguments raise now and the results' types are known."""
    shapes, tiny = {}, {}
    for name, array in lazy.items():
        placement = geometry.arrays[name]
        lengths = dict(zip(placement, array.shape, strict=True))
        shape = [1 if length == 1 else 2 for length in array.shape]
        if name == "grad" and geometry.halved in set(placement) - {None}:
            shape[placement.index(geometry.halved)] = 1
            lengths[geometry.halved] *= 2 if lengths[geometry.halved] > 1 else 1
        tiny[name] = np.zeros_like(array._meta, shape=shape)
        if not math.isnan(array.size):
            shapes[name] = tuple(lengths.get(axis, 1) for axis in range(geometry.ndim))
    samples = call._replace(arrays={**call.arrays, **tiny}).run()
    if shapes:
        checks.common_shape(call, shapes)
    return samples


def _with_whole_rows(array: Any, placement: Placement, geometry: Geometry) -> Any:
    rows = [position for position, axis in enumerate(placement) if axis in geometry.row_axes]
    if all(array.numblocks[position] == 1 for position in rows):
        return array
    # Chunks grow along the rows, so they shrink elsewhere to stay about as large as they were.
    chunks = tuple(-1 if position in rows else "auto" for position in range(array.ndim))
    return array.rechunk(chunks, block_size_limit=math.prod(array.chunksize) * array.itemsize)


def _indices(name: str, geometry: Geometry) -> tuple[str, ...]:
    """Blockwise's indices. An axis that does not match one of x gets a private index."""
    private = (None, geometry.halved) if name == "grad" else (None,)
    return tuple(
        f"{name}{position}" if axis in private else str(axis)
        for position, axis in enumerate(geometry.arrays[name])
    )


def _run_task(call: Call, names: list[str], geometry: Geometry, *blocks: Any) -> tuple[Any, ...]:
    remaining = iter(blocks)
    arrays = {name: call.arrays[name] if name in call.arrays else next(remaining) for name in names}
    results = call._replace(arrays=arrays).run()
    return tuple(
        spread(np.asanyarray(result), placement, geometry.ndim)
        for result, placement in zip(results, geometry.results, strict=True)
    )


def _result(call: Call, geometry: Geometry, bundle: Any, index: int, sample: Any) -> Any:
    """One result, taken from the bundle and summed over the axes that it does not run along."""
    placement = geometry.results[index]
    along = set(placement)
    if call.operation.results[index] == "dweight":
        along = {axis for axis, n in zip(placement, sample.shape, strict=True) if n > 1}
    chunks = [c if axis in along else (1,) * len(c) for axis, c in enumerate(bundle.chunks)]
    if geometry.halved is not None and "grad" not in call.arrays:
        chunks[geometry.halved] = (bundle.shape[geometry.halved] // 2,)
    meta = meta_from_array(np.asanyarray(sample), geometry.ndim)
    result = bundle.map_blocks(getitem, index, chunks=tuple(chunks), meta=meta)

    if summed := [a for a in range(geometry.ndim) if a not in along and result.numblocks[a] > 1]:
        result = result.sum(tuple(summed), np.float64, keepdims=True).astype(sample.dtype)
    if isinstance(call.x, da.Array) and geometry.row_axes and result.shape == call.x.shape:
        result = result.rechunk(call.x.chunks)
    if len(placement) == geometry.ndim:
        return result
    result = result[tuple(slice(None) if a in placement else 0 for a in range(geometry.ndim))]
    return result.reshape(sample.shape) if result.ndim < sample.ndim else result


def _reduced_loss(call: Call) -> tuple[Any, ...]:
    """The mean needs a count over all chunks, so it is taken after the rows' own losses."""
    losses, dlogits = call._replace(options={**call.options, "reduction": "none"}).run()
    loss = losses.sum(dtype=np.float64)
    if call.options["reduction"] == "mean":
        ignore_index = call.options["ignore_index"]
        labels = da.asanyarray(call.arrays["labels"])
        counted = da.ones_like(losses, bool) if ignore_index is None else labels != ignore_index
        divisor = da.maximum(counted.sum(), 1)
        loss, dlogits = loss / divisor, (dlogits / divisor).astype(dlogits.dtype)
    return loss.astype(losses.dtype), dlogits
