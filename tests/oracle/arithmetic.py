"""Arithmetic that is wider than the type under test.

One reference runs on three kinds of array: float64 (for float32 and the 16-bit types), long
double (for float64) and mpmath numbers, which are slow and have the last word on the other two.
"""

import ml_dtypes
import mpmath
import numpy as np

mp = mpmath.mp.clone()
mp.prec = 160

finfo = ml_dtypes.finfo  # NumPy's own does not know bfloat16
LONG_DOUBLE_IS_WIDER = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant


def compute_type(dtype):
    return np.dtype(np.float64 if dtype == np.float64 else np.float32)


def wide_type(dtype):
    return np.dtype(np.longdouble if dtype == np.float64 else np.float64)


@np.errstate(all="ignore")
def cast(values, dtype):
    """Round to `dtype`, overflowing quietly."""
    return np.asarray(values).astype(dtype)


@np.errstate(all="ignore")
def widen(x, precise=False):
    """The same numbers in the wider type, or in mpmath if `precise`.

    An infinity becomes a number so far beyond its type's range that a formula gives its limit.
    """
    exponent = finfo(compute_type(x.dtype)).maxexp * 5 // 2
    if precise:
        to_mpf = np.frompyfunc(
            lambda v: mp.ldexp(mp.sign(v), exponent) if mp.isinf(v) else mp.mpf(v), 1, 1
        )
        return to_mpf(x.astype(np.float64))
    wide = x.astype(wide_type(x.dtype))
    huge = np.ldexp(wide.dtype.type(1), exponent)
    return np.clip(wide, -huge, huge)


def _to_long_double(number):
    if not mp.isfinite(number):
        return np.longdouble(float(number))
    fraction, exponent = mp.frexp(number)
    head = float(fraction)
    return np.ldexp(np.longdouble(head) + float(fraction - head), exponent)


@np.errstate(all="ignore")
def from_mpmath(values):
    """A long double array of mpmath numbers. Other arrays pass through."""
    if values.dtype != object:
        return values
    return np.frompyfunc(_to_long_double, 1, 1)(values).astype(np.longdouble)


def constant(number, like):
    """An mpmath number in the arithmetic of the array `like`."""
    return number if like.dtype == object else like.dtype.type(_to_long_double(number))


def _either(fast, precise, limit=mp.inf):
    """`limit` keeps mpmath from labouring over results that no float can hold."""
    precise_ufunc = np.frompyfunc(lambda v: precise(min(max(v, -limit), limit)), 1, 1)
    return lambda x: precise_ufunc(x) if x.dtype == object else fast(x)


def _fast_gaussian(x):
    # Squaring the head is exact. A rounded square would cost hundreds of ULP in the tail.
    x = np.minimum(abs(x), 200)
    head = x.astype(np.float32).astype(x.dtype)
    height = constant(1 / mp.sqrt(2 * mp.pi), x)
    return height * np.exp(-head * head / 2) * np.exp((head - x) * (head + x) / 2)


def _fast_normal_cdf(x):
    tail = np.zeros_like(x)  # the mass beyond |x|
    near, far = abs(x) < 1.5, (abs(x) >= 1.5) & (abs(x) < 200)

    a = abs(x[near])
    series, square = np.ones_like(a), a * a
    for odd in range(49, 1, -2):
        series = 1 + series * square / odd
    tail[near] = 0.5 - _fast_gaussian(a) * a * series

    a = fraction = abs(x[far])
    for k in range(240, 0, -1):  # Laplace's continued fraction
        fraction = a + k / fraction
    tail[far] = _fast_gaussian(a) / fraction
    return np.where(x > 0, 1 - tail, tail)


exp = _either(np.exp, mp.exp, limit=20_000)
expm1 = _either(np.expm1, mp.expm1, limit=20_000)
tanh = _either(np.tanh, mp.tanh, limit=20_000)
log1p = _either(np.log1p, mp.log1p)
sqrt = _either(np.sqrt, mp.sqrt)
gaussian = _either(_fast_gaussian, mp.npdf, limit=200)
normal_cdf = _either(_fast_normal_cdf, mp.ncdf, limit=200)
