"""fastact means by each name what PyTorch means: the same values, gradients and corner rules."""

from functools import partial

import numpy as np
import pytest

import fastact
from fastact.catalogue import ACTIVATION, GATES
from oracle.cases import Case

torch = pytest.importorskip("torch")
from oracle.pytorch import FUNCTIONS, differentiate, functional  # noqa: E402

pytestmark = pytest.mark.usefixtures("backend")


def assert_agree(ours, theirs):
    # Loose, because PyTorch's softplus has a threshold and its hardsigmoid a float32 slope.
    for got, expected in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_elementwise(name, rng):
    x = np.concatenate([rng.normal(0, 3, 500), [-3, -1, -0.5, 0, 0.25, 0.5, 0.75, 1, 3, 6]])
    grad, default = rng.normal(size=x.shape), Case.default(name)
    for case in [default] if name == "hard_sigmoid" else [default, *default.variations([0.25])]:
        theirs = differentiate(lambda t, case=case: FUNCTIONS[name](t, *case.parameters), grad, x)
        y = case(x)
        assert_agree([y, Case(name, "slope", case.parameters)(x, grad)], theirs)
        if ACTIVATION[name].from_output:
            assert_agree([Case(name, "slope_from_output", case.parameters)(y, grad)], theirs[1:])


@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmin", "logsumexp", "glu"])
def test_rows(name, axis, rng):
    x = rng.normal(0, 3, (4, 6, 38))
    y = getattr(fastact, name)(x, axis)
    grad = rng.normal(size=y.shape)
    theirs = torch.logsumexp if name == "logsumexp" else getattr(functional, name)
    assert_agree(
        [y, getattr(fastact, f"{name}_backward")(grad, x, axis)],
        differentiate(partial(theirs, dim=axis), grad, x),
    )


@pytest.mark.parametrize("name", ["swiglu", "geglu", "reglu"])
def test_gated(name, rng):
    grad, gate, up = rng.normal(0, 3, (3, 200))
    assert_agree(
        [getattr(fastact, name)(gate, up), *getattr(fastact, f"{name}_backward")(grad, gate, up)],
        differentiate(lambda g, u: FUNCTIONS[GATES[name]](g) * u, grad, gate, up),
    )


def test_prelu(rng):
    (grad, x), weight = rng.normal(size=(2, 3, 5, 7)), rng.normal(size=5)
    x[0] = 0
    assert_agree(
        [fastact.prelu(x, weight, axis=1), *fastact.prelu_backward(grad, x, weight, axis=1)],
        differentiate(functional.prelu, grad, x, weight),
    )


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("soft", [False, True])
def test_cross_entropy(soft, reduction, rng):
    logits = rng.normal(0, 3, (30, 7))
    labels = rng.dirichlet(np.ones(7), 30) if soft else rng.integers(7, size=30)
    keywords = {"reduction": reduction, "label_smoothing": 0.1}
    keywords |= {} if soft else {"ignore_index": 3}
    loss, gradient = fastact.softmax_cross_entropy(logits, labels, **keywords)
    theirs = partial(functional.cross_entropy, target=torch.from_numpy(labels), **keywords)
    assert_agree([loss, gradient], differentiate(theirs, np.ones_like(loss), logits))
