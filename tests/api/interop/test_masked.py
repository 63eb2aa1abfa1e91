"""Masked arrays, and other subclasses of ndarray."""

import numpy as np
import pytest

import fastact
from example_calls import assert_close, assert_same, each_example

MASK = np.array([[0, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]], bool)


@pytest.fixture
def masked(rng):
    """Masked entries hold NaN, which would spoil any sum that they entered."""
    return np.ma.array(np.where(MASK, np.nan, rng.standard_normal(MASK.shape)), mask=MASK)


@each_example
def test_masked_arrays_with_nothing_masked(example):
    results = example(np.ma.array)
    assert all(np.ma.isMaskedArray(result) for result in results if result.ndim)
    assert_same(results, example())


def test_masks_of_all_operands_combine(masked):
    bias = np.ma.array([1.0, 2, 3, 4], mask=[1, 0, 0, 0])
    result, expected = fastact.relu(masked, bias=bias), np.ma.maximum(masked + bias, 0)
    assert result.tolist() == expected.tolist()
    assert not np.shares_memory(fastact.relu(masked).mask, masked.mask)
    assert fastact.relu(np.ma.masked) is np.ma.masked


@pytest.mark.parametrize("name", ["softmax", "log_softmax", "softmin", "sparsemax", "hardmax"])
def test_masked_entries_stay_out_of_a_row(name, masked, rng):
    forward, backward = getattr(fastact, name), getattr(fastact, f"{name}_backward")
    grad = masked[:, ::-1].filled(1) + masked.data
    y, dx = forward(masked), backward(grad, masked)
    np.testing.assert_array_equal([y.mask, dx.mask], [MASK, MASK])
    for row in 0, 2:
        x, kept = masked[row].compressed(), ~MASK[row]
        expected = [forward(x), backward(grad[row, kept], x)]
        assert_close([y[row].compressed(), dx[row].compressed()], expected)


def test_a_mask_and_where_combine(masked):
    assert fastact.softmax(masked, where=[True, True, False, False])[0].tolist() == [1, None, 0, 0]


def test_sums_are_masked_where_all_their_terms_are(masked):
    total = fastact.logsumexp(masked)
    assert total.mask.tolist() == [False, True, False]
    assert_close([total.compressed()], [np.log(np.exp(masked).sum(1).compressed())])
    _, dweight = fastact.prelu_backward(1.0, masked, np.ones(4))
    assert_close([dweight], [np.ma.minimum(masked, 0).sum(0)])


def test_masked_rows_and_labels_have_no_loss(masked):
    loss, dlogits = fastact.softmax_cross_entropy(masked, np.ma.array([0, 0, 9], mask=[0, 0, 1]))
    expected = fastact.softmax_cross_entropy(masked[0].compressed(), 0)
    assert_close([loss, dlogits.compressed()], expected)


def test_glu_masks_a_pair_if_either_half_is(masked):
    pairs = MASK[:, :2] | MASK[:, 2:]
    np.testing.assert_array_equal(fastact.glu(masked).mask, pairs)
    np.testing.assert_array_equal(fastact.glu_backward(1.0, masked).mask, np.tile(pairs, 2))


def test_masked_out(masked):
    out = np.ma.zeros(MASK.shape)
    assert fastact.relu(masked, out=out) is out
    assert out.tolist() == np.ma.maximum(masked, 0).tolist()
    with pytest.raises(TypeError, match="relu: out must be a masked array"):
        fastact.relu(masked, out=np.zeros(MASK.shape))


def test_subclasses_wrap_the_result_as_for_a_ufunc():
    class Tagged(np.ndarray):
        def __array_finalize__(self, source):
            self.tag = getattr(source, "tag", None)

    x = np.ones(3).view(Tagged)
    x.tag = "volts"
    assert fastact.softmax(x).tag == np.exp(x).tag == "volts"


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize(("axis", "shape"), [(0, (1, 2)), (1, (2, 1)), (None, ())])
def test_a_matrix_reduces_as_its_own_sum_does(axis, shape):
    matrix = np.asmatrix([[1.0, 2], [5, 3]])
    total = fastact.logsumexp(matrix, axis)
    assert (type(total), total.shape) == (type(matrix.sum(axis)), shape)
    assert_close([matrix - total], [fastact.log_softmax(matrix.A, axis)])
    assert_close(
        [fastact.logsumexp_backward(total * 0 + 1, matrix, axis)], [fastact.softmax(matrix.A, axis)]
    )


def test_smoothing_spreads_over_the_classes_that_remain():
    logits = np.ma.array([[1.0, 2, 3]], mask=[[0, 0, 1]])
    loss, _ = fastact.softmax_cross_entropy(logits, [0], label_smoothing=0.1)
    assert loss == pytest.approx(np.log(1 + np.e) - 0.05)


@pytest.mark.parametrize("labels", [[2, 2], [[0, 0, 1.0]] * 2])
def test_a_masked_row_does_not_count_in_the_mean(labels):
    logits = np.ma.array([[1.0, 2, 3]] * 2, mask=[[0] * 3, [1] * 3])
    loss, _ = fastact.softmax_cross_entropy(logits, labels)
    assert loss == pytest.approx(np.log(1 + np.exp(-1) + np.exp(-2)))


def test_out_shares_its_new_mask_with_its_parent_alone(masked):
    other, parent = masked.copy(), np.ma.array(np.zeros((2, *MASK.shape)), mask=False)
    fastact.tanh(np.ma.ones(MASK.shape), out=np.ma.array(np.empty(MASK.shape), mask=other.mask))
    fastact.tanh(masked, out=parent[1])
    np.testing.assert_array_equal([other.mask, parent.mask[1]], [MASK, MASK])
