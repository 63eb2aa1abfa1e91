"""Array-likes that have no adapter: polars goes through the ufunc, and a tracer is refused."""

import numpy as np
import pytest

import fastact

X = np.array([-1.5, 0.25, 2.0])


@pytest.fixture
def pl():
    return pytest.importorskip("polars")


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_series_keeps_its_kind_name_type_and_nulls(pl, dtype, backend):
    x = pl.Series("z", X.astype(dtype)).scatter(1, None)
    y = fastact.elu(x, 0.5, bias=1)
    assert (type(y), y.name, y.dtype, y.null_count()) == (pl.Series, "z", x.dtype, 1)
    assert y.drop_nulls().to_list() == fastact.elu(X[::2].astype(dtype), 0.5, bias=1).tolist()


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int64, bool])
def test_a_series_of_integers_gives_float64(pl, dtype):
    x = np.array([0, 1, 1], dtype)
    assert fastact.sigmoid(pl.Series(x)).to_list() == fastact.sigmoid(x).tolist()


def test_an_expression_stays_lazy(pl, backend):
    frame = pl.LazyFrame({"a": X, "b": X[::-1].copy()})
    a, b = pl.col("a"), pl.col("b")
    got = frame.select(u=fastact.gelu(a, "tanh"), v=fastact.logaddexp(a, b)).collect()
    assert got["u"].to_list() == fastact.gelu(X, "tanh").tolist()
    assert got["v"].to_list() == fastact.logaddexp(X, X[::-1]).tolist()


def test_what_no_ufunc_of_theirs_can_do_gives_an_array(pl):
    x = pl.Series(X)
    np.testing.assert_array_equal(fastact.softmax(x), fastact.softmax(X), strict=True)
    np.testing.assert_array_equal(
        fastact.swiglu_backward(1, x, x), fastact.swiglu_backward(1, X, X)
    )
    out = np.empty(3)
    assert fastact.relu(x, out=out) is out
    with pytest.raises(TypeError, match=r"softmax: x .* not Expr"):
        fastact.softmax(pl.col("a"))


def test_parameters_are_still_checked(pl):
    with pytest.raises(ValueError, match="softplus: beta must be"):
        fastact.softplus(pl.col("a"), -1)
    with pytest.raises(ValueError, match="softplus: beta must be"):
        fastact.softplus(pl.Series(X.astype(np.float32)), 1e-60)


CALLS = [
    lambda v: fastact.gelu(v),
    lambda v: fastact.softmax(X, bias=v),
    lambda v: fastact.elu(X, v),
]


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("library", "name"), [("jax", "JAX"), ("autograd", "autograd")])
def test_a_tracer_is_refused_with_the_reason(library, name, call):
    grad = pytest.importorskip(library).grad
    with pytest.raises(TypeError, match=f"is being traced by {name}, which cannot see into"):
        grad(lambda v: call(v).sum())(0.5)
