"""Every elementwise kernel of the catalogue keeps its bound and its rules."""

import ml_dtypes
import numpy as np
import pytest

import fastact
from fastact.catalogue import ACTIVATION, KERNEL
from oracle.arithmetic import cast, compute_type, finfo
from oracle.cases import CASES, ORDINARY_PARAMETERS, extreme_parameters
from oracle.samples import around, every_value, inputs_for, landmarks, special_values
from oracle.ulp import bits, ulp_errors

pytestmark = pytest.mark.usefixtures("backend")
full_width = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def for_each(cases):
    return pytest.mark.parametrize("case", list(cases), ids=str)


BACKWARD = [case for case in CASES if case.part != "value"]


@full_width
@for_each(CASES)
def test_whole_range(case, dtype, rng):
    x = inputs_for(case, dtype, 20_000, rng)
    case.check(np.concatenate([x, around(landmarks(dtype), dtype, 2)]))


@pytest.mark.parametrize("x", [np.float32(-0.31854752), np.float64(-33.99690173482401)])
def test_gelu_where_one_more_rounding_breaks_its_bound(x):
    next(case for case in CASES if case.kernel == "gelu").check(np.array([x]))


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
@for_each(CASES)
def test_every_16_bit_input(case, dtype):
    case.check(every_value(dtype))


@for_each(case for case in CASES if case.parameters)
def test_other_parameters(case, dtype, rng):
    for varied in case.variations(ORDINARY_PARAMETERS):
        varied.check(inputs_for(varied, dtype, 1000, rng))


@full_width
@for_each(case for case in CASES if case.parameters)
def test_extreme_parameters(case, dtype, rng):
    for varied in case.variations(extreme_parameters(dtype)):
        varied.check(inputs_for(varied, dtype, 300, rng))


@for_each(CASES)
def test_limits_that_are_whole_numbers_are_exact(case, dtype):
    x = cast([-np.inf, np.inf], dtype)
    limit = cast(case.truth(x), compute_type(dtype))
    whole = limit == np.round(limit)
    assert np.array_equal(case(x)[whole], limit[whole])


def test_relu_gives_positive_zero(dtype):
    x = cast([-0.0, 0.0, -1, -np.inf, -float(finfo(dtype).smallest_subnormal)], dtype)
    assert not bits(fastact.relu(x)).any()


@pytest.mark.parametrize(("slope", "offset"), [(1 / 6, 0.5), (0.2, 0.5), (-0.7, 0.3), (0.3, 100)])
@full_width
def test_hard_sigmoid_is_exact_at_its_corners(slope, offset, dtype):
    slope, offset = float(dtype(slope)), float(dtype(offset))
    corners = cast([-offset / slope, (1 - offset) / slope], dtype)
    assert fastact.hard_sigmoid(corners, slope, offset).tolist() == [0, 1]
    assert fastact.hard_sigmoid_backward(1.0, corners, slope, offset).tolist() == [0, 0]


@full_width
@for_each(BACKWARD)
def test_gradient_multiplies_the_slope(case, dtype, rng):
    x, grad = rng.uniform(-1, 1, (2, 500)).astype(dtype) * dtype([[8], [1000]])
    if case.part == "slope_from_output":
        x = getattr(fastact, case.name)(x)
    errors = ulp_errors(case(x, grad), case.truth(x) * grad, case.floor(x) * abs(grad))
    # A product may fall where the same relative error is twice as many ULP, and is itself rounded.
    assert errors[~np.isnan(case.truth(x))].max() <= 2 * case.bound(dtype) + 0.5


@for_each(BACKWARD)
def test_flat_regions_ignore_the_gradient_and_slopes_pass_it_on(case, dtype):
    x = cast([-1000, -7, -3, -1, -0.5, -0.25, 0, 0.25, 0.5, 1, 3, 6, 7, 1000], dtype)
    for varied in [case, *case.variations([0.0])]:
        slope, *beside = (varied.evaluate(at, precise=True) for at in (x, x + 0.125, x - 0.125))
        flat = (slope == 0) & ((beside[0] == 0) | (beside[1] == 0))
        sloped = abs(varied.truth(x)) > 1e-3
        for grad in (np.inf, -np.inf, np.nan):
            got = varied(x, np.full_like(x, grad)).astype(float)
            assert not got[flat].any(), f"{varied.parameters}, {grad=}"
            np.testing.assert_array_equal(got[sloped], grad * varied.truth(x)[sloped])


@for_each(BACKWARD)
def test_nan_input_gives_nan_whatever_the_gradient(case, dtype):
    grad = special_values(dtype)
    assert np.isnan(case(np.full_like(grad, np.nan), grad).astype(float)).all()


@full_width
@for_each(case for case in BACKWARD if case.part == "slope")
def test_finite_gradient_and_input_never_give_nan(case, dtype):
    values = special_values(dtype)
    values = np.concatenate([values[np.isfinite(values)], dtype([-1000, -30, 30, 1000])])
    low, high = ACTIVATION[case.name].domain
    inside = values[(low <= values) & (values <= high)]
    x, grad = (grid.ravel() for grid in np.meshgrid(inside, values))
    with np.errstate(all="raise"):
        got = case(x, grad)
    assert not np.isnan(got).any(), f"x={x[np.isnan(got)]}, grad={grad[np.isnan(got)]}"


@pytest.mark.variant
@for_each(case for case in CASES if KERNEL[case.kernel].takes_bias)
def test_bias_is_added_in_the_compute_type(case, dtype, rng):
    x, bias = cast(rng.normal(0, 4, (5, 67)), dtype), cast(rng.normal(0, 4, 67), dtype)
    x[0, :3], bias[:3] = [finfo(dtype).max, np.inf, -np.inf], [finfo(dtype).max, -np.inf, 1]
    with np.errstate(all="ignore"):
        total = x.astype(compute_type(dtype)) + bias.astype(compute_type(dtype))
    with np.errstate(all="raise"):
        got = case(x, bias=bias)
    assert got.dtype == dtype
    case.check(total.ravel(), got.ravel())
