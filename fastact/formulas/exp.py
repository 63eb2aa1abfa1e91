"""exp and its relatives, and `exponential` itself."""

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *


@cython.cfunc
def reduce_by_ln2(x: vec, rounder: vec) -> tuple[vec, vec, vec]:
    """(r, n, key) with x = n ln 2 + r and key = rounder + n, by Cody and Waite's method.

    `rounder` is a magic bias: so large that adding it rounds n to a whole number of steps.
    """
    key = fma(x, LOG2_E, rounder)
    n = key - rounder
    return fma(n, -LN2_LOW, fma(n, -LN2_HIGH, x)), n, key


@cython.cfunc
def exp_parts(x: vec) -> tuple[vec, vec]:
    """(p, n) with exp(x) = ldexp(p, n), so that callers can scale last and underflow only once."""
    r, n, key = reduce_by_ln2(x, EXP_ROUNDER if TABLES else ROUNDER)
    if TABLES:
        step = lookup(EXP_STEPS, key)
        return fma(step, r * polynomial(r, EXP_STEP_SERIES), step), n
    return fma(r, polynomial(r, EXP_SERIES), 1.0), n


@cython.cfunc
def stepped_decay(key: vec, r: vec) -> vec:
    """exp(-z), for z reduced with -STEP_ROUNDER. The key's sign does not count, so it holds -n.

    The result must be normal. For a wider range, callers shift the rounder by LOG2_MARGIN.
    """
    power = stepped_power(OCTAVE, key)
    return fma(power * r, polynomial(r, DECAY_SERIES), power)


@cython.cfunc
def plus_decay(a: vec, key: vec, r: vec) -> vec:
    """a + exp(-z), in fewer operations than the two apart. z is reduced with -LOWERED_ROUNDER.

    The polynomial is scaled to stay just below 1, where rounding costs half as much as just above.
    """
    return fma(stepped_power(OCTAVE, key), polynomial(r, LOWERED_DECAY), a)


@cython.cfunc
def capped_decay(r: vec, n: vec, key: vec, moderate: bool) -> tuple[vec, vec]:
    """(e, k) with exp(-z) = e/k, where the power of two k <= 1 keeps e near 2**LOG2_CAP at most.

    Callers need a ratio f of polynomials that tends to c/e, and whose terms could overflow.
    k < 1 only where e is so large that f(e) = c/e to full precision, so f(e/k) = k f(e).
    """
    if moderate:
        return stepped_decay(key, r), 1.0
    shift = at_most((n + (ROUNDER + LOG2_CAP)) - ROUNDER, 0.0)
    return stepped_decay(key - shift, r), power_of_two(shift)


@cython.cfunc
def is_moderate(size: vec, limit: vec) -> bool:
    """Whether every lane is within `limit`, so that exp needs no scaling against underflow.

    Without STEPPED the polynomial is long, and the scaling costs too little to branch around.
    """
    return STEPPED and not any_lane(size > limit)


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
    # factor p 2**n = (factor 2**shift) p 2**(n - shift). As p < 2, halving a large factor keeps
    # the product finite, and multiplying a small one by 2**60 keeps it normal.
    shift = where(factor * factor > 1.0, -1.0, 60.0)
    return wide_ldexp(p * (factor * power_of_two(shift)), n - shift)


@cython.cfunc
def times_expm1(factor: vec, x: vec) -> vec:
    """factor * (exp(x) - 1), with no cancellation near 0, for |x| <= SATURATION.

    With x = n ln 2 + r and base = factor 2**n, that is base expm1(r) + (base - factor).

    ln 2 comes in one part, so the error of exp(x) grows with |x|. For x < 0 it is small beside
    the 1. For x > 0, a caller must damp it, as a logarithm or a saturating ratio does.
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
    # Where grad is 0, exp is capped at 1, because 0 * inf would be NaN.
    return grad * at_most(exponential(x), where(grad == 0.0, 1.0, INFINITY))


@cython.cfunc
def lifted_decay(z: vec) -> vec:
    """exp(-z) * MARGIN for z >= 0, which is a normal number."""
    r, _, key = reduce_by_ln2(at_most(z, EXP_LIMIT), -STEP_ROUNDER - LOG2_MARGIN)
    return stepped_decay(key, r)


@cython.cfunc
def decay(z: vec) -> vec:
    """exp(-z) for z >= 0."""
    return product(lifted_decay(z), 1.0 / MARGIN)
