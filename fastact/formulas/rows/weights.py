"""The weights exp(z - top) of a softmax, and their sums."""

import cython

if not cython.compiled:
    from fastact.formulas.exp import round_to_steps, times_power_of_two
    from fastact.formulas.rows.logits import logit
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.softplus import log1p


@cython.cfunc
def is_extreme(top: vec, scale: vec) -> mask:
    """Where x - top might overflow or be that of two infinities, or scale is hard to work with."""
    return (at_least(top, scale) > SQUARE_MAX) | (scale < SQUARE_MIN)


@cython.cfunc
def peak_at(top: vec, scale: vec) -> Peak:
    extreme: mask = is_extreme(top, scale)
    unit = scale
    if any_lane(extreme):  # as a branch, this lets the rest start before the top is known
        unit = where(extreme, 1.0, scale)
    rate = exact_fma(unit, LOG2_E, unit * LOG2_E_LOW)
    return Peak(top, scale, unit, rate, any_lane(extreme))


@cython.cfunc
def gap(x: vec, peak: Peak) -> vec:
    """x - top, which in an extreme row is scaled already. Subtracting first keeps the digits."""
    top, scale = peak.top, peak.scale
    difference = x - top
    if peak.any_extreme:
        scaled = where(top > SQUARE_MAX, (0.5 * x - 0.5 * top) * scale * 2.0, difference * scale)
        difference = where(is_extreme(top, scale), where(x == top, 0.0, scaled), difference)
    return difference


@cython.cfunc
def exp2_parts(x: vec, rate: vec, lifted: bool) -> tuple[vec, vec]:
    """(p, n) for 2**(x * rate), times LIFT if `lifted`.

    This is quicker than `exp_parts`, and its error grows with |x * rate|, as softmax's may.
    """
    n, key = round_to_steps(x, rate)
    r = exact_fma(x, rate, -n)
    if not TABLES:
        return polynomial(r, EXP2_SERIES), n + LOG2_LIFT if lifted else n
    step = lookup(LIFTED_STEPS, key) if lifted else lookup(EXP_STEPS, key)
    return step * polynomial(r, EXP2_STEP_SERIES), n


@cython.cfunc
def weight(x: vec, peak: Peak) -> vec:
    """exp((x - top) * scale), but 0 where that is subnormal."""
    p, n = exp2_parts(gap(x, peak), peak.rate, False)
    return where(n < LOG2_SMALLEST, 0.0, times_power_of_two(p, n))


@cython.cfunc
def lifted_weight(x: vec, peak: Peak) -> vec:
    """The weight times LIFT. It has a floor, which is normal yet too low to count in a sum."""
    floor = (LOG2_SMALLEST + 2.0 - LOG2_LIFT) / peak.rate
    p, n = exp2_parts(at_least(gap(x, peak), floor), peak.rate, True)
    return times_power_of_two(p, n)


@cython.cfunc
def weight_again(row: Row, z: Logits, i: Index, peak: Peak, lifted: bool) -> vec:
    """The weight that an earlier pass gave to `keep`."""
    if can_keep(row):
        return kept(row, i)
    x = logit(row, z, i)
    return lifted_weight(x, peak) if lifted else weight(x, peak)


@cython.cfunc
def reciprocal(total: vec) -> vec:
    """1/total. The top weighs 1, so only an empty row has less."""
    return 1.0 / at_least(total, 1.0)


@cython.cfunc
def count_ties(ties: Total, i: Index, tie: mask, w: vec) -> tuple[Total, vec]:
    """Move the entries that tie for the top from the weights to a count."""
    if i & 0xFFFF == 0xFFFF:  # a count is exact until it is large
        ties = carry(ties)
    if any_lane(tie):
        ties = Total(ties.recent + where(tie, 1.0, 0.0), ties.earlier)
        w = where(tie, 0.0, w)
    return ties, w


@cython.cfunc
def log_of_total(ties: vec, lifted_others: vec) -> vec:
    """The log of a row's weight. Leaving out the top's 1 keeps the digits of a tiny remainder."""
    return log1p(at_least(ties - 1.0, 0.0) + lifted_others * (1.0 / LIFT))
