"""fastact means by each name what PyTorch means: the same values, gradients and corner rules."""

from functools import partial
from itertools import product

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


def test_logaddexp(rng):
    grad, a, b = rng.normal(0, 3, (3, 200))
    assert_agree(
        [fastact.logaddexp(a, b), *fastact.logaddexp_backward(grad, a, b)],
        differentiate(torch.logaddexp, grad, a, b),
    )


def combinations(**choices):
    return (dict(zip(choices, values, strict=True)) for values in product(*choices.values()))


def as_tensor(array):
    return None if array is None else torch.from_numpy(array)


REDUCTIONS = ("mean", "sum", "none")


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("shape", [(30, 7), (3, 7, 4, 5)])
def test_cross_entropy_with_every_combination_of_options(shape, soft, rng):
    logits, unreduced = rng.normal(0, 3, shape), (shape[0], *shape[2:])
    labels = rng.integers(7, size=unreduced)
    if soft:
        labels = np.moveaxis(rng.dirichlet(np.ones(7), unreduced), -1, 1).copy()
    for options in combinations(
        weight=[None, rng.uniform(0.1, 3, 7)],
        ignore_index=[None] if soft else [None, 3],
        label_smoothing=[0.0, 0.1],
        reduction=REDUCTIONS,
        temperature=[1.0, 2.5],
        grad=[1.0, -8.0],
    ):
        ours = fastact.softmax_cross_entropy(logits, labels, axis=1, **options)
        grad, temperature = np.full_like(ours[0], options.pop("grad")), options.pop("temperature")
        options["weight"] = as_tensor(options["weight"])
        options["ignore_index"] = options["ignore_index"] or -100
        theirs = partial(functional.cross_entropy, target=as_tensor(labels), **options)
        assert_agree(ours, differentiate(lambda z, f=theirs, t=temperature: f(z / t), grad, logits))


@pytest.mark.parametrize("soft", [False, True])
def test_binary_cross_entropy_with_every_combination_of_options(soft, rng):
    logits, targets = rng.normal(0, 3, (30, 7)), rng.random((30, 7))
    targets = targets if soft else targets.round()
    for options in combinations(
        pos_weight=[None, np.array(3.0), rng.uniform(0.1, 3, 7)],
        sample_weight=[None, rng.uniform(0, 3, (30, 1)), rng.uniform(0, 3, (30, 7))],
        reduction=REDUCTIONS,
        grad=[1.0, -8.0],
    ):
        ours = fastact.sigmoid_cross_entropy(logits, targets, **options)
        weight = options["sample_weight"]
        if weight is not None and options["reduction"] == "mean":
            weight = weight / weight.mean()  # PyTorch divides by the count
        theirs = partial(
            functional.binary_cross_entropy_with_logits,
            target=as_tensor(targets),
            weight=as_tensor(weight),
            pos_weight=as_tensor(options["pos_weight"]),
            reduction=options["reduction"],
        )
        assert_agree(ours, differentiate(theirs, np.full_like(ours[0], options["grad"]), logits))
