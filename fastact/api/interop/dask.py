"""Dask arrays stay lazy. Each task takes whole rows, and so computes what a plain call would."""

import math
from collections.abc import Callable
from functools import partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from dask.array.utils import meta_from_array

from fastact.api import weights
from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import FLOAT64, DType, cast, is_python_number, is_whole, is_written_out
from fastact.api.geometry import Geometry, Placement, spread
from fastact.api.losses import as_tally
from fastact.api.scalars import real_number
from fastact.catalogue import Axis, Kind, Operand, Role


def run(call: Call, proceed: Proceed) -> Results:
    if any(out is not None for out in call.out):
        raise TypeError(f"{call.name}: out is not supported with Dask arrays, which are lazy")
    call = _with_number_of_segments(call)
    geometry = call.geometry()
    lazy = {
        operand: _as_lazy(value)
        for operand in geometry.function.inputs
        if (value := call.arrays.get(operand.name)) is not None
        and (operand.role is Role.TARGET or not is_python_number(value))
    }
    stand_ins = {operand.name: _sample(operand, array, geometry) for operand, array in lazy.items()}
    # As an array, a list of integers would be taken for a mask. It has no say in the type.
    listed = [
        operand
        for operand, array in lazy.items()
        if operand.floats_only
        and is_written_out(call.arrays[operand.name])
        and is_whole(array.dtype)
    ]
    stand_ins |= {operand.name: stand_ins[operand.name].tolist() for operand in listed}
    uncounted = dict.fromkeys(call.options.keys() & {"num_segments"})
    samples = proceed(call.with_arrays(**stand_ins).with_options(**uncounted))
    lazy |= {
        o: da.asanyarray(cast(np.asarray(call.arrays[o.name]), samples[0].dtype)) for o in listed
    }
    if call.function.tally and call.options["reduction"] == "mean":
        return _mean_loss(call, proceed, geometry, samples[0].dtype)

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


def _with_number_of_segments(call: Call) -> Call:
    """Unless the ids are lazy too, the result's length need not be unknown."""
    ids = call.arrays.get("segment_ids")
    if ids is None or isinstance(ids, da.Array) or call.options.get("num_segments", 0) is not None:
        return call
    ids = np.ma.filled(ids, 0)
    if ids.dtype.kind not in "iu":
        return call
    return call.with_options(num_segments=int(ids.max(initial=0)) + 1 if ids.size else 0)


def _as_lazy(value: Any) -> Any:
    return value if isinstance(value, da.Array) else da.asanyarray(np.asanyarray(value))


def _sample(operand: Operand, array: Any, geometry: Geometry) -> Any:
    """One valid entry. A call on these raises now for bad arguments, and shows result types."""
    placement = geometry.arrays[operand.name]
    # A loss refuses probabilities over one class, which a column of indices would look like too.
    needs_two = operand.halves or geometry.function.is_loss
    coupled = geometry.coupled_axes if needs_two else ()
    shape = [
        2 if a in coupled and n != 1 else 1 for a, n in zip(placement, array.shape, strict=True)
    ]
    sample = np.full(shape, operand.kind not in (Kind.INDEX, Kind.PARTITION)).astype(array.dtype)
    if operand.name == "offsets":
        sample = np.array([0, 1], array.dtype)
    if operand.distribution:
        sample.flat[1:] = 0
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
    if call.function.axis is Axis.SEGMENTS:
        (axis,) = geometry.rows.axes
        chunks[axis] = (geometry.result_shapes[index][axis],)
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


def _mean_loss(call: Call, proceed: Proceed, geometry: Geometry, real: DType) -> Results:
    """The divisor comes from all chunks, so it is found first, and without computing the logits."""
    logits = da.asanyarray(call.x)
    stand_in = logits if np.ma.isMaskedArray(logits._meta) else da.zeros_like(logits)

    def tally(arrays: dict[str, Any], like: Any) -> Any:
        return da.ma.filled(proceed(as_tally(call.with_arrays(**arrays), like))[0], 0)

    names = weights.weights_in_divisor(geometry.function, call)
    given = {name: _as_lazy(call.arrays[name]) for name in names}
    in_float64 = partial(tally, like=stand_in.astype(FLOAT64))
    scaled = weights.in_range(given, real, in_float64, weights.ArrayOperations(_greatest, _apply))
    divisor = tally(scaled, stand_in)
    divisor = da.where(divisor == 0, np.inf, divisor)
    grad = real_number(call.name, "grad", call.options["grad"]) / divisor
    summing = call.with_arrays(**scaled, grad=grad).with_options(reduction="sum", grad=1.0)
    loss, *gradient = proceed(summing)
    return (loss / divisor).astype(loss.dtype), *gradient


def _greatest(array: Any) -> Any:
    meta = np.empty((), FLOAT64)
    return da.reduction(array, weights.greatest, weights.greatest, dtype=FLOAT64, meta=meta)


def _apply(function: Callable[..., Any], array: Any, *others: Any) -> Any:
    return da.map_blocks(function, array, *others, meta=meta_from_array(array, dtype=FLOAT64))
