"""pandas and xarray objects keep their labels, and align by them."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import fastact
from example_calls import assert_close, assert_same, each_example

pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

ROWS, COLUMNS = list("vwxyz"), list("abcdef")
LABELS = {5: ROWS, 6: COLUMNS, 3: COLUMNS[:3]}  # the examples' axes differ in length


def to_pandas(array):
    kind = pd.Series if array.ndim == 1 else pd.DataFrame
    return kind(array, *(LABELS[length] for length in array.shape))


def to_xarray(array):
    return xr.DataArray(array, [("row" if n == 5 else "column", LABELS[n]) for n in array.shape])


def shuffled(array):
    """The same labelled values, with each axis reversed, and for xarray the axes too."""
    index = (slice(None, None, -1),) * array.ndim
    return array[index].T if isinstance(array, xr.DataArray) else array.iloc[index]


@pytest.fixture
def frame(rng):
    return to_pandas(rng.standard_normal((5, 6)))


@pytest.fixture
def data_array(rng):
    return to_xarray(rng.standard_normal((5, 6)))


@each_example
@pytest.mark.parametrize("convert", [to_pandas, to_xarray])
def test_operands_align_and_results_are_labelled(example, convert):
    others = {
        name: shuffled(convert(array))
        for name, array in example.arrays.items()
        if name not in ("x", "y", "gate", "a", "logits")
    }
    for result, expected in zip(example(convert, **others), example(), strict=True):
        assert_close([result], [expected])
        axes = getattr(result, "axes", None) or getattr(result, "indexes", {}).values()
        labels = [list(axis) for axis in axes if len(axis) > 1]
        assert labels == [LABELS[length] for length in expected.shape if length > 1]


@pytest.mark.parametrize("convert", [to_pandas, to_xarray])
@pytest.mark.parametrize("labels", [list("abcdeg"), list("abcdea"), list("abc"), ["a"]])
def test_labels_that_differ_raise(convert, labels):
    bias = pd.Series(1.0, labels)
    if convert is to_xarray:
        bias = xr.DataArray(bias, dims="column")
    with pytest.raises(
        ValueError, match=r"relu: (the labels of bias do not match|bias of shape \(3,\))"
    ):
        fastact.relu(convert(np.ones((5, 6))), bias=bias)


def test_the_two_libraries_do_not_mix(frame, data_array):
    with pytest.raises(TypeError, match="relu: to align with a DataArray, bias must be one"):
        fastact.relu(data_array, bias=frame)


def test_axes_by_name(frame, data_array):
    assert fastact.softmax(frame, "index").equals(fastact.softmax(frame, 0))
    assert fastact.softmax(data_array, ("row",)).identical(fastact.softmax(data_array, 0))
    with pytest.raises(AxisError, match="softmax: axis 'time' is not one of"):
        fastact.softmax(data_array, "time")


def test_a_series_keeps_its_name_and_repeated_labels():
    series = pd.Series([-1, 2], ["a", "a"], name="score")
    pd.testing.assert_series_equal(fastact.relu_backward(series, series), series.clip(0) * 1.0)


def test_nullable_and_mixed_columns():
    frame = pd.DataFrame({"a": pd.array([-1, None], "Int64"), "b": [True, False]})
    assert_same([fastact.relu(frame)], [[[0, 1], [np.nan, 0]]])
    assert (fastact.relu(frame.astype("Float32")).dtypes == np.float32).all()
    with pytest.raises(TypeError, match="relu: x must be"):
        fastact.relu(frame.assign(c=["1", "2"]))


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("float[pyarrow]", "float[pyarrow]", np.float32),
        ("float[pyarrow]", "float32", np.float32),
        ("float[pyarrow]", "Float32", np.float32),
        ("halffloat[pyarrow]", "halffloat[pyarrow]", np.float16),
        ("halffloat[pyarrow]", "Float32", np.float32),
        ("float[pyarrow]", "double[pyarrow]", np.float64),
        ("int8[pyarrow]", "int8[pyarrow]", np.float64),
    ],
)
def test_arrow_columns_keep_their_precision(first, second, result):
    pytest.importorskip("pyarrow")
    frame = pd.DataFrame({"a": [-1, None], "b": [2, 3]}, dtype="float[pyarrow]")
    frame = frame.astype({"a": first, "b": second})
    assert_same([fastact.relu(frame)], [np.array([[0, 2], [np.nan, 3]], result)])
    if first == second:
        assert_same([fastact.relu(frame["a"])], [np.array([0, np.nan], result)])


def test_out_is_never_a_pandas_object(frame):
    with pytest.raises(TypeError, match="relu: out cannot be a pandas object"):
        fastact.relu(frame, out=frame)
    out = np.empty(frame.shape)
    assert fastact.relu(frame, out=out) is out


def test_data_arrays_keep_their_metadata(data_array):
    x = data_array.rename("score").assign_attrs(unit="V").assign_coords(run=1, t=("row", range(5)))
    assert fastact.identity(x).identical(x)
    total = fastact.logsumexp(x, "row")
    assert (total.name, total.attrs, set(total.coords)) == ("score", x.attrs, {"column", "run"})


def test_data_arrays_broadcast_by_name(data_array):
    per_row = data_array.isel(column=0, drop=True)
    xr.testing.assert_equal(fastact.identity(data_array, bias=per_row), data_array + per_row)
    _, dweight = fastact.prelu_backward(1.0, data_array, per_row)
    xr.testing.assert_allclose(dweight, data_array.clip(max=0).sum("column"))


def test_a_data_array_as_out(data_array):
    expected, out = fastact.softmax(data_array), xr.zeros_like(data_array.T)
    assert fastact.softmax(data_array, out=out) is out
    xr.testing.assert_allclose(out.T, expected)
    with pytest.raises(ValueError, match="softmax: out must have the inputs' labels"):
        fastact.softmax(data_array, out=shuffled(out))


def test_each_variable_of_a_dataset(data_array):
    dataset = xr.Dataset({"p": data_array, "q": -data_array}, attrs={"source": "test"})
    result = fastact.softmax_backward(dataset, dataset, "row")
    assert result.attrs == dataset.attrs
    assert result.q.equals(fastact.softmax_backward(-data_array, -data_array, 0))


@pytest.mark.parametrize("columns", [[2, 0, 1], [1, 2, 3], [0.0, 2.0, 1.0]])
def test_integer_labels_beside_numbered_columns_are_ambiguous(columns):
    logits = pd.DataFrame([[0.0, 3, 1]], columns=columns)
    with pytest.raises(ValueError, match="labels could be positions or the names"):
        fastact.softmax_cross_entropy(logits, pd.Series([1]))
    expected = fastact.softmax_cross_entropy(logits.to_numpy(), [1])
    assert_same(fastact.softmax_cross_entropy(logits, [1]), expected)
    assert_same(
        fastact.softmax_cross_entropy(pd.DataFrame(logits.values), pd.Series([1])), expected
    )


@pytest.mark.parametrize("name", ["where", "bias"])
def test_an_operand_with_a_dimension_that_x_lacks(name, data_array):
    other = (data_array > 0).expand_dims("time")
    with pytest.raises(ValueError, match=f"softmax: {name} has the dimensions"):
        fastact.softmax(data_array, **{name: other})


def test_a_plain_operand_follows_x_when_a_peer_adds_a_dimension(data_array):
    grad, bias = xr.DataArray(np.arange(6.0), dims="time"), np.linspace(-1, 1, 6)
    result = fastact.relu_backward(grad, data_array, bias=bias)
    xr.testing.assert_equal(result, (data_array + bias > 0) * grad)


def test_variables_go_by_name():
    x = xr.DataArray([[1.0, 2], [3, 4]], dims=("a", "b"))
    assert fastact.reglu(x, x.variable.T).identical(x * x)
    result = fastact.reglu(x.variable, x.variable.T)
    assert isinstance(result, xr.Variable)
    assert result.identical((x * x).variable)


def test_a_dataset_keeps_the_coordinates_that_no_variable_has():
    dataset = xr.Dataset({"u": ("c", [1.0, 2])}, coords={"time": [1, 2], "c": [5, 6]})
    assert fastact.identity(dataset).identical(dataset)
    assert set(fastact.logsumexp(dataset).coords) == {"time"}


def test_attributes_stay_and_the_packing_on_disk_does_not(frame, data_array):
    frame.attrs = data_array.attrs = {"unit": "V"}
    data_array.encoding = {"dtype": "int8"}
    for x in frame, frame["a"], data_array:
        for result in fastact.tanh(x), fastact.tanh(x), fastact.logsumexp(x, keepdims=True):
            assert result.attrs == {"unit": "V"}
            assert not getattr(result, "encoding", None)


NAMES = ["f", "a", "c", "c", "b"]
INDICES = [5, 0, 2, 2, 1]


@pytest.mark.parametrize(
    "labels",
    [
        NAMES,
        np.array(NAMES),
        pd.Series(NAMES, ROWS),
        pd.Series(NAMES, ROWS).iloc[::-1].astype("category"),
        pd.Categorical(NAMES, ["f", "unused", "c", "b", "a"]),
        pd.DataFrame({"y": NAMES}, ROWS),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_text_labels_name_a_frames_columns(frame, labels):
    weight = pd.Series(np.arange(1.0, 7), COLUMNS)
    expected = fastact.softmax_cross_entropy(frame.to_numpy(), INDICES, weight=weight.to_numpy())
    assert_close(fastact.softmax_cross_entropy(frame, labels, weight=weight.iloc[::-1]), expected)


def test_categories_name_columns_that_are_numbers(frame):
    expected = fastact.softmax_cross_entropy(frame.to_numpy(), INDICES)
    frame.columns = [10, 20, 3, 2, 1, 0]
    labels = pd.Series(frame.columns[INDICES], ROWS)
    assert_close(fastact.softmax_cross_entropy(frame, labels.astype("category")), expected)
    with pytest.raises(ValueError, match="could be positions or the names"):
        fastact.softmax_cross_entropy(frame, labels)


@pytest.mark.parametrize("unknown", ["g", None])
def test_a_name_that_is_no_class_counts_only_with_a_weight(frame, unknown):
    labels = pd.Series([unknown, *NAMES[1:]], ROWS)
    with pytest.raises(ValueError, match="which is not among the classes"):
        fastact.softmax_cross_entropy(frame, labels, ignore_index=-1)
    loss, _ = fastact.softmax_cross_entropy(frame, labels, sample_weight=[0, 1, 1, 1, 1])
    assert loss == pytest.approx(fastact.softmax_cross_entropy(frame[1:], INDICES[1:])[0])


@pytest.mark.parametrize("values", [INDICES, NAMES])
def test_the_classes_lie_along_the_dimension_that_labels_lack(data_array, values):
    labels = xr.DataArray(values, [("row", ROWS)])
    expected = fastact.softmax_cross_entropy(data_array.values, INDICES, reduction="none")
    losses, gradient = fastact.softmax_cross_entropy(data_array.T, labels, reduction="none")
    assert (losses.dims, gradient.dims) == (("row",), ("column", "row"))
    assert_close([losses, gradient.T], expected)
    with pytest.raises(ValueError, match="lacks the dimension 'column'"):
        fastact.softmax_cross_entropy(data_array, labels, axis="row")
