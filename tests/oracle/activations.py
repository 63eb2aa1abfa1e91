"""A reference for each elementwise function: to add one, add a class named after it.

Arguments are wide arrays (see arithmetic.py) with no infinity or NaN. A reference has only 11 bits
to spare, so it must not cancel. It returns NaN where fastact promises nothing.
"""

from math import factorial, inf, nan

import numpy as np
from numpy import where

from oracle.arithmetic import (
    constant,
    exp,
    expm1,
    gaussian,
    log1p,
    mp,
    normal_cdf,
    sqrt,
    tanh,
    widen,
)


class Reference:
    """Subclasses define `value`, `slope` and, if the catalogue lists it, `slope_from_output`."""

    def __init__(self, compute_type, round_inner=False):
        self.compute_type, self.round_inner = compute_type, round_inner

    def rounded(self, operation, *operands):
        """The operation's result as the compute type gives it."""
        result = operation(*(operand.astype(self.compute_type) for operand in operands))
        return widen(result, precise=operands[0].dtype == object)

    def inner(self, operation, a, b):
        """An inner argument. A kernel may round it, as long as it does not overflow."""
        exact = operation(a, b)
        if not self.round_inner:
            return exact
        rounded = self.rounded(operation, a, b)
        return where(abs(rounded) > float(np.finfo(self.compute_type).max), exact, rounded)

    def argument(self, x, *parameters):
        """The argument that tells whether the slope is near its zero crossing."""
        return x

    def corners(self, *parameters):
        """Corners that do not lie at a parameter, its negative or a small integer."""
        return ()


def reference_for(name):
    return globals()[name.title().replace("_", "")]


def clip(x, low, high):
    return where(x < low, low, where(x > high, high, x))


def between(x, low, high):
    return (low < x) & (x < high)


def sigmoid(x):
    e = exp(-abs(x))
    return where(x < 0, e, 1) / (1 + e)


def softplus(x):
    return where(x > 0, x, 0) + log1p(exp(-abs(x)))


def sech_squared(x):
    return 4 * sigmoid(2 * x) * sigmoid(-2 * x)


class Step(Reference):
    def value(self, x, threshold):
        return where(x > threshold, 1, 0)

    def slope(self, x, threshold):
        return np.zeros_like(x)


class Identity(Reference):
    def value(self, x):
        return x

    def slope(self, x):
        return np.ones_like(x)


class Linear(Reference):
    def value(self, x, slope):
        return slope * x

    def slope(self, x, slope):
        return slope * np.ones_like(x)


class Relu(Reference):
    def value(self, x):
        return where(x > 0, x, 0)

    def slope(self, x):
        return where(x > 0, 1, 0)

    def slope_from_output(self, y):
        return where(y < 0, nan, self.slope(y))


class Relu6(Reference):
    def value(self, x):
        return clip(x, 0, 6)

    def slope(self, x):
        return where(between(x, 0, 6), 1, 0)


class ReluSquared(Reference):
    def value(self, x):
        return where(x > 0, x * x, 0)

    def slope(self, x):
        return where(x > 0, 2 * x, 0)


class LeakyRelu(Reference):
    def value(self, x, negative_slope):
        return where(x > 0, x, negative_slope * x)

    def slope(self, x, negative_slope):
        return where(x > 0, 1, negative_slope)

    slope_from_output = slope


class Threshold(Reference):
    def value(self, x, threshold, value):
        return where(x > threshold, x, value)

    def slope(self, x, threshold, value):
        return where(x > threshold, 1, 0)


class HardTanh(Reference):
    def value(self, x, min_val, max_val):
        return clip(x, min_val, max_val)

    def slope(self, x, min_val, max_val):
        return where(between(x, min_val, max_val), 1, 0)


class HardSigmoid(Reference):
    def corners(self, slope, offset):
        """Where it reaches 0 and where it reaches 1."""
        slope = where(slope == 0, 1, slope)
        return [self.rounded(np.positive, (level - offset) / slope) for level in (0, 1)]

    def value(self, x, slope, offset):
        at_zero, at_one = self.corners(slope, offset)
        is_zero = (slope != 0) & ((x - at_zero) * slope <= 0)
        is_one = (slope != 0) & ((x - at_one) * slope >= 0)
        ramp = clip(slope * x + offset, 0, 1)
        return where(is_zero & is_one, nan, where(is_zero, 0, where(is_one, 1, ramp)))

    def slope(self, x, slope, offset):
        at_zero, at_one = self.corners(slope, offset)
        return where(between(x, at_zero, at_one) | between(x, at_one, at_zero), slope, 0)


class HardSwish(Reference):
    def value(self, x):
        return x * clip(x + 3, 0, 6) / 6

    def slope(self, x):
        return where(x <= -3, 0, where(x >= 3, 1, (2 * x + 3) / 6))


class HardShrink(Reference):
    def value(self, x, lambd):
        return where(abs(x) <= lambd, 0, x)

    def slope(self, x, lambd):
        return where(abs(x) <= lambd, 0, 1)


class SoftShrink(HardShrink):
    def value(self, x, lambd):
        return x - clip(x, -lambd, lambd)


class SparsePlus(Reference):
    def value(self, x):
        return where(x <= -1, 0, where(x >= 1, x, (x + 1) ** 2 / 4))

    def slope(self, x):
        return clip((x + 1) / 2, 0, 1)


class SparseSigmoid(Reference):
    value = SparsePlus.slope

    def slope(self, x):
        return where(between(x, -1, 1), 0.5, 0)


class Softsign(Reference):
    def value(self, x):
        return x / (1 + abs(x))

    def slope(self, x):
        return 1 / (1 + abs(x)) ** 2


class Squareplus(Reference):
    def value(self, x, b):
        total = abs(x) + sqrt(x * x + b)
        return where(x < 0, b / where(total == 0, 1, total), total) / 2

    def slope(self, x, b):
        root = sqrt(x * x + b)
        return where(root == 0, 0.5, self.value(x, b) / where(root == 0, 1, root))


class Exponential(Reference):
    def value(self, x):
        return exp(x)

    slope = value


class Elu(Reference):
    def value(self, x, alpha):
        return where(x > 0, x, alpha * expm1(-abs(x)))

    def slope(self, x, alpha):
        return where(x > 0, 1, alpha * exp(-abs(x)))

    def slope_from_output(self, y, alpha):
        return where(y > 0, 1, where(y < -alpha, nan, y + alpha))


class Selu(Reference):
    SCALE = mp.mpf("1.0507009873554805")
    DEPTH = SCALE * mp.mpf("1.6732632423543772")

    def value(self, x):
        return where(x > 0, x * constant(self.SCALE, x), expm1(-abs(x)) * constant(self.DEPTH, x))

    def slope(self, x):
        return where(x > 0, constant(self.SCALE, x), exp(-abs(x)) * constant(self.DEPTH, x))

    def slope_from_output(self, y):
        head = float(self.DEPTH)
        left = (y + head) + float(self.DEPTH - head)
        return where(y > 0, constant(self.SCALE, y), where(left < 0, nan, left))


class Celu(Reference):
    def value(self, x, alpha):
        return where(x > 0, x, alpha * expm1(self.inner(np.divide, x, alpha)))

    def slope(self, x, alpha):
        return where(x > 0, 1, exp(self.inner(np.divide, x, alpha)))


class Sigmoid(Reference):
    def value(self, x):
        return sigmoid(x)

    def slope(self, x):
        return sigmoid(x) * sigmoid(-x)

    def slope_from_output(self, y):
        return where((y < 0) | (y > 1), nan, y * (1 - y))


class Tanh(Reference):
    def value(self, x):
        return tanh(x)

    def slope(self, x):
        return sech_squared(x)

    def slope_from_output(self, y):
        return where(abs(y) > 1, nan, (1 - y) * (1 + y))


class TanhShrink(Reference):
    def value(self, x):
        # Near 0, (x cosh x - sinh x) / cosh x, whose numerator is a series of like signs.
        small = clip(x, -1, 1)
        series, square = 0, small * small
        for k in range(12, 0, -1):
            series = square * (series + constant(mp.mpf(2 * k) / factorial(2 * k + 1), x))
        return where(abs(x) < 1, small * series * 2 / (exp(small) + exp(-small)), x - tanh(x))

    def slope(self, x):
        return tanh(x) ** 2


class Silu(Reference):
    def value(self, x):
        return x * sigmoid(x)

    def slope(self, x):
        return sigmoid(x) * (1 + x * sigmoid(-x))


class Swish(Silu):
    def argument(self, x, beta):
        return self.inner(np.multiply, x, beta)

    def value(self, x, beta):
        return x * sigmoid(self.argument(x, beta))

    def slope(self, x, beta):
        return super().slope(self.argument(x, beta))


class Mish(Reference):
    def value(self, x):
        return x * tanh(softplus(x))

    def slope(self, x):
        inner = softplus(x)
        return tanh(inner) + x * sech_squared(inner) * sigmoid(x)


class Gelu(Reference):
    def value(self, x):
        return x * normal_cdf(x)

    def slope(self, x):
        return normal_cdf(x) + x * gaussian(x)


class GeluTanh(Reference):
    LINEAR = 2 * mp.sqrt(2 / mp.pi)
    CUBIC = LINEAR * mp.mpf("0.044715")

    def terms(self, x):
        return x * constant(self.LINEAR, x), x * x * x * constant(self.CUBIC, x)

    def value(self, x):
        linear, cubic = self.terms(x)
        return x * sigmoid(linear + cubic)

    def slope(self, x):
        linear, cubic = self.terms(x)
        return sigmoid(linear + cubic) * (1 + (linear + 3 * cubic) * sigmoid(-linear - cubic))


class Softplus(Reference):
    def value(self, x, beta):
        return softplus(self.inner(np.multiply, x, beta)) / beta

    def slope(self, x, beta):
        return sigmoid(self.inner(np.multiply, x, beta))


class LogSigmoid(Reference):
    def value(self, x):
        return -softplus(-x)

    def slope(self, x):
        return sigmoid(-x)


class Softcap(Reference):
    def value(self, x, cap):
        return cap * tanh(x / cap)

    def slope(self, x, cap):
        return sech_squared(x / cap)


def log(x):
    return np.frompyfunc(mp.log, 1, 1)(x) if x.dtype == object else np.log(x)


def within(x, high, formula, at_zero, at_high=nan):
    """The formula between 0 and `high`, and its limits at the two."""
    inside = between(x, 0, high)
    values = formula(where(inside, x, 0 * x + 0.5))
    return where(inside, values, where(x == 0, at_zero, where(x == high, at_high, nan)))


class Logit(Reference):
    def value(self, x):
        def log_odds(x):
            return where(x < 0.25, log(x / (1 - x)), log1p((2 * x - 1) / (1 - x)))

        return within(x, 1, log_odds, -inf, inf)

    def slope(self, x):
        return within(x, 1, lambda x: 1 / (x * (1 - x)), inf, inf)

    def corners(self):
        return (0.5,)


def log_one_minus_exp(x):
    return where(x < 1, log(-expm1(-x)), log1p(-exp(-x)))


class Log1Mexp(Reference):
    def value(self, x):
        return within(x, inf, log_one_minus_exp, -inf)

    def slope(self, x):
        return within(x, inf, lambda x: exp(-x) / -expm1(-x), inf)


class SoftplusInverse(Reference):
    def value(self, x, beta):
        return within(x, inf, lambda x: x + log_one_minus_exp(x * beta) / beta, -inf)

    def slope(self, x, beta):
        return within(x, inf, lambda x: -1 / expm1(-x * beta), inf)

    def corners(self, beta):
        return (0.6931471805599453 / beta,)
