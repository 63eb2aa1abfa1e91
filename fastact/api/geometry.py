"""How a call's arrays and results line up, which follows from their shapes and the catalogue.

A length may be NaN, as Dask's unknown ones are. It then fits any other.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from numpy.exceptions import AxisError

from fastact.api import scalars
from fastact.catalogue import Axis, Extent, Fit, Function, Operand, Role
from fastact.protocol import Array, Rows

Shape = tuple[int, ...]
# For each axis of an operand, the axis of x that it runs along. None: it has length 1.
Placement = tuple[int | None, ...]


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
    lengths = dict(zip(placement, array.shape, strict=True))
    return array.reshape([lengths.get(axis, 1) for axis in range(ndim)])


def lay_out(function: Function, shapes: dict[str, Shape], options: Mapping[str, Any]) -> Geometry:
    if not function.options:
        return _lay_out(function, tuple(shapes.items()))
    name, axis = function.name, options.get("axis")
    if function.axis is Axis.SEVERAL and isinstance(axis, tuple | list):
        axis = tuple([scalars.integer(name, "axis", each) for each in axis])
    elif type(axis) is not int and (axis is not None or function.axis in (Axis.ONE, Axis.HALVES)):
        axis = scalars.integer(name, "axis", axis)
    return _lay_out(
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
    whole = _common_shape(function, {name: shapes[name] for name in joint})
    ndim, shape, halved = len(whole), whole, None
    every_axis: Placement = tuple(range(ndim))

    if function.axis is Axis.HALVES:
        halved = _one_axis(function, axis, ndim)
        if whole[halved] % 2 == 1:
            raise ValueError(
                f"{function.name}: x must have an even length along axis {halved}: {whole}"
            )
        shape = (*whole[:halved], whole[halved] // 2, *whole[halved + 1 :])
    if function.axis is Axis.CHANNELS:
        weight = next(operand.name for operand in inputs if operand.extent is Extent.ROW)
        per_row = _channels(function, weight, shapes[weight], shape, axis)
        per_row_shape = shapes[weight]
        spanned = {a for a, length in zip(per_row, per_row_shape, strict=True) if length != 1}
        row_axes = tuple(a for a in range(ndim) if a not in spanned)
    else:
        row_axes = _row_axes(function, axis, shape, shapes) if function.kernel.rowwise else ()
        per_row = _reduced(ndim, row_axes, keepdims)
        per_row_shape = _lengths(shape, per_row)
    if causal and (ndim < 2 or row_axes != (ndim - 1,)):
        raise ValueError(
            f"{function.name}: causal needs {function.principal} to have two dimensions or more,"
            " and axis to be the last"
        )

    arrays = {}
    for operand in inputs:
        own, axes = shapes[operand.name], every_axis
        # With all of x's dimensions, it can only have come from keepdims.
        is_kept = len(own) == ndim and function.axis is not Axis.CHANNELS
        if operand.extent is Extent.ROW:
            axes = _reduced(ndim, row_axes, True) if is_kept or operand.fit is Fit.KEPT else per_row
        elif operand.extent is Extent.COLUMN:
            axes = tuple(a if a in row_axes else None for a in range(ndim)) if is_kept else row_axes
        if operand.or_scalar and own and reduces:
            raise ValueError(
                f'{function.name}: {operand.name} is an array, so it needs reduction="none"'
            )
        lengths = whole if operand.halves else shape
        arrays[operand.name] = _placed(function, operand, own, axes, lengths)

    results = [
        ((), ())
        if reduces and operand is function.outputs[0]
        else (every_axis, whole if operand.halves else shape)
        if operand.extent is Extent.ENTRY
        else (per_row, per_row_shape)
        for operand in function.outputs
    ]
    placements, result_shapes = zip(*results, strict=True)
    rows = Rows(row_axes, causal)
    return Geometry(function, whole, arrays, placements, result_shapes, rows, halved)


def _placed(
    function: Function, operand: Operand, own: Shape, axes: Placement, shape: Shape
) -> Placement:
    """Which of the `axes` that it may have the operand does have."""
    wanted = _lengths(shape, axes)
    is_column = len(wanted) == 1 and own[1:] == (1,)
    if operand.fit is Fit.LEADING:
        axes = (*axes, None) if is_column else axes[: len(own)]
    else:
        axes = axes[max(0, len(axes) - len(own)) :]
    lengths, prefix = _lengths(shape, axes), f"{function.name}: {operand.name}"
    if operand.role is Role.TARGET or operand.extent is Extent.COLUMN:
        is_whole = len(own) >= len(wanted) or (len(own) == 1 and wanted[1:] == (1,))
        if not (is_whole and len(own) == len(lengths) and all(map(_same, own, lengths))):
            raise ValueError(f"{prefix} must have the shape {wanted}, not {own}")
    elif not _broadcasts(own, lengths):
        advice = {
            Fit.LEADING: ", counting from the first axis",
            Fit.KEPT: f". For one value a row, add an axis, as in {operand.name}[:, None]",
        }.get(operand.fit, "")
        raise ValueError(f"{prefix} of shape {own} does not broadcast to {wanted}{advice}")
    return axes


def _same(length: int, other: int) -> bool:
    return length == other or length != length or other != other


def _broadcasts(shape: Shape, to: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(to), strict=False)
    return len(shape) <= len(to) and all(own == 1 or _same(own, other) for own, other in pairs)


def _common_shape(function: Function, shapes: dict[str, Shape]) -> Shape:
    ndim = max(map(len, shapes.values()))
    padded = [(1,) * (ndim - len(shape)) + shape for shape in shapes.values()]
    common = tuple(next((n for n in along if n != 1), 1) for along in zip(*padded, strict=True))
    if not all(_broadcasts(shape, common) for shape in padded):
        found = " and ".join(f"{name} of shape {shape}" for name, shape in shapes.items())
        raise ValueError(f"{function.name}: {found} do not broadcast together")
    return common


def _lengths(shape: Shape, placement: Placement) -> Shape:
    return tuple(1 if axis is None else shape[axis] for axis in placement)


def _reduced(ndim: int, row_axes: tuple[int, ...], keepdims: bool) -> Placement:
    kept = [None if axis in row_axes else axis for axis in range(ndim)]
    return tuple(axis for axis in kept if keepdims or axis is not None)


def _one_axis(function: Function, axis: int, ndim: int) -> int:
    if not -ndim <= axis < ndim:
        raise AxisError(axis, ndim, function.name)
    return axis % ndim


def _row_axes(
    function: Function, axis: Any, shape: Shape, shapes: dict[str, Shape]
) -> tuple[int, ...]:
    ndim = len(shape)
    if function.axis is Axis.NONE:  # as `choose_rows` does in cext/abi/loss.h
        long = tuple(a for a in range(ndim) if shape[a] != 1)
        return long[-1:] if any(o.name in shapes for o in function.kernel.extras) else long
    if axis is None:
        return tuple(range(ndim))
    if isinstance(axis, tuple):
        axes = sorted(_one_axis(function, each, ndim) for each in axis)
        if len(set(axes)) < len(axes):
            raise AxisError(f"{function.name}: axis {axis} names an axis twice")
        return tuple(axes)
    if ndim == 0 and axis in (0, -1):
        return ()  # a scalar is a row of one entry, as in NumPy's sum and in PyTorch
    return (_one_axis(function, axis, ndim),)


def _channels(function: Function, name: str, own: Shape, shape: Shape, axis: Any) -> Placement:
    ndim, prefix = len(shape), f"{function.name}: "
    placement: Placement
    if axis is not None:
        placement = (_one_axis(function, axis, ndim),) * len(own)
        if len(own) > 1:
            raise ValueError(f"{prefix}with axis, {name} must be 1-D, not of shape {own}")
    elif ndim > 2 and len(own) == 1 and own[0] != 1:
        raise ValueError(
            f"{prefix}say which axis of x the 1-D {name} lies along:"
            " axis=1 as in PyTorch, or axis=-1 as in ONNX"
        )
    else:
        placement = tuple(a if a >= 0 else None for a in range(ndim - len(own), ndim))
    if len(own) > max(ndim, 1) or not _broadcasts(own, _lengths(shape, placement)):
        along = "" if axis is None else f" along axis {axis}"
        raise ValueError(f"{prefix}{name} of shape {own} does not fit x of shape {shape}{along}")
    return placement


def _form_of_loss(
    function: Function, soft: Function, shapes: dict[str, Shape], axis: int
) -> Function:
    logits, labels = (shapes[operand.name] for operand in function.inputs[:2])
    if not logits:
        raise ValueError(f"{function.name}: logits needs an axis of classes, but is a scalar")

    def fit(*lengths: int) -> bool:
        return len(lengths) == len(labels) and all(map(_same, lengths, labels))

    def are_indices(axis: int) -> bool:
        before, after = logits[:axis], logits[axis + 1 :]
        return fit(*before, *after) or fit(*before, 1, *after)

    axis = _one_axis(function, axis, len(logits))
    if fit(*logits):
        return soft
    if are_indices(axis):
        return function
    others = [f"axis={other}" for other in range(len(logits)) if are_indices(other)]
    raise ValueError(
        f"{function.name}: labels must be indices of shape {logits[:axis] + logits[axis + 1 :]}"
        f" or probabilities of shape {logits}, not of shape {labels}"
        + (f". They would fit classes along {others[0]}" if others else "")
    )
