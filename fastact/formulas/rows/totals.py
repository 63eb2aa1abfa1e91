"""How a reduction takes in one more term. A driver then merges the lanes, and the pieces."""

from typing import NamedTuple

import cython

if not cython.compiled:
    from fastact.formulas.prelude import *
    from fastact.formulas.rows.access import Step, is_carrying, is_overlapped


class Partial(NamedTuple):
    """A reduction so far, in two parts that are yet to be merged."""

    recent: vec
    earlier: vec


@cython.cfunc
def add_to_max(partial: Partial, i: Step, term: vec) -> Partial:
    """The two halves take turns, so that a step need not wait for the one before."""
    if is_overlapped(i):  # then there is other work meanwhile, and turns would cost moves
        return Partial(at_least(partial.recent, term), partial.earlier)
    return Partial(at_least(partial.earlier, term), partial.recent)


@cython.cfunc
def add_to_count(partial: Partial, i: Step, condition: mask) -> Partial:
    return Partial(where(condition, partial.recent + 1.0, partial.recent), partial.earlier)


@cython.cfunc
def add_to_close_sum(partial: Partial, i: Step, term: vec) -> Partial:
    """Kahan's summation: `recent` holds what rounding has taken from `earlier`."""
    recent = partial.recent + term
    both = partial.earlier + recent
    return Partial(recent - (both - partial.earlier), both)


@cython.cfunc
def add_to_finite_sum(partial: Partial, i: Step, term: vec) -> Partial:
    """The same for a few terms at a time, which meanwhile add up in `recent`."""
    if is_carrying(i):
        return add_to_close_sum(partial, i, term)
    return Partial(partial.recent + term, partial.earlier)


@cython.cfunc
def add_to_sum(partial: Partial, i: Step, term: vec) -> Partial:
    """What rounding lost from an infinite sum is inf - inf, so that is dropped."""
    partial = add_to_finite_sum(partial, i, term)
    if is_carrying(i):
        return Partial(
            where(fabs(partial.earlier) < INFINITY, partial.recent, 0.0), partial.earlier
        )
    return partial
