"""The losses, each with its gradient from the same passes.

A tally runs first. It gives a row's part of the mean's divisor, or NaN if its targets are invalid.
"""

import cython

if not cython.compiled:
    from fastact.formulas.exp import decay
    from fastact.formulas.log import log1p_to_one
    from fastact.formulas.rows.logits import as_logits, logit_at, put_unless
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def count_classes(row: Row, label: vec) -> tuple[vec, vec]:
    """How many classes the mask leaves, and 1 if the label is among them, else 0."""
    classes = row_length(row)
    found: vec = 1.0
    if is_masked(row):
        count = empty_total()
        found = 0.0
        for i in range(steps(row)):
            one = if_present(row, i, 1.0, 0.0)
            count = add_term(count, i, one)
            found = where(position(row, i) == label, one, found)
        classes = row_total(row, count)
        found = row_max(row, found)
    return classes, found


@cython.cfunc
def at_label(row: Row, operand: Entries, label: vec) -> vec:
    value: vec = 0.0
    for k in range(search_steps(row)):
        i = step_near(row, label, k)
        value = where(position(row, i) == label, unmasked_entry(row, operand, i), value)
    return row_sum(row, value)


@cython.cfunc
def is_ignored(label: vec, sample_weight: vec, classes: vec) -> mask:
    return (label == 0.0) | (sample_weight == 0.0) | (classes == 0.0)


@cython.cfunc
def tally_indices(row: Row, label: vec, class_weight: Entries, sample_weight: vec) -> vec:
    classes, _ = count_classes(row, label)
    # With no classes at all, no label is in range.
    ignored: mask = is_ignored(label, sample_weight, classes if is_masked(row) else 1.0)
    term = sample_weight
    if is_given(class_weight):
        term = term * at_label(row, class_weight, label)
    return where(ignored, 0.0, keep_nan(label, term))


@cython.cfunc
def tally_probabilities(row: Row, labels: Entries, sample_weight: vec) -> vec:
    classes, _ = count_classes(row, 1.0)
    total = empty_total()
    for i in range(steps(row)):
        p = entry(row, labels, i, 0.0)
        total = add_finite(total, i, where(p < 0.0, NAN, p))
        fetch(row, labels, i)
    term = where(fabs(row_total(row, total) - 1.0) <= 0.01, sample_weight, NAN)
    return where(is_ignored(1.0, sample_weight, classes if is_masked(row) else 1.0), 0.0, term)


@cython.cfunc
def target_at(row: Row, targets: Targets, i: Index) -> vec:
    t = targets.uniform
    if is_given(targets.probabilities):
        t = fma(unmasked_entry(row, targets.probabilities, i), targets.kept, t)
    if is_given(targets.weight):
        t = t * unmasked_entry(row, targets.weight, i)
    return if_present(row, i, t, 0.0)


@cython.cfunc
def excess(p: vec, mass: vec, target: vec, top: vec, rest: vec) -> vec:
    """p mass - target, where top + rest is 1. So a confident and right row keeps its tiny slope."""
    return fma(-target, rest, p * mass - target * top)


# fmt: off
@cython.cfunc
def entropy_against(row: Row, z: Logits, label: vec, probabilities: Entries, class_weight: Entries,
                    sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec) -> vec:
    """The target is `probabilities` if they are given, and otherwise the `label`."""
    classes, found = count_classes(row, label)
    ignored: mask = is_ignored(label, sample_weight, classes)
    if all_lanes(ignored):
        if is_given(dlogits):
            for i in range(writing_steps(row, dlogits, 0.0)):
                put(row, dlogits, i, 0.0)
        return 0.0

    soft = is_given(probabilities)
    picks = is_across(row) and not soft  # a search would then be a pass of its own
    weighing = weigh_and_pick(row, z, dlogits, is_given(dlogits), no_entries(), False, picks, label)
    labelled = weighing.extra  # the label's logit
    label_weight: vec = 0.0
    if not soft:
        if not picks:
            labelled = at_label(row, z.x, label)
        label_weight = at_label(row, class_weight, label) if is_given(class_weight) else 1.0

    # The loss is the targets' total `mass` times log_of_total, less their weighted `depths`.
    mass = label_weight * (1.0 - smoothing)
    depths: vec = 0.0
    if not soft:
        depths = chain(where(found == 0.0, -INFINITY, depth(labelled, weighing)), mass)
    dense = soft or any_lane(smoothing != 0.0)
    uniform = smoothing / classes if dense else smoothing
    targets = Targets(probabilities, class_weight, 1.0 - smoothing, uniform)
    if dense:
        masses = empty_total()
        terms = empty_total()
        for i in range(steps(row)):
            t = target_at(row, targets, i)
            masses = add_finite(masses, i, t)
            terms = add_term(terms, i, chain(depth(logit_at(row, z, i), weighing), t))
        mass = mass + row_total(row, masses)
        depths = depths + row_total(row, terms)
    loss = fma(log_of_total(weighing), mass, -depths * weighing.gauge.scale)

    if is_given(dlogits):
        # An ignored row may hold NaN, so all of its weights count as faint.
        total = total_weight(weighing)
        least = where(ignored, INFINITY, SMALLEST * total)
        each = where(ignored, 0.0, 1.0 / total)
        top = weighing.most * each
        rest = weighing.rest * each
        factor = grad * sample_weight * z.sharpness
        pull = where(ignored, 0.0, mass * factor)
        label_slope: vec = 0.0
        if not soft:
            p = unless_faint(weight(labelled, weighing.gauge), least) * each
            target = label_weight * (targets.kept + targets.uniform)
            label_slope = where(ignored, 0.0, excess(p, mass, target, top, rest) * factor)
        for i in range(writing_steps(row, dlogits, 0.0)):
            w = weight_again(row, z, i, weighing.gauge)
            p = where(w >= least, w, 0.0) * each
            slope = p * pull
            if dense:
                t = target_at(row, targets, i)
                slope = where(ignored, 0.0, excess(p, mass, t, top, rest) * factor)
            if not soft:
                slope = where(position(row, i) == label, label_slope, slope)
            put_unless(row, dlogits, z.bias, i, slope, is_masked(row), 0.0)
    return where(ignored, 0.0, loss * sample_weight)


@cython.cfunc
def softmax_cross_entropy(row: Row, logits: Entries, label: vec, class_weight: Entries,
                          sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec,
                          temperature: vec, sharpness: vec) -> vec:
    z = as_logits(logits, sharpness)
    return entropy_against(row, z, label, no_entries(), class_weight, sample_weight, dlogits, grad,
                           smoothing)


@cython.cfunc
def softmax_cross_entropy_soft(row: Row, logits: Entries, labels: Entries, class_weight: Entries,
                               sample_weight: vec, dlogits: Entries, grad: vec, smoothing: vec,
                               temperature: vec, sharpness: vec) -> vec:
    z = as_logits(logits, sharpness)
    return entropy_against(row, z, 1.0, labels, class_weight, sample_weight, dlogits, grad,
                           smoothing)


@cython.cfunc
def tally_targets(row: Row, targets: Entries, sample_weight: Entries) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        t = unmasked_entry(row, targets, i)
        term = where((t >= 0.0) & (t <= 1.0), 1.0, NAN)
        if is_given(sample_weight):
            term = chain(term, unmasked_entry(row, sample_weight, i))
        total = add_finite(total, i, if_present(row, i, term, 0.0))
        fetch(row, targets, i)
    return row_total(row, total)


@cython.cfunc
def sigmoid_cross_entropy(row: Row, logits: Entries, targets: Entries, pos_weight: Entries,
                          sample_weight: Entries, grads: Entries, losses: Entries,
                          dlogits: Entries, grad: vec) -> vec:
    total = empty_total()
    for i in range(steps(row)):
        z = unmasked_entry(row, logits, i)
        positive = unmasked_entry(row, targets, i)
        negative = 1.0 - positive
        if is_given(pos_weight):
            positive = positive * unmasked_entry(row, pos_weight, i)
        # The weights of the side that the logit is against, and of the one that it is for.
        above: mask = z > 0.0
        wrong = where(above, negative, positive)
        right = where(above, positive, negative)
        e = decay(fabs(z))
        loss = fma(wrong + right, log1p_to_one(e), chain(fabs(z), wrong))
        slope = fma(-right, e, wrong) / (1.0 + e) * where(above, grad, -grad)
        if is_given(sample_weight):
            loss = chain(loss, unmasked_entry(row, sample_weight, i))
            slope = chain(slope, unmasked_entry(row, sample_weight, i))
        if is_given(grads):
            slope = chain(unmasked_entry(row, grads, i), slope)
        total = add_term(total, i, if_present(row, i, loss, 0.0))
        fetch(row, logits, i)
        fetch(row, targets, i)
        if is_given(losses):
            put(row, losses, i, loss)
        if is_given(dlogits):
            put(row, dlogits, i, slope)
            fetch(row, dlogits, i)
    return row_total(row, total)
# fmt: on
