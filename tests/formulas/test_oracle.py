"""The references are right: the fast arithmetic agrees with mpmath, and slopes are derivatives."""

import numpy as np
import pytest

from fastact.catalogue import ACTIVATION
from oracle import rows
from oracle.activations import reference_for
from oracle.arithmetic import LONG_DOUBLE_IS_WIDER, from_mpmath, mp
from oracle.cases import CASES, Case
from oracle.samples import inputs_for
from oracle.ulp import Expected, ulp, ulp_errors

POINTS = (-7.3, -2.2, -0.9, -0.31, 0.02, 0.6, 1.4, 4.1, 6.7)  # none is a corner


def precisely(case, part, x):
    parameters = [np.array([mp.mpf(p)]) for p in case.parameters]
    return getattr(reference_for(case.name)(np.float64), part)(np.array([x]), *parameters)[0]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES, ids=str)
def test_fast_reference_agrees_with_mpmath(case, dtype, rng):
    x = inputs_for(case, dtype, 150, rng)
    fast, precise = case.truth(x), case.truth(x, precise=True)
    assert np.array_equal(np.isnan(fast), np.isnan(precise))
    inside = abs(precise) <= np.finfo(dtype).max
    gap = abs(fast[inside] - precise[inside]) / ulp(
        np.fmax(abs(precise), case.floor(x))[inside], dtype
    )
    # These tails multiply the rounding of their inner argument by up to 745.
    magnifies = case.name == "gelu_tanh" or case.kernel == "softcap_backward"
    assert gap.max() < (1e-4 if dtype == np.float32 else 1 if magnifies else 0.02)


@pytest.mark.parametrize("case", [case for case in CASES if case.part != "value"], ids=str)
def test_slope_is_the_derivative_of_the_value(case):
    step = mp.mpf(2) ** -50
    low, high = ACTIVATION[case.name].domain
    for varied in [case, *case.variations([0.3])]:
        for x in (mp.mpf(point) for point in POINTS if low < point < high):
            rise = precisely(varied, "value", x + step) - precisely(varied, "value", x - step)
            argument = x if case.part == "slope" else mp.mpf(precisely(varied, "value", x))
            assert abs(precisely(varied, case.part, argument) - rise / (2 * step)) < 1e-22


def test_rearranged_references_equal_their_definitions():
    cubic = mp.mpf("0.044715")
    definitions = {
        "tanh_shrink": lambda x: x - mp.tanh(x),
        "squareplus": lambda x: (x + mp.sqrt(x**2 + 4)) / 2,
        "softplus": lambda x: mp.log(1 + mp.exp(x)),
        "sigmoid": lambda x: 1 / (1 + mp.exp(-x)),
        "gelu": lambda x: x * (1 + mp.erf(x / mp.sqrt(2))) / 2,
        "gelu_tanh": lambda x: x * (1 + mp.tanh(mp.sqrt(2 / mp.pi) * (x + cubic * x**3))) / 2,
    }
    for name, definition in definitions.items():
        for x in map(mp.mpf, POINTS):
            assert abs(precisely(Case.default(name), "value", x) / definition(x) - 1) < 1e-24


@pytest.mark.skipif(not LONG_DOUBLE_IS_WIDER, reason="the references need a wider long double")
def test_row_references_agree_with_mpmath(rng):
    x, grad = rng.normal(0, 5, (2, 9))
    weights = np.array([mp.exp(v) for v in x])
    total, p, g = weights.sum(), weights / weights.sum(), grad.astype(object)
    log_p = np.array([mp.log(v) for v in p])
    entropy = -(p * log_p).sum()
    for expected, true in [
        (rows.softmax(x), p),
        (rows.softmax_entropy(x), np.array([entropy])),
        (rows.softmax_entropy_backward(grad[:1], x), -g[0] * p * (log_p + entropy)),
        (rows.log_softmax(x), log_p),
        (rows.logsumexp(x), np.array([mp.log(total)])),
        (rows.softmax_backward(grad, x), (np.diag(p) - np.outer(p, p)) @ g),
        (rows.log_softmax_backward(grad, x), g - p * mp.fsum(grad)),
    ]:
        unit = ulp(np.fmax(abs(expected.value), expected.size), np.float64)
        assert (abs(expected.value - from_mpmath(true)) < 0.02 * unit).all()


@pytest.mark.parametrize(
    ("got", "true", "error"),
    [
        (1 + 2.0**-23, 1.0, 1),
        (1.0, 1 - 2.0**-24, 1),
        (0.0, 3 * 2.0**-149, 3),
        (np.inf, 1e39, 0),
        (np.inf, 2.0**128 - 2.0**105, 2),
        (2.0**128 - 2.0**104, 2.0**129, 2**24 + 1),
        (-np.inf, np.inf, np.inf),
        (np.nan, np.nan, 0),
        (np.nan, 1.0, np.inf),
        (1.0, np.nan, np.inf),
    ],
)
def test_error_in_ulp(got, true, error):
    assert ulp_errors(np.float32([got]), np.float64([true])) == [error]


def test_wrong_results_are_caught():
    x = np.float32([-200, -3, 30])
    sigmoid = Case.default("sigmoid")
    right = sigmoid.truth(x).astype(np.float32)
    sigmoid.check(x, right)
    for index, wrong, complaint in [
        (0, -1e-45, "sign"),
        (1, right[1] * (1 + 1e-6), "ULP off"),
        (1, np.nan, "ULP off"),
        (2, 1 + 2.0**-23, "range"),
    ]:
        with pytest.raises(AssertionError, match=complaint):
            sigmoid.check(x, np.where(np.arange(3) == index, np.float32(wrong), right))
    with pytest.raises(AssertionError, match="9 ULP"):
        Expected(np.float64([1]), 8).check(np.float32([1 + 9 * 2.0**-23]))
