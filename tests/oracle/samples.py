"""Inputs that reach every part of a function: body, tails, corners and special values."""

import numpy as np

from oracle.arithmetic import cast, finfo

# Each reaches just past the point where some tail underflows or a function saturates.
REACHES = (1, 4, 11, 16, 23, 40, 55, 110, 380, 760)


def every_value(dtype):
    """All 65,536 values of a 16-bit type."""
    return np.arange(2**16, dtype=np.uint16).view(dtype)


def special_values(dtype):
    info = finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 1, info.max, np.inf, np.nan]
    return cast([sign * float(size) for size in sizes for sign in (1, -1)], dtype)


def around(points, dtype, reach):
    """The points and their negatives, each with the `reach` floats on either side."""
    patterns = abs(cast(points, dtype)).view(f"i{np.dtype(dtype).itemsize}")
    near = (patterns[:, None] + np.arange(-reach, reach + 1, dtype=patterns.dtype)).view(dtype)
    return np.concatenate([near.ravel(), -near.ravel()])


def landmarks(dtype):
    """Where a kernel is likely to change its method or its table entry."""
    info = finfo(dtype)
    ends = np.array([info.smallest_subnormal, info.smallest_normal, info.eps, info.max], float)
    return np.concatenate(
        [
            np.arange(0, 8, 1 / 16),
            np.arange(8, 111),
            np.arange(1, 64) * np.log(2) / 32,
            2.0 ** np.arange(-30, 66),
            np.sqrt(ends),
            np.cbrt(ends),
            np.log(ends),
            np.log(ends) / 2,
        ]
    )


def whole_range(dtype, count, rng):
    """About `count` inputs: random bit patterns, random magnitudes, and each of `REACHES`."""
    dtype = np.dtype(dtype)
    patterns = np.frombuffer(rng.bytes(count // 5 * dtype.itemsize), dtype)
    magnitudes = rng.choice([-1, 1], count // 5) * 2.0 ** rng.uniform(-30, 6, count // 5)
    spread = [rng.uniform(-reach, reach, count * 3 // 5 // len(REACHES)) for reach in REACHES]
    parts = [patterns, magnitudes, *spread, special_values(dtype)]
    return np.concatenate([cast(part, dtype) for part in parts])


@np.errstate(all="ignore")
def inputs_for(case, dtype, count, rng):
    """The whole range, also as each parameter stretches it, and the floats around each corner."""
    x = whole_range(dtype, count, rng)
    stretches = {p for p in case.parameters if p not in (0, 1) and np.isfinite(p)}
    stretched = [scale(x.astype(float), p) for p in stretches for scale in (np.multiply, np.divide)]
    corners = [0, 1, 3, 6, *case.parameters, *case.corners(dtype).astype(float)]
    limit = [1.7580993408473768]  # selu's least output, where its slope from the output cancels
    parts = [x, *stretched, around(corners + limit, dtype, 4)]
    return np.concatenate([cast(part, dtype) for part in parts])
