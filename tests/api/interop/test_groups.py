"""Segments beside other libraries' arrays, where more is asked than to unwrap them."""

import numpy as np
import pytest

import fastact

WEIGHTS = np.array([1.0, 2, 3, 2, 4])
X, IDS = np.log(WEIGHTS), np.array([0, 2, 0, 2, 2])
SHARES = np.array([0.25, 0.25, 0.75, 0.25, 0.5])


@pytest.fixture
def pd():
    return pytest.importorskip("pandas")


def test_any_labels_that_groupby_takes(pd):
    index = pd.MultiIndex.from_arrays([list("babaa"), range(5)], names=["who", "trip"])
    weights = pd.Series(WEIGHTS, index, name="weight")
    names = pd.Series(list("yxyxx"), index, name="name")
    for keys in (
        *(names, names[::-1], names.astype("category"), names.tolist(), names.to_numpy()),
        *(names.where(WEIGHTS != 4), pd.Series(IDS * 10**15 - 7, index), IDS),
        *(pd.to_datetime(IDS), "who", [names, weights > 2], lambda label: label[1] % 2),
    ):
        groups = weights.groupby(keys, observed=True)
        shares, totals = weights / groups.transform("sum"), np.log(groups.sum())
        pd.testing.assert_series_equal(fastact.segment_softmax(np.log(weights), keys), shares)
        pd.testing.assert_series_equal(fastact.segment_logsumexp(np.log(weights), keys), totals)
        dx = fastact.segment_logsumexp_backward(np.exp(totals)[::-1], np.log(weights), keys)
        pd.testing.assert_series_equal(dx, weights.where(shares.notna()))


def test_a_grouper_on_dates_that_are_not_sorted(pd):
    x = pd.Series(X, pd.to_datetime(["2020-03-01", "2020-01-09"] * 2 + ["2020-01-02"]))
    for keys in pd.Grouper(freq="MS"), [pd.Grouper(freq="MS")]:
        np.testing.assert_allclose(fastact.segment_softmax(x, keys), SHARES)
        np.testing.assert_allclose(np.exp(fastact.segment_logsumexp(x, keys)), [8, 0, 4])


def test_a_series_takes_the_ids_that_an_array_takes(pd):
    np.testing.assert_allclose(fastact.segment_softmax(pd.Series(X), tuple(IDS)), SHARES)
    np.testing.assert_allclose(fastact.segment_logsumexp(pd.Series(X), range(5)), X)


def test_numbered_segments_take_their_gradient_by_label(pd):
    x, grad = pd.Series(X), pd.Series({2: 8.0, 1: 5.0, 0: 4.0})
    dx = fastact.segment_logsumexp_backward(grad, x, IDS, num_segments=3)
    np.testing.assert_allclose(dx, WEIGHTS)
    dx = fastact.segment_logsumexp_backward(grad, x * 0, offsets=[0, 2, 3, 5])
    np.testing.assert_allclose(dx, [2, 2, 5, 4, 4])
    with pytest.raises(ValueError, match="labels of grad do not match"):
        fastact.segment_logsumexp_backward(grad.rename({1: 7}), x, IDS, num_segments=3)


def test_a_missing_id_beside_out_or_num_segments(pd):
    x, ids, out = pd.Series(X), pd.Series([0, None, 0, 2, 2], dtype="Int64")[::-1], np.empty(5)
    assert fastact.segment_softmax(x, ids, out=out) is out
    np.testing.assert_allclose(out, [1 / 4, np.nan, 3 / 4, 1 / 3, 2 / 3])
    totals = fastact.segment_logsumexp(x, ids, num_segments=4)
    np.testing.assert_allclose(np.exp(totals), [4, 0, 6, 0])


def test_a_frame_along_either_axis(pd):
    frame, keys = pd.DataFrame({"a": X, "b": -X}), pd.Series(list("yxyxx"), name="name")
    totals = np.log(np.exp(frame).groupby(keys).sum())
    pd.testing.assert_frame_equal(fastact.segment_logsumexp(frame, keys), totals)
    pd.testing.assert_frame_equal(
        fastact.segment_logsumexp(frame.T, keys, axis="columns"), totals.T
    )
    pd.testing.assert_series_equal(fastact.segment_logsumexp(X, keys), totals["a"].rename(None))
    assert fastact.segment_logsumexp(frame, IDS, num_segments=4).index.tolist() == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=r"pass frame\[name\]"):
        fastact.segment_softmax(frame, "a")
    with pytest.raises(ValueError, match="every label of segment_ids is missing"):
        fastact.segment_logsumexp(frame, pd.Series([None] * 5))
    with pytest.raises(ValueError, match="labels of segment_ids do not match"):
        fastact.segment_softmax(frame, keys[1:])


def test_masked_entries_are_left_out():
    x = np.ma.array(np.where(IDS, X, np.nan), mask=[1, 0, 1, 0, 1])
    assert fastact.segment_softmax(x, IDS).tolist() == [None, 0.5, None, 0.5, None]
    assert fastact.segment_logsumexp(x, IDS).tolist() == [None, -np.inf, pytest.approx(np.log(4))]
    ids = np.ma.array([0, 0, -1, 99, 1], mask=[0, 0, 1, 1, 0])
    assert fastact.segment_softmax(np.zeros(5), ids).tolist() == [0.5, 0.5, None, None, 1]
    assert fastact.segment_logsumexp(np.zeros(3), ids[2:]).tolist() == [-np.inf, 0]
    dx = fastact.segment_logsumexp_backward(np.ma.array([np.nan, 1, 2], mask=[1, 1, 0]), X, IDS)
    assert dx.round(9).tolist() == [None, 0.5, None, 0.5, 1]
    y, grad = np.ma.array([0.5, 9, 0.5], mask=[0, 1, 0]), [1.0, 5, 0]
    dx = fastact.segment_softmax_backward_from_output(grad, y, offsets=[0, 3])
    assert dx.tolist() == [0.25, None, -0.25]
    with pytest.raises(ValueError, match="offsets must have no masked entries"):
        fastact.segment_softmax(X, offsets=np.ma.array([0, 2, 5], mask=[0, 1, 0]))


def test_a_data_array_is_cut_along_the_dimension_of_its_ids():
    xr = pytest.importorskip("xarray")
    x = xr.DataArray(
        [X, X], {"head": ["a", "b"], "edge": range(5), "node": ("edge", IDS)}, ("head", "edge")
    )
    xr.testing.assert_allclose(fastact.segment_softmax(x, x.node), x * 0 + SHARES)
    totals = fastact.segment_logsumexp(x, offsets=xr.DataArray([0, 2, 5]), axis="edge")
    expected = xr.DataArray(np.log([[3, 9]] * 2), {"head": ["a", "b"]}, ("head", "edge"))
    xr.testing.assert_allclose(totals, expected)


def test_a_polars_frame_keeps_its_names():
    pl = pytest.importorskip("polars")
    totals = fastact.segment_logsumexp(pl.DataFrame({"a": X, "b": X}), pl.Series(IDS // 2))
    assert totals.columns == ["a", "b"]
    np.testing.assert_allclose(totals["b"], np.log([4, 8]))


def test_dask_knows_the_number_of_segments_unless_the_ids_are_lazy():
    da = pytest.importorskip("dask.array")
    x, expected = da.from_array(np.c_[X, X], (2, 1)), fastact.segment_logsumexp(np.c_[X, X], IDS)
    known, unknown = (fastact.segment_logsumexp(x, ids) for ids in (IDS, da.from_array(IDS, 2)))
    assert known.shape == (3, 2)
    assert np.isnan(unknown.shape[0])
    for each in known, unknown:
        np.testing.assert_allclose(each.compute(scheduler="sync"), expected)


@pytest.mark.usefixtures("one_pytorch_thread")
@pytest.mark.thorough
@pytest.mark.parametrize("is_counted", [False, True])
def test_one_compiled_graph_serves_any_number_of_segments(is_counted):
    torch, graphs = pytest.importorskip("torch", "2.8"), []
    function = getattr(fastact.segment_logsumexp, "__wrapped__", fastact.segment_logsumexp)

    def noting(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    def total(x, ids, nodes):
        return function(x, ids, num_segments=len(nodes) if is_counted else None).exp().sum()

    compiled = torch.compile(total, backend=noting, fullgraph=True, dynamic=True)
    for count in 3, 4:
        x = torch.tensor(X, requires_grad=True)
        compiled(x, torch.arange(5) % count, torch.ones(count)).backward()
        np.testing.assert_allclose(x.grad, WEIGHTS)
    assert len(graphs) == 1


def test_tensors_without_values_need_the_number_of_segments():
    torch = pytest.importorskip("torch")
    with pytest.raises(ValueError, match="Pass num_segments"):
        fastact.segment_logsumexp(torch.ones(5, device="meta"), torch.tensor(IDS, device="meta"))


def test_ids_that_vmap_batches_need_the_number_of_segments():
    torch = pytest.importorskip("torch", "2.8")
    x, ids = torch.tensor(X), torch.tensor(np.array([IDS, IDS // 2]))
    with pytest.raises(ValueError, match=r"under vmap.*Pass num_segments"):
        torch.vmap(lambda own: fastact.segment_logsumexp(x, own))(ids)
    totals = torch.vmap(lambda own: fastact.segment_logsumexp(x, own, num_segments=3))(ids)
    np.testing.assert_allclose(totals.exp(), [[4, 0, 8], [4, 8, 0]])
