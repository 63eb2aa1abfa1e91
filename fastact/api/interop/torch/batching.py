"""An operator under `vmap`. Each rule takes the arguments, and for each its batch axis or None."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from fastact.api.interop.torch import fakes, promotion, schemas
from fastact.catalogue import Axis, Extent, Function, Kind
from fastact.catalogue.placement import Placement


def as_one_call(function: Function, info: Any, axes: Sequence[int | None], *arguments: Any) -> Any:
    """The batch becomes a new first axis of x, and of every other operand."""
    operator, size = schemas.operator(schemas.NAME[function]), info.batch_size
    if function.is_loss or any(operand.kind is Kind.INDEX for operand in function.inputs):
        return one_by_one(operator, info, axes, *arguments)  # a mean or an index is a sample's own
    if function.axis is Axis.SEGMENTS:
        return _on_segments(function, info, axes, *arguments)

    batches = [_batch_first(value, axis, size) for value, axis in zip(arguments, axes, strict=True)]
    batch = schemas.to_call(function, batches)
    sample = batch.converted(Tensor, _blank)
    geometry, sample = fakes.geometry_of(sample), promotion.by_pytorchs_rules(sample)
    ndim = max(geometry.ndim, 1)  # a scalar is a row of one entry
    arrays = {
        name: _spread(tensor.to(sample.arrays[name].dtype), geometry.arrays[name], ndim)
        for name, tensor in batch.arrays.items()
    }
    named = [axis + 1 for axis in geometry.rows.axes]
    if function.axis is Axis.SEVERAL:
        batch = batch.with_options(axis=named)
    elif function.axis is Axis.CHANNELS:
        batch = batch.with_options(axis=None)  # the weight now has every axis
    elif function.axis is not Axis.NONE:
        batch = batch.with_options(axis=batch.options["axis"] % ndim + 1)

    results = operator(*schemas.to_arguments(batch.with_arrays(**arrays)))
    shapes = [(size, *fakes.shape_of(shape)) for shape in geometry.result_shapes]
    if isinstance(results, Tensor):
        return results.reshape(shapes[0]), 0
    return tuple(map(Tensor.reshape, results, shapes)), (0,) * len(results)


def _on_segments(function: Function, info: Any, axes: Sequence[int | None], *arguments: Any) -> Any:
    """One call, if all samples have the same segments."""
    operator, values = schemas.operator(schemas.NAME[function]), list(arguments)
    floats = [i for i, operand in enumerate(function.inputs) if operand.kind is Kind.FLOAT]
    if any(axis is not None for i, axis in enumerate(axes) if i not in floats):
        call = schemas.to_call(function, values)
        is_counted = "offsets" in call.arrays or call.options.get("num_segments") is not None
        if function.outputs[0].extent is Extent.ROW and not is_counted:
            raise ValueError(
                f"{call.name}: under vmap, the results of all samples must have one length, which"
                " cannot come from each sample's own segment_ids. Pass num_segments"
            )
        return one_by_one(operator, info, axes, *arguments)
    batches = {i: _batch_first(values[i], axes[i], info.batch_size) for i in floats}
    sample = schemas.to_call(
        function, [_blank(batches[i]) if i in floats else each for i, each in enumerate(values)]
    )
    geometry, sample = fakes.geometry_of(sample), promotion.by_pytorchs_rules(sample)
    for i, batch in batches.items():
        lacking = (None,) * (geometry.ndim + 1 - batch.ndim)
        values[i] = batch[:, *lacking].to(sample.arrays[function.inputs[i].name].dtype)
    call = schemas.to_call(function, values).with_options(axis=geometry.rows.axes[0] + 1)
    if "segment_ids" in call.arrays:
        call = call.with_arrays(segment_ids=call.arrays["segment_ids"].flatten())
    return operator(*schemas.to_arguments(call)), 0


def one_by_one(
    operator: Callable[..., Any], info: Any, axes: Sequence[int | None], *arguments: Any
) -> Any:
    size = info.batch_size
    batches = [_batch_first(value, axis, size) for value, axis in zip(arguments, axes, strict=True)]
    # Unlike indexing, `unbind` gives the backward pass no batch of zeros to fill for each sample.
    columns = [each.unbind() if isinstance(each, Tensor) else [each] * size for each in batches]
    samples = [operator(*sample) for sample in zip(*columns, strict=True)]
    if not samples:
        blanks = [_blank(b, "meta") if isinstance(b, Tensor) else b for b in batches]
        return _over_results(
            lambda each: batches[0].new_empty((0, *each[0].shape), dtype=each[0].dtype),
            [operator(*blanks)],
        )
    return _over_results(torch.stack, samples)


def _over_results(join: Callable[[Sequence[Tensor]], Tensor], samples: list[Any]) -> Any:
    if isinstance(samples[0], Tensor):
        return join(samples), 0
    return tuple(map(join, zip(*samples, strict=True))), (0,) * len(samples[0])


def _batch_first(value: Any, axis: int | None, size: int) -> Any:
    if not isinstance(value, Tensor):
        return value
    return value.expand(size, *value.shape) if axis is None else value.movedim(axis, 0)


def _blank(batch: Tensor, device: Any = None) -> Tensor:
    """Like one sample of the batch, but for its values."""
    return batch.new_empty((), device=device).expand(batch.shape[1:])


def _spread(batch: Tensor, placement: Placement, ndim: int) -> Tensor:
    """With all `ndim` axes of x after its first, of length 1 where it has none."""
    own = dict(zip(placement, batch.shape[1:], strict=True))
    return batch.reshape(batch.shape[0], *(own.get(axis, 1) for axis in range(ndim)))
