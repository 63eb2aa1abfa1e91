"""A loss's weights as people hold them: of any scale, and with either sign."""

import numpy as np
import pytest

import fastact

RNG = np.random.default_rng(0)
LOGITS = RNG.normal(0, 2, (6, 4)).astype(np.float32)
LABELS = np.array([0, 2, -100, 1, 2, 0])  # class 3 is absent
TARGETS = RNG.dirichlet(np.ones(4), 6)
SAMPLES, CLASSES = RNG.uniform(0.5, 2, 6), RNG.uniform(0.5, 2, 4)


def as_lazy(array):
    return pytest.importorskip("dask.array").from_array(np.asarray(array), chunks=2)


@pytest.fixture(params=[np.asarray, np.ndarray.tolist, as_lazy], ids=["array", "list", "dask"])
def held(request):
    return request.param


def softmax_terms(targets):
    """Each row's loss and gradient, by the textbook in float64."""
    p = np.exp(LOGITS.astype(float))
    p /= p.sum(1, keepdims=True)
    return -(targets * np.log(p)).sum(1), p * targets.sum(1, keepdims=True) - targets


def sigmoid_terms():
    p = 1 / (1 + np.exp(-LOGITS.astype(float)))
    return -(TARGETS * np.log(p) + (1 - TARGETS) * np.log1p(-p)).sum(1), p - TARGETS


def weighted(terms, weights, divisor=1):
    losses, slopes = terms
    return (weights * losses).sum() / divisor, weights[:, None] * slopes / divisor


def mean_by_index(samples, classes, smoothing=0):
    one_hot, samples = LABELS[:, None] == range(4), samples * (LABELS >= 0)
    targets = (one_hot * (1 - smoothing) + smoothing / 4) * classes
    return weighted(softmax_terms(targets), samples, samples @ (one_hot @ classes))


def assert_close(results, expected, dtype=np.float32):
    for result, true in zip(results, expected, strict=True):
        assert result.dtype == dtype
        np.testing.assert_allclose(np.asarray(result), true, rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("samples", "classes"),
    [
        *((scale, 1) for scale in (1e-310, 1e-44, 1e-20, 1e38, 8e307)),
        *((1, scale) for scale in (1e-310, 1e-44, 1e-20, 1e38, 8e307)),
        *((1e-30, 1e-30), (1e30, 1e30), (1e38, 1e-42), (1e-300, 1e-300), (1e300, 1e300)),
    ],
)
def test_a_mean_by_index_ignores_the_scale(samples, classes, dtype, held):
    weights = {"sample_weight": held(SAMPLES * samples), "weight": held(CLASSES * classes)}
    results = fastact.softmax_cross_entropy(
        LOGITS.astype(dtype), LABELS, ignore_index=-100, label_smoothing=0.25, **weights
    )
    assert_close(results, mean_by_index(SAMPLES, CLASSES, 0.25), dtype)


@pytest.mark.parametrize("scale", [1e-310, 1e-44, 1e38, 8e307])
def test_other_means_ignore_the_scale(scale, held):
    samples = held(SAMPLES * scale)
    results = fastact.softmax_cross_entropy(LOGITS, TARGETS, sample_weight=samples)
    assert_close(results, weighted(softmax_terms(TARGETS), SAMPLES, SAMPLES.sum()))
    results = fastact.sigmoid_cross_entropy(LOGITS, TARGETS, sample_weight=samples)
    assert_close(results, weighted(sigmoid_terms(), SAMPLES, 4 * SAMPLES.sum()))
    results = fastact.softmax_cross_entropy(
        LOGITS, LABELS, ignore_index=-100, weight=held(CLASSES * scale)
    )
    assert_close(results, mean_by_index(np.ones(6), CLASSES))


@pytest.mark.parametrize("weight", [np.float32(1e-44), np.float32(3e38), 1e-300, 10**30])
def test_one_weight_for_all_samples_changes_no_mean(weight, backend):
    results = fastact.sigmoid_cross_entropy(LOGITS, TARGETS, sample_weight=weight)
    assert_close(results, weighted(sigmoid_terms(), np.ones(6), 24))


@pytest.mark.parametrize(("scale", "unused"), [(1e-60, 1), (1, 1e60), (1e-200, 1e200)])
def test_weights_that_do_not_count_do_not_set_the_scale(scale, unused, held):
    samples, classes = SAMPLES * scale, CLASSES * scale
    samples[LABELS < 0] = classes[3] = unused
    results = fastact.softmax_cross_entropy(
        LOGITS, LABELS, ignore_index=-100, sample_weight=held(samples), weight=held(classes)
    )
    assert_close(results, mean_by_index(SAMPLES, CLASSES))


def test_the_heaviest_samples_may_have_the_lightest_classes(held):
    classes = np.array([1e-25, 1, 1e25, 1])
    samples = SAMPLES / classes[LABELS.clip(0)]
    results = fastact.softmax_cross_entropy(
        LOGITS, LABELS, ignore_index=-100, sample_weight=held(samples), weight=held(classes)
    )
    assert_close(results, mean_by_index(SAMPLES, np.ones(4)))


def test_a_masked_weight_does_not_set_the_scale():
    da = pytest.importorskip("dask.array")
    samples = np.ma.array(SAMPLES * 1e-200, mask=[1, 1, 0, 0, 0, 0])
    samples.data[:2] = np.nan, 1e300
    kept = SAMPLES * ~samples.mask
    for given in samples, da.from_array(samples, chunks=2):
        loss, _ = fastact.sigmoid_cross_entropy(LOGITS, TARGETS, sample_weight=given)
        assert_close([loss], weighted(sigmoid_terms(), kept, 4 * kept.sum())[:1])


def test_a_mean_of_weights_that_are_all_0_is_0(held):
    results = fastact.sigmoid_cross_entropy(LOGITS, TARGETS, sample_weight=held(np.zeros(6)))
    assert_close(results, (0, np.zeros((6, 4))))


@pytest.mark.parametrize("name", ["weight", "sample_weight"])
@pytest.mark.parametrize("bad", [np.inf, np.nan, -1e-60])
def test_scaling_and_narrowing_hide_no_bad_weight(name, bad, held):
    weights = held(np.array([1, bad, 1, 1]))
    with pytest.raises(ValueError, match=f": {name} .* {bad}"):
        np.asarray(fastact.softmax_cross_entropy(LOGITS[:4], [0, 1, 2, 3], **{name: weights})[0])


def test_minus_zero_is_a_weight_of_0(held):
    samples = np.array([1, -0.0, 1, 1, 1, 1])
    results = fastact.sigmoid_cross_entropy(LOGITS, TARGETS, sample_weight=held(samples))
    assert_close(results, weighted(sigmoid_terms(), samples, 20))


SIGNED = np.array([1, -0.25, 0, -2, 0.5, 0.75])  # they add up to 0


@pytest.mark.parametrize(
    ("function", "labels", "terms"),
    [
        (fastact.softmax_cross_entropy, abs(LABELS) % 4, softmax_terms(np.eye(4)[abs(LABELS) % 4])),
        (fastact.softmax_cross_entropy, TARGETS, softmax_terms(TARGETS)),
        (fastact.sigmoid_cross_entropy, TARGETS, sigmoid_terms()),
    ],
    ids=["indices", "probabilities", "binary"],
)
def test_only_a_mean_refuses_negative_sample_weights(function, labels, terms, held, backend):
    weights = held(SIGNED)
    results = function(LOGITS, labels, sample_weight=weights, reduction="sum")
    assert_close(results, weighted(terms, SIGNED))
    losses, slopes = function(LOGITS, labels, sample_weight=weights, reduction="none")
    by_row = np.asarray(losses).reshape(6, -1).sum(1)
    assert_close((by_row, slopes), (SIGNED * terms[0], weighted(terms, SIGNED)[1]))
    with pytest.raises(ValueError, match=r"holds -(2|0.25), but a mean cannot take a negative"):
        np.asarray(function(LOGITS, labels, sample_weight=weights)[0])


@pytest.mark.filterwarnings("ignore:invalid value encountered in divide")
def test_the_advice_for_empty_rows_and_for_counts_works():
    counts = np.array([[2, 0, 1, 0], [0] * 4, [0, 0, 0, 5], [1, 0, 0, 0], [1] * 4, [0] * 4])
    totals = counts.sum(1, keepdims=True)
    results = fastact.softmax_cross_entropy(LOGITS, counts / totals, sample_weight=totals)
    assert_close(results, weighted(softmax_terms(counts), np.ones(6), counts.sum()))

    labels = counts / totals.clip(1)
    results = fastact.softmax_cross_entropy(LOGITS, labels, sample_weight=labels.any(1))
    assert_close(results, weighted(softmax_terms(labels), np.ones(6), 4))
