"""The passes that the softmax family shares. `negated` reads -x for x, as softmin does."""

import cython

if not cython.compiled:
    from fastact.formulas.coefficients import LARGEST, LN2, LOG_SMALLEST, SQUARE_MAX
    from fastact.formulas.exp import exp_parts
    from fastact.formulas.lanes import (
        INFINITY,
        TABLES,
        any_lane,
        at_least,
        ldexp,
        mask,
        power_of_two,
        vec,
        where,
    )
    from fastact.formulas.rows.access import Index, Row, can_keep, entry, kept, row_max, steps
    from fastact.formulas.softplus import log1p


@cython.cfunc
def logit(row: Row, i: Index, negated: bool) -> vec:
    return -entry(row, i, INFINITY) if negated else entry(row, i, -INFINITY)


@cython.cfunc
def row_top(row: Row, negated: bool) -> vec:
    """The largest logit. It is finite for an empty row, whose weights are then 0 and not NaN."""
    top = -LARGEST
    for i in range(steps(row)):
        top = at_least(top, logit(row, i, negated))
    return row_max(row, top)


@cython.cfunc
def depth(x: vec, top: vec, scale: vec) -> vec:
    """(x - top) * scale. Subtracting first keeps the digits that matter."""
    d = (x - top) * scale
    # Here the difference might overflow, or be that of two infinities.
    huge: mask = top > SQUARE_MAX
    if any_lane(huge):
        d = where(huge, where(x == top, 0.0, (0.5 * x - 0.5 * top) * scale * 2.0), d)
    return d


@cython.cfunc
def normal_or_zero(p: vec, n: vec, underflows: mask) -> vec:
    return where(underflows, 0.0, ldexp(p, n) if TABLES else p * power_of_two(n))


@cython.cfunc
def weight(d: vec) -> vec:
    """exp(d) for d <= 0, but 0 where that is subnormal."""
    p, n = exp_parts(d)
    return normal_or_zero(p, n, d < LOG_SMALLEST)


@cython.cfunc
def lifted_weight(d: vec) -> vec:
    """exp(d) * 2**60, for sums in which weights that would be subnormal still count."""
    p, n = exp_parts(d)
    return normal_or_zero(p, n + 60.0, d < LOG_SMALLEST - 59.0 * LN2)


@cython.cfunc
def unlift(lifted: vec) -> vec:
    return lifted * power_of_two(-60.0)


@cython.cfunc
def weight_again(row: Row, i: Index, top: vec, scale: vec, negated: bool) -> vec:
    """The weight that an earlier pass gave to `keep`."""
    if can_keep(row):
        return kept(row, i)
    return weight(depth(logit(row, i, negated), top, scale))


@cython.cfunc
def reciprocal(total: vec) -> vec:
    """1/total. The top weighs 1, so only an empty row has less."""
    return 1.0 / at_least(total, 1.0)


@cython.cfunc
def log_of_total(ties: vec, lifted_others: vec) -> vec:
    """The log of a row's weight. Leaving out the top's 1 keeps the digits of a tiny remainder."""
    return log1p(at_least(ties - 1.0, 0.0) + unlift(lifted_others))
