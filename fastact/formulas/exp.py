"""exp and its relatives, and `exponential` itself."""

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *


@cython.cfunc
def usual_rounder() -> vec:
    """Adding it rounds to a whole number or, with TABLES, to a step of EXP_STEPS."""
    return EXP_ROUNDER if TABLES else ROUNDER


@cython.cfunc
def reduce_by_ln2(x: vec, rounder: vec) -> tuple[vec, vec, vec]:
    """(r, n, key) with x = n ln 2 + r and key = rounder + n."""
    key = fma(x, LOG2_E, rounder)
    n = key - rounder
    return fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x)), n, key


@cython.cfunc
def exp_mantissa(r: vec, key: vec) -> vec:
    if TABLES:
        step = lookup(EXP_STEPS, key)
        return fma(step, r * polynomial(r, EXP_STEP_SERIES), step)
    return fma(r, polynomial(r, EXP_SERIES), 1.0)


@cython.cfunc
def exp_parts(x: vec) -> tuple[vec, vec]:
    """(p, n) with exp(x) = ldexp(p, n), so that callers can scale last and underflow only once."""
    r, n, key = reduce_by_ln2(x, usual_rounder())
    return exp_mantissa(r, key), n


@cython.cfunc
def exp_stepped(key: vec, r: vec) -> vec:
    """2**n exp(r), with `key` and n as for `stepped_power`. It stands in for ldexp without TABLES.

    The result must be normal, so callers add LOG2_MARGIN to the key or take it away.
    """
    power = stepped_power(key)
    if SMALL_TABLES:
        return fma(power * r, polynomial(r, EXP_EIGHTH_SERIES), power)
    return fma(power * r, polynomial(r, EXP_SERIES), power)


@cython.cfunc
def times_exp2(power: vec, r: vec) -> vec:
    """power * 2**r, for r within half a step of `stepped_power`."""
    if TABLES:
        return fma(power * r, polynomial(r, EXP2_STEP_SERIES), power)
    if SMALL_TABLES:
        return fma(power * r, polynomial(r, EXP2_EIGHTH_SERIES), power)
    return fma(power * r, polynomial(r, EXP2_SERIES), power)


@cython.cfunc
def times_exp_of_sum(factor: vec, high: vec, low: vec) -> vec:
    """factor * exp(high + low), where `low` is what rounding took from `high`."""
    if TABLES:
        r, n, key = reduce_by_ln2(high, EXP_ROUNDER)
        return ldexp(factor * exp_mantissa(r + low, key), n)
    r, n, key = reduce_by_ln2(high, STEP_ROUNDER + LOG2_MARGIN)
    r = r + low
    power = stepped_power(key)
    if SMALL_TABLES:  # a step is no power of two, so its product must not be rounded by itself
        growth = (factor * power) * (r * polynomial(r, EXP_EIGHTH_SERIES))
        return fma(factor, power, growth) * (1.0 / MARGIN)
    return fma(factor, r * polynomial(r, EXP_SERIES), factor) * power * (1.0 / MARGIN)


@cython.cfunc
def times_power_of_two(a: vec, n: vec) -> vec:
    """ldexp where 2**n is a normal number, which is cheaper."""
    return ldexp(a, n) if TABLES else a * power_of_two(n)


@cython.cfunc
def wide_ldexp(a: vec, n: vec) -> vec:
    """ldexp, with enough reach to take the largest number to 0 and the smallest to infinity."""
    if TABLES:
        return ldexp(a, n)
    near = clip(n, -LDEXP_REACH, LDEXP_REACH)
    return ldexp(a * power_of_two(n - near), near)


@cython.cfunc
def times_exp(factor: vec, x: vec) -> vec:
    """factor * exp(x), also where exp(x) alone would overflow or underflow."""
    p, n = exp_parts(clip(x, -EXP_WIDE_LIMIT, EXP_WIDE_LIMIT))
    # p is below 2. Halving a large factor keeps the product finite, and a tiny one is lifted.
    shift = where(factor * factor > 1.0, -1.0, 60.0)
    return wide_ldexp(p * (factor * power_of_two(shift)), n - shift)


@cython.cfunc
def times_expm1(factor: vec, x: vec) -> vec:
    """factor * (exp(x) - 1), with no cancellation near 0, for |x| <= SATURATION.

    ln 2 comes in one part, whose error grows with x. It harms only callers that do not saturate.
    """
    n = fma(x, LOG2_E, ROUNDER) - ROUNDER
    r = fma(n, -LN2, x)
    base = times_power_of_two(factor, n)
    return fma(base, fma(r * r, polynomial(r, EXPM1_SERIES), r), base - factor)


# Worst in float32: 1.17 ULP at 59.293243, on generic.
@cython.cfunc
def exponential(x: vec) -> vec:
    p, n = exp_parts(clip(x, -EXP_LIMIT, EXP_LIMIT))
    return ldexp(p, n)


# Worst in float32: 1.17 ULP at 59.293243, on generic.
@cython.cfunc
def exponential_backward(grad: vec, x: vec) -> vec:
    # A zero grad must not meet an exp that overflowed.
    return grad * at_most(exponential(x), where(grad == 0.0, 1.0, INFINITY))


@cython.cfunc
def decay(x: vec) -> vec:
    """exp(x) for x <= 0."""
    x = at_least(x, -EXP_LIMIT)
    if TABLES:
        p, n = exp_parts(x)
        return ldexp(p, n)
    r, n, key = reduce_by_ln2(x, STEP_ROUNDER + LOG2_MARGIN)
    return exp_stepped(key, r) * (1.0 / MARGIN)
