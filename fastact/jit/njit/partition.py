"""From `segment_ids` or `offsets` to segments whose entries lie together, in `@njit` code.

These are plain loops, since Numba takes seconds to compile NumPy's sorting and indexing.
"""

from typing import Any

import numpy as np

from fastact.jit.compiler import jitable

SHORT_SEGMENT = 24  # entries. A call for each of those would cost more than copying them
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def as_int64(integers: Any) -> Any:
    """A copy, which no output can overlap."""
    copy = np.empty(integers.size, np.int64)
    for i in range(integers.size):
        copy[i] = integers[i]
    return copy


def are_offsets(offsets: Any, length: int) -> bool:
    valid: bool = offsets.size > 0 and offsets[0] == 0 and offsets[-1] == length
    for i in range(1, offsets.size):
        valid &= offsets[i - 1] <= offsets[i]
    return valid


def extremes(ids: Any) -> tuple[int, int]:
    least, largest = 0, -1
    for own in ids:
        least, largest = min(least, own), max(largest, own)
    return least, largest


def renumber(ids: Any, largest: int) -> int:
    """If they are large, number them as they first occur. Returns the largest that is left."""
    if largest < ids.size:
        return largest
    size = 2 * ids.size
    keys, codes, count = np.empty(size, np.int64), np.zeros(size, np.int64), 0
    for i in range(ids.size):
        slot = np.int64((np.uint64(ids[i]) * _GOLDEN_RATIO >> np.uint64(24)) % np.uint64(size))
        while codes[slot] and keys[slot] != ids[i]:
            slot = (slot + 1) % size
        if not codes[slot]:
            count += 1
            keys[slot], codes[slot] = ids[i], count
        ids[i] = codes[slot] - 1
    return count - 1


def counting_sort(ids: Any, count: int) -> tuple[Any, Any]:
    """The offsets, and where each entry belongs, which takes the place of its id.

    The second is empty if every entry is there already.
    """
    cursors = np.zeros(count + 1, np.int64)
    for own in ids:
        cursors[own + 1] += 1
    total = 0
    for segment in range(1, count + 1):  # each segment's start, one place on
        cursors[segment], total = total, total + cursors[segment]
    is_sorted = True
    for i in range(ids.size):
        cursor = ids[i] + 1
        ids[i] = cursors[cursor]
        cursors[cursor] += 1
        is_sorted &= ids[i] == i
    return cursors, ids[: 0 if is_sorted else ids.size]


def put_together(array: Any, places: Any) -> Any:
    together = np.empty(array.shape, array.dtype)
    for index in np.ndindex(array.shape):
        together[(places[index[0]],) + index[1:]] = array[index]  # noqa: RUF005
    return together


def put_back(together: Any, places: Any, array: Any) -> None:
    for index in np.ndindex(array.shape):
        array[index] = together[(places[index[0]],) + index[1:]]  # noqa: RUF005


def by_length(offsets: Any) -> tuple[Any, Any]:
    """The segments, sorted by length as far as SHORT_SEGMENT, and where each length begins."""
    lengths = np.empty(offsets.size - 1, np.int64)
    for segment in range(lengths.size):
        lengths[segment] = min(offsets[segment + 1] - offsets[segment], SHORT_SEGMENT + 1)
    bounds, _ = counting_sort(lengths, SHORT_SEGMENT + 2)
    segments = np.empty(lengths.size, np.int64)
    for segment in range(lengths.size):
        segments[lengths[segment]] = segment
    return segments, bounds


def side_by_side(array: Any, starts: Any, length: int) -> Any:
    """Segments of one length, along a new second axis."""
    block = np.empty((length, starts.size) + array.shape[1:], array.dtype)  # noqa: RUF005
    for step in range(length):
        for index in np.ndindex(block.shape[1:]):
            block[(step,) + index] = array[(starts[index[0]] + step,) + index[1:]]  # noqa: RUF005
    return block


def apart_again(block: Any, starts: Any, array: Any) -> None:
    for step in range(len(block)):
        for index in np.ndindex(block.shape[1:]):
            array[(starts[index[0]] + step,) + index[1:]] = block[(step,) + index]  # noqa: RUF005


def starts_of(offsets: Any, segments: Any) -> Any:
    starts = np.empty(segments.size, np.int64)
    for i in range(segments.size):
        starts[i] = offsets[segments[i]]
    return starts


_COMPILED = (
    *(as_int64, are_offsets, extremes, renumber, counting_sort, put_together, put_back),
    *(by_length, side_by_side, apart_again, starts_of),
)
HELPERS = {helper.__name__: jitable(helper) for helper in _COMPILED}
