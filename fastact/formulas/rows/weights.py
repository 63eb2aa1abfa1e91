"""The weights of a softmax: exp(z), times a power of two that keeps them in range.

Nothing is rounded before the exponential, so a weight's error does not depend on how far its logit
lies below the top. Most rows lie near 0, and need no pass to find their top first.
"""

import cython

if not cython.compiled:
    from fastact.formulas.log import log1p
    from fastact.formulas.rows.logits import counted_entry, logit_at, row_top, usual_gauge
    from fastact.formulas.rows.prelude import *


@cython.cfunc
def lies_outside(top: vec, z: Logits) -> mask:
    return not_below(z.lowest, top) | (top > z.highest)


@cython.cfunc
def gauge_for(top: vec, z: Logits) -> Gauge:
    """A top that lies outside the usual range moves the weights by a whole number of octaves.

    A very distant one is subtracted instead, which is then exact for every entry that counts.
    Powers of two bring an extreme scale into range. An infinite one leaves the top alone.
    """
    usual = z.usual
    scale = z.sharpness
    outside: mask = lies_outside(top, z)
    if not any_lane(outside):
        return usual
    far: mask = not_below(fabs(top * scale), 2048.0)
    unusual: mask = far | (scale < SQUARE_MIN) | (scale > SQUARE_MAX)
    shrink = where(scale < SQUARE_MIN, SQUARE_SHRINK, where(far, 0.5, 1.0))
    grow = where(scale > SQUARE_MAX, SQUARE_MAX, 1.0)
    if any_lane(unusual):
        frozen: mask = scale == INFINITY
        usual = usual_gauge(where(frozen, 1.0, scale / (shrink * grow)))
        shrink = where(frozen, 1.0, shrink)
        grow = where(frozen, INFINITY, grow)
    octaves = where(far, 0.0, top * scale * LOG2_E)
    shift = where(outside, (octaves + ROUNDER) - ROUNDER, 0.0)
    peak = where(far, top, INFINITY)
    anchor = where(far, top * shrink, 0.0)
    g = shifted(usual, shift)
    return Gauge(
        any_lane(unusual),
        peak,
        shrink,
        anchor,
        grow,
        g.scale,
        g.rate,
        g.rate_low,
        g.rounder,
        g.floor,
    )


@cython.cfunc
def level_gauge(top: vec) -> Gauge:
    """For a scale of 1. The top then weighs about 1, which leaves room for any factor."""
    far: mask = fabs(top) > 2048.0
    shift = (where(far, 0.0, top * LOG2_E) + ROUNDER) - ROUNDER
    floor = (LOG2_SMALLEST + 1.0 + shift) * LN2
    peak = where(far, top, INFINITY)
    anchor = where(far, top, 0.0)
    rounder = STEP_ROUNDER - shift
    return Gauge(any_lane(far), peak, 1.0, anchor, 1.0, 1.0, LOG2_E, LOG2_E_LOW, rounder, floor)


@cython.cfunc
def prepared(z: vec, gauge: Gauge) -> vec:
    if seldom(gauge.unusual):
        z = where(z == gauge.peak, 0.0, (z * gauge.shrink - gauge.anchor) * gauge.grow)
    return z


@cython.cfunc
def weight(z: vec, gauge: Gauge) -> vec:
    z = prepared(z, gauge)
    key = fma(z, gauge.rate, gauge.rounder)
    r = fma(z, gauge.rate_low, exact_fma(z, gauge.rate, gauge.rounder - key))
    counts: mask = not_below(z, gauge.floor)
    power = stepped_power_if(counts, OCTAVE, key)
    return where(counts, fma(power * r, polynomial(r, EXP2_SERIES), power), 0.0)


@cython.cfunc
def weight_again(row: Row, z: Logits, i: Index, gauge: Gauge) -> vec:
    return kept(row, i) if can_keep(row) else weight(logit_at(row, z, i), gauge)


@cython.cfunc
def sample_top(row: Row, z: Logits) -> tuple[vec, mask]:
    """The largest of the first logits, and whether that bodes an unusual top."""
    top = -LARGEST
    for i in range(first_step(row)):
        top = at_least(top, logit_at(row, z, i))
    top = row_max(row, top)
    top = where(top == -LARGEST, 0.0, top)  # entries that are left out tell nothing
    return top, (top < z.lowest) | (top > 0.5 * z.highest)


@cython.cfunc
def shifted(g: Gauge, octaves: vec) -> Gauge:
    rounder = g.rounder - octaves
    floor = fma(octaves, 1.0 / g.rate, g.floor)
    return Gauge(
        g.unusual, g.peak, g.shrink, g.anchor, g.grow, g.scale, g.rate, g.rate_low, rounder, floor
    )


@cython.cfunc
def first_gauge(row: Row, z: Logits, may_shift: bool) -> tuple[Gauge, vec, bool]:
    """The gauge to try, the octaves by which a guess has moved it, and whether it is a guess."""
    gauge = z.usual
    shift: vec = 0.0
    guessed = True
    if seldom(is_wary(row)):
        sample, doubtful = sample_top(row, z)
        set_wary(row, any_lane(doubtful))
        if is_hopeful(row) and may_shift:  # put the sample low in the usual range, but not `far`
            octaves = clip(fma(sample, gauge.rate, -1.0 - LOWEST_TOP), -2400.0, 2400.0)
            shift = where(doubtful, (octaves + ROUNDER) - ROUNDER, 0.0)
            gauge = shifted(gauge, shift)
        elif needs_care(row, any_lane(doubtful)):
            guessed = False
            gauge = gauge_for(row_top(row, z), z)
    return gauge, shift, guessed


# fmt: off
@cython.cfunc
def weigh_and_pick(row: Row, z: Logits, out: Entries, keeps: bool, extra: Entries, weighted: bool,
                   picks: bool, label: vec) -> Weighing:
    """`extra` is summed too if it is given, times the weights if `weighted`. It may overflow.
    Or else, if it `picks`, the logit at the position `label` takes the place of that sum.

    Leaving the largest weight out of the sum keeps the digits of a tiny remainder. A guess only
    saves time: in the end, each row has the gauge that its true top calls for, or else one that
    differs by a power of two and leaves out nothing that would count.
    """
    gauge, shift, guessed = first_gauge(row, z, not weighted)
    top: vec = 0.0
    most: vec = 0.0
    rest: vec = 0.0
    total: vec = 0.0
    for _ in range(2):
        top = -LARGEST
        most = 0.0
        others = empty_total()
        extras = empty_total()
        picked: vec = 0.0
        for i in range(steps(row)):
            x = logit_at(row, z, i)
            w = weight(x, gauge)
            top = at_least(top, x)
            others = add_finite(others, i, at_most(w, most))
            most = at_least(most, w)
            if keeps:
                keep(row, i, w)
            if picks:
                picked = where(position(row, i) == label, x, picked)
            if is_given(extra):
                term = counted_entry(row, extra, z.bias, i, 0.0)
                if weighted:
                    extras = add_product(extras, i, term, w)
                else:
                    extras = add_finite(extras, i, term)
                fetch(row, extra, i)
            fetch(row, z.x, i)
            fetch(row, out, i)
        top = row_max(row, top)
        most, rest = largest_apart(row, most, others.earlier + others.recent)
        if is_given(extra):
            total = row_total(row, extras)
        if picks:
            total = row_sum(row, picked)
        level = top
        if is_hopeful(row) and seldom(is_wary(row)):  # beside a faint rest, the floor would count
            level = where(rest < most * SQUARE_SHRINK, INFINITY, top - shift * (1.0 / gauge.rate))
        if not guessed or not needs_care(row, any_lane(lies_outside(level, z))):
            break
        guessed = False
        set_wary(row, True)
        gauge = gauge_for(top, z)
    return Weighing(gauge, top, most, rest, total)
# fmt: on


@cython.cfunc
def weigh(
    row: Row, z: Logits, out: Entries, keeps: bool, extra: Entries, weighted: bool
) -> Weighing:
    return weigh_and_pick(row, z, out, keeps, extra, weighted, False, 0.0)


@cython.cfunc
def total_weight(weighing: Weighing) -> vec:
    """Only an empty row has less than 1."""
    return at_least(weighing.most + weighing.rest, 1.0)


@cython.cfunc
def shares_of(row: Row, weighing: Weighing) -> Shares:
    """Multiplying by a reciprocal would miss a top probability of exactly 1, 1/2 or 1/4."""
    total = total_weight(weighing)
    each = 1.0 / total
    quotient = weighing.most / total
    plain = weighing.most * each
    top = where(exact_fma(quotient, total, -weighing.most) == 0.0, quotient, plain)
    unusual = needs_care(row, any_lane(top != plain))
    return Shares(unusual, each, SMALLEST * total, weighing.most, top)


@cython.cfunc
def unless_faint(w: vec, least: vec) -> vec:
    """Subnormal probabilities are slow to make, and would slow whatever multiplies by them next."""
    return where(not_below(w, least), w, 0.0)


@cython.cfunc
def probability(w: vec, shares: Shares) -> vec:
    p = unless_faint(w, shares.least) * shares.each
    if seldom(shares.unusual):
        p = where(w == shares.most, shares.top, p)
    return p


@cython.cfunc
def log_of_total(weighing: Weighing) -> vec:
    """log(sum(exp(z - top)))."""
    return log1p(weighing.rest / at_least(weighing.most, 1.0))


@cython.cfunc
def depth(z: vec, weighing: Weighing) -> vec:
    """z - top, which has yet to be multiplied by the gauge's scale."""
    return prepared(z, weighing.gauge) - prepared(weighing.top, weighing.gauge)
