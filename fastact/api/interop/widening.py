"""The backward pass of 16-bit tensors in float32, for gradients that would be rounded twice.

Large ones go in blocks, which reuse their memory. Widened whole, they would need several times as
much, and spend most of their time on its page faults.
"""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fastact.api.geometry import Geometry, Placement, lay_out
from fastact.catalogue import Function

BLOCK_ENTRIES = 1 << 21  # smaller ones lose more to starting PyTorch's threads than they gain

Gradients = list[Tensor | None]


def in_float32(
    compute: Callable[..., Gradients], backward: Function, operands: list[Any], rest: list[Any]
) -> Gradients:
    """`operands` are those of `backward`: grad, then the inputs that get the gradients."""
    dtype = operands[0].dtype

    def on_widened(values: list[Any]) -> Gradients:
        return compute(*[_widened(value, dtype) for value in values])

    if all(value.numel() <= BLOCK_ENTRIES for value in operands if isinstance(value, Tensor)):
        return on_widened(operands)
    names = [operand.name for operand in backward.inputs]
    shapes = {n: tuple(np.shape(v)) for n, v in zip(names, operands, strict=True) if v is not None}
    geometry = lay_out(backward, shapes, dict(zip(backward.scalars, rest, strict=False)))
    if (axis := _axis_to_cut(geometry)) is None:
        return on_widened(operands)

    length = geometry.shape[axis]
    step = max(1, BLOCK_ENTRIES * length // prod(geometry.shape))
    totals: Gradients = [None] * len(operands)
    for start in range(0, length, step):
        block = slice(start, start + step)
        cuts = [_cut(shapes.get(n, ()), geometry.arrays.get(n, ()), axis, block) for n in names]
        parts = [_part(value, cut) for value, cut in zip(operands, cuts, strict=True)]
        for place, gradient in enumerate(on_widened(parts), 1):
            if gradient is not None:
                summed = gradient.sum_to_size(parts[place].shape)
                totals[place] = _gathered(totals[place], summed, operands[place], cuts[place])
    return totals[1:]


def _widened(value: Any, dtype: torch.dtype) -> Any:
    """With the values that the forward saw in `dtype`. An array promotes by itself."""
    if type(value) in (float, int):
        return torch.tensor(value, dtype=dtype).item()
    return value.float() if isinstance(value, Tensor) and value.dtype == dtype else value


def _axis_to_cut(geometry: Geometry) -> int | None:
    """The outermost that is long enough, or else the longest. None if rows span them all."""
    blocks = prod(geometry.shape) // BLOCK_ENTRIES
    free = [axis for axis in range(geometry.ndim) if axis not in geometry.coupled_axes]
    return max(free, key=lambda axis: min(geometry.shape[axis], max(blocks, 2)), default=None)


def _cut(shape: tuple[int, ...], placement: Placement, axis: int, block: slice) -> Any:
    """The index of an operand's part of a block. None if every block needs all of it."""
    if axis not in placement or shape[placement.index(axis)] == 1:
        return None
    return (*[slice(None)] * placement.index(axis), block)


def _part(value: Any, cut: Any) -> Any:
    if cut is None:
        return value
    return (value if isinstance(value, Tensor) else np.asarray(value))[cut]


def _gathered(total: Tensor | None, part: Tensor, operand: Tensor, cut: Any) -> Tensor:
    """The operand's gradient, with one more block in it."""
    if cut is None:
        return part if total is None else total + part
    total = torch.empty_like(operand) if total is None else total
    total[cut] = part
    return total
