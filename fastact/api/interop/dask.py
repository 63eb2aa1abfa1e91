"""Dask arrays stay lazy. Each task takes whole rows, and so computes what a plain call would."""

import math
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import is_python_number
from fastact.api.geometry import Geometry, Placement, spread
from fastact.api.scalars import real_number
from fastact.catalogue import Kind, Operand, Role


def run(call: Call, proceed: Proceed) -> Results:
    if any(out is not None for out in call.out):
        raise TypeError(f"{call.name}: out is not supported with Dask arrays, which are lazy")
    geometry = call.geometry()
    lazy = {
        operand: value if isinstance(value, da.Array) else da.asanyarray(np.asanyarray(value))
        for operand in geometry.function.inputs
        if (value := call.arrays.get(operand.name)) is not None
        and (operand.role is Role.TARGET or not is_python_number(value))
    }
    samples = proceed(
        call.with_arrays(**{o.name: _sample(o, a, geometry) for o, a in lazy.items()})
    )
    if call.function.tally and call.options["reduction"] == "mean":
        return _mean_loss(call, proceed, da.asanyarray(call.x))

    # Each block of the bundle is the tuple of one task's results.
    indexed: list[Any] = []
    for operand, array in lazy.items():
        placement = geometry.arrays[operand.name]
        indexed += _with_whole_rows(array, placement, geometry), _indices(operand, geometry)
    names = [operand.name for operand in lazy]
    rest = call._replace(arrays={k: value for k, value in call.arrays.items() if k not in names})
    bundle = da.blockwise(
        partial(_run_task, rest, proceed, names, geometry.results, geometry.ndim),
        tuple(map(str, range(geometry.ndim))),
        *indexed,
        concatenate=True,
        token=call.name,
        meta=np.empty((0,) * geometry.ndim),
    )
    return tuple(
        _result(call, geometry, bundle, index, sample) for index, sample in enumerate(samples)
    )


def _sample(operand: Operand, array: Any, geometry: Geometry) -> Any:
    """One valid entry. A call on these raises now for bad arguments, and shows result types."""
    placement = geometry.arrays[operand.name]
    # One class alone would make a column of indices look like probabilities.
    needs_two = operand.halves or any(o.kind is Kind.INDEX for o in geometry.function.inputs)
    coupled = geometry.coupled_axes if needs_two else ()
    shape = [
        2 if a in coupled and n != 1 else 1 for a, n in zip(placement, array.shape, strict=True)
    ]
    sample = np.full(shape, operand.kind is not Kind.INDEX).astype(array.dtype)
    return np.ma.array(sample) if np.ma.isMaskedArray(array._meta) else sample


def _with_whole_rows(array: Any, placement: Placement, geometry: Geometry) -> Any:
    rows = [position for position, axis in enumerate(placement) if axis in geometry.coupled_axes]
    if all(array.numblocks[position] == 1 for position in rows):
        return array
    if math.isnan(array.size):  # rechunking needs to know the sizes, but joining does not
        own = tuple(range(array.ndim))
        joined = tuple(-1 - position if position in rows else position for position in own)
        lengths = {-1 - position: (array.shape[position],) for position in rows}
        return da.blockwise(
            np.asanyarray, joined, array, own, new_axes=lengths, concatenate=True, meta=array._meta
        )
    # Chunks grow along the rows, so they shrink elsewhere to stay about as large as they were.
    chunks = tuple(-1 if position in rows else "auto" for position in range(array.ndim))
    limit = max(1, math.prod(array.chunksize)) * array.itemsize
    return array.rechunk(chunks, block_size_limit=limit)


def _indices(operand: Operand, geometry: Geometry) -> tuple[str, ...]:
    """Blockwise's indices. An axis that does not match one of x gets a private index."""
    return tuple(
        f"{operand.name}{position}"
        if axis is None or geometry.is_half(operand, axis)
        else str(axis)
        for position, axis in enumerate(geometry.arrays[operand.name])
    )


def _run_task(
    call: Call,
    proceed: Proceed,
    names: list[str],
    placements: tuple[Placement, ...],
    ndim: int,
    *blocks: Any,
) -> Results:
    results = proceed(call.with_arrays(**dict(zip(names, blocks, strict=True))))
    return tuple(
        spread(_as_block(result), placement, ndim)
        for result, placement in zip(results, placements, strict=True)
    )


def _as_block(result: Any) -> Any:
    return np.ma.MaskedArray(0.0, True) if result is np.ma.masked else np.asanyarray(result)


def _result(call: Call, geometry: Geometry, bundle: Any, index: int, sample: Any) -> Any:
    """One result, taken from the bundle and summed over the axes that it does not run along."""
    operand, placement = geometry.function.outputs[index], geometry.results[index]
    along = set(placement) - set(geometry.rows.axes if operand.additive else ())
    chunks = [c if axis in along else (1,) * len(c) for axis, c in enumerate(bundle.chunks)]
    if geometry.halved is not None and not operand.halves:
        chunks[geometry.halved] = (bundle.shape[geometry.halved] // 2,)
    meta = meta_from_array(np.asanyarray(sample), geometry.ndim)
    result = bundle.map_blocks(getitem, index, chunks=tuple(chunks), meta=meta)

    if summed := [a for a in range(geometry.ndim) if a not in along and result.numblocks[a] > 1]:
        result = result.sum(tuple(summed), np.float64, keepdims=True).astype(sample.dtype)
    if (
        isinstance(call.x, da.Array)
        and result.shape == call.x.shape
        and not math.isnan(result.size)
    ):
        result = result.rechunk(call.x.chunks) if geometry.coupled_axes else result
    if len(placement) == geometry.ndim:
        return result
    dropped = tuple(axis for axis in range(geometry.ndim) if axis not in placement)
    result = result.map_blocks(
        np.squeeze,
        dropped,
        drop_axis=dropped,
        meta=meta_from_array(meta, geometry.ndim - len(dropped)),
    )
    return result.reshape(sample.shape) if result.ndim < sample.ndim else result


def _mean_loss(call: Call, proceed: Proceed, logits: Any) -> Results:
    """The divisor comes from all chunks, so it is found first, and without computing the logits."""
    call = call.with_options(reduction="sum")
    stand_in = logits if np.ma.isMaskedArray(logits._meta) else da.zeros_like(logits)
    tally: Any = call.function.tally
    counting = call.with_arrays(**{tally.principal: stand_in})._replace(function=tally, out=(None,))
    (divisor,) = proceed(counting)
    divisor = da.ma.filled(divisor, 0)
    divisor = da.where(divisor == 0, np.inf, divisor)
    grad = real_number(call.name, "grad", call.options["grad"]) / divisor
    loss, *gradient = proceed(call.with_arrays(grad=grad).with_options(grad=1.0))
    return (loss / divisor).astype(loss.dtype), *gradient
