"""A polars frame keeps its names and nulls. A null is to a call what a masked entry is."""

from functools import cache
from typing import Any

import numpy as np
import polars as pl

from fastact import dispatch
from fastact.api.call import Call, Proceed, Results
from fastact.api.geometry import Geometry, Placement
from fastact.api.interop.masked import with_nan_in_out
from fastact.protocol import Array

_KINDS = (pl.DataFrame, pl.Series)


def run(call: Call, proceed: Proceed) -> Results:
    if any(isinstance(out, _KINDS) for out in call.out):
        raise TypeError(f"{call.name}: out cannot be a polars object, whose memory may be shared")
    geometry = call.geometry()
    names = _column_names(call, geometry)
    arrays = {
        name: _to_numpy(call, name, _in_order(call, name, value, names, geometry))
        for name, value in call.arrays.items()
        if isinstance(value, _KINDS)
    }
    plain, has_nulls = call.with_arrays(**arrays), any(map(np.ma.isMaskedArray, arrays.values()))
    results = with_nan_in_out(plain, proceed) if has_nulls else proceed(plain)
    return tuple(
        _from_numpy(result, placement, names, geometry) if out is None else out
        for result, placement, out in zip(results, geometry.results, call.out, strict=True)
    )


def _column_names(call: Call, geometry: Geometry) -> list[str] | None:
    """Those of the first frame that spans the last axis of x."""
    last = geometry.ndim - 1
    for name, value in call.principal_first():
        is_along = isinstance(value, pl.DataFrame) and geometry.arrays[name][1] == last
        if is_along and value.width == geometry.shape[last]:
            return list(value.columns)
    return None


def _in_order(call: Call, name: str, value: Any, names: Any, geometry: Geometry) -> Any:
    """Columns go by position, as in polars, unless that would set one name against another."""
    if isinstance(value, pl.Series) or not names or geometry.arrays[name][1] != geometry.ndim - 1:
        return value
    own, wanted = value.columns, names[: value.width]
    if own == wanted or (len(own) == 1 and geometry.halved is None):
        return value
    if set(own) == set(wanted):
        return value.select(map(value.get_column, wanted))
    places = {column: place for place, column in enumerate(wanted)}
    for place, column in enumerate(own):
        if places.get(column, place) != place:
            raise ValueError(
                f"{call.name}: {name} has the column {column!r} in another place than the other"
                " operands, and not all of their other names. Select or rename its columns"
            )
    return value


def _to_numpy(call: Call, name: str, value: Any) -> Array:
    """A masked array, if there are nulls."""
    frame = value.to_frame() if isinstance(value, pl.Series) else value
    for column, dtype in zip(frame.columns, frame.dtypes, strict=True):
        if not _holds_numbers(dtype.base_type()):
            raise TypeError(
                f"{call.name}: {name} must hold floats, integers or booleans, but its column"
                f" {column!r} is {dtype}. Select the other columns, or cast it"
            )
    if not _has_nulls(frame):
        return np.asarray(value.to_numpy())
    # With nulls in them, integers would become floats, and booleans objects.
    filled = frame.cast({pl.Null: pl.Boolean}).fill_null(strategy="zero").to_numpy()
    mask = frame.select(pl.all().is_null()).to_numpy()
    return np.ma.array(filled.reshape(value.shape), mask=mask.reshape(value.shape))


@cache
def _holds_numbers(kind: Any) -> bool:
    return bool(kind.is_float() or kind.is_integer() or kind in (pl.Boolean, pl.Null))


def _has_nulls(frame: Any) -> bool:
    return bool(frame.width) and any(frame.null_count().row(0))


def _from_numpy(result: Any, placement: Placement, names: Any, geometry: Geometry) -> Any:
    if result is np.ma.masked:
        return None
    if not isinstance(result, np.ndarray) or result.ndim > 2:
        return result  # a scalar, or it has another operand's labels or chunks
    last = geometry.ndim - 1
    if result.ndim == 1 and (placement != (last,) or geometry.ndim == 1):
        return _series("", result)
    result = np.atleast_2d(result)  # one value for each column is one row, as in a frame's own sum
    width = result.shape[1]
    is_named = names and placement[-1] == last and (width == len(names) or geometry.halved == last)
    return _frame(result, names[:width] if is_named else None)


def _frame(result: Array, names: list[str] | None) -> Any:
    if type(result) is np.ndarray and result.itemsize > 2:
        return pl.from_numpy(result, names, orient="row")
    names = names or [f"column_{place}" for place in range(result.shape[1])]
    return pl.DataFrame([*map(_series, names, result.T)])


def _series(name: str, result: Array) -> Any:
    values = np.asarray(result)
    is_bfloat16 = values.dtype.kind != "f"  # which polars lacks
    series = pl.Series(name, values.astype(np.float32) if is_bfloat16 else values)
    if np.ma.isMaskedArray(result):
        return series.scatter(np.flatnonzero(np.ma.getmask(result)), None)
    return series


def _unwrap(frame: Any, x: Any) -> Array | None:
    is_aligned = frame is x or frame.columns == x.columns
    is_plain = all(dtype.is_float() for dtype in frame.dtypes) and not _has_nulls(frame)
    return frame.to_numpy() if is_aligned and is_plain else None


def _wrap(result: Array, x: Any) -> Any:
    return pl.from_numpy(result, x.columns, orient="row")


if dispatch.COMPILED:
    from fastact.compiled.binding.wrappers import Wrapper

    Wrapper([pl.DataFrame], _unwrap, _wrap)
