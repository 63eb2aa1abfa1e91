"""sparsemax and hardmax, which give most entries exactly 0."""

from typing import NamedTuple

import cython

if not cython.compiled:
    from fastact.formulas.rows.prelude import *


class Datum(NamedTuple):
    """The height m + coarse + fine, from which sparsemax measures. The parts are never added up."""

    top: vec
    coarse: vec
    fine: vec
    is_intricate: bool  # in any row of the group, m is infinite or one of the others is not 0


@cython.cfunc
def elevation(z: vec, datum: Datum) -> vec:
    if seldom(datum.is_intricate):
        return where(z == datum.top, 0.0, z - datum.top) - datum.coarse - datum.fine
    return z - datum.top


@cython.cfunc
def moved_to_just_below(datum: Datum, level: vec, chosen: mask) -> Datum:
    below = level - power_of_two(exponent(fabs(level)) - (48.0 if DOUBLE else 19.0))
    coarse = where(chosen & (datum.coarse == 0.0), below, datum.coarse)
    fine = where(chosen & (datum.coarse != 0.0), below, datum.fine)
    return Datum(datum.top, coarse, fine, is_intricate=any_lane(chosen))


@row_algorithm
def projection(row: Row, x: Entries, grad: Entries, out: Entries) -> None:
    """y = max(x - tau, 0), with the tau that makes sum(y) = 1. Or, given g, its gradient.

    That is g - mean(g) on the support, where y > 0. The mean is over the support.
    """
    # m = max(x)
    with each_entry(row) as i:
        z = entry(x, i, -INFINITY)
        top = row_max(z)

    # Newton's method from tau = m - 1: tau <- (sum(x) - 1) / count, over the x above tau.
    # Let f = sum(x - tau) - 1 over those. A round gives f'/f + count'/count <= 1, so the product
    # f count falls to a quarter or less, and the search ends before the limit on rounds.
    datum: Datum = Datum(top, coarse=0.0, fine=0.0, is_intricate=any_lane(top == INFINITY))
    level: vec = -1.0  # tau, as an elevation
    support: vec = 0.0
    for _ in range(56):
        with each_entry(row) as i:
            height = elevation(z, datum)
            count = row_count(height > level)
            total = row_sum_of_finite(where(height <= level, 0.0, height))  # with any NaN
        previous = level
        level = at_least((total - 1.0) / count, previous)
        rising: mask = level > previous
        support = where(rising, count, support)
        # sum(y) is off by count times the level's rounding error, which grows with |level|. If that
        # is too much, the datum moves to just below tau, and the search finds the small remainder.
        blunt: mask = (level == previous) & (fabs(level) * support > 12.0) & (datum.fine == 0.0)
        if not any_lane(rising | blunt):
            break
        if any_lane(blunt):
            datum = moved_to_just_below(datum, level, blunt)
            level = where(blunt, 0.0, level)

    # mean(g)
    mean: vec = 0.0
    if is_given(grad):
        with each_entry(row) as i:
            counts: mask = elevation(z, datum) > level
            size = row_count(counts)
            incoming = row_sum(where(counts, unmasked_entry(grad, i), 0.0))
        mean = incoming / size

    with each_entry(row) as i:
        if is_given(grad):
            slope = where(elevation(z, datum) > level, unmasked_entry(grad, i) - mean, 0.0)
            put(out, i, keep_nan(level, slope))
        else:
            put(out, i, at_least(elevation(z, datum) - level, 0.0))


@row_algorithm
def sparsemax(row: Row, x: Entries, y: Entries) -> None:
    projection(row, x, grad=no_entries(), out=y)


@row_algorithm
def sparsemax_backward(row: Row, grad: Entries, x: Entries, dx: Entries) -> None:
    projection(row, x, grad, out=dx)


@row_algorithm
def hardmax(row: Row, x: Entries, y: Entries) -> None:
    """1 at the first maximum, and 0 elsewhere. A row that holds a NaN is all NaN."""
    # m = max(x)
    with each_entry(row) as i:
        z = entry(x, i, -INFINITY)
        top = row_max(z)

    # min(position) = -max(-position), over the maxima. A NaN has the position 0, before them all.
    with each_entry(row) as i:
        negated = row_max(where(z != z, 0.0, where(z == top, -position(i), -INFINITY)))
    first = -negated
    elsewhere = where(first == 0.0, NAN, 0.0)

    with each_entry(row) as i:
        put(y, i, where(position(i) == first, 1.0, elsewhere))


@row_algorithm
def hardmax_backward(row: Row, grad: Entries, x: Entries, dx: Entries) -> None:
    """0, but NaN in a row that holds one."""
    with each_entry(row) as i:
        z = entry(x, i, 0.0)
        nans = row_count(z != z)
    slope = where(nans == 0.0, 0.0, NAN)

    with each_entry(row) as i:
        put(dx, i, slope)
