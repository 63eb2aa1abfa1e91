"""softmax_cross_entropy: the loss and its gradient."""

import numpy as np
import pytest

import fastact
from oracle import rows
from oracle.arithmetic import cast, compute_type

pytestmark = pytest.mark.usefixtures("backend")
each_reduction = pytest.mark.parametrize("reduction", ["mean", "sum", "none"])


def check(logits, labels, out=None, **keywords):
    expected_loss, expected_gradient = rows.softmax_cross_entropy(logits, labels, **keywords)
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
    for shape in [(7,), (5, 1), (64, 10), (3, 4, 33), (5, 300), (1, 20_011), (3001, 3)]:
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


def test_impossible_classes_and_nan(dtype):
    logits = [[0, -np.inf, 1], [0, -np.inf, 1], [np.inf, 0, np.inf], [0, np.nan, 1], [1, 2, 3]]
    labels = np.array([0, 1, 2, 0, 1])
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
