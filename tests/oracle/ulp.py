"""Error in units in the last place."""

from typing import Any, NamedTuple

import numpy as np

from oracle.arithmetic import finfo


def ulp(size, dtype):
    """The gap between numbers of `dtype` at this size."""
    info = finfo(dtype)
    _, exponent = np.frexp(np.clip(abs(size), float(info.smallest_normal), float(info.max)))
    return np.ldexp(1.0, exponent - 1 - info.nmant)


@np.errstate(all="ignore")
def ulp_errors(got, true, size=0, slack=0):
    """Each error beyond `slack`, in ULP of the larger of `true` and `size`.

    A NaN in only one of the two is an infinite error. An infinite result stands for every number
    from the first power of two beyond its type's range.
    """
    beyond = np.ldexp(true.dtype.type(1), finfo(got.dtype).maxexp)
    wide = got.astype(true.dtype)
    wide = np.where(np.isinf(wide), np.copysign(np.maximum(abs(true), beyond), wide), wide)
    distance = np.maximum(abs(wide - true) - slack, 0)
    errors = (distance / ulp(np.fmax(abs(true), size), got.dtype)).astype(np.float64)
    same = (wide == true) | (np.isnan(wide) & np.isnan(true))
    return np.where(same, 0, np.where(np.isnan(errors), np.inf, errors))


class Expected(NamedTuple):
    """A true result and how far from it a result may be. The fields broadcast together."""

    value: Any
    bound: Any  # in ULP, for float32 and float64
    size: Any = 0  # of the terms of a sum: the unit is the ULP of this, where it is larger
    slack: Any = 0  # an absolute allowance, for probabilities that are flushed to 0

    def check(self, got, label=""):
        """Fail unless `got` is within the bound, which for the 16-bit types is 1."""
        got, value = np.asarray(got), np.asarray(self.value)
        assert got.shape == value.shape, label
        errors = ulp_errors(got, value, self.size, self.slack)
        bound = np.broadcast_to(self.bound if got.itemsize > 2 else 1, got.shape)
        excess = errors - np.nan_to_num(bound)
        if (excess > 0).any():
            at = np.unravel_index(excess.argmax(), got.shape)
            raise AssertionError(
                f"{label}: {got.dtype} {got.shape} has {got[at]} for {value[at]!s} at "
                f"{list(map(int, at))}: {errors[at]:.4g} ULP, against a bound of {bound[at]:.4g}"
            )


def bits(array):
    """The bit patterns, with one pattern for every NaN."""
    array = np.asarray(array)
    with np.errstate(invalid="ignore"):
        canonical = np.where(np.isnan(array), array.dtype.type(np.nan), array)
    return canonical.view(f"u{array.itemsize}")
