"""An entry that is masked in any operand stays out of every sum, and is masked in the result."""

from typing import Any

import numpy as np

from fastact.api.call import Call, Proceed, Results
from fastact.api.dtypes import as_mask, as_operands, cast
from fastact.api.geometry import Geometry, Placement, Shape, spread
from fastact.catalogue import Axis, Extent, Role
from fastact.protocol import Array


def run(call: Call, proceed: Proceed) -> Results:
    geometry = call.geometry()
    masks = {
        name: np.ma.getmaskarray(value)
        for name, value in call.arrays.items()
        if isinstance(value, np.ma.MaskedArray)
    }
    if masks and any(out is not None and not np.ma.isMaskedArray(out) for out in call.out):
        raise TypeError(f"{call.name}: out must be a masked array, since an input is")
    plain = call.converted(np.ma.MaskedArray, np.ma.getdata)
    if call.function.axis is Axis.SEGMENTS:
        result, mask = _on_segments(plain, proceed, geometry, masks)
        is_masked = masks or np.ma.isMaskedArray(call.out[0])
        return (_with_mask(result, mask, call.out[0], call.x) if is_masked else result,)
    mask = _union(geometry, masks)
    results = proceed(_leave_out(plain, geometry, masks, mask) if mask.any() else plain)
    return tuple(
        _with_mask(result, _result_mask(mask, placement, shape, geometry), out, call.x)
        if masks or np.ma.isMaskedArray(out)
        else result
        for result, placement, shape, out in zip(
            results, geometry.results, geometry.result_shapes, call.out, strict=True
        )
    )


def with_nan_in_out(call: Call, proceed: Proceed) -> Results:
    """For masks that stand for missing values, which a plain `out` can hold only as NaN."""
    masked = tuple(np.ma.array(out) if type(out) is np.ndarray else out for out in call.out)
    results = proceed(call._replace(out=masked))
    for out, stand_in in zip(call.out, masked, strict=True):
        if out is not stand_in:
            np.copyto(out, out.dtype.type(np.nan), where=np.ma.getmask(stand_in))
    return results


def _on_segments(
    call: Call, proceed: Proceed, geometry: Geometry, masks: dict[str, Array]
) -> tuple[Array, Array]:
    """The result and its mask. An entry with a masked id belongs to no segment."""
    function, masks = call.function, {name: mask for name, mask in masks.items() if mask.any()}
    if "offsets" in masks:
        raise ValueError(f"{call.name}: offsets must have no masked entries")
    if not masks:
        (result,) = proceed(call)
        return result, np.zeros(result.shape, bool)
    if "segment_ids" in masks:
        ids = np.where(masks["segment_ids"], False, call.arrays["segment_ids"])
        call = call.with_arrays(segment_ids=ids)

    def on_numbers(**arrays: Array) -> Array:
        result: Array = proceed(call.with_arrays(**arrays)._replace(out=(None,)))[0]
        return result

    zeros = np.broadcast_to(np.float32(0), geometry.shape)
    for name in (o.name for o in function.inputs if o.extent is Extent.ROW and o.name in masks):
        # The function itself spreads a segment's gradient over its entries.
        spread_out = on_numbers(**{name: masks.pop(name), function.principal: zeros})
        masks[function.principal] = masks.get(function.principal, False) | (spread_out != 0)
    mask = _union(geometry, masks)
    (result,) = proceed(_leave_out(call, geometry, masks, mask))
    if function.outputs[0].extent is Extent.ENTRY:
        return result, np.broadcast_to(mask, result.shape)
    has_nothing_left = on_numbers(x=np.where(mask, -np.inf, zeros)) == -np.inf
    has_no_id = _union(geometry, {name: masks[name] for name in masks.keys() & {"segment_ids"}})
    return result, has_nothing_left & (on_numbers(x=np.where(has_no_id, -np.inf, zeros)) > -np.inf)


def _union(geometry: Geometry, masks: dict[str, Array]) -> Array:
    """One mask with the dimensions of x. For glu, it covers one half."""
    union = np.zeros((1,) * geometry.ndim, bool)
    for operand in geometry.function.inputs:
        if operand.name in masks:
            mask = spread(masks[operand.name], geometry.arrays[operand.name], geometry.ndim)
            for part in np.split(mask, 2, geometry.halved or 0) if operand.halves else [mask]:
                union = union | part
    return np.asarray(union)


def _leave_out(call: Call, geometry: Geometry, masks: dict[str, Array], mask: Array) -> Call:
    """Change the call so that masked entries weigh nothing in any sum."""
    function = geometry.function
    if not function.kernel.rowwise:
        return call
    # What lies under a weight's mask must not fail its check.
    weights = (o.name for o in function.inputs if o.nonnegative and o.name in masks)
    call = call.with_arrays(**{n: np.where(masks[n], False, call.arrays[n]) for n in weights})
    if function.is_loss and not function.mask:
        weight = np.asarray(call.arrays.get("sample_weight", True))
        weight = spread(weight, geometry.arrays.get("sample_weight", ()), geometry.ndim)
        return call.with_arrays(sample_weight=np.where(mask, False, weight))
    if name := function.mask:
        given = call.arrays.get(name, True)
        where = as_mask(
            function, name, np.where(masks[name], False, given) if name in masks else given
        )
        return call.with_arrays(**{name: where & ~mask})
    # Without a mask of its own, a function is linear in its other inputs, and -inf weighs nothing.
    arrays, dtype = as_operands(function, call.arrays)
    is_linear = function.kernel.takes_probabilities or any(o.additive for o in function.outputs)
    nothing = 0 if is_linear else -np.inf
    return call.with_arrays(
        **{
            o.name: np.where(
                mask,
                dtype.type(nothing if o.role is Role.PRINCIPAL else 0),
                cast(arrays[o.name], dtype),
            )
            for o in function.inputs
            if o.extent is Extent.ENTRY and o.name in arrays
        }
    )


def _result_mask(mask: Array, placement: Placement, shape: Shape, geometry: Geometry) -> Array:
    """A sum is masked if all of its terms are."""
    if (halved := geometry.halved) is not None and mask.shape[halved] not in (1, shape[halved]):
        mask = np.concatenate([mask, mask], halved)
    kept = {axis for axis, length in zip(placement, shape, strict=True) if length != 1}
    summed = tuple(set(range(geometry.ndim)) - kept)
    mask = np.all(mask, summed, keepdims=True) & np.any(mask, summed, keepdims=True)
    lengths = [1 if axis is None else mask.shape[axis] for axis in placement]
    return np.broadcast_to(np.reshape(mask, lengths), shape)


def _with_mask(result: Any, mask: Array, out: Any, x: Any) -> Any:
    if out is not None:
        if np.ma.getmask(out) is not np.ma.nomask or mask.any():
            _set_mask(out, mask)
        return out
    if np.ndim(result) == 0:
        return np.ma.masked if mask else result
    same_type = np.ma.isMaskedArray(x) and x.dtype == result.dtype
    return np.ma.array(result, mask=mask.copy(), fill_value=x._fill_value if same_type else None)


def _set_mask(out: Any, mask: Array) -> None:
    """A slice shares both data and mask with its parent. Any other sharing is of the mask alone."""
    own = np.ma.getmask(out)
    if not (_is_slice(out) and _is_slice(own)):
        out._mask = own.copy()
    out.mask = mask


def _is_slice(array: Any) -> bool:
    whole = array
    while isinstance(whole.base, np.ndarray):
        whole = whole.base
    return bool(whole.nbytes > array.nbytes)
