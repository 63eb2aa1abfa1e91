"""sigmoid_cross_entropy: the loss and its gradient, against the oracle."""

import numpy as np
import pytest

import fastact
from oracle import losses
from oracle.arithmetic import cast, compute_type
from oracle.samples import whole_range

pytestmark = pytest.mark.usefixtures("backend")
each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


def check(logits, targets, out=None, **keywords):
    expected_loss, expected_gradient = losses.sigmoid_cross_entropy(logits, targets, **keywords)
    with np.errstate(all="raise"):
        alone, _ = fastact.sigmoid_cross_entropy(logits, targets, **keywords | {"grad": None})
        loss, gradient = fastact.sigmoid_cross_entropy(logits, targets, out=out, **keywords)
    assert (loss.dtype, gradient.dtype) == (compute_type(logits.dtype), logits.dtype)
    expected_loss.check(loss, f"the loss for {logits.shape}")
    expected_loss.check(alone, f"the loss alone for {logits.shape}")
    expected_gradient.check(gradient, "the gradient")
    return loss, gradient


@pytest.mark.variant
@pytest.mark.parametrize("target", [0, 1])
def test_both_tails_keep_their_digits(target, dtype, rng):
    logits = whole_range(dtype, 30_000, rng)
    check(logits, np.full(logits.shape, target, dtype), reduction="none")


def test_an_infinite_logit_on_the_right_side_costs_nothing():
    loss, gradient = check(np.array([np.inf, -np.inf]), np.array([1.0, 0.0]))
    assert (loss, gradient.tolist()) == (0, [0, 0])
    loss, gradient = check(np.array([np.inf, -np.inf]), np.array([0.0, 1.0]))
    assert (loss, gradient.tolist()) == (np.inf, [0.5, -0.5])


@pytest.mark.variant
@each_reduction
def test_shapes(reduction, dtype, rng):
    for shape in [(), (0,), (0, 3), (1,), (77,), (300, 1), (64, 10), (3, 4, 33), (200_003,)]:
        logits, targets = cast(rng.normal(0, 3, shape), dtype), cast(rng.random(shape), dtype)
        check(logits, targets, reduction=reduction)


@pytest.mark.variant
@each_reduction
@pytest.mark.parametrize(
    ("shape", "positives", "samples"),
    [
        ((90,), (), (90,)),
        ((70, 1), (1,), (70,)),
        ((70, 3), (3,), (70,)),
        ((5, 300), (300,), (5, 300)),
        ((2, 4, 9, 40), (4, 1, 1), (2,)),
        ((2, 70_001), (), (2,)),
    ],
)
def test_weights_and_loss_scale(shape, positives, samples, reduction, dtype, rng):
    logits, weights = cast(rng.normal(0, 3, shape), dtype), rng.uniform(0, 3, samples)
    options = {"pos_weight": rng.uniform(0, 9, positives), "sample_weight": weights * (weights > 1)}
    check(logits, rng.random(shape) < 0.3, reduction=reduction, grad=-24.0, **options)


def test_any_layout_and_in_place(rng):
    logits, targets = rng.normal(0, 3, (40, 14)), rng.random((40, 14))
    check(np.asfortranarray(logits), targets)
    check(logits[::2, :9], targets[::-2, 5:])
    assert check(logits, targets, out=logits)[1] is logits


def test_a_column_fits_a_vector_and_never_makes_a_square(rng):
    logits, targets, weights = rng.normal(size=9), rng.random(9), rng.random(9)
    loss, gradient = check(logits, targets, sample_weight=weights)
    for z, t, w in np.ndindex(2, 2, 2):
        z, t, w = (
            a[:, None] if is_column else a
            for a, is_column in [(logits, z), (targets, t), (weights, w)]
        )
        results = fastact.sigmoid_cross_entropy(z, t, sample_weight=w)
        assert results[0] == pytest.approx(loss, rel=1e-14)
        np.testing.assert_allclose(results[1], gradient.reshape(z.shape), 1e-14, strict=True)


def test_an_entry_of_weight_0_may_hold_anything():
    logits, targets = np.array([np.nan, np.inf, 0]), np.array([np.nan, -100, 1])
    loss, gradient = check(logits, targets, sample_weight=np.array([0, 0, 3]))
    assert (loss, gradient.tolist()) == (pytest.approx(np.log(2)), [0, 0, -0.5])


def test_each_entry_may_have_a_gradient_of_its_own(rng):
    logits, targets, grad = rng.random((3, 5, 6))
    check(logits, targets, reduction="none", grad=grad)
