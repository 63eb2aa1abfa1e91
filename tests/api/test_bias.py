"""A row function's `bias` is added to x, so a mask of ones and zeros there would hide nothing."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

import fastact
from fastact.catalogue import FUNCTIONS

X = np.float32([[1, 2, 3], [0, 0, 1]])
KEEP = np.array([[True, True, False]] * 2)


def library(module, name, **options):
    def make(array):
        pytest.importorskip(module.partition(".")[0])
        return getattr(import_module(module), name)(array, **options)

    return pytest.param(make, id=module)


each_library = pytest.mark.parametrize(
    "held",
    [
        library("numpy", "asarray"),
        library("numpy.ma", "array"),
        library("torch", "tensor"),
        library("pandas", "DataFrame"),
        library("polars", "DataFrame", orient="row"),
        library("xarray", "DataArray"),
        library("dask.array", "from_array"),
    ],
)
refused = partial(pytest.raises, TypeError, match=r"bias is added to ., .* as where")


@pytest.mark.parametrize(
    "function", [f for f in FUNCTIONS if f.module == "softmax"], ids=lambda f: f.name
)
@pytest.mark.parametrize(
    "mask", [KEEP, KEEP.astype(np.uint8), KEEP.astype(">i8"), KEEP.tolist(), True, np.True_]
)
def test_every_row_function_refuses_a_mask(function, mask):
    out = np.full_like(X, 7)
    with refused():
        getattr(fastact, function.name)(*[X] * len(function.kernel.inputs), bias=mask, out=out)
    assert (out == 7).all()


@each_library
@pytest.mark.parametrize("kind", [bool, np.int64])
def test_every_library_refuses_a_mask(held, kind):
    with refused():
        fastact.softmax(held(X), bias=held(KEEP.astype(kind)))
    with refused():
        fastact.softmax(held(X), bias=[True, True, False])


def test_autograd_refuses_a_mask():
    torch = pytest.importorskip("torch")
    with refused():
        fastact.softmax(torch.tensor(X, requires_grad=True), bias=torch.tensor(KEEP))


@each_library
@pytest.mark.parametrize("bias", [[0, -1, 2], (0, -1, 2), 2, np.int64(2)])
def test_integers_that_are_written_out_are_added(held, bias):
    result = np.asarray(fastact.softmax(held(X), bias=bias))
    weights = np.exp(X + np.float32(bias))
    np.testing.assert_allclose(result, weights / weights.sum(1, keepdims=True), 1e-6, strict=True)


def test_an_elementwise_function_still_adds_any_numbers():
    assert fastact.relu(X, bias=KEEP).tolist() == [[2, 3, 3], [1, 1, 1]]
