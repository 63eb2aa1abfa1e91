"""The logits of the softmax family: z = (x * scale + bias) / temperature."""

import cython

if not cython.compiled:
    from fastact.formulas.rows.prelude import *


@cython.cfunc
def logit_at(x: Entries, bias: Entries, i: Step, scale: vec, negated: bool) -> vec:
    """z, but for the factor that `remaining_scale` gives. It is -inf for an entry left out."""
    z = -unmasked_entry(x, i) if negated else unmasked_entry(x, i)
    if is_given(bias):
        addend = unmasked_entry(bias, i)
        biased = exact_fma(z, scale, addend)
        if not FUSED:  # the emulated FMA gives NaN for an infinite operand
            biased = where(biased != biased, fma(z, scale, addend), biased)
        z = where(addend == -INFINITY, addend, biased)
    return if_present(i, z, -INFINITY)


@cython.cfunc
def remaining_scale(bias: Entries, temperature: vec, sharpness: vec) -> vec:
    """The s of exp(s (z - m)): 1 / temperature with a bias, and otherwise scale / temperature.

    Without a bias, z is x itself, which spares it the rounding of x * scale.
    """
    return tempered(1.0, temperature) if is_given(bias) else sharpness


@cython.cfunc
def tempered(scale: vec, temperature: vec) -> vec:
    """scale / temperature, which is infinite at a temperature of 0 alone."""
    tiniest = SMALLEST / ROUNDER
    return where(temperature == 0.0, INFINITY, clip(scale / temperature, tiniest, LARGEST))


@cython.cfunc
def unless_left_out(bias: Entries, i: Step, value: vec, fill: vec) -> vec:
    """An entry is left out if it is absent, or if its bias is -inf."""
    if is_given(bias):
        value = where(unmasked_entry(bias, i) == -INFINITY, fill, value)
    return if_present(i, value, fill)
