"""sparsemax and hardmax, which give most entries exactly 0."""

import cython

if not cython.compiled:
    from fastact.formulas.rows.logits import as_logits, row_top
    from fastact.formulas.rows.prelude import *


@cython.cfunc
def elevation(row: Row, x: Entries, i: Index, top: vec, coarse: vec, fine: vec) -> vec:
    """How far an entry lies above top + coarse + fine."""
    z = entry(row, x, i, -INFINITY)
    height = where(z == top, 0.0, z - top) if any_lane(top == INFINITY) else z - top
    return height - coarse - fine


@cython.cfunc
def sparsemax_level(row: Row, x: Entries, top: vec) -> tuple[vec, vec, vec]:
    """(coarse, fine, level): the elevations above `level` add up to 1. By Newton's method.

    Each round at least quarters the excess times the count, so the limit on rounds is never felt.
    Every entry that counts repeats the level's rounding error. Where they are many, the search
    therefore starts again from just below, where the level is small and so has finer digits.
    """
    coarse: vec = 0.0
    fine: vec = 0.0
    level: vec = -1.0
    support: vec = 0.0
    for _ in range(56):
        counts = empty_total()
        total = empty_total()
        for i in range(steps(row)):
            d = elevation(row, x, i, top, coarse, fine)
            sunk: mask = d <= level
            counts = add_term(counts, i, where(sunk, 0.0, 1.0))
            total = add_term(total, i, where(sunk, 0.0, d))
        excess = row_total(row, total) - 1.0
        count = row_total(row, counts)
        previous = level
        level = at_least(excess / count, previous)
        rising: mask = level > previous
        support = where(rising, count, support)
        blunt: mask = (level == previous) & (fabs(level) * support > 12.0) & (fine == 0.0)
        if not any_lane(rising | blunt):
            break
        if any_lane(blunt):
            below = level - power_of_two(exponent(fabs(level)) - (48.0 if DOUBLE else 19.0))
            fine = where(blunt & (coarse != 0.0), below, fine)
            coarse = where(blunt & (coarse == 0.0), below, coarse)
            level = where(blunt, 0.0, level)
    return coarse, fine, level


@cython.cfunc
def sparsemax(row: Row, x: Entries, y: Entries) -> cython.void:
    top = row_top(row, as_logits(x, 1.0))
    coarse, fine, level = sparsemax_level(row, x, top)
    for i in range(writing_steps(row, y, 0.0)):
        put(row, y, i, at_least(elevation(row, x, i, top, coarse, fine) - level, 0.0))


@cython.cfunc
def sparsemax_backward(row: Row, grad: Entries, x: Entries, dx: Entries) -> cython.void:
    top = row_top(row, as_logits(x, 1.0))
    coarse, fine, level = sparsemax_level(row, x, top)
    count = empty_total()
    total = empty_total()
    for i in range(steps(row)):
        counts: mask = elevation(row, x, i, top, coarse, fine) > level
        count = add_term(count, i, where(counts, 1.0, 0.0))
        total = add_term(total, i, where(counts, entry(row, grad, i, 0.0), 0.0))
    incoming = row_total(row, total)
    mean = incoming / row_total(row, count)
    for i in range(writing_steps(row, dx, 0.0)):
        above: mask = elevation(row, x, i, top, coarse, fine) > level
        put(row, dx, i, keep_nan(level, where(above, entry(row, grad, i, 0.0) - mean, 0.0)))


@cython.cfunc
def first_top(row: Row, x: Entries) -> vec:
    """The position of the first maximum: infinity in an empty row, 0 in one that holds a NaN."""
    top = row_top(row, as_logits(x, 1.0))
    latest = -INFINITY
    for i in range(steps(row)):
        z = entry(row, x, i, -INFINITY)
        latest = at_least(latest, where(z != z, 0.0, where(z == top, -position(row, i), -INFINITY)))
    return -row_max(row, latest)


@cython.cfunc
def zero_or_nan(first: vec) -> vec:
    return where(first == 0.0, INFINITY - INFINITY, 0.0)


@cython.cfunc
def hardmax(row: Row, x: Entries, y: Entries) -> cython.void:
    first = first_top(row, x)
    for i in range(writing_steps(row, y, 0.0)):
        put(row, y, i, where(position(row, i) == first, 1.0, zero_or_nan(first)))


@cython.cfunc
def hardmax_backward(row: Row, grad: Entries, x: Entries, dx: Entries) -> cython.void:
    first = first_top(row, x)
    for i in range(writing_steps(row, dx, 0.0)):
        put(row, dx, i, zero_or_nan(first))
