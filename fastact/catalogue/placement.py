"""Where a call's operands lie along the axes of x, and whether their lengths fit there.

The first follows from ranks, `axis` and `keepdims` alone. So the binder can remember it, and
`@njit` can know it while compiling.

A length may be NaN, as Dask's unknown ones are. It then fits any other.
"""

from collections.abc import Mapping
from typing import NamedTuple

from .schema import Axis, Extent, Fit, Function, Operand, Role

Shape = tuple[int, ...]
# For each axis of an operand, the axis of x that it runs along. None: it has length 1.
Placement = tuple[int | None, ...]


class Place(NamedTuple):
    """Where one operand lies, and what that asks of its lengths."""

    axes: Placement | None  # None if no array of its rank can fit
    room: Placement  # the axes that it has when none is left out
    # It must be as long as x along these, where an axis that it lacks counts as length 1. Along
    # its other axes it may also have length 1, and then it broadcasts.
    whole: tuple[int, ...] = ()
    doubled: int | None = None  # it holds two halves along this axis, so it is twice as long


def place_operands(
    function: Function,
    ranks: Mapping[str, int],
    axes: tuple[int, ...] | None,
    keepdims: bool = False,
) -> dict[str, Place]:
    """The place of each input that has a rank in `ranks`, and of every output, by name.

    `axes` are those that `axis` names, ascending from 0. They are None if the function has no such
    argument, or if it is None. A loss is placed as with ``reduction="none"``.
    """
    ndim = rank_of_x(function, ranks)
    every = tuple(range(ndim))
    named = every if axes is None else axes
    one_per_row = tuple(None if axis in named else axis for axis in every)
    one_per_column = tuple(axis if axis in named else None for axis in every)
    reduced = one_per_row if keepdims else tuple(axis for axis in every if axis not in named)

    places: dict[str, Place] = {}
    for operand in function.operands:
        is_output = operand.role is Role.OUTPUT
        if not is_output and operand.name not in ranks:
            continue
        if function.axis is Axis.CHANNELS and operand.extent is Extent.ROW:
            # The gradient of a weight has the weight's own shape, even if that broadcasts.
            weight = next(o.name for o in function.inputs if o.extent is Extent.ROW)
            places[operand.name] = _along_channels(ranks[weight], ndim, axes)
            continue
        # Only an input that has kept the axes it lacks, with length 1, can have the rank of x.
        has_kept_axes = not is_output and (ranks[operand.name] == ndim or operand.fit is Fit.KEPT)
        room: Placement = every
        if operand.extent is Extent.ROW:
            room = one_per_row if has_kept_axes else reduced
        elif operand.extent is Extent.COLUMN:
            room = one_per_column if has_kept_axes else named
        places[operand.name] = Place(
            axes=room if is_output else _axes_in(room, operand, ranks[operand.name]),
            room=room,
            whole=tuple(a for a in room if a is not None) if is_whole(operand) else (),
            doubled=named[0] if operand.halves else None,
        )
    return places


def fits(place: Place, own: Shape, shape: Shape) -> bool:
    """Whether an operand of shape `own` can lie at `place`.

    `shape` is that of x, broadcast with its peers. If x holds two halves, it is that of one.
    """
    if place.axes is None:
        return False
    # `@njit` code runs this on traced lengths, so it joins conditions with & and |.
    verdict = True
    for axis, length, wanted in zip(place.axes, own, lengths(place.axes, shape), strict=True):
        if axis is not None and axis == place.doubled:
            wanted *= 2
        verdict &= same_length(length, wanted) | ((length == 1) & (axis not in place.whole))
    for axis in place.whole:
        if axis not in place.axes:
            verdict &= same_length(shape[axis], 1)
    return verdict


def rank_of_x(function: Function, ranks: Mapping[str, int]) -> int:
    """Once it is broadcast with its peers."""
    joint = (o.name for o in function.inputs if o.role in (Role.PRINCIPAL, Role.PEER))
    return max(ranks.get(name, 0) for name in joint)


def is_whole(operand: Operand) -> bool:
    """Whether it never broadcasts."""
    is_target_or_output = operand.role in (Role.TARGET, Role.OUTPUT)
    return is_target_or_output or operand.extent is Extent.COLUMN or bool(operand.halves)


def lengths(placement: Placement, shape: Shape) -> Shape:
    """The shape of an operand that has these axes of x, and broadcasts along none."""
    return tuple(1 if axis is None else shape[axis] for axis in placement)


def same_length(length: int, other: int) -> bool:
    return (length == other) | (length != length) | (other != other)


def _axes_in(room: Placement, operand: Operand, rank: int) -> Placement | None:
    """Which axes of its room an input of this rank has."""
    is_leading = operand.fit is Fit.LEADING
    if is_leading and (rank, len(room)) == (2, 1):  # (N, 1) stands for (N,)
        return (*room, None)
    if is_leading and (rank, len(room)) == (1, 2):  # and (N,) for (N, 1), even if it is whole
        return room[:1]
    if rank > len(room) or (rank < len(room) and is_whole(operand)):
        return None
    return room[:rank] if is_leading else room[len(room) - rank :]


def _along_channels(rank: int, ndim: int, axes: tuple[int, ...] | None) -> Place:
    room: Placement = tuple(range(ndim)) if axes is None else axes
    if axes is None and rank == 1 and ndim not in (1, 2):
        # PyTorch would lay it along axis 1 and ONNX along the last, so it may hold just one value.
        room = (None,)
    return Place(room[len(room) - rank :] if rank <= len(room) else None, room)
