"""Masked arrays, ndarray subclasses, tensors and device arrays."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_close, assert_same, each_example

MASK = np.array([[0, 1, 0, 0], [1, 1, 1, 1], [0, 0, 0, 1]], bool)


@pytest.fixture
def masked(rng):
    """Masked entries hold NaN, which would spoil any sum that they entered."""
    return np.ma.array(np.where(MASK, np.nan, rng.standard_normal(MASK.shape)), mask=MASK)


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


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


@each_example
def test_tensors_come_back_as_tensors(example, torch):
    results = example(torch.from_numpy)
    assert all(isinstance(result, torch.Tensor) for result in results)
    assert_same(results, example())


def test_tensors_pass_without_a_copy(torch, dtype):
    x = torch.tensor([[-1, 2], [3, -4]], dtype=getattr(torch, dtype.name))
    view = x.T
    assert fastact.relu(view).dtype == x.dtype
    assert fastact.relu(view, out=view) is view
    assert x.tolist() == [[0, 2], [3, 0]]


def test_bfloat16_tensors_give_the_bits_of_bfloat16_arrays(torch):
    x = np.linspace(-3, 3, 13)
    result = fastact.gelu(torch.from_numpy(x).bfloat16())
    assert result.tolist() == fastact.gelu(x.astype(bfloat16)).tolist()


def test_no_graph_is_cut_or_corrupted_silently(torch):
    x = torch.ones(3, requires_grad=True)
    with pytest.raises(ValueError, match="relu: x requires grad"):
        fastact.relu(x)
    with pytest.raises(ValueError, match="relu: bias requires grad"):
        fastact.relu(np.ones(3), bias=x)
    y = x.exp()
    fastact.tanh(y.detach(), out=y.detach())
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()


def test_tensors_that_numpy_cannot_see(torch):
    for x in torch.ones(2, device="meta"), torch.ones(2).to_sparse():
        with pytest.raises(TypeError, match="relu: x must be a dense tensor"):
            fastact.relu(x)


class DeviceArray:
    shape, ndim = (2, 2), 2

    @property
    def __cuda_array_interface__(self):
        return {"shape": self.shape, "typestr": "<f4", "data": (0, False), "version": 3}


def test_what_cuda_lacks_raises():
    x = DeviceArray()
    for function in fastact.softmax, fastact.logsumexp, fastact.glu:
        with pytest.raises(NotImplementedError, match="only elementwise functions run on CUDA"):
            function(x)
    with pytest.raises(NotImplementedError, match="prelu: axis"):
        fastact.prelu(x, x, axis=0)
    with pytest.raises(ValueError, match="elu: alpha must be finite"):
        fastact.elu(x, 1e39)
