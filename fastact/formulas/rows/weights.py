"""The weights of a softmax, w = exp(s (z - m)) for a row with the maximum m, and their shares.

Computing z - m would round, and exp would magnify that error by the distance below the maximum.
So m comes off after the range reduction, in which nothing large is rounded:

    s z log2(e) = n + r       n is a whole number of steps of the table of 2**n, and r is small
    s m log2(e) = n' + r'     likewise
    w = 2**(n - n') * 2**(r - r')

Weights come multiplied by TOP_WEIGHT, a power of two, so that none that counts is subnormal. The
maximum weighs exactly that. Two or four equal maxima therefore get exactly 1/2 or 1/4.
"""

from typing import NamedTuple

import cython

if not cython.compiled:
    from fastact.formulas.log import log1p
    from fastact.formulas.rows.prelude import *


class Shift(NamedTuple):
    """What `weight` needs to know of a row. u = z - anchor stands for z in the equations above."""

    anchor: vec  # 0, or else m, if that is so far from 0 that z - m is exact wherever it counts
    rate: vec  # s log2(e), as a sum of two
    rate_low: vec
    level: vec  # n' + r', rounded
    rounder: vec  # the magic bias that rounds to a step, less n'
    residue: vec  # r'
    is_anchored: bool  # whether u differs from z, in any row of the group
    # An extreme s or m would overflow these. Then s = scale * stretch, where the second is a power
    # of two or infinite, and `difference` applies it.
    is_extreme: bool
    scale: vec
    stretch: vec


class Shares(NamedTuple):
    """What turns a row's weights into probabilities."""

    each: vec  # 1 / sum(w)
    least: vec  # the weight of the smallest normal probability


@cython.cfunc
def shift_for(top: vec, scale: vec) -> Shift:
    """The range reduction of the maximum, s m log2(e) = n' + r', by Cody and Waite's method."""
    is_far: mask = not_below(fabs(top * scale), FAR_LOGIT)
    anchor = where(is_far, top, 0.0)
    u = where(is_far, 0.0, top)
    stretch: vec = 1.0
    is_extreme = any_lane((scale < SQUARE_MIN) | (at_least(scale, top) > SQUARE_MAX))
    if is_extreme:
        stretch = where(top > SQUARE_MAX, 0.5, 1.0)  # or z - m might overflow
        stretch = where(scale < SQUARE_MIN, SQUARE_SHRINK, stretch)
        stretch = where(scale > SQUARE_MAX, where(scale == INFINITY, scale, SQUARE_MAX), stretch)
        scale = where(scale == INFINITY, 1.0, scale / stretch)
        u = chain(stretch, u)
    rate = scale * LOG2_E
    rate_low = fma(scale, LOG2_E_LOW, exact_fma(scale, LOG2_E, -rate))
    steps = fma(u, rate, TOP_KEY) - TOP_KEY
    residue = fma(u, rate_low, exact_fma(u, rate, -steps))
    return Shift(
        anchor=anchor,
        rate=rate,
        rate_low=rate_low,
        level=u * rate,
        rounder=TOP_KEY - steps,
        residue=residue,
        is_anchored=is_extreme or any_lane(is_far),
        is_extreme=is_extreme,
        scale=scale,
        stretch=stretch,
    )


@cython.cfunc
def difference(z: vec, origin: vec, shift: Shift) -> vec:
    """(z - origin) * stretch, which is 0 for two infinities. Times `shift.scale`, it is in nats."""
    if seldom(shift.is_extreme):
        shrink = at_most(shift.stretch, 1.0)
        grow = at_least(shift.stretch, 1.0)
        return where(z == origin, 0.0, (z * shrink - origin * shrink) * grow)
    return z - origin


@cython.cfunc
def reduced_logit(z: vec, shift: Shift) -> tuple[vec, vec]:
    """(key, r - r'), where key = TOP_KEY + n - n'."""
    u = difference(z, shift.anchor, shift) if seldom(shift.is_anchored) else z
    if TABLES and not DOUBLE:  # the steps are so fine that r and r' may each be rounded alone
        key = fma(u, shift.rate, shift.rounder)
    else:  # choosing n by z - m keeps r - r' within half a step
        key = fma(u, shift.rate, -shift.level) + TOP_KEY
    r = exact_fma(u, shift.rate, shift.rounder - key)
    return key, r + fma(u, shift.rate_low, -shift.residue)


@cython.cfunc
def weight_from(key: vec, r: vec) -> vec:
    """2**(key - STEP_ROUNDER) * 2**r, or 0 if that nears the subnormal numbers, which are slow."""
    counts: mask = not_below(key, STEP_ROUNDER + LOG2_SMALLEST + 12.0)
    power = stepped_power_if(counts, OCTAVE, key)
    return where(counts, fma(power * r, polynomial(r, EXP2_SERIES), power), 0.0)


@cython.cfunc
def weight(z: vec, shift: Shift) -> vec:
    key, r = reduced_logit(z, shift)
    return weight_from(key, r)


@cython.cfunc
def shares_of(total: vec) -> Shares:
    total = at_least(total, TOP_WEIGHT)  # only an empty row has less
    return Shares(each=1.0 / total, least=total * (SMALLEST * 1.0001))


@cython.cfunc
def probability(w: vec, shares: Shares) -> vec:
    """p = w / sum(w), but 0 if it is subnormal: that would slow whatever multiplies by it next."""
    is_normal: mask = not_below(w, shares.least)
    if TABLES:  # AVX-512 does not compute the lanes that it leaves out
        return where(is_normal, w * shares.each, 0.0)
    return where(is_normal, w, 0.0) * shares.each


@cython.cfunc
def coarse_part(w: vec) -> vec:
    """w, rounded to 12 bits of TOP_WEIGHT. Thousands of those add up exactly, in any order."""
    magic = ROUNDER * (TOP_WEIGHT / 4096.0)
    return (w + magic) - magic


@cython.cfunc
def exact_shares_of(total: vec) -> Shares:
    """With sum(w) = t 2**k and t from 1 to 2, these give q = w / 2**k, which needs no rounding.

    Then p = q / t. A gradient saves two roundings by moving 1 / t into its factors for the row.
    """
    each = power_of_two(-exponent(at_least(total, TOP_WEIGHT)))
    return Shares(each=each, least=shares_of(total).least)


@cython.cfunc
def quotients(a: vec, coarse: vec, fine: vec, shares: Shares) -> tuple[vec, vec]:
    """(1 / t, a / t**2), each rounded once, where sum(w) = coarse + fine = t 2**k."""
    total = coarse + fine
    t = at_least(total, TOP_WEIGHT) * shares.each
    t_low = (fine - (total - coarse)) * shares.each
    # 1 / (t + t_low) = guess (1 + error), to the first order
    guess = 1.0 / t
    error = fma(-guess, t_low, exact_fma(-guess, t, 1.0))
    once = a * guess
    once_low = fma(2.0 * error, once, exact_fma(a, guess, -once))
    return fma(guess, error, guess), exact_fma(once, guess, once_low * guess)


@cython.cfunc
def rest_of(maxima: vec, lesser: vec) -> vec:
    """sum(exp(z - m)) - 1, from the count of the maxima and the sum of the lesser weights.

    Summed apart from the maximum's 1, a tiny rest keeps its digits.
    """
    return fma(lesser, 1.0 / TOP_WEIGHT, at_least(maxima - 1.0, 0.0))


@cython.cfunc
def log_of_total(maxima: vec, lesser: vec) -> vec:
    """log(sum(exp(z - m)))."""
    return log1p(rest_of(maxima, lesser))
