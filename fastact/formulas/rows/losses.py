"""Softmax cross entropy: the loss and its gradient from the same passes."""

import cython

if not cython.compiled:
    from fastact.formulas.rows.logits import as_logits, logit, put_unless
    from fastact.formulas.rows.prelude import *
    from fastact.formulas.rows.weights import *


@cython.cfunc
def probability_mass(row: Row, labels: Entries) -> vec:
    """The row's sum, or -inf if an entry is negative."""
    total = empty_total()
    for i in range(steps(row)):
        p = entry(row, labels, i, 0.0)
        total = add_term(total, i, where(p < 0.0, -INFINITY, p))
    return row_total(row, total)


@cython.cfunc
def count_classes(row: Row, chosen: vec) -> tuple[vec, vec]:
    """How many classes the mask leaves, and 1 if the chosen one is among them, else 0."""
    classes = row_length(row)
    found: vec = 1.0
    if is_masked(row):
        count = empty_total()
        found = 0.0
        for i in range(steps(row)):
            one = if_present(row, i, 1.0, 0.0)
            count = add_term(count, i, one)
            found = where(position(row, i) == chosen, one, found)
        classes = row_total(row, count)
        found = row_max(row, found)
    return classes, found


@cython.cfunc
def target(row: Row, labels: Entries, i: Index, chosen: vec, smoothing: vec, uniform: vec) -> vec:
    if is_given(labels):
        return fma(entry(row, labels, i, 0.0), 1.0 - smoothing, uniform)
    return where(position(row, i) == chosen, (1.0 - smoothing) + uniform, uniform)


# fmt: off
@cython.cfunc
def entropy_against(row: Row, z: Logits, labels: Entries, chosen: vec, dlogits: Entries,
                    smoothing: vec, loss_grad: vec) -> vec:
    """The target is `labels` if they are given, and otherwise the `chosen` class."""
    soft = is_given(labels)
    classes, found = count_classes(row, chosen)
    uniform = smoothing / at_least(classes, 1.0)
    weighing = weigh(row, z, dlogits, True, labels, False)
    mass: vec = 1.0
    if soft:
        mass = fma(weighing.extra, 1.0 - smoothing, smoothing)
    ignored: mask = (chosen == 0.0) | (classes == 0.0)
    shares = shares_of(weighing)
    most = at_least(weighing.most, 1.0)
    depths = empty_total()
    dense = soft or is_masked(row) or any_lane((uniform != 0.0) | ignored)
    for i in range(writing_steps(row, dlogits, 0.0)):
        w = unless_faint(weight_again(row, z, i, weighing.gauge), shares)
        slope = w * mass * shares.each * loss_grad
        if dense or any_lane(position(row, i) == chosen):
            t = if_present(row, i, target(row, labels, i, chosen, smoothing, uniform), 0.0)
            depths = add_term(depths, i, chain(depth(logit(row, z, i), weighing), t))
            # In this order, a confident and right row keeps the digits of its tiny gradient.
            excess = fma(-t, weighing.rest, fma(w, mass, -t * most))
            slope = where(ignored, 0.0, excess * shares.each * loss_grad)
        put_unless(row, dlogits, z.bias, i, slope, is_masked(row), 0.0)
    mean_depth = row_total(row, depths) * weighing.gauge.scale
    if not soft:  # a class that is left out has probability 0
        mean_depth = where((found == 0.0) & (smoothing < 1.0), -INFINITY, mean_depth)
    return where(ignored, 0.0, fma(log_of_total(weighing), mass, -mean_depth))


@cython.cfunc
def softmax_cross_entropy(row: Row, logits: Entries, label: vec, dlogits: Entries,
                          smoothing: vec, loss_grad: vec) -> vec:
    z = as_logits(logits)
    return entropy_against(row, z, no_entries(), label, dlogits, smoothing, loss_grad)


@cython.cfunc
def softmax_cross_entropy_soft(row: Row, logits: Entries, labels: Entries, dlogits: Entries,
                               smoothing: vec, loss_grad: vec) -> vec:
    return entropy_against(row, as_logits(logits), labels, 1.0, dlogits, smoothing, loss_grad)
# fmt: on
