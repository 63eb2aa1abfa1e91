"""softmax_cross_entropy: the loss and its gradient, against the oracle."""

import numpy as np
import pytest

import fastact
from oracle import losses
from oracle.arithmetic import cast, compute_type

pytestmark = pytest.mark.usefixtures("backend")
each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


def check(logits, labels, out=None, **keywords):
    expected_loss, expected_gradient = losses.softmax_cross_entropy(logits, labels, **keywords)
    with np.errstate(all="raise"):
        loss, gradient = fastact.softmax_cross_entropy(logits, labels, out=out, **keywords)
    assert (loss.dtype, gradient.dtype) == (compute_type(logits.dtype), logits.dtype)
    expected_loss.check(loss, f"the loss for {logits.shape}")
    expected_gradient.check(gradient, "the gradient")
    return loss, gradient


@each_reduction
@pytest.mark.parametrize("label_smoothing", [0, 0.1, 1])
@pytest.mark.parametrize("soft", [False, True])
def test_shapes(soft, label_smoothing, reduction, dtype, rng):
    fewest = 2 if soft else 1
    for shape in [
        (7,),
        (5, fewest),
        (21, 10),
        (64, 10),
        (3, 4, 33),
        (5, 300),
        (1, 20_011),
        (3001, 3),
    ]:
        if soft:
            labels = cast(rng.dirichlet(np.ones(shape[-1]), shape[:-1]), dtype)
        else:
            labels = rng.integers(shape[-1], size=shape[:-1])
        logits = cast(rng.normal(0, 3, shape), dtype)
        check(logits, labels, reduction=reduction, label_smoothing=label_smoothing)


@each_reduction
@pytest.mark.parametrize("ignore_index", [-100, 2])
def test_ignored_rows_may_hold_anything(ignore_index, reduction, dtype, rng):
    logits, labels = cast(rng.normal(0, 3, (40, 9)), dtype), rng.integers(9, size=40)
    logits[::3], labels[::3] = np.nan, ignore_index
    check(logits, labels, reduction=reduction, ignore_index=ignore_index, label_smoothing=0.2)


@each_reduction
@pytest.mark.parametrize("count", [0, 3])
def test_no_rows_left_gives_zeros(count, reduction, dtype):
    logits, labels = np.ones((count, 4), dtype), np.full(count, -1)
    loss, gradient = check(logits, labels, reduction=reduction, ignore_index=-1)
    assert not loss.astype(float).any()
    assert not gradient.astype(float).any()


def test_confident_answers_right_and_wrong(dtype):
    gaps = np.arange(0, 120, 1.7)
    logits = cast(np.stack([1000 - gaps, 1000 + 0 * gaps, 999 - gaps], axis=-1), dtype)
    for label in range(3):
        check(logits, np.full(len(gaps), label), reduction="none")
        check(logits, np.eye(3, dtype=dtype)[np.full(len(gaps), label)], reduction="none")


@pytest.mark.parametrize("copies", [1, 7])
def test_impossible_classes_and_nan(copies, dtype):
    logits = [[0, -np.inf, 1], [0, -np.inf, 1], [np.inf, 0, np.inf], [0, np.nan, 1], [1, 2, 3]]
    logits, labels = logits * copies, np.tile([0, 1, 2, 0, 1], copies)
    check(cast(logits, dtype), labels, reduction="none")
    check(cast(logits, dtype), np.eye(3, dtype=dtype)[labels], reduction="none")


def test_probabilities_need_only_come_close_to_one(dtype, rng):
    labels = rng.dirichlet(np.ones(21), 6) * rng.uniform(0.995, 1.005, (6, 1))
    check(cast(rng.normal(size=(6, 21)), dtype), cast(labels, dtype))


@pytest.mark.variant
@each_reduction
@pytest.mark.parametrize("soft", [False, True])
def test_classes_left_out(soft, reduction, dtype, rng):
    for shape in [(40, 3), (9, 70), (3, 70_001)]:
        where, labels = rng.random(shape) < 0.6, rng.integers(shape[1], size=shape[0])
        where[range(shape[0]), labels], where[1] = True, False
        if soft:
            labels = cast(np.where(where, 1 / where.sum(1, keepdims=True).clip(1), np.nan), dtype)
            labels[2], where[2] = 0.5, np.arange(shape[1]) < 2
        logits = cast(np.where(where, rng.normal(0, 3, shape), np.nan), dtype)
        check(logits, labels, where=where, reduction=reduction, label_smoothing=0.25)


def test_a_label_that_is_left_out_costs_infinity():
    assert check(np.zeros(3, np.float32), np.array(2), where=[True, True, False])[0] == np.inf


def test_a_16_bit_sum_does_not_overflow():
    loss, _ = check(np.zeros((40_000, 8), np.float16), np.zeros(40_000, int), reduction="sum")
    assert loss == pytest.approx(40_000 * np.log(8), rel=1e-6)


def test_in_place_and_transposed(dtype, rng):
    for shape in [(33, 5), (4, 700)]:
        logits, labels = cast(rng.normal(0, 3, shape), dtype), rng.integers(5, size=shape[0])
        check(np.asfortranarray(logits), labels)
        assert check(logits, labels, out=logits)[1] is logits


def test_label_beyond_what_16_bits_can_count(dtype, rng):
    check(cast(rng.normal(size=(2, 100_003)), dtype), np.array([100_001, 65_537]))


def random_labels(soft, shape, dtype, rng):
    if soft:
        return cast(rng.dirichlet(np.ones(shape[-1]), shape[:-1]), dtype)
    return rng.integers(shape[-1], size=shape[:-1])


@pytest.mark.variant
@each_reduction
@pytest.mark.parametrize("label_smoothing", [0, 0.1])
@pytest.mark.parametrize("soft", [False, True])
def test_weights_temperature_and_loss_scale(soft, label_smoothing, reduction, dtype, rng):
    for shape in [(7,), (70, 2), (3, 40, 21), (5, 300), (3, 5000), (2, 70_001)]:
        logits, labels = (
            cast(rng.normal(0, 3, shape), dtype),
            random_labels(soft, shape, dtype, rng),
        )
        sample_weight = rng.uniform(0, 3, shape[: min(len(shape) - 1, 1)])
        check(
            *(logits, labels),
            weight=rng.uniform(0, 2, shape[-1]),
            sample_weight=sample_weight * (sample_weight > 1),
            temperature=0.7,
            grad=-24.0,
            reduction=reduction,
            label_smoothing=label_smoothing,
        )


@pytest.mark.parametrize("soft", [False, True])
def test_the_loss_alone_is_the_same(soft, dtype, rng):
    for shape in [(9,), (70, 5), (9, 100), (5, 300), (2, 70_001)]:
        logits, labels = (
            cast(rng.normal(0, 3, shape), dtype),
            random_labels(soft, shape, dtype, rng),
        )
        expected, _ = losses.softmax_cross_entropy(logits, labels, reduction="none")
        loss, nothing = fastact.softmax_cross_entropy(logits, labels, reduction="none", grad=None)
        expected.check(loss)
        assert nothing is None


@pytest.mark.parametrize("soft", [False, True])
@pytest.mark.parametrize("shape", [(2, 21, 9, 13), (3, 150, 40), (4, 3, 2), (2, 2100, 33)])
def test_classes_along_an_inner_axis(shape, soft, rng):
    logits, weight = rng.normal(0, 3, shape).astype(np.float32), rng.uniform(0, 2, shape[1])
    last = np.moveaxis(logits, 1, -1)
    labels = random_labels(soft, last.shape, np.float32, rng)
    options = {"weight": weight, "sample_weight": rng.uniform(1, 2, shape[0])}
    expected_loss, expected_gradient = losses.softmax_cross_entropy(last, labels, **options)
    for given in [np.moveaxis(labels, -1, 1)] if soft else [labels, labels[:, None]]:
        loss, gradient = fastact.softmax_cross_entropy(logits, given, axis=1, **options)
        expected_loss.check(loss)
        expected_gradient.check(np.moveaxis(gradient, 1, -1))


def test_each_row_may_have_a_gradient_of_its_own(rng):
    logits, labels = rng.normal(size=(50, 6)).astype(np.float32), rng.integers(6, size=50)
    check(logits, labels, reduction="none", grad=rng.normal(size=50))


def test_a_loss_scale_comes_before_rounding():
    logits, labels = np.float16([[0, -12]] * 1000), np.zeros(1000, int)
    assert not check(logits, labels)[1].any()
    assert check(logits, labels, grad=2.0**20)[1][0, 1] == pytest.approx(0.00644, rel=1e-3)


@pytest.mark.parametrize("label", [-7, 99, 0.5, np.nan])
def test_a_row_of_weight_0_may_hold_anything(label):
    logits = np.array([[np.nan, np.inf], [0, 0]])
    loss, gradient = fastact.softmax_cross_entropy(logits, [label, 1], sample_weight=[0, 5])
    assert (loss, gradient.tolist()) == (pytest.approx(np.log(2)), [[0, 0], [0.5, -0.5]])


@pytest.mark.parametrize("scale", [1e-300, 1e-42, 1e50])
def test_a_mean_takes_weights_of_any_scale(scale, rng):
    logits, labels = rng.normal(size=(9, 4)).astype(np.float32), rng.integers(4, size=9)
    weights = rng.uniform(1, 2, 9)
    expected = losses.softmax_cross_entropy(logits, labels, sample_weight=weights)
    results = fastact.softmax_cross_entropy(logits, labels, sample_weight=weights * scale)
    for each, result in zip(expected, results, strict=True):
        each.check(result)


@pytest.mark.parametrize("real", [np.float32, np.float64, np.float16])
def test_targets_outside_the_range_by_rounding_are_its_ends(real):
    logits, step = real([[3, -np.inf, 1], [40, 0, 1]]), np.finfo(real).eps
    exact, rounded = real([[1, 0, 0]] * 2), real([[1 + step, -step / 16, 0]] * 2)
    for function in fastact.softmax_cross_entropy, fastact.sigmoid_cross_entropy:
        results = (function(logits, labels, reduction="none") for labels in (rounded, exact))
        for got, expected in zip(*results, strict=True):
            np.testing.assert_array_equal(got, expected)
        with pytest.raises(ValueError, match=r"-0\.003"):
            function(logits, real([[1, -(2**-8), 0]] * 2))


@each_reduction
def test_a_batch_in_any_order_of_memory(reduction, rng):
    logits, labels = rng.normal(0, 3, (3, 20, 4, 5)), rng.integers(5, size=(3, 20, 4))
    keywords = {"reduction": reduction, "sample_weight": rng.random(labels.shape)}
    for order in np.asfortranarray, lambda array: array.swapaxes(0, 1).copy().swapaxes(0, 1):
        check(order(logits), labels, **keywords)
        check(order(logits), order(labels), **keywords)
