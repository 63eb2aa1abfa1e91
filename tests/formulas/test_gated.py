"""activation(gate) * up, and prelu: the elementwise functions of two arrays."""

import numpy as np
import pytest

import fastact
from fastact.catalogue import GATES
from oracle.arithmetic import cast, compute_type, finfo, wide_type
from oracle.cases import Case
from oracle.samples import every_value, special_values, whole_range
from oracle.ulp import Expected, bits

pytestmark = pytest.mark.usefixtures("backend")
each_gate = pytest.mark.parametrize("name", GATES)


@np.errstate(all="raise")
def run(name, grad, gate, up):
    """y, dgate and dup."""
    if name == "glu":
        x = np.concatenate([up, gate])
        dup, dgate = np.split(fastact.glu_backward(grad, x), 2)
        return fastact.glu(x), dgate, dup
    name, *form = name.split("_")
    keywords = {"approximate": form[0]} if form else {}
    forward, backward = getattr(fastact, name), getattr(fastact, f"{name}_backward")
    return forward(gate, up, **keywords), *backward(grad, gate, up, **keywords)


def hardest_factor(true, dtype, rng):
    """It takes the product to just below a power of two, where a relative error is the most ULP."""
    # A subnormal activation has lost digits already: the bound needs a factor of at most 1.
    subnormal = abs(true) < float(finfo(compute_type(dtype)).smallest_normal)
    fraction = np.clip(np.nan_to_num(abs(np.frexp(true)[0])), 0.5, 1)
    powers = np.where(subnormal, -1, rng.integers(-8, 8, true.shape))
    signed = rng.choice([-1, 1], true.shape) * rng.uniform(0.95, 1, true.shape)
    return cast((signed / fraction * 2.0**powers).astype(float), dtype)


@each_gate
@np.errstate(all="ignore")
def test_whole_range_of_the_gate(name, dtype, rng):
    gate = every_value(dtype) if dtype.itemsize == 2 else whole_range(dtype, 30_000, rng)
    value, slope = Case.default(GATES[name]), Case.default(GATES[name], "slope")
    true_value, true_slope = value.truth(gate), slope.truth(gate)
    ones = np.ones_like(gate)

    up = hardest_factor(true_value, dtype, rng)
    y, _, dup = run(name, ones, gate, up)
    Expected(true_value * up.astype(float), value.bound(dtype) + 1).check(y, "y")
    Expected(true_value, value.bound(dtype) + 1).check(dup, "dup")

    size = np.maximum(abs(true_slope), slope.floor(gate))
    up = hardest_factor(size, dtype, rng)
    _, dgate, _ = run(name, ones, gate, up)
    up = up.astype(float)
    Expected(true_slope * up, slope.bound(dtype) + 1, size * abs(up)).check(dgate, "dgate")


@each_gate
def test_gradient_multiplies_both_results(name, dtype, rng):
    gate, up = cast(rng.uniform(0.5, 2, (2, 300)), dtype)
    grad = cast(rng.choice([-4, -1, 0.5, 8], 300), dtype)
    _, *plain = run(name, np.ones_like(gate), gate, up)
    _, *scaled = run(name, grad, gate, up)
    assert np.array_equal(scaled, plain * grad)


@each_gate
def test_finite_input_never_gives_nan_and_nan_always_does(name, dtype):
    values = special_values(dtype).astype(float)
    values = cast([*values[~np.isinf(values)], -1000, 1000], dtype)
    gate, up, grad = (grid.ravel() for grid in np.meshgrid(values, values, values))
    y, dgate, dup = (result.astype(float) for result in run(name, grad, gate, up))
    gate, up, grad = gate.astype(float), up.astype(float), grad.astype(float)
    finite = ~(np.isnan(gate) | np.isnan(up) | np.isnan(grad))
    assert not np.isnan([y[finite], dgate[finite], dup[finite]]).any()
    assert np.isnan([y, dgate, dup])[:, np.isnan(gate)].all()
    assert np.isnan(y[np.isnan(up)]).all()


def test_closed_reglu_gate_stops_any_gradient(dtype):
    grad = cast([np.inf, -np.inf, np.nan], dtype)
    dgate, _ = fastact.reglu_backward(grad, cast([-1, 0, -np.inf], dtype), np.ones_like(grad))
    assert not dgate.astype(float).any()


def test_glu_splits_any_axis(dtype, rng):
    x, grad = cast(rng.normal(size=(6, 4, 10)), dtype), cast(rng.normal(size=(6, 2, 10)), dtype)
    last = [np.moveaxis(array, 1, -1).copy() for array in (grad, x)]
    assert np.array_equal(fastact.glu(x, 1), np.moveaxis(fastact.glu(last[1]), -1, 1))
    assert np.array_equal(
        fastact.glu_backward(grad, x, 1), np.moveaxis(fastact.glu_backward(*last), -1, 1)
    )


def test_prelu_is_leaky_relu_with_a_slope_for_each_channel(dtype, rng):
    weight = cast([0.25, -2.5, 0, 3], dtype)
    x = np.tile(whole_range(dtype, 2000, rng), (4, 1))
    y = fastact.prelu(x, weight, axis=0)
    dx, _ = fastact.prelu_backward(np.ones_like(x), x, weight, axis=0)
    for channel, slope in enumerate(weight.astype(float)):
        Case("leaky_relu", "value", (slope,)).check(x[channel], y[channel])
        Case("leaky_relu", "slope", (slope,)).check(x[channel], dx[channel])


@pytest.mark.parametrize(
    ("shape", "weight_shape", "axis", "summed"),
    [
        ((200_003,), (1,), None, (0,)),
        ((30_001, 7), (7,), None, (0,)),
        ((5, 19, 6, 11), (19,), 1, (0, 2, 3)),
        ((5, 19, 6, 11), (19, 1, 11), None, (0, 2)),
        ((9, 33), (9, 33), None, ()),
        ((9, 33), (), None, (0, 1)),
        ((0, 3), (3,), None, (0,)),
    ],
)
@pytest.mark.parametrize("with_bias", [False, True])
def test_prelu_weight_gradient(shape, weight_shape, axis, summed, with_bias, dtype, rng):
    # Terms of one sign are the hard case: their rounding errors pile up.
    x, grad = cast(rng.normal(size=shape), dtype), cast(rng.uniform(0, 0.1, shape), dtype)
    weight = cast(rng.normal(size=weight_shape), dtype)
    bias = cast(rng.normal(size=shape[-1]), dtype) if with_bias else None
    dx, dweight = fastact.prelu_backward(grad, x, weight, axis=axis, bias=bias)

    inner = x.astype(compute_type(dtype)) + (bias.astype(compute_type(dtype)) if with_bias else 0)
    inner, grad = inner.astype(wide_type(dtype)), grad.astype(wide_type(dtype))
    terms = np.minimum(inner, 0) * grad
    slopes = weight.astype(grad.dtype).reshape(terms.sum(summed, keepdims=True).shape)
    Expected(terms.sum(summed).reshape(weight_shape), 8).check(dweight, "dweight")
    Expected(np.where(inner > 0, 1, slopes) * grad, 0.51).check(dx, "dx")
    y = fastact.prelu(x, weight, axis=axis, bias=bias)
    Expected(np.where(inner > 0, 1, slopes) * inner, 0.51).check(y, "y")


def test_prelu_weight_gradient_ignores_the_positive_side(dtype):
    x, grad = cast([np.inf, 2, -1], dtype), cast([1, np.inf, 3], dtype)
    _, dweight = fastact.prelu_backward(grad, x, cast([0.5], dtype))
    assert np.array_equal(bits(dweight), bits(cast([-3], dtype)))
