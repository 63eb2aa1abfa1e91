"""Values that travel together. The build makes a C struct of each class."""

from typing import NamedTuple

from fastact.formulas.primitives import vec
from fastact.formulas.rows.access import Entries


class Total(NamedTuple):
    """A running sum: see `totals`."""

    recent: vec
    earlier: vec


class Logits(NamedTuple):
    """The input of a softmax: (x * scale + bias) / temperature, with -x for x if `negated`."""

    x: Entries
    negated: bool
    bias: Entries
    scale: vec
    sharpness: vec  # what a `logit` has yet to be multiplied by


class Peak(NamedTuple):
    """What the weights of a softmax depend on: see `weights`."""

    top: vec
    scale: vec
    unit: vec  # turns a `gap` into (x - top) * scale
    rate: vec  # turns it into a power of two
    any_extreme: bool
