"""Whether arrays share memory, decided exactly."""

import numpy as np
from numpy.exceptions import TooHardError

from fastact.protocol import Array

# Deciding overlap exactly can take exponential time. Slices of ordinary arrays need a few steps.
_OVERLAP_EFFORT = 100_000


def overlap(first: Array, second: Array) -> bool:
    try:
        return np.shares_memory(first, second, _OVERLAP_EFFORT)  # type: ignore[arg-type]
    except TooHardError:
        return True


def clashes(source: Array, out: Array) -> bool:
    """Whether they overlap other than element for element, so that `out` may spoil unread input."""
    if source is out or not overlap(source, out):
        return False
    return source.dtype != out.dtype or _walk(source) != _walk(out)


def _walk(array: Array) -> tuple[int, list[tuple[int, int, int]]]:
    steps = zip(range(-array.ndim, 0), array.shape, array.strides, strict=True)
    return array.ctypes.data, [step for step in steps if step[1] != 1]


def overlaps_itself(array: Array) -> bool:
    # If two indices collide, they still do when shifted until one is 0 where they first differ.
    while not array.flags.forc:
        if overlap(array[:1], array[1:]):
            return True
        array = array[0, ...]
    return False
