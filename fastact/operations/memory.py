"""Where results go: checking `out`, allocating in its absence, and untangling overlap."""

from collections.abc import Sequence

import numpy as np
from numpy.exceptions import TooHardError

from fastact.backends.protocol import Array
from fastact.operations.base import Call
from fastact.operations.checks import Shape
from fastact.operations.dtypes import DType, is_float

# Deciding overlap exactly can take exponential time. Slices of ordinary arrays need a few steps.
_OVERLAP_EFFORT = 100_000


def output(call: Call, index: int, shape: Shape, dtype: DType, like: Sequence[Array] = ()) -> Array:
    """The array for one result: the caller's, or a new one in the memory order of `like`."""
    out = call.out[index]
    if out is None:
        return _allocate(shape, dtype, like)
    name = f"{call.name}: out"
    if len(call.out) > 1:
        name += f" for {call.operation.results[index]}"
    if not isinstance(out, np.ndarray):
        raise TypeError(f"{name} must be an array, not {type(out).__name__}")
    if not is_float(out.dtype):
        raise TypeError(f"{name} must be float16, bfloat16, float32 or float64, not {out.dtype}")
    if out.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, not {out.shape}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only")
    out = np.asarray(out)
    if _overlaps_itself(out):
        raise ValueError(f"{name} overlaps itself")
    if any(isinstance(other, np.ndarray) and overlap(out, other) for other in call.out[:index]):
        raise ValueError(f"{name} overlaps the other array in out")
    return out


def detached(array: Array, outputs: Sequence[Array]) -> Array:
    """The input, or a copy of it if writing the outputs could change entries not yet read."""
    if any(overlap(array, out) and not coincide(array, out) for out in outputs):
        return array.copy(order="K")
    return array


def overlap(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except TooHardError:
        return True


def coincide(first: Array, second: Array) -> bool:
    """Whether the two are the same, element for element."""
    return first is second or (first.dtype == second.dtype and _walk(first) == _walk(second))


def _walk(array: Array) -> tuple[int, list[tuple[int, int, int]]]:
    steps = zip(range(-array.ndim, 0), array.shape, array.strides, strict=True)
    return array.ctypes.data, [step for step in steps if step[1] != 1]


def _overlaps_itself(array: Array) -> bool:
    # If two indices collide, they still do when shifted until one is 0 where they first differ.
    while not array.flags.forc:
        if overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False


def _allocate(shape: Shape, dtype: DType, like: Sequence[Array]) -> Array:
    if all(array.flags.c_contiguous for array in like):
        return np.empty(shape, dtype)
    # NumPy's iterator knows the order that a ufunc would choose.
    iterator = np.nditer(
        [*like, None], ["zerosize_ok"], op_dtypes=[*(a.dtype for a in like), dtype], itershape=shape
    )
    return iterator.operands[-1]
