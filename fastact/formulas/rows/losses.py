"""The losses, each with its gradient from the same passes.

A tally runs first. It gives a row's part of the mean's divisor, or NaN if its targets are invalid.
"""

import cython

if not cython.compiled:
    from fastact.formulas.exp import decay
    from fastact.formulas.log import log1p, log1p_to_one
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def is_nearly(target: vec, end: vec) -> mask:
    """Whether rounding alone may have moved it, in float16 too."""
    return fabs(target - end) <= 1.0 / 1024.0


@cython.cfunc
def is_ignored(label: vec, sample_weight: vec, classes: vec) -> mask:
    return (label == 0.0) | (sample_weight == 0.0) | (classes == 0.0)


@row_algorithm
def tally_indices(row: Row, label: vec, class_weight: Entries, sample_weight: vec) -> vec:
    """sample_weight * class_weight[label]."""
    classes: vec = 1.0  # with none at all, no label is in range
    if is_masked(row):
        with each_entry(row) as i:
            present = row_max(if_present(i, 1.0, 0.0))
        classes = at_least(present, 0.0)
    term = sample_weight
    if is_given(class_weight):
        term = term * entry_at(row, class_weight, label)
    return where(is_ignored(label, sample_weight, classes), 0.0, keep_nan(label, term))


@row_algorithm
def tally_probabilities(row: Row, labels: Entries, sample_weight: vec) -> vec:
    """sample_weight, if no label is negative and they sum to 1."""
    with each_entry(row) as i:
        p = entry(labels, i, 0.0)
        total = row_sum_of_finite(where((p >= 0.0) | is_nearly(p, 0.0), at_least(p, 0.0), NAN))
        if is_masked(row):
            present = row_max(if_present(i, 1.0, 0.0))
    classes = at_least(present, 0.0) if is_masked(row) else 1.0
    term = where(fabs(total - 1.0) <= 0.01, sample_weight, NAN)
    return where(is_ignored(1.0, sample_weight, classes), 0.0, term)


@cython.cfunc
def target_at(labels: Entries, class_weight: Entries, i: Step, own: vec, uniform: vec) -> vec:
    """t = class_weight * (own * labels + uniform), less what goes to a label that is an index."""
    t = uniform
    if is_given(labels):
        p = unmasked_entry(labels, i)
        end = clip(p, 0.0, 1.0)
        t = fma(where(is_nearly(p, end), end, p), own, t)
    if is_given(class_weight):
        t = t * unmasked_entry(class_weight, i)
    return if_present(i, t, 0.0)


@cython.cfunc
def excess(p: vec, mass: vec, target: vec, top_share: vec, rest_share: vec) -> vec:
    """p mass - target, where the shares add up to 1.

    Written as (p mass - target top_share) - target rest_share, the first part is exactly 0 for a
    maximum that is the whole target. So a row that is confident and right keeps its tiny slope.
    """
    return fma(-target, rest_share, p * mass - target * top_share)


# fmt: off
@row_algorithm
def cross_entropy(row: Row, logits: Entries, label: vec, labels: Entries, class_weight: Entries,
                  sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec,
                  sharpness: vec) -> vec:
    """loss = -sum(t log(p)) and dlogits = s (p sum(t) - t), where p = softmax(z), z = s logits.

    The targets t come from `labels` if those are given, and otherwise from the index `label`.
    With m = max(z), the loss is sum(t) log(sum(exp(z - m))) - sum(t (z - m)).
    """
    # m = max(z), how many classes the mask leaves, and whether the label is among them
    with each_entry(row) as i:
        z = entry(logits, i, -INFINITY)
        top = row_max(z)
        if is_masked(row):
            present = row_sum_of_finite(if_present(i, 1.0, 0.0))
            found = row_count(if_present(i, position(i), NAN) == label)
    shift: Shift = shift_for(top, sharpness)
    classes = present if is_masked(row) else row_length(row)
    is_padding: bool = all_lanes(is_ignored(label, sample_weight, classes))
    is_dense: bool = is_given(labels) or any_lane(smoothing != 0.0)  # or t is 0 but at the label
    own = 1.0 - smoothing
    uniform = smoothing / classes if is_dense else smoothing
    labelled: vec = 0.0  # z at the label
    label_weight: vec = 0.0
    if not is_given(labels):
        labelled = entry_at(row, logits, label)
        if is_masked(row):
            labelled = where(found == 0.0, -INFINITY, labelled)
        label_weight = entry_at(row, class_weight, label) if is_given(class_weight) else 1.0

    # w = exp(z - m) and its sum, with the maxima apart; sum(t); and sum(t (z - m))
    with each_entry(row) as i:
        w = 0.0 if seldom(is_padding) else weight(z, shift)
        maxima = row_count(z == top)
        lesser = row_sum_of_finite(where(z == top, 0.0, w))
        if is_dense:
            t = target_at(labels, class_weight, i, own, uniform)
            spread_mass = row_sum_of_finite(t)
            spread_depth = row_sum(chain(difference(z, top, shift), t))
    mass = label_weight * own
    depth = chain(difference(labelled, top, shift), mass)
    if is_dense:
        mass = mass + spread_mass
        depth = depth + spread_depth
    rest = rest_of(maxima, lesser)
    loss = fma(log1p(rest), mass, -depth * shift.scale)

    # An ignored row may hold NaN, so `factor` is applied by `chain`, which then gives 0.
    ignored: mask = is_ignored(label, sample_weight, classes)
    factor = where(ignored, 0.0, grad * sample_weight * sharpness)
    shares: Shares = shares_of(fma(rest, TOP_WEIGHT, TOP_WEIGHT))
    top_share = TOP_WEIGHT * shares.each
    rest_share = rest * top_share
    pull = chain(mass, factor)
    label_slope: vec = 0.0
    if is_given(dlogits) and not is_given(labels):
        label_share = probability(weight(labelled, shift), shares)
        target = label_weight * (own + uniform)
        label_slope = chain(excess(label_share, mass, target, top_share, rest_share), factor)

    # dlogits = factor * (p sum(t) - t)
    with each_entry(row) as i:
        p = probability(w, shares)
        if is_dense:
            t = target_at(labels, class_weight, i, own, uniform)
            slope = chain(excess(p, mass, t, top_share, rest_share), factor)
        else:
            slope = chain(p, pull)
        if not is_given(labels):
            slope = where(position(i) == label, label_slope, slope)
        put(dlogits, i, if_present(i, slope, 0.0))
    return where(ignored, 0.0, loss * sample_weight)


@row_algorithm
def softmax_cross_entropy(row: Row, logits: Entries, label: vec, class_weight: Entries,
                          sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec,
                          temperature: vec, sharpness: vec) -> vec:
    return cross_entropy(row, logits, label, no_entries(), class_weight, sample_weight, dlogits,
                         grad, smoothing, sharpness)


@row_algorithm
def softmax_cross_entropy_soft(row: Row, logits: Entries, labels: Entries, class_weight: Entries,
                               sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec,
                               temperature: vec, sharpness: vec) -> vec:
    return cross_entropy(row, logits, 1.0, labels, class_weight, sample_weight, dlogits, grad,
                         smoothing, sharpness)


@row_algorithm
def tally_targets(row: Row, targets: Entries, sample_weight: Entries) -> vec:
    """sum(sample_weight), if the targets that count lie from 0 to 1."""
    with each_entry(row) as i:
        t = unmasked_entry(targets, i)
        term = where(fabs(t - 0.5) <= 0.5 + 1.0 / 1024.0, 1.0, NAN)
        if is_given(sample_weight):
            term = chain(term, unmasked_entry(sample_weight, i))
        total = row_sum_of_finite(if_present(i, term, 0.0))
    return total


@row_algorithm
def sigmoid_cross_entropy(row: Row, logits: Entries, targets: Entries, pos_weight: Entries,
                          sample_weight: Entries, grads: Entries, losses: Entries,
                          dlogits: Entries, grad: vec) -> vec:
    """loss = a softplus(-z) + b softplus(z), where a = pos_weight * t and b = 1 - t.

    Call `wrong` the one of a and b that the sign of z is against, and `right` the other. With
    e = exp(-|z|), loss = (wrong + right) log(1 + e) + wrong |z|, and its slope by |z| is
    (wrong - right e) / (1 + e).
    """
    with each_entry(row) as i:
        z = unmasked_entry(logits, i)
        positive = clip(unmasked_entry(targets, i), 0.0, 1.0)
        negative = 1.0 - positive
        if is_given(pos_weight):
            positive = positive * unmasked_entry(pos_weight, i)
        above: mask = z > 0.0
        wrong = where(above, negative, positive)
        right = where(above, positive, negative)
        e = decay(fabs(z))
        loss = fma(wrong + right, log1p_to_one(e), chain(fabs(z), wrong))
        slope = fma(-right, e, wrong) / (1.0 + e) * where(above, grad, -grad)
        if is_given(sample_weight):
            loss = chain(loss, unmasked_entry(sample_weight, i))
            slope = chain(slope, unmasked_entry(sample_weight, i))
        if is_given(grads):
            slope = chain(unmasked_entry(grads, i), slope)
        total = row_sum(if_present(i, loss, 0.0))
        if is_given(losses):
            put(losses, i, loss)
        if is_given(dlogits):
            put(dlogits, i, slope)
    return total
# fmt: on
