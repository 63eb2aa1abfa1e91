"""Small helpers whose results are defined for infinities, NaNs and subnormal numbers."""

import cython

if not cython.compiled:
    from fastact.formulas.primitives import *


@cython.cfunc
def clip(x: vec, low: vec, high: vec) -> vec:
    return at_most(at_least(x, low), high)


@cython.cfunc
def keep_nan(x: vec, y: vec) -> vec:
    """y, unless x is NaN."""
    return where(x != x, x, y)


@cython.cfunc
def product(a: vec, b: vec) -> vec:
    """a * b, where it may be subnormal. AMD's CPUs are then slow to multiply, but not to fuse."""
    return fma(a, b, -0.0)


@cython.cfunc
def times(factor: vec, x: vec) -> vec:
    """factor * x, which for a zero factor is 0 at an infinite x too. NaN stays."""
    y = factor * x
    if any_lane(factor == 0.0):
        y = where(factor == 0.0, keep_nan(x, 0.0), y)
    return y


@cython.cfunc
def chain(grad: vec, slope: vec) -> vec:
    """grad * slope, but 0 where the function is flat, whatever grad holds."""
    return where(slope != 0.0, product(grad, slope), 0.0)


@cython.cfunc
def lost_from_sum(a: vec, b: vec) -> vec:
    """What rounding takes from a + b (Knuth), or 0 if that is not finite."""
    part = (a + b) - a
    lost = (a - ((a + b) - part)) + (b - part)
    return where(lost == lost, lost, 0.0)
