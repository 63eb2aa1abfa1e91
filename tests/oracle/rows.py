"""References for the row functions. Rows lie along the last axis, and each gives an `Expected`."""

import numpy as np

from oracle.arithmetic import compute_type, wide_type
from oracle.ulp import Expected

BOUND = 8
quietly = np.errstate(all="ignore")


def _wide(x):
    return x if x.dtype == np.longdouble else x.astype(wide_type(x.dtype))


def _sum(terms):
    return terms.sum(axis=-1, keepdims=True)


class Distribution:
    """The softmax of `scale * x`, with the quantities that the error bounds speak of."""

    @quietly
    def __init__(self, x, scale=1, keep=True):
        self.scale, self.keep = scale, np.broadcast_to(keep, x.shape)
        logits = np.where(self.keep, np.sign(scale) * _wide(x), -np.inf)
        self.top = logits.max(axis=-1, keepdims=True, initial=-np.inf)
        self.is_nan = np.isnan(self.top)
        is_top = (logits == self.top) & (logits > -np.inf)
        self.first = is_top & (is_top.cumsum(axis=-1) == 1)
        self.d = np.where(is_top, 0, (self.top - logits) * abs(scale))
        self.d = np.where(self.is_nan | (logits > -np.inf), self.d, np.inf)

        weights = np.exp(-self.d)
        others = np.where(self.first, 0, weights)
        self.log_total = np.log1p(_sum(others))
        self.p = weights / (1 + _sum(others))

        # Rounding decides which way a probability at the very edge goes.
        edge = float(np.finfo(compute_type(x.dtype)).smallest_normal) * 1.001
        self.flushed = np.where(self.p < edge, self.p, 0)

    def kept(self, values, otherwise=0):
        return np.where(self.keep, values, otherwise)


def softmax(x, scale=1, keep=True):
    row = Distribution(x, scale, keep)
    return Expected(row.kept(row.p), BOUND, slack=row.flushed)


@quietly
def log_softmax(x, scale=1, keep=True):
    row = Distribution(x, scale, keep)
    return Expected(row.kept(-row.d - row.log_total, -np.inf), BOUND)


@quietly
def softmax_backward(grad, x, scale=1, keep=True):
    row = Distribution(x, scale, keep)
    g = row.kept(_wide(grad))
    reach = abs(scale) * (abs(g) + _sum(row.p * abs(g)))
    slack = row.flushed * reach + abs(scale) * row.p * _sum(row.flushed * abs(g))
    value = row.kept(scale * row.p * (g - _sum(row.p * g)))
    return Expected(value, BOUND, row.kept(row.p * reach), slack)


@quietly
def log_softmax_backward(grad, x, scale=1, keep=True):
    row = Distribution(x, scale, keep)
    g = scale * row.kept(_wide(grad))
    size = abs(g) + row.p * _sum(abs(g))
    return Expected(row.kept(g - row.p * _sum(g)), BOUND, size, row.flushed * _sum(abs(g)))


@quietly
def softmax_backward_from_output(grad, y, scale=1, keep=True):
    g, p = np.where(keep, scale * _wide(grad), 0), np.where(keep, _wide(y), 0)
    value = np.where(keep, p * (g - _sum(p * g)), 0)
    return Expected(value, BOUND, p * (abs(g) + _sum(p * abs(g))))


@quietly
def log_softmax_backward_from_output(grad, y, scale=1, keep=True):
    g, p = np.where(keep, scale * _wide(grad), 0), np.where(keep, np.exp(_wide(y)), 0)
    row = Distribution(y, keep=keep)
    value = np.where(keep, g - p * _sum(g), 0)
    slack = np.where(row.flushed > 0, p, 0) * _sum(abs(g))
    return Expected(value, BOUND, abs(g) + p * _sum(abs(g)), slack)


def softmin(x, scale=1, keep=True):
    return softmax(x, -scale, keep)


def softmin_backward(grad, x, scale=1, keep=True):
    return softmax_backward(grad, x, -scale, keep)


def softmin_backward_from_output(grad, y, scale=1, keep=True):
    return softmax_backward_from_output(grad, y, -scale, keep)


@quietly
def with_bias(name, factor, temperature, *arrays, scale, keep):
    """Any of the above, on x * factor + bias. That and 1 / temperature are rounded first."""
    *grad, x, bias = arrays
    if name.endswith("from_output"):
        return globals()[name](*grad, x, scale, keep)
    sign = -1 if name.startswith("softmin") else 1
    real = compute_type(x.dtype)
    z = (sign * _wide(x) * real.type(factor) + _wide(bias)).astype(real)
    grad = [each.astype(wide_type(real)) * sign * factor for each in grad]
    return globals()[name.replace("softmin", "softmax")](
        *grad, z, _wide(1 / np.array(temperature, real)), keep
    )


def logsumexp(x, keep=True):
    """With the last axis kept."""
    row = Distribution(x, keep=keep)
    size = abs(row.top) + row.log_total
    return Expected(row.top + row.log_total, BOUND, size)


@quietly
def logsumexp_backward(grad, x, keep=True):
    row = Distribution(x, keep=keep)
    return Expected(row.kept(_wide(grad) * row.p), BOUND, slack=abs(_wide(grad)) * row.flushed)


@quietly
def biased(x, bias):
    """x + bias, rounded to the compute type. A bias of -inf leaves its entry out."""
    real = compute_type(x.dtype)
    return np.where(bias == -np.inf, -np.inf, x.astype(real) + bias.astype(real))


@quietly
def _surprises(row):
    """-log(p), but 0 where p is."""
    return np.where(row.d == np.inf, 0, row.d + row.log_total)


def softmax_entropy(x, scale=1, keep=True):
    """With the last axis kept. A probability counts unless it underflows altogether."""
    row = Distribution(x, scale, keep)
    terms = row.p * _surprises(row)
    underflows = row.p < np.finfo(compute_type(x.dtype)).smallest_subnormal
    return Expected(_sum(terms), BOUND, slack=_sum(np.where(underflows, terms, 0)))


@quietly
def softmax_entropy_backward(grad, x, scale=1, keep=True):
    row = Distribution(x, scale, keep)
    d, g = np.where(row.d == np.inf, 0, row.d), scale * _wide(grad)
    mean = _sum(row.p * d)  # -log(p) - H is d - mean, in which the log of the total has cancelled
    slack = abs(g) * (row.flushed * (d + mean) + row.p * _sum(row.flushed * d))
    size = row.kept(abs(g) * row.p * (d + mean))
    return Expected(row.kept(g * row.p * (d - mean)), BOUND, size, slack)


@quietly
def _terms_with_factors(x, b):
    """The distribution of the entries that count, and b exp(x - top) in two parts."""
    row = Distribution(x, keep=b != 0)
    terms = np.where(row.keep, _wide(b) * np.exp(-row.d), 0)
    return row, terms, _sum(np.where(row.d == 0, terms, 0)), _sum(np.where(row.d == 0, 0, terms))


@quietly
def logsumexp_with_factors(x, b):
    """The logarithm and the sign. Terms that cancel magnify the error of their sum."""
    row, terms, at_top, rest = _terms_with_factors(x, b)
    total = at_top + rest
    is_near_one = (at_top == 1) & (abs(rest) < 0.5)
    log_total = np.where(is_near_one, np.log1p(rest), np.log(abs(total)))
    inexact = _sum(np.where(row.first & (_sum(row.d == 0) == 1), 0, abs(terms)))
    size = abs(row.top) + abs(log_total) + inexact / abs(total)
    return Expected(row.top + log_total, BOUND, size), np.sign(total)


@quietly
def logsumexp_backward_with_factors(grad, x, b):
    _, terms, at_top, rest = _terms_with_factors(x, b)
    value = np.where(terms == 0, 0, _wide(grad) * terms / (at_top + rest))
    size = abs(value) * _sum(abs(terms)) / abs(at_top + rest)
    tiny = float(np.finfo(compute_type(x.dtype)).smallest_normal) * abs(_wide(grad))
    return Expected(value, BOUND, size, np.where(abs(value) < tiny, abs(value), 0))


@quietly
def sparsemax(x):
    """Its terms are distances below the maximum, since adding a constant changes nothing."""
    row = Distribution(x)
    ascending = np.sort(row.d, axis=-1)
    levels = (1 + ascending.cumsum(axis=-1)) / np.arange(1, x.shape[-1] + 1)
    level = levels.min(axis=-1, keepdims=True, initial=np.inf)
    level = np.where(np.isinf(level), 0, level)  # a row with nothing left
    return Expected(np.maximum(level - row.d, 0), BOUND, level + np.minimum(row.d, level))


@quietly
def sparsemax_backward(grad, x):
    p = sparsemax(x).value
    g, count = np.where(p > 0, _wide(grad), 0), _sum(p > 0)
    value = np.where(p > 0, g - _sum(g) / count, 0 * p)
    return Expected(value, BOUND, np.where(p > 0, abs(g) + _sum(abs(g)) / count, 0))


def hardmax(x):
    row = Distribution(x)
    return Expected(np.where(row.is_nan, np.nan, row.first.astype(row.p.dtype)), 0)


def hardmax_backward(grad, x):
    return Expected(0 * hardmax(x).value, 0)
