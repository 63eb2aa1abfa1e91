"""Values that travel together. The build makes a C struct of each class."""

from typing import NamedTuple

from fastact.formulas.primitives import vec
from fastact.formulas.rows.access import Entries


class Total(NamedTuple):
    """A running sum: see `totals`."""

    recent: vec
    earlier: vec


class Gauge(NamedTuple):
    """How logits become weights that neither overflow nor underflow: see `weights`."""

    unusual: bool  # logits must be `prepared`, by the next four
    peak: vec
    shrink: vec
    anchor: vec
    grow: vec
    scale: vec  # of a prepared logit
    rate: vec  # scale * log2(e), in two parts
    rate_low: vec
    rounder: vec
    floor: vec  # a prepared logit below this weighs nothing


class Logits(NamedTuple):
    """The input of a softmax: (x * scale + bias) / temperature, with -x for x if `negated`."""

    x: Entries
    negated: bool
    bias: Entries
    scale: vec
    sharpness: vec  # what a `logit_at` has yet to be multiplied by
    usual: Gauge  # for a top between the next two
    lowest: vec
    highest: vec


class Weighing(NamedTuple):
    """What a pass over a row's weights has found."""

    gauge: Gauge
    top: vec  # the largest logit. It is finite for an empty row
    most: vec  # its weight
    rest: vec  # the sum of the other weights
    extra: vec


class Targets(NamedTuple):
    """A loss's target for each class, less what goes to a label that is an index."""

    probabilities: Entries
    weight: Entries
    kept: vec  # the share that smoothing leaves
    uniform: vec  # and what it gives each class


class Shares(NamedTuple):
    """What turns weights into probabilities."""

    unusual: bool  # whether `each` alone will not do, which includes rows that are NaN
    each: vec  # per unit of weight
    least: vec  # the weight of the smallest normal probability
    most: vec  # the largest weight
    top: vec  # its probability
