"""Each backward function is the derivative of fastact's own forward function."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastact
from fastact.catalogue import ACTIVATION
from oracle.cases import CASES
from oracle.layouts import generators

pytestmark = pytest.mark.usefixtures("backend")
few_examples = settings(max_examples=4)
STEP = 1e-7


def assert_gradients(forward, backward, rng, *arrays):
    """Along a random direction, the change of sum(grad * y) is what the gradients predict."""
    grad = rng.normal(size=np.shape(forward(*arrays)))
    gradients = backward(grad, *arrays)
    for index, gradient in enumerate(gradients if isinstance(gradients, tuple) else [gradients]):
        direction = rng.normal(size=gradient.shape)
        ahead, behind = (
            forward(*arrays[:index], arrays[index] + step * direction, *arrays[index + 1 :])
            for step in (STEP, -STEP)
        )
        with np.errstate(invalid="ignore"):  # an entry left out stays at -inf
            rise = np.where(ahead == behind, 0, ahead - behind)
        slope = np.sum(grad * rise) / (2 * STEP)
        assert np.sum(gradient * direction) == pytest.approx(slope, rel=1e-6, abs=1e-6)


def pair(name, **keywords):
    forward, backward = getattr(fastact, name), getattr(fastact, f"{name}_backward")
    return lambda *arrays: forward(*arrays, **keywords), lambda *a: backward(*a, **keywords)


@pytest.mark.parametrize("case", [case for case in CASES if case.part != "value"], ids=str)
@few_examples
@given(rng=generators, parameter=st.floats(0.1, 3))
def test_elementwise(case, rng, parameter):
    for varied in [case, *case.variations([parameter])]:
        forward = replace(varied, part="value")

        def backward(grad, x, varied=varied, forward=forward):
            return varied(x if varied.part == "slope" else forward(x), grad)

        is_whole_line = ACTIVATION[case.name].domain[0] < 0
        x = rng.normal(0, 3, 40) if is_whole_line else rng.uniform(0.05, 0.95, 40)
        assert_gradients(forward, backward, rng, x)


@pytest.mark.variant
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmin"])
@few_examples
@given(rng=generators, temperature=st.floats(0.3, 3), causal=st.booleans())
def test_softmax_family(name, rng, temperature, causal):
    keywords = {"temperature": temperature, "causal": causal, "where": rng.random((4, 6)) < 0.8}
    forward, backward = pair(name, **keywords)
    from_output = getattr(fastact, f"{name}_backward_from_output")
    x = rng.normal(0, 2, (4, 6))
    assert_gradients(forward, backward, rng, x)
    assert_gradients(forward, lambda grad, x: from_output(grad, forward(x), **keywords), rng, x)


@pytest.mark.parametrize("name", ["logsumexp", "sparsemax", "hardmax", "glu"])
@few_examples
@given(rng=generators, axis=st.sampled_from([0, 1]))
def test_other_row_functions(name, rng, axis):
    assert_gradients(*pair(name, axis=axis), rng, rng.normal(size=(4, 6)))


@pytest.mark.parametrize("name", ["swiglu", "geglu", "reglu", "prelu"])
@few_examples
@given(rng=generators)
def test_functions_of_two_arrays(name, rng):
    second = rng.normal(size=6 if name == "prelu" else (4, 6))
    assert_gradients(*pair(name), rng, rng.normal(0, 2, (4, 6)), second)


@few_examples
@given(rng=generators, smoothing=st.floats(0, 1))
def test_cross_entropy(rng, smoothing):
    for labels in (np.array([0, 5, 1, 3]), rng.dirichlet(np.ones(6), 4)):

        def both(x, labels=labels):
            return fastact.softmax_cross_entropy(x, labels, label_smoothing=smoothing)

        x = rng.normal(size=(4, 6))
        assert_gradients(lambda x: both(x)[0], lambda grad, x: grad * both(x)[1], rng, x)
