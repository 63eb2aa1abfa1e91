"""A polars frame comes back with its names and nulls."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import fastact
from example_calls import assert_close, each_example

pl = pytest.importorskip("polars")
assert_frame_equal = pytest.importorskip("polars.testing").assert_frame_equal

NAMES = list("abcdef")


def to_polars(array):
    if array.ndim == 1:
        return pl.Series(array)
    return pl.DataFrame(dict(zip(NAMES, array.T, strict=False)))


@pytest.mark.variant
@each_example
def test_every_kind_of_function(example, backend):
    reordered = {
        name: to_polars(array).select(NAMES[: array.shape[1]][::-1])
        for name, array in example.arrays.items()
        if array.ndim == 2 and name not in ("x", "y", "gate", "a", "logits")
    }
    for _ in range(2):  # the first call registers the binder's short way
        for result, expected in zip(example(to_polars, **reordered), example(), strict=True):
            if expected.shape == (5,):
                assert isinstance(result, pl.Series)
            elif expected.ndim:
                expected = np.atleast_2d(expected)
                assert result.columns == NAMES[: expected.shape[1]]
            assert_close([result], [expected])


@pytest.mark.parametrize(
    ("given", "result"),
    [("Float32", "Float32"), ("Float64", "Float64"), ("Int8", "Float64"), ("Boolean", "Float64")],
)
@pytest.mark.parametrize("last", [0, None])
def test_types_and_nulls(given, result, last):
    frame = pl.DataFrame({"p": [1, last], "q": [0, 1]}).cast(getattr(pl, given))
    assert_frame_equal(fastact.relu(frame), frame.cast(getattr(pl, result)))


def test_bfloat16_beside_a_frame_becomes_float32():
    result = fastact.relu(np.ones((2, 2), bfloat16), bias=pl.DataFrame({"b": [1, None]}))
    assert_frame_equal(result, pl.from_numpy(np.float32([[2, 2], [np.nan] * 2])).fill_nan(None))


def test_nan_is_not_null():
    result = fastact.sigmoid(pl.DataFrame({"z": [0.0, None, np.nan], "nothing": [None] * 3}))
    assert_frame_equal(
        result, pl.DataFrame({"z": [0.5, None, np.nan], "nothing": [None] * 3}).cast(pl.Float64)
    )


@pytest.fixture
def holes():
    return pl.DataFrame({"a": [0.0, None, None], "b": [0.0, 3.0, None], "c": [None, 3.0, None]})


def test_a_null_stays_out_of_its_row(holes):
    assert fastact.softmax(holes).rows() == [(0.5, 0.5, None), (None, 0.5, 0.5), (None,) * 3]
    assert fastact.hardmax(-1 * holes).rows() == [(1, 0, None), (None, 1, 0), (None,) * 3]
    *sums, empty = fastact.logsumexp(holes)
    assert (sums, empty) == (pytest.approx([np.log(2), 3 + np.log(2)]), None)
    expected = pl.DataFrame({"a": 0.0, "b": np.logaddexp(0, 3), "c": 3.0})
    assert_frame_equal(fastact.logsumexp(holes, 0), expected)
    assert fastact.logsumexp(holes, None) == pytest.approx(np.log(2 + 2 * np.exp(3)))
    assert fastact.logsumexp(holes[2:], None) is None


def test_a_null_in_any_operand_is_null_in_each_result(holes):
    ones = np.ones((3, 3))
    for result in *fastact.reglu_backward(1.0, ones, holes), fastact.relu(ones, bias=holes):
        assert_frame_equal(result.select(pl.all().is_null()), holes.select(pl.all().is_null()))
    assert fastact.relu(holes, bias=pl.Series([1, None, 1]))[:2].rows() == [
        (1, None, None),
        (None, None, 4),
    ]


def test_nulls_in_a_loss(holes):
    loss, dlogits = fastact.softmax_cross_entropy(holes, pl.Series([0, None, 1]))
    assert loss == pytest.approx(np.log(2))
    assert dlogits.rows() == [(-0.5, 0.5, None), (None,) * 3, (None,) * 3]
    targets = pl.DataFrame({"clicked": [True, None, False]})
    loss, dlogits = fastact.sigmoid_cross_entropy(pl.DataFrame({"z": [0.0, 9, 0]}), targets)
    assert loss == pytest.approx(np.log(2))
    assert dlogits.to_dict(as_series=False) == {"z": [-0.25, None, 0.25]}
    _, dlogits = fastact.sigmoid_cross_entropy(pl.Series([0.0, 9, 0]), targets)
    assert dlogits.to_list() == [-0.25, None, 0.25]


def test_other_names_go_by_position_unless_one_is_out_of_place():
    x = pl.DataFrame({"a": [1.0], "b": [2.0]})
    assert fastact.reglu(x, pl.DataFrame({"u": [3.0], "b": [4.0]})).to_dicts() == [{"a": 3, "b": 8}]
    assert fastact.reglu(x, x.select("b")).to_dicts() == [{"a": 2, "b": 4}]
    with pytest.raises(ValueError, match="reglu: up has the column 'b' in another place"):
        fastact.reglu(x, pl.DataFrame({"b": [3.0], "c": [4.0]}))


def test_out_is_an_array_and_gets_nan_for_a_null(holes):
    out = np.full((3, 3), 7.0)
    assert fastact.relu(holes, out=out) is out
    np.testing.assert_array_equal(out, holes.to_numpy())
    with pytest.raises(TypeError, match="relu: out cannot be a polars object"):
        fastact.relu(holes, out=holes)


@pytest.mark.parametrize("kind", ["String", "Date"])
def test_a_column_that_holds_no_numbers(kind):
    frame = pl.DataFrame({"z": [0.0], "id": pl.Series([1]).cast(getattr(pl, kind))})
    with pytest.raises(TypeError, match=f"relu: x must hold .* its column 'id' is {kind}"):
        fastact.relu(frame)


@pytest.mark.parametrize("names", [[], ["a"], ["^a.*$", "*"]])
@pytest.mark.parametrize("values", [[], [None, 1.0]])
def test_empty_frames_and_names_that_look_like_patterns(names, values):
    frame = pl.DataFrame([pl.Series(name, values, pl.Float64) for name in names])
    result = fastact.relu(frame)
    assert (result.columns, result.rows()) == (names, frame.rows())
