"""Inside @njit code, arguments as people hold them: tuples, masks, and weights of any size."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact
from fastact import special

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("njit_extension")

LOGITS = np.float32([[0, 5, 1], [3, 0, 1], [2, 2, -1]])
LOG_P = LOGITS - np.log(np.exp(LOGITS.astype(float)).sum(1, keepdims=True))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


def test_a_tuple_or_list_is_a_row():
    logsumexp = numba.njit(lambda row: special.logsumexp(row))
    typed = numba.typed.List([1.0, 2.0, 0.5])
    for row in (1.0, 2.0, 0.5), (1, True, np.float32(0.5)), (3, 4), typed:
        assert_allclose(logsumexp(row), np.log(np.exp(np.array([*row], float)).sum()), 1e-15)
    assert logsumexp(()) == -np.inf
    assert "NRT_MemInfo_alloc" not in logsumexp.inspect_llvm(logsumexp.signatures[0])
    assert_allclose(numba.njit(lambda a: fastact.softmax([a, 2]))(1.0), softmax([1, 2]), 1e-15)


def test_a_tuple_has_the_type_that_numpy_gives_it():
    relu = numba.njit(lambda row: fastact.relu(row))
    one, two = np.float32([-1, 2])
    assert_array_equal(relu((one, two)), np.float32([0, 2]), strict=True)
    assert_array_equal(relu((one, 2.0)), np.float64([0, 2]), strict=True)


def test_any_operand_may_be_a_tuple_or_list():
    masked = numba.njit(lambda a: fastact.softmax((a, 0.0, 9.0), bias=[0, 1, 0], where=(1, 1, 0)))
    assert_allclose(masked(3.0), [*softmax([3, 1]), 0], 1e-15)
    loss = numba.njit(lambda z: fastact.softmax_cross_entropy(z, (0, 1, 2), grad=None)[0])
    assert_allclose(loss(LOGITS), -LOG_P.diagonal().mean(), 1e-6)


@pytest.mark.parametrize("bias", [np.ones(3, bool), np.ones(3, int), (True, False, True), True])
def test_a_mask_is_no_bias(bias):
    with pytest.raises(numba.TypingError, match=r"softmax: bias .* must hold floats.* as where"):
        numba.njit(lambda x, bias: fastact.softmax(x, bias=bias))(LOGITS, bias)


@numba.njit
def weighted_mean(logits, labels, weight, sample_weight):
    return fastact.softmax_cross_entropy(
        logits, labels, weight=weight, sample_weight=sample_weight, ignore_index=-1
    )


def check_weighted_mean(labels, weight, sample_weight, shares):
    """`shares` are what the rows should weigh."""
    labels, shares = np.array(labels), np.array(shares) / np.sum(shares)
    loss, dlogits = weighted_mean(LOGITS, labels, weight, sample_weight)
    assert_allclose(loss, -LOG_P[range(3), labels] @ shares, 1e-6)
    assert_allclose(dlogits, (np.exp(LOG_P) - np.eye(3)[labels]) * shares[:, None], 2e-6)


@pytest.mark.parametrize("weight_scale", [1, 2.0**-1070, 1e-50, 1e-25, 1e25, 1e50, 4e307])
@pytest.mark.parametrize("sample_scale", [1, 2.0**-1070, 1e-25, 1e25, 4e307])
def test_a_mean_ignores_the_scale_of_its_weights(weight_scale, sample_scale):
    weight, sample_weight = np.array([1.0, 2, 4]) * weight_scale, np.array([3.0, 1, 2])
    check_weighted_mean([0, 2, 1], weight, sample_weight * sample_scale, [3, 4, 4])


def test_weights_that_do_not_count_do_not_set_the_scale():
    ordinary = np.array([1.0, 2, 4])
    check_weighted_mean([0, -1, 1], ordinary, np.array([1e-200, 1e200, 1e-200]), [1, 0, 2])
    check_weighted_mean([0, 1, 1], np.array([1e-90, 3e-90, 1]), ordinary, [1, 6, 12])
    check_weighted_mean([0, 1, -1], np.array([1, 1e-50, 1]), np.array([1e-50, 2, 1]), [1, 2, 0])
    extreme = np.array([1e-200, 2e-200, 1e200])
    check_weighted_mean([0, 1, -1], extreme, extreme, [1, 4, 0])
    loss, dlogits = weighted_mean(LOGITS, np.array([0, 1, 1]), np.array([0, 0, 1.0]), ordinary)
    assert loss == 0
    assert not dlogits.any()


@pytest.mark.parametrize(
    "sample_weight",
    [
        np.float32([1, 3, 0]) * np.float32(2.0**-140),
        pytest.param(np.float32([1, 3, 0]) * np.float32(2.0**126), marks=pytest.mark.thorough),
        pytest.param(np.uint64([1, 3, 0]) << np.uint64(62), marks=pytest.mark.thorough),
        pytest.param((1e-300, 3e-300, 0), marks=pytest.mark.thorough),
        1e-300,
    ],
    ids=["subnormal", "huge", "integers", "tuple", "scalar"],
)
def test_a_binary_mean_takes_weights_of_any_type(sample_weight):
    mean = numba.njit(lambda z, w: fastact.sigmoid_cross_entropy(z, z > 1, sample_weight=w))
    z, shares = LOGITS[0].astype(float), [0.25, 0.75, 0] if np.ndim(sample_weight) else [1 / 3] * 3
    loss, dlogits = mean(LOGITS[0], sample_weight)
    assert_allclose(loss, np.logaddexp(0, np.where(z > 1, -z, z)) @ shares, 1e-6)
    assert_allclose(dlogits, (1 / (1 + np.exp(-z)) - (z > 1)) * shares, 1e-6)


@pytest.mark.parametrize("bad", [-1, -1e-300, np.nan, np.inf])
def test_a_mean_refuses_a_bad_weight(bad):
    labels, good, with_bad = np.arange(3), np.ones(3), np.array([1, bad, 1.0])
    with pytest.raises(ValueError, match=r'sample_weight must be .* for a mean; reduction="sum"'):
        weighted_mean(LOGITS, labels, good, with_bad)
    with pytest.raises(ValueError, match=r": weight must be finite and not negative$"):
        weighted_mean(LOGITS, labels, with_bad, good)


@pytest.mark.parametrize("reduction", ["sum", pytest.param("none", marks=pytest.mark.thorough)])
def test_other_reductions_take_negative_sample_weights(reduction):
    @numba.njit
    def loss_of(z, w):
        return fastact.sigmoid_cross_entropy(z, z * 0, sample_weight=w, reduction=reduction)

    z, weights = np.array([1.0, -1, 2]), np.array([1, -4, 0.5])
    loss, dlogits = loss_of(z, weights)
    terms = np.logaddexp(0, z) * weights
    assert_allclose(loss, terms if reduction == "none" else terms.sum(), 1e-14)
    assert_allclose(dlogits, weights / (1 + np.exp(-z)), 1e-14)
    for bad in -np.inf, np.nan:
        with pytest.raises(ValueError, match="sample_weight must be finite"):
            loss_of(z, np.array([1, bad, 1]))


@pytest.mark.thorough
def test_probabilities_over_one_class_are_refused():
    loss_of = numba.njit(lambda z, p: fastact.softmax_cross_entropy(z, p, grad=None)[0])
    with pytest.raises(ValueError, match=r"one class.*sigmoid_cross_entropy"):
        loss_of(np.array([2.0]), np.ones(1))
    assert_allclose(loss_of(np.zeros(2), np.array([0.5, 0.5])), np.log(2))
