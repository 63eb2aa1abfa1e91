"""log and its relatives."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import times_power_of_two
    from fastact.formulas.prelude import *


@cython.cfunc
def log1p_to_one(v: vec) -> vec:
    """log(1 + v) for -1/2 <= v <= 1.

    With s = v / (2 + v), it is 2 atanh(s) = 2s + s**3 P(s*s). Writing 2s as v - s v makes the
    leading term exact, so the division's error reaches only the smaller ones.
    """
    s = v / (2.0 + v)
    square = s * s
    return fma(s, fma(square, polynomial(square, ATANH_SERIES), -v), v)


@cython.cfunc
def log1p(v: vec) -> vec:
    """log(1 + v) = n ln 2 + log(1 + u) for a finite v >= 0, where u = v / 2**n + (2**-n - 1)."""
    n = exponent(1.0 + v)
    shrink = power_of_two(-n)
    return fma(n, LN2, log1p_to_one(fma(v, shrink, shrink - 1.0)))


@cython.cfunc
def log_parts(a: vec) -> tuple[vec, vec]:
    """(v, n) with a = (1 + v) 2**n and v near 0, for a normal a > 0 that is not huge."""
    n = exponent(a * 1.42)
    return times_power_of_two(a, -n) - 1.0, n


@cython.cfunc
def log_from_parts(v: vec, n: vec) -> vec:
    """As `log1p_to_one`, with a shorter series."""
    s = v / (2.0 + v)
    square = s * s
    return fma(n, LN2, fma(s, fma(square, polynomial(square, ATANH_NEAR_SERIES), -v), v))


@cython.cfunc
def for_positive(x: vec, y: vec, at_zero: vec) -> vec:
    """y where x > 0, the limit `at_zero` there, and NaN elsewhere."""
    if any_lane(not_below(0.0, x)):
        y = where(x > 0.0, y, where(x == 0.0, at_zero, NAN))
    return y


@cython.cfunc
def log(a: vec) -> vec:
    small: mask = a < 1.0
    v, n = log_parts(a * where(small, LIFT, 1.0 / LIFT))
    y = log_from_parts(v, n + where(small, -60.0, 60.0))
    return for_positive(a, where(a == INFINITY, a, y), -INFINITY)
