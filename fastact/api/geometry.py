"""How a call's arrays and results line up: fastact.catalogue.placement, with errors that explain.

A length may be NaN, as Dask's unknown ones are. It then fits any other.
"""

from collections.abc import Mapping
from functools import lru_cache
from math import nan
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from fastact.api import scalars
from fastact.catalogue import Axis, Extent, Fit, Function, Kind, Operand, Role
from fastact.catalogue.placement import Place, fits, is_whole, lengths, place_operands, same_length
from fastact.catalogue.placement import Placement as Placement
from fastact.catalogue.placement import Shape as Shape
from fastact.protocol import Array, Rows


class Geometry(NamedTuple):
    function: Function  # the form that the shapes select
    shape: Shape  # of x, broadcast with its peers
    arrays: dict[str, Placement]
    results: tuple[Placement, ...]
    result_shapes: tuple[Shape, ...]
    rows: Rows
    halved: int | None  # along this axis, the operands that have `halves` are twice as long

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def coupled_axes(self) -> tuple[int, ...]:
        """An entry's result depends on its neighbours along these."""
        if self.halved is not None:
            return (self.halved,)
        if self.function.axis in (Axis.CHANNELS, Axis.NONE):
            return ()
        return (self.ndim - 2, self.ndim - 1) if self.rows.causal else self.rows.axes

    def is_half(self, operand: Operand, axis: int | None) -> bool:
        """Whether the operand is half as long as x along the axis."""
        return axis is not None and axis == self.halved and not operand.halves


def spread(array: Array, placement: Placement, ndim: int) -> Array:
    """A view of the array with all `ndim` axes of x, of length 1 where it has none."""
    if len(placement) == ndim:
        return array
    own = dict(zip(placement, array.shape, strict=True))
    return array.reshape([own.get(axis, 1) for axis in range(ndim)])


def lay_out(
    function: Function, shapes: dict[str, Shape], options: Mapping[str, Any], remember: bool = True
) -> Geometry:
    """Lengths that are a compiler's symbols cannot be remembered."""
    if function.axis is Axis.SEGMENTS:
        return _lay_out_segments(function, shapes, options)
    work_out = _lay_out if remember else _lay_out.__wrapped__
    if not function.options:
        return work_out(function, tuple(shapes.items()))
    name, axis = function.name, options.get("axis")
    if function.axis is Axis.SEVERAL and isinstance(axis, tuple | list):
        axis = tuple([scalars.integer(name, "axis", each) for each in axis])
    elif type(axis) is not int and (axis is not None or function.axis in (Axis.ONE, Axis.HALVES)):
        axis = scalars.integer(name, "axis", axis)
    return work_out(
        function,
        tuple(shapes.items()),
        axis,
        "causal" in options and scalars.flag(name, "causal", options["causal"]),
        "keepdims" in options and scalars.flag(name, "keepdims", options["keepdims"]),
        "reduction" in options and scalars.reduction(name, options["reduction"]) != "none",
    )


@lru_cache(1024)
def _lay_out(
    function: Function,
    named_shapes: tuple[tuple[str, Shape], ...],
    axis: Any = None,
    causal: bool = False,
    keepdims: bool = False,
    reduces: bool = False,
) -> Geometry:
    shapes = dict(named_shapes)
    if function.soft:
        function = _form_of_loss(function, function.soft, shapes, axis)
    inputs = [operand for operand in function.inputs if operand.name in shapes]
    joint = [o.name for o in inputs if o.role in (Role.PRINCIPAL, Role.PEER)]
    shape = _common_shape(function, {name: shapes[name] for name in joint})
    axes = _named_axes(function, axis, len(shape))
    halved = axes[0] if axes and function.axis is Axis.HALVES else None
    job_shape = tuple(n // 2 if a == halved else n for a, n in enumerate(shape))
    if causal and (len(shape) < 2 or axes != (len(shape) - 1,)):
        raise ValueError(
            f"{function.name}: causal needs {function.principal} to have two dimensions or more,"
            " and axis to be the last"
        )

    places = place_operands(function, {k: len(own) for k, own in shapes.items()}, axes, keepdims)
    for operand in sorted(inputs, key=lambda operand: not operand.halves):
        own, place = shapes[operand.name], places[operand.name]
        if operand.or_scalar and own and reduces:
            raise ValueError(
                f'{function.name}: {operand.name} is an array, so it needs reduction="none"'
            )
        if not fits(place, own, job_shape):
            fault = _misfit(function, operand, place, own, job_shape, axis)
            raise ValueError(f"{function.name}: {fault}")
    arrays = {operand.name: places[operand.name].axes or () for operand in inputs}

    results, result_shapes = [], []
    for operand in function.outputs:
        is_reduced = reduces and operand is function.outputs[0]
        placement = () if is_reduced else places[operand.name].axes or ()
        results.append(placement)
        if _is_per_channel(function, operand):
            result_shapes.append(shapes[_channel_weight(function)])
        else:
            result_shapes.append(lengths(placement, shape if operand.halves else job_shape))
    rows = Rows(_row_axes(function, axes, shape, shapes, arrays), causal)
    return Geometry(function, shape, arrays, tuple(results), tuple(result_shapes), rows, halved)


def segmented_axis(function: Function, options: Mapping[str, Any], ndim: int) -> int:
    return _one_axis(function, scalars.integer(function.name, "axis", options["axis"]), ndim)


def _lay_out_segments(
    function: Function, shapes: dict[str, Shape], options: Mapping[str, Any]
) -> Geometry:
    """An axis of offsets or of segments is none of x's, so its place is None, at any length."""
    name, shape = function.name, shapes[function.principal]
    axis, every = segmented_axis(function, options, len(shape)), tuple(range(len(shape)))
    if ("segment_ids" in shapes) == ("offsets" in shapes):
        raise TypeError(f"{name}: pass either segment_ids or offsets")
    count = _count_segments(name, shapes.get("offsets"), options.get("num_segments"))
    whole: dict[Extent, tuple[Placement, Shape]] = {
        Extent.ENTRY: (every, shape),
        Extent.ROW: (
            tuple(None if a == axis else a for a in every),
            tuple(count if a == axis else n for a, n in enumerate(shape)),
        ),
    }
    arrays: dict[str, Placement] = {"offsets": (None,)} if "offsets" in shapes else {}
    if (own := shapes.get("segment_ids")) is not None:
        kept = tuple(axis if a == axis else None for a in every)  # as xarray's come
        arrays["segment_ids"] = placement = kept if len(own) == len(shape) else (axis,)
        if len(own) != len(placement) or not all(map(same_length, own, lengths(placement, shape))):
            raise ValueError(
                f"{name}: segment_ids must have the shape {(shape[axis],)}, an id for each entry"
                f" along axis {axis}, not {own}"
            )
    for operand in (operand for operand in function.inputs if operand.kind is not Kind.PARTITION):
        own, (room, wanted) = shapes[operand.name], whole[operand.extent]
        pairs = zip(own[::-1], wanted[::-1], strict=False)
        if len(own) > len(wanted) or not all(n == 1 or same_length(n, m) for n, m in pairs):
            advice = ". If the last ids are absent, pass num_segments" * (
                operand.extent is Extent.ROW and "segment_ids" in shapes
            )
            raise ValueError(
                f"{name}: {operand.name} of shape {own} does not broadcast to {wanted}{advice}"
            )
        arrays[operand.name] = room[len(room) - len(own) :]
    result, result_shape = whole[function.outputs[0].extent]
    return Geometry(function, shape, arrays, (result,), (result_shape,), Rows((axis,)), None)


def _count_segments(name: str, offsets: Shape | None, given: Any) -> Any:
    """From the shape of `offsets`, or from `num_segments`. NaN if only the ids can tell."""
    given = None if given is None else scalars.length(name, "num_segments", given)
    if offsets is None:
        return nan if given is None else given
    if len(offsets) != 1 or offsets[0] == 0:
        raise ValueError(
            f"{name}: offsets must be 1-D, and hold one number more than there are segments, not"
            f" be of shape {offsets}"
        )
    if given is not None and not same_length(given, offsets[0] - 1):
        raise ValueError(f"{name}: num_segments is {given}, but offsets has {offsets[0] - 1}")
    return offsets[0] - 1


def _misfit(
    function: Function, operand: Operand, place: Place, own: Shape, shape: Shape, axis: Any
) -> str:
    name, wanted = operand.name, lengths(place.room, shape)
    if operand.halves:
        return f"{name} must have an even length along axis {place.doubled}: {own}"
    if _is_per_channel(function, operand):
        if axis is not None and len(own) > 1:
            return f"with axis, {name} must be 1-D, not of shape {own}"
        if axis is None and len(own) == 1 and len(shape) > 2:
            return (
                f"say which axis of x the 1-D {name} lies along:"
                " axis=1 as in PyTorch, or axis=-1 as in ONNX"
            )
        along = "" if axis is None else f" along axis {axis}"
        return f"{name} of shape {own} does not fit x of shape {shape}{along}"
    if is_whole(operand):
        return f"{name} must have the shape {wanted}, not {own}"
    advice = {
        Fit.LEADING: ", counting from the first axis",
        Fit.KEPT: f". For one value a row, add an axis, as in {name}[:, None]",
    }.get(operand.fit, "")
    return f"{name} of shape {own} does not broadcast to {wanted}{advice}"


def _is_per_channel(function: Function, operand: Operand) -> bool:
    return function.axis is Axis.CHANNELS and operand.extent is Extent.ROW


def _channel_weight(function: Function) -> str:
    return next(o.name for o in function.inputs if _is_per_channel(function, o))


def _common_shape(function: Function, shapes: dict[str, Shape]) -> Shape:
    ndim = max(map(len, shapes.values()))
    padded = [(1,) * (ndim - len(shape)) + shape for shape in shapes.values()]
    common = []
    for along in zip(*padded, strict=True):
        common.append(next((n for n in along if n != 1), 1))
        if not all(n == 1 or same_length(n, common[-1]) for n in along):
            found = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
            raise ValueError(f"{function.name}: {found} do not broadcast together")
    return tuple(common)


def _one_axis(function: Function, axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim, function.name)
    return axis % ndim


def _named_axes(function: Function, axis: Any, ndim: int) -> tuple[int, ...] | None:
    if axis is None:
        return tuple(range(ndim)) if function.axis is Axis.SEVERAL else None
    if isinstance(axis, tuple):
        axes = sorted(_one_axis(function, each, ndim) for each in axis)
        if len(set(axes)) < len(axes):
            raise AxisError(f"{function.name}: axis {axis} names an axis twice")
        return tuple(axes)
    if ndim == 0 and axis in (0, -1) and function.axis in (Axis.ONE, Axis.SEVERAL):
        return ()  # a scalar is a row of one entry, as in NumPy's sum and in PyTorch
    return (_one_axis(function, axis, ndim),)


def _row_axes(
    function: Function,
    named: tuple[int, ...] | None,
    shape: Shape,
    shapes: dict[str, Shape],
    placements: dict[str, Placement],
) -> tuple[int, ...]:
    if function.axis is Axis.CHANNELS:
        weight = _channel_weight(function)
        spanned = {a for a, n in zip(placements[weight], shapes[weight], strict=True) if n != 1}
        return tuple(axis for axis in range(len(shape)) if axis not in spanned)
    if not function.kernel.rowwise:
        return ()
    if named is None:  # a loss without an axis, which may cut its one row into shorter ones
        return tuple(axis for axis, length in enumerate(shape) if length != 1)
    return named


def _form_of_loss(
    function: Function, soft: Function, shapes: dict[str, Shape], axis: int
) -> Function:
    logits, labels = (shapes[operand.name] for operand in function.inputs[:2])
    if not logits:
        raise ValueError(f"{function.name}: logits needs an axis of classes, but is a scalar")

    def takes_labels(form: Function, axis: int) -> bool:
        places = place_operands(form, {name: len(own) for name, own in shapes.items()}, (axis,))
        return fits(places[form.inputs[1].name], labels, logits)

    axis = _one_axis(function, axis, len(logits))
    if takes_labels(soft, axis):
        if soft.inputs[1].distribution and logits[axis] == 1:
            raise ValueError(
                f"{function.name}: labels has the shape of logits, {logits}, so it must hold"
                f" probabilities, but there is only one class along axis {axis}, whose loss is"
                " always 0. For one logit a sample, use sigmoid_cross_entropy. If the classes lie"
                " along another axis, pass axis"
            )
        return soft
    if takes_labels(function, axis):
        return function
    others = [f"axis={other}" for other in range(len(logits)) if takes_labels(function, other)]
    raise ValueError(
        f"{function.name}: labels must be indices of shape {logits[:axis] + logits[axis + 1 :]}"
        f" or probabilities of shape {logits}, not of shape {labels}"
        + (f". They would fit classes along {others[0]}" if others else "")
    )
