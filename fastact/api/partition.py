"""From `segment_ids` or `offsets` to the segments that a backend takes, with all their checks."""

from typing import NamedTuple

import numpy as np

from fastact.protocol import Array


class Partition(NamedTuple):
    offsets: Array  # contiguous int64
    order: Array | None = None  # the entries, segment by segment, unless they already lie so


def by_offsets(function: str, offsets: Array, length: int) -> Partition:
    offsets = _integers(function, "offsets", offsets)
    if offsets[0] != 0:
        fault = f"start at 0, not at {offsets[0]}. For lengths, pass np.r_[0, np.cumsum(lengths)]"
    elif (falls := offsets[1:] < offsets[:-1]).any():
        i = falls.argmax() + 1
        fault = f"never fall, but offsets[{i}] is {offsets[i]}, after {offsets[i - 1]}"
    elif offsets[-1] != length:
        fault = f"end at {length}, the length of the axis, not at {offsets[-1]}"
    else:
        return Partition(offsets.astype(np.int64))  # a copy, which `out` cannot overlap
    raise ValueError(f"{function}: offsets must {fault}")


def by_labels(function: str, ids: Array) -> Partition:
    """One segment for each id that occurs."""
    ids, order = _sorted(function, ids)
    changes = np.flatnonzero(ids[1:] != ids[:-1]) + 1
    return Partition(np.concatenate([[0], changes, [ids.size]], dtype=np.int64), order)


def by_numbers(function: str, ids: Array, count: int | None) -> Partition:
    """One segment for each number below `count`, which by default is the largest id plus 1."""
    ids, order = _sorted(function, ids)
    largest = int(ids[-1]) if ids.size else -1
    if count is not None and largest >= count:
        raise ValueError(f"{function}: segment_ids holds {largest}, but num_segments is {count}")
    advice = (
        ", one for each id up to the largest. Number the segments first, as"
        " np.unique(segment_ids, return_inverse=True) does"
        if count is None
        else ", which num_segments asks for"
    )
    count = largest + 1 if count is None else count
    try:
        offsets = np.zeros(count + 1, np.int64)
    except (MemoryError, ValueError):
        raise MemoryError(f"{function}: there is no room for {count} results{advice}") from None
    np.cumsum(np.bincount(ids.astype(np.intp, copy=False), minlength=count), out=offsets[1:])
    return Partition(offsets, order)


def _sorted(function: str, ids: Array) -> tuple[Array, Array | None]:
    """And the stable order that sorts them, unless they were."""
    ids, order = _integers(function, "segment_ids", ids).ravel(), None
    if (least := ids.min(initial=0)) < 0:
        raise ValueError(
            f"{function}: segment_ids must not be negative, but one is {least}. To leave an entry"
            " out, give it any id and an x of -inf"
        )
    if (ids[1:] < ids[:-1]).any():
        order = _stable_order(ids)
        ids = ids[order]
    return ids, order


def _stable_order(ids: Array) -> Array:
    bits = ids.size.bit_length()
    if int(ids.max()).bit_length() + bits > 63:
        return ids.argsort(kind="stable")
    # With its position below each id, NumPy's plain sort will do, which is many times as fast.
    keys = ids.astype(np.int64) << bits | np.arange(ids.size)
    keys.sort()
    order: Array = keys & (1 << bits) - 1
    return order


def _integers(function: str, name: str, array: Array) -> Array:
    if not array.size:  # an empty list has no type
        return array.astype(np.int64)
    if array.dtype.kind not in "iu":
        advice = (name == "segment_ids") * (
            ". For other labels, pass a pandas series, or number them with"
            " np.unique(labels, return_inverse=True)[1]"
        )
        raise TypeError(f"{function}: {name} must hold integers, not {array.dtype}{advice}")
    return array
