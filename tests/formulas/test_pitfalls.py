"""Inputs that break the textbook formulas, with the true results written out.

These figures are literal, so they also check the conventions that the references encode.
"""

from math import inf, log, nan

import numpy as np
import pytest
from ml_dtypes import bfloat16
from numpy import float16, float32, float64

import fastact
from oracle.ulp import Expected

pytestmark = pytest.mark.usefixtures("backend")


def check(name, results, dtype=float32, **keywords):
    """`results` maps inputs to true results. A backward function gets a gradient of 1."""
    x = np.array(list(results), dtype)
    arrays = [np.ones_like(x), x] if name.endswith("_backward") else [x]
    compare(
        getattr(fastact, name)(*arrays, **keywords), list(results.values()), 2 + 2 * len(arrays)
    )


def compare(got, true, bound=8):
    true = np.array(true, np.longdouble)
    Expected(true, bound).check(got)
    exact = (true == 0) | ~np.isfinite(true)
    np.testing.assert_array_equal(np.asarray(got, float)[exact], true[exact])


def test_infinity_is_never_multiplied_by_zero():
    check("gelu", {inf: inf, -inf: 0, nan: nan})
    check("silu", {inf: inf, -inf: 0})
    compare(fastact.prelu(float32([inf, -inf]), float32([0.25])), [inf, -inf])
    compare(fastact.relu_backward(float32([inf]), float32([-1])), [0])


def test_comparisons_do_not_swallow_nan():
    check("relu", {nan: nan, inf: inf, -inf: 0})
    check("step", {nan: nan, 0: 0, 2.0**-149: 1})
    check("relu6_backward", {nan: nan})
    compare(fastact.softmax(float32([-inf, nan, -inf])), [nan, nan, nan])


def test_nothing_overflows_on_the_way_to_a_modest_result():
    check("gelu", {75: 75, 5e30: float32(5e30), 3e38: float32(3e38)})
    check("gelu_tanh", {10.6: float32(10.6), -13.24: -1.0531782462391026e-80})
    check("gelu_tanh_backward", {256: 1}, float16)
    check("softplus", {100: 100, -1e7: 0, -6: 0.0024756851377304495})
    check("softplus", {20: 20}, beta=5)
    check("elu_backward", {100: 1, 300: 1})
    check("sigmoid", {5e29: 1, -5e29: 0})
    check("tanh", {1e10: 1, -1e300: -1}, float64)


def test_tails_keep_their_digits():
    check("sigmoid", {-17: 4.13993755e-08, -18: 1.52299795e-08, -20: 2.06115362e-09})
    check("gelu", {-5.5: -1.04442594e-07, -6: -5.91952587e-09, -10: -7.61985302e-23})
    check("gelu_tanh", {-6: -8.43964670e-11})
    check("silu", {-88: -5.32804967e-37})
    check("sigmoid_backward", {17: 4.13993738e-08, -17: 4.13993738e-08})
    check("tanh_backward", {20: 1.6993417021166355e-17, -4: 0.001340950683025897}, float64)
    check("elu", {-1e-8: -9.99999989e-09})


def test_subnormal_numbers_count():
    check("sigmoid", {-90: 8.1940126e-40})
    check("sigmoid_backward", {-90: 8.1940126e-40})
    check("silu", {-95: -5.2450282e-40})
    check("relu_backward", {2.0**-149: 1})


def test_tanh_approaches_its_limits_from_inside():
    check("tanh", {7.5: 0.9999993882, -8.51089: -0.9999999190})
    assert abs(fastact.tanh(np.linspace(-12, 12, 100_001, dtype=float32))).max() <= 1


def test_slopes_at_corners():
    check("relu_backward", {0: 0})
    check("relu6_backward", {0: 0, 6: 0})
    check("hard_swish_backward", {-3: 0, 3: 1})
    check("softplus_backward", {0: 0.5})  # not a corner, although max(x, 0) has one


def test_leaky_slope_may_be_steep_or_negative():
    check("leaky_relu", {-1: -2, 1: 1}, negative_slope=2)
    check("leaky_relu_backward", {-1: -2, 1: 1}, negative_slope=-2)


def test_16_bit_results_are_rounded_once():
    true = float64([0.99592986, 0.99682732, 0.99752738])
    assert np.array_equal(
        fastact.sigmoid(np.array([5.5, 5.75, 6], bfloat16)), true.astype(bfloat16)
    )


def test_softmax_of_infinite_and_distant_logits():
    compare(fastact.softmax(float32([-inf, -inf, -inf])), [0, 0, 0])
    compare(fastact.softmax(float32([inf, 0, inf])), [0.5, 0, 0.5])
    compare(fastact.softmax(float32([0, 0, -1e30])), [0.5, 0.5, 0])
    compare(fastact.softmax(float32([1e10, 0]), temperature=0.3), [1, 0])


def test_the_normaliser_survives_beside_a_large_maximum():
    compare(fastact.log_softmax(float32([20, 0])), [-2.06115362e-09, -20.000000002])
    compare(fastact.log_softmax(float32([1e8, 1e8])), [-log(2), -log(2)])
    compare(fastact.logsumexp(float64([0, -40])), 4.248354255291589e-18)


def test_row_gradients_survive_underflow_and_masks():
    dx = fastact.log_softmax_backward(float64([-1, 0, 0]), float64([-431, 279, 427]))
    compare(dx, [-1, 5.301718666092324e-65, 1], bound=[8, 8 + 3 * 148, 8])
    keep = [True, True, False]
    dx = fastact.softmax_backward(float32([1, -1, 1]), float32([1, 1, 100]), where=keep)
    compare(dx, [0.5, -0.5, 0])
