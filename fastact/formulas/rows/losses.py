"""Softmax cross entropy: the loss and its gradient from the same passes."""

import cython

if not cython.compiled:
    from fastact.formulas.basics import chain
    from fastact.formulas.coefficients import LIFT
    from fastact.formulas.lanes import any_lane, at_least, fma, mask, vec, where
    from fastact.formulas.rows.access import (
        Index,
        Row,
        gradient,
        if_present,
        keep,
        label,
        look_ahead,
        position,
        put,
        put_result,
        steps,
        writing_steps,
    )
    from fastact.formulas.rows.totals import add_term, empty_total, row_total
    from fastact.formulas.rows.weights import (
        count_ties,
        gap,
        lifted_weight,
        log_of_total,
        logit,
        peak_at,
        row_top,
        weight_again,
    )


@cython.cfunc
def target(row: Row, i: Index, chosen: vec, trust: vec, spread: vec, soft: bool) -> vec:
    if soft:
        return fma(gradient(row, i), trust, spread)
    return where(position(row, i) == chosen, trust + spread, spread)


@cython.cfunc
def entropy_against(
    row: Row, chosen: vec, trust: vec, spread: vec, share: vec, soft: bool
) -> cython.void:
    top = row_top(row, False)
    peak = peak_at(top, 1.0)
    ties = empty_total()
    others = empty_total()
    targets = empty_total()
    depths = empty_total()
    for i in range(steps(row)):
        x = logit(row, i, False)
        w = lifted_weight(x, peak)
        keep(row, i, w)
        look_ahead(row, i)
        ties, w = count_ties(ties, i, x == top, w)
        others = add_term(others, i, w)
        if soft or any_lane((position(row, i) == chosen) | (spread != 0.0)):
            t = if_present(row, i, target(row, i, chosen, trust, spread, soft), 0.0)
            depths = add_term(depths, i, chain(gap(x, peak), t))
            if soft:
                targets = add_term(targets, i, t)
    count = row_total(row, ties)
    lifted = row_total(row, others)
    mean_depth = row_total(row, depths)
    mass: vec = 1.0
    if soft:
        mass = row_total(row, targets)

    ignored: mask = chosen == 0.0
    put_result(row, where(ignored, 0.0, fma(log_of_total(count, lifted), mass, -mean_depth)))
    per_weight = mass / at_least(fma(count, LIFT, lifted), LIFT)
    for i in range(writing_steps(row, 0.0)):
        w = weight_again(row, i, peak, False, True)
        slope = fma(w, per_weight, -spread) * share
        if soft or any_lane((position(row, i) == chosen) | ignored):
            slope = fma(w, per_weight, -target(row, i, chosen, trust, spread, soft)) * share
            slope = where(ignored, 0.0, slope)
        put(row, i, slope)


@cython.cfunc
def cross_entropy(row: Row, trust: vec, spread: vec, share: vec) -> cython.void:
    entropy_against(row, label(row), trust, spread, share, False)


@cython.cfunc
def cross_entropy_soft(row: Row, trust: vec, spread: vec, share: vec) -> cython.void:
    entropy_against(row, 1.0, trust, spread, share, True)
