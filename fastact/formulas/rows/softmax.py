"""softmax, softmin and log_softmax.

An entry that is left out weighs nothing, so it needs attention only where its row is NaN.
"""

import cython

if not cython.compiled:
    from fastact.formulas.rows.logits import *
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def probabilities(row: Row, z: Logits, out: Entries, weighted: bool, factor: vec) -> cython.void:
    """softmax, times `factor` if `weighted`."""
    weighing = weigh(row, z, out, True, no_entries(), False)
    shares = shares_of(row, weighing)
    for i in range(writing_steps(row, out, 0.0)):
        p = probability(weight_again(row, z, i, weighing.gauge), shares)
        put_unless(row, out, z.bias, i, chain(factor, p) if weighted else p, shares.unusual, 0.0)


@cython.cfunc
def softmax(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    probabilities(row, scaled_logits(x, False, bias, scale, temperature, sharpness), y, False, 1.0)


@cython.cfunc
def softmin(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    probabilities(row, scaled_logits(x, True, bias, scale, temperature, sharpness), y, False, 1.0)


@cython.cfunc
def log_softmax(
    row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec, sharpness: vec
) -> cython.void:
    z = scaled_logits(x, False, bias, scale, temperature, sharpness)
    weighing = weigh(row, z, y, False, no_entries(), False)
    log_total = log_of_total(weighing)
    spoilt = needs_care(row, any_lane(weighing.rest != weighing.rest))
    for i in range(writing_steps(row, y, -INFINITY)):
        log_p = fma(depth(logit_at(row, z, i), weighing), weighing.gauge.scale, -log_total)
        put_unless(row, y, bias, i, log_p, spoilt, -INFINITY)
