"""Dask arrays stay lazy, whatever their chunks."""

import numpy as np
import pytest

import fastact
from example_calls import Example, assert_close, each_example, example_calls

dask = pytest.importorskip("dask")
da = pytest.importorskip("dask.array")


def chunked(array):
    return da.from_array(array, chunks=2)


def never_compute():
    return dask.config.set(scheduler=lambda *_, **__: pytest.fail("something was computed"))


@each_example
@pytest.mark.parametrize("lazy", ["all", "the last", "unevenly"])
def test_stays_lazy_and_gives_the_same_results(example, lazy):
    arrays = list(example.arrays.items())[-1 if lazy == "the last" else 0 :]
    sizes = [2, 3, 4, 1] if lazy == "unevenly" else [2] * 4
    operands = {
        name: da.from_array(a, size) for (name, a), size in zip(arrays, sizes, strict=False)
    }
    with never_compute():
        results = example(**operands)
    expected = example()
    assert [(r.shape, r.dtype) for r in results] == [(e.shape, e.dtype) for e in expected]
    assert_close(dask.compute(*results, scheduler="sync"), expected)


def test_results_keep_the_type_and_the_chunks(dtype):
    x = chunked(np.ones((5, 6), dtype))
    for result in fastact.softmax(x), fastact.relu_backward(0.5, x):
        assert (result.dtype, result.compute().dtype, result.chunks) == (dtype, dtype, x.chunks)


def test_unknown_chunk_sizes():
    x = chunked(np.arange(-3.0, 4))
    assert fastact.relu(x[x != 0]).compute().tolist() == [0, 0, 0, 1, 2, 3]


def test_bad_arguments_raise_at_once():
    x = chunked(np.ones((5, 6)))
    with never_compute():
        with pytest.raises(ValueError, match="softmax: temperature"):
            fastact.softmax(x, temperature=-1)
        with pytest.raises(ValueError, match="relu: bias"):
            fastact.relu(x, bias=np.ones(5))
        with pytest.raises(TypeError, match="relu: x must be"):
            fastact.relu(x.astype(complex))
        with pytest.raises(TypeError, match="relu: out is not supported"):
            fastact.relu(x, out=np.ones((5, 6)))


def test_chunked_data_arrays_stay_lazy(rng):
    xr = pytest.importorskip("xarray")
    x = xr.DataArray(rng.standard_normal((5, 6)), dims=["row", "column"])
    with never_compute():
        result = fastact.softmax(x.chunk(2), "row")
    xr.testing.assert_allclose(result.compute(), fastact.softmax(x, "row"))


def test_masked_chunks():
    x = np.ma.array([0.0, 9, 0], mask=[0, 1, 0])
    assert fastact.softmax(chunked(x)).compute().tolist() == [0.5, None, 0.5]


def test_on_a_cluster_of_worker_processes(monkeypatch):
    monkeypatch.delenv("FASTACT_NUM_THREADS", raising=False)
    distributed = pytest.importorskip("distributed")
    examples = [Example(*call) for call in example_calls()]
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        (results,) = dask.compute([example(chunked) for example in examples])
        assert list(client.run(fastact.get_num_threads).values()) == [1, 1]
    for result, example in zip(results, examples, strict=True):
        assert_close(result, example())


@pytest.mark.parametrize("axis", [0, 1, None])
def test_rows_with_unknown_chunk_sizes(axis, rng):
    plain = rng.standard_normal((7, 6))
    x, kept = chunked(plain)[chunked(plain)[:, 0] > -0.5], plain[plain[:, 0] > -0.5]
    with never_compute():
        results = fastact.softmax(x, axis), fastact.logsumexp(x, axis), fastact.glu(x)
    expected = fastact.softmax(kept, axis), fastact.logsumexp(kept, axis), fastact.glu(kept)
    assert_close(dask.compute(*results), expected)


def test_a_loss_on_filtered_rows(rng):
    logits, labels = rng.standard_normal((7, 3)), np.array([0, 0, 1, 2, 0, 1, 2])
    keep = chunked(labels) > 0
    results = fastact.softmax_cross_entropy(chunked(logits)[keep], chunked(labels)[keep])
    expected = fastact.softmax_cross_entropy(logits[labels > 0], labels[labels > 0])
    assert_close(dask.compute(*results), expected)


def test_a_loss_on_one_row_with_a_python_label():
    results = fastact.softmax_cross_entropy(chunked(np.arange(6.0)), 4)
    assert_close(dask.compute(*results), fastact.softmax_cross_entropy(np.arange(6.0), 4))
