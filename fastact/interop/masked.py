"""An entry that is masked in any operand stays out of every sum, and is masked in the result."""

from typing import Any

import numpy as np

from fastact.backends.protocol import Array
from fastact.operations import checks
from fastact.operations.base import Call, Geometry, Placement, spread
from fastact.operations.cross_entropy import CrossEntropy
from fastact.operations.dtypes import as_array, float_operands

_UNUSED_LABEL = np.iinfo(np.int64).min


def run(call: Call) -> tuple[Any, ...]:
    geometry = call.geometry()
    masks = {
        name: np.ma.getmaskarray(value)
        for name, value in call.arrays.items()
        if isinstance(value, np.ma.MaskedArray)
    }
    if masks and any(out is not None and not np.ma.isMaskedArray(out) for out in call.out):
        raise TypeError(f"{call.name}: out must be a masked array, since an input is")
    mask = _union(call, geometry, masks)
    plain = call.converted(np.ma.MaskedArray, np.ma.getdata)
    results = (_leave_out(plain, geometry, mask) if mask.any() else plain).run()
    return tuple(
        _with_mask(result, _result_mask(mask, placement, np.shape(result), geometry), out, call.x)
        if masks or np.ma.isMaskedArray(out)
        else result
        for result, placement, out in zip(results, geometry.results, call.out, strict=True)
    )


def _union(call: Call, geometry: Geometry, masks: dict[str, Array]) -> Array:
    """One mask with the dimensions of x. For glu, it covers one half."""
    placed = {
        name: spread(mask, geometry.arrays[name], geometry.ndim) for name, mask in masks.items()
    }
    if geometry.halved is not None and "x" in placed:
        first, second = np.split(placed["x"], 2, geometry.halved)
        placed["x"] = first | second
    shapes = {name: mask.shape for name, mask in placed.items()}
    union = np.zeros(checks.common_shape(call, shapes) if placed else (1,) * geometry.ndim, bool)
    for mask in placed.values():
        union |= mask
    return union


def _leave_out(call: Call, geometry: Geometry, mask: Array) -> Call:
    """Change the call so that masked entries weigh nothing in any sum."""
    arrays, options = dict(call.arrays), dict(call.options)
    sums_weights = "dweight" in call.operation.results
    if not sums_weights and (not geometry.row_axes or geometry.halved is not None):
        return call
    shape = np.shape(call.x)

    def fill(values: dict[str, float], *left_out: str) -> None:
        floats, dtype = float_operands(call, *left_out)
        for name in values.keys() & floats.keys():
            checks.check_broadcasts(call, name, floats[name], shape)
            arrays[name] = np.where(mask, dtype.type(values[name]), floats[name])

    checks.check_broadcasts(call, "an operand", mask, shape)
    if "where" in call.operation.arrays:
        where = as_array(call, "where", arrays.get("where", True))
        checks.check_broadcasts(call, "where", where, shape)
        arrays["where"] = np.where(mask, False, where)
    elif not isinstance(call.operation, CrossEntropy):
        fill({"x": 0 if sums_weights else -np.inf, "grad": 0, "bias": 0})
    elif np.ndim(arrays["labels"]) == geometry.ndim:
        fill({"logits": -np.inf, "labels": 0})
    else:
        fill({"logits": -np.inf}, "labels")
        if options["ignore_index"] is None:
            options["ignore_index"] = _UNUSED_LABEL
        ignored = np.int64(checks.integer(call, "ignore_index", options["ignore_index"]))
        arrays["labels"] = np.where(mask.all(-1), ignored, arrays["labels"])
    return call._replace(arrays=arrays, options=options)


def _result_mask(
    mask: Array, placement: Placement, shape: checks.Shape, geometry: Geometry
) -> Array:
    """A sum is masked if all of its terms are."""
    if geometry.halved is not None and mask.shape[geometry.halved] not in (
        1,
        shape[geometry.halved],
    ):
        mask = np.concatenate([mask, mask], geometry.halved)
    kept = {axis for axis, length in zip(placement, shape, strict=True) if length != 1}
    mask = np.all(mask, tuple(set(range(geometry.ndim)) - kept), keepdims=True)
    lengths = [1 if axis is None else mask.shape[axis] for axis in placement]
    return np.broadcast_to(np.reshape(mask, lengths), shape)


def _with_mask(result: Any, mask: Array, out: Any, x: Any) -> Any:
    if out is not None:
        if np.ma.getmask(out) is not np.ma.nomask or mask.any():
            out.mask = mask
        return out
    if np.ndim(result) == 0:
        return np.ma.masked if mask else result
    same_type = np.ma.isMaskedArray(x) and x.dtype == result.dtype
    return np.ma.array(result, mask=mask.copy(), fill_value=x._fill_value if same_type else None)
