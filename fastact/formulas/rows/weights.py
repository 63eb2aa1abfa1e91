"""The passes that the softmax family shares. `negated` reads -x for x, as softmin does."""

import cython

if not cython.compiled:
    from fastact.formulas.coefficients import (
        EXP2_SERIES,
        EXP2_STEP_SERIES,
        EXP_STEPS,
        LARGEST,
        LOG2_E,
        LOG2_E_LOW,
        LOG2_SMALLEST,
        SQUARE_MAX,
    )
    from fastact.formulas.exp import round_to_steps, times_power_of_two
    from fastact.formulas.lanes import (
        INFINITY,
        TABLES,
        any_lane,
        at_least,
        exact_fma,
        lookup,
        mask,
        polynomial,
        power_of_two,
        vec,
        where,
    )
    from fastact.formulas.rows.access import (
        Index,
        Row,
        Total,
        can_keep,
        entry,
        kept,
        row_max,
        steps,
    )
    from fastact.formulas.rows.totals import carry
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
def is_extreme(top: vec, scale: vec) -> mask:
    """Where x - top might overflow or be that of two infinities, or scale has no room to grow."""
    return at_least(top, scale) > SQUARE_MAX


@cython.cfunc
def gap(x: vec, top: vec, scale: vec) -> vec:
    """x - top, which in an extreme row is scaled already. Subtracting first keeps the digits."""
    difference = x - top
    extreme: mask = is_extreme(top, scale)
    if any_lane(extreme):
        scaled = where(top > SQUARE_MAX, (0.5 * x - 0.5 * top) * scale * 2.0, difference * scale)
        difference = where(extreme, where(x == top, 0.0, scaled), difference)
    return difference


@cython.cfunc
def gap_scale(top: vec, scale: vec) -> vec:
    return where(is_extreme(top, scale), 1.0, scale)


@cython.cfunc
def depth(x: vec, top: vec, scale: vec) -> vec:
    """(x - top) * scale."""
    return gap(x, top, scale) * gap_scale(top, scale)


@cython.cfunc
def scaled_exp(x: vec, scale: vec, lifted: bool) -> vec:
    """exp(x * scale) for x <= 0, times 2**60 if `lifted`, but 0 where that is subnormal.

    This is quicker than `exp_parts`, and its error grows with |x * scale|, as softmax's may.
    """
    rate = exact_fma(scale, LOG2_E, scale * LOG2_E_LOW)
    n, key = round_to_steps(x, rate)
    r = exact_fma(x, rate, -n)
    if TABLES:
        p = lookup(EXP_STEPS, key) * polynomial(r, EXP2_STEP_SERIES)
    else:
        p = polynomial(r, EXP2_SERIES)
    if lifted:
        n = n + 60.0
    return where(n < LOG2_SMALLEST, 0.0, times_power_of_two(p, n))


@cython.cfunc
def weight(x: vec, top: vec, scale: vec) -> vec:
    return scaled_exp(gap(x, top, scale), gap_scale(top, scale), False)


@cython.cfunc
def lifted_weight(x: vec, top: vec, scale: vec) -> vec:
    """The weight times 2**60, for sums in which weights that would be subnormal still count."""
    return scaled_exp(gap(x, top, scale), gap_scale(top, scale), True)


@cython.cfunc
def unlift(lifted: vec) -> vec:
    return lifted * power_of_two(-60.0)


@cython.cfunc
def weight_again(row: Row, i: Index, top: vec, scale: vec, negated: bool) -> vec:
    """The weight that an earlier pass gave to `keep`."""
    if can_keep(row):
        return kept(row, i)
    return weight(logit(row, i, negated), top, scale)


@cython.cfunc
def reciprocal(total: vec) -> vec:
    """1/total. The top weighs 1, so only an empty row has less."""
    return 1.0 / at_least(total, 1.0)


@cython.cfunc
def count_ties(ties: Total, tie: mask, w: vec) -> tuple[Total, vec]:
    """Move the entries that tie for the top from the weights to a count."""
    recent, earlier = ties
    if any_lane(tie):
        recent, earlier = carry((recent + where(tie, 1.0, 0.0), earlier))
        w = where(tie, 0.0, w)
    return (recent, earlier), w


@cython.cfunc
def log_of_total(ties: vec, lifted_others: vec) -> vec:
    """The log of a row's weight. Leaving out the top's 1 keeps the digits of a tiny remainder."""
    return log1p(at_least(ties - 1.0, 0.0) + unlift(lifted_others))
