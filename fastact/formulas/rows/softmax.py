"""softmax, softmin and log_softmax, of the logits z that `logits` defines.

An entry that is left out has z = -inf and weighs nothing. It needs attention only in a row that
holds a NaN, where it must not become NaN itself.
"""

from fastact.formulas.rows.logits import *
from fastact.formulas.rows.prelude import *
from fastact.formulas.rows.weights import *


# fmt: off
@row_algorithm
def probabilities(row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec,
                  sharpness: vec, negated: bool) -> None:
    """y = exp(z - m) / sum(exp(z - m)), where m = max(z)."""
    # m = max(z)
    with each_entry(row) as i:
        z = logit_at(x, bias, i, scale, negated)
        top = row_max(z)
    shift: Shift = shift_for(top, remaining_scale(bias, temperature, sharpness))

    # w = exp(z - m), and its sum
    with each_entry(row) as i:
        w = weight(z, shift)
        total = row_sum_of_finite(w)
    shares: Shares = shares_of(total)
    has_nan: bool = any_lane(total != total)

    # y = w / sum(w)
    with each_entry(row) as i:
        p = probability(w, shares)
        put(y, i, unless_left_out(bias, i, p, 0.0) if seldom(has_nan) else p)


@row_algorithm
def softmax(row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec,
            sharpness: vec) -> None:
    probabilities(row, x, bias, y, scale, temperature, sharpness, negated=False)


@row_algorithm
def softmin(row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec,
            sharpness: vec) -> None:
    probabilities(row, x, bias, y, scale, temperature, sharpness, negated=True)


@row_algorithm
def log_softmax(row: Row, x: Entries, bias: Entries, y: Entries, scale: vec, temperature: vec,
                sharpness: vec) -> None:
    """y = (z - m) - log(sum(exp(z - m))), where m = max(z)."""
    # m = max(z)
    with each_entry(row) as i:
        z = logit_at(x, bias, i, scale, negated=False)
        top = row_max(z)
    shift: Shift = shift_for(top, remaining_scale(bias, temperature, sharpness))

    # sum(exp(z - m)), with the maxima apart
    with each_entry(row) as i:
        w = weight(z, shift)
        maxima = row_count(z == top)
        lesser = row_sum_of_finite(where(z == top, 0.0, w))
    log_total = log_of_total(maxima, lesser)
    has_nan: bool = any_lane(lesser != lesser)

    # y = (z - m) - log_total
    with each_entry(row) as i:
        log_p = fma(difference(z, top, shift), shift.scale, -log_total)
        put(y, i, unless_left_out(bias, i, log_p, -INFINITY) if seldom(has_nan) else log_p)
# fmt: on
