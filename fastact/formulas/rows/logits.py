"""Reading and writing the rows of the softmax family, where a bias of -inf leaves an entry out."""

import cython

if not cython.compiled:
    from fastact.formulas.rows.prelude import *


@cython.cfunc
def usual_gauge(scale: vec) -> Gauge:
    rate = scale * LOG2_E
    low = fma(scale, LOG2_E_LOW, exact_fma(scale, LOG2_E, -rate))
    floor = (LOG2_SMALLEST + 12.0 - LOG2_LIFT) / rate
    return Gauge(False, INFINITY, 1.0, 0.0, 1.0, scale, rate, low, STEP_ROUNDER + LOG2_LIFT, floor)


@cython.cfunc
def logits_of(x: Entries, negated: bool, bias: Entries, scale: vec, sharpness: vec) -> Logits:
    """With an extreme sharpness, no top is usual."""
    extreme: mask = (sharpness < SQUARE_MIN) | (sharpness > SQUARE_MAX)
    octave = LN2 / sharpness
    lowest = where(extreme, INFINITY, LOWEST_TOP * octave)
    highest = where(extreme, -INFINITY, HIGHEST_TOP * octave)
    return Logits(x, negated, bias, scale, sharpness, usual_gauge(sharpness), lowest, highest)


@cython.cfunc
def as_logits(x: Entries, sharpness: vec) -> Logits:
    return logits_of(x, False, no_entries(), 1.0, sharpness)


@cython.cfunc
def tempered(scale: vec, temperature: vec) -> vec:
    """scale / temperature, which is infinite at a temperature of 0 alone."""
    tiniest = SMALLEST / ROUNDER
    return where(temperature == 0.0, INFINITY, clip(scale / temperature, tiniest, LARGEST))


@cython.cfunc
def scaled_logits(
    x: Entries, negated: bool, bias: Entries, scale: vec, temperature: vec, sharpness: vec
) -> Logits:
    coldness = tempered(1.0, temperature)  # outside any branch, it is found once for all rows
    return logits_of(x, negated, bias, scale, coldness if is_given(bias) else sharpness)


@cython.cfunc
def unless_left_out(row: Row, bias: Entries, i: Index, value: vec, fill: vec) -> vec:
    return where(entry(row, bias, i, 0.0) == -INFINITY, fill, value) if is_given(bias) else value


@cython.cfunc
def put_unless(
    row: Row, out: Entries, bias: Entries, i: Index, value: vec, needed: bool, fill: vec
) -> cython.void:
    """Put the value or, if that is `needed`, `fill` for the entries that are left out."""
    if seldom(needed):
        value = unless_left_out(row, bias, i, if_present(row, i, value, fill), fill)
    put(row, out, i, value)


@cython.cfunc
def counted_entry(row: Row, operand: Entries, bias: Entries, i: Index, fill: vec) -> vec:
    return unless_left_out(row, bias, i, entry(row, operand, i, fill), fill)


@cython.cfunc
def biased_entry(row: Row, x: Entries, negated: bool, biases: Entries, scale: vec, i: Index) -> vec:
    value = -entry(row, x, i, INFINITY) if negated else entry(row, x, i, -INFINITY)
    if not is_given(biases):
        return value
    bias = entry(row, biases, i, 0.0)
    biased = exact_fma(value, scale, bias)
    if not FUSED:  # its stand-in makes NaN of an infinity
        biased = where(biased != biased, fma(value, scale, bias), biased)
    # Only a NaN needs this, and a hopeful copy gives up on those.
    return biased if is_hopeful(row) else where(bias == -INFINITY, bias, biased)


@cython.cfunc
def logit_at(row: Row, z: Logits, i: Index) -> vec:
    """Not yet multiplied by z.sharpness, and -inf if it is left out.

    The fields are all read first. Otherwise GCC may copy the whole record at every step.
    """
    return biased_entry(row, z.x, z.negated, z.bias, z.scale, i)


@cython.cfunc
def row_top(row: Row, z: Logits) -> vec:
    """The largest logit. It is finite for an empty row, whose weights are then 0 and not NaN."""
    top = -LARGEST
    for i in range(steps(row)):
        top = at_least(top, logit_at(row, z, i))
    return row_max(row, top)
