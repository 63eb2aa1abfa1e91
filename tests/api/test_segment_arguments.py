"""How the functions on segments take their arguments, and what they refuse."""

import tracemalloc

import numpy as np
import pytest

import fastact

X = np.log([1.0, 3, 2, 2, 4])
IDS, OFFSETS = np.array([0, 0, 2, 2, 2]), np.array([0, 2, 2, 5])
SHARES, TOTALS = [0.25, 0.75, 0.25, 0.25, 0.5], [np.log(4), -np.inf, np.log(8)]


@pytest.mark.parametrize("convert", [np.asarray, np.int32, np.uint64, np.int8, np.ndarray.tolist])
def test_ids_and_offsets_of_any_integer_type(convert):
    for segments in {"segment_ids": convert(IDS)}, {"offsets": convert(OFFSETS)}:
        np.testing.assert_allclose(fastact.segment_softmax(X, **segments), SHARES)
        np.testing.assert_allclose(fastact.segment_logsumexp(X, **segments), TOTALS)


@pytest.mark.parametrize("kind", ["i1", "u2", ">i4", "u4", "i8", "u8"])
def test_ids_may_be_a_column_of_edges(kind):
    order = [4, 0, 2, 1, 3]
    targets = np.c_[IDS, IDS][order].astype(kind)[:, 1]
    np.testing.assert_allclose(fastact.segment_logsumexp(X[order], targets), TOTALS)
    top_of_range = np.iinfo(kind).max - targets
    np.testing.assert_allclose(
        fastact.segment_softmax(X[order], top_of_range), np.take(SHARES, order)
    )


def test_more_empty_segments_than_entries():
    x, offsets = np.c_[X, X], np.repeat(OFFSETS, 9)
    np.testing.assert_allclose(fastact.segment_softmax(x, offsets=offsets).T, [SHARES] * 2)
    np.testing.assert_allclose(fastact.segment_softmax(x.T, IDS * 9, axis=1), [SHARES] * 2)


def test_num_segments_adds_absent_ones():
    for order in [0, 1, 2, 3, 4], [4, 0, 2, 1, 3]:
        totals = fastact.segment_logsumexp(X[order], IDS[order], num_segments=np.int8(4))
        np.testing.assert_allclose(totals, [*TOTALS, -np.inf])


def test_no_entries():
    assert fastact.segment_softmax([], []).shape == fastact.segment_logsumexp([], []).shape == (0,)
    assert fastact.segment_logsumexp([], [], num_segments=2).tolist() == [-np.inf] * 2
    assert fastact.segment_logsumexp(np.ones((0, 1)), offsets=[0, 0]).tolist() == [[-np.inf]]
    assert fastact.segment_logsumexp(np.ones((5, 0)), IDS).shape == (3, 0)


@pytest.mark.parametrize("kind", [np.int64, np.uint64])
@pytest.mark.parametrize("arrange", [np.sort, np.asarray])
def test_to_a_softmax_ids_are_only_labels(kind, arrange, rng):
    x, ids = rng.normal(size=3000), arrange(rng.integers(700, size=3000))
    large = np.sort(rng.integers(np.iinfo(kind).max, size=700, dtype=kind))[ids]
    tracemalloc.start()
    y, (_, peak) = fastact.segment_softmax(x, large), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert np.array_equal(y, fastact.segment_softmax(x, ids))
    assert peak < 10 * x.nbytes


def test_a_result_follows_the_memory_order_of_x():
    x = np.asfortranarray(np.c_[X, -X])
    for segments in {"offsets": OFFSETS}, {"segment_ids": IDS[::-1].copy()}:
        y = fastact.segment_softmax_backward(x * x, x, **segments)
        assert y.flags.f_contiguous
        np.testing.assert_allclose(y, fastact.segment_softmax_backward(x * x, x.copy(), **segments))


def test_types_promote_and_a_gradient_broadcasts():
    assert fastact.segment_softmax([1, 1], [0, 0]).tolist() == [0.5, 0.5]
    dx = fastact.segment_logsumexp_backward(2, np.float32(X), IDS)
    np.testing.assert_allclose(dx, np.float32(SHARES) * 2, 1e-6, strict=True)
    assert fastact.segment_softmax_backward(X, np.float16(X), IDS).dtype == np.float64
    out = fastact.segment_softmax(np.float16([0, 0, 0]), [1, 1, 1], out=np.empty(3, ">f4"))
    assert out.tolist() == [np.float32(1 / 3)] * 3


@pytest.mark.parametrize("ids", [[0, 0, 2, 2, 4], [4, 0, 2, 0, 2]])
def test_out_may_overlap_any_input(ids, backend):
    ids = np.array(ids)
    for function in fastact.segment_softmax, fastact.segment_logsumexp:
        for shift in 0, 1:
            memory = np.r_[X, 0]
            x, out = memory[:5], memory[shift:][:5]
            assert np.array_equal(function(x, ids, out=out if shift else x), function(X, ids))
    grad = X.copy()
    expected = fastact.segment_logsumexp_backward(X, X, ids)
    assert np.array_equal(fastact.segment_logsumexp_backward(grad, X, ids, out=grad), expected)
    offsets = np.array([0, 1, 1, 3, 5])
    expected = fastact.segment_softmax(X, offsets=offsets)
    assert np.array_equal(
        fastact.segment_softmax(X, offsets=offsets, out=offsets.view("f8")), expected
    )


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, TypeError, "either segment_ids or offsets"),
        ({"segment_ids": IDS, "offsets": OFFSETS}, TypeError, "either segment_ids or offsets"),
        ({"segment_ids": IDS, "axis": 1}, np.exceptions.AxisError, "out of bounds"),
        ({"segment_ids": IDS, "axis": None}, TypeError, "axis must be an integer"),
        ({"segment_ids": IDS[1:]}, ValueError, r"must have the shape \(5,\)"),
        ({"segment_ids": IDS[:1]}, ValueError, r"must have the shape \(5,\)"),
        ({"segment_ids": IDS[None]}, ValueError, r"must have the shape \(5,\)"),
        ({"segment_ids": IDS - 1}, ValueError, "must not be negative, but one is -1"),
        ({"segment_ids": np.array([0, 1, -(2**63), 1, 2])}, ValueError, "must not be negative"),
        ({"segment_ids": np.int32([2, 1, -7, 1, 0])}, ValueError, "must not be negative"),
        ({"segment_ids": IDS * 1.0}, TypeError, "must hold integers, not float64"),
        ({"segment_ids": IDS > 0}, TypeError, "must hold integers, not bool"),
        ({"segment_ids": list("aabbb")}, TypeError, "pass a pandas series"),
        ({"offsets": OFFSETS[1:]}, ValueError, "start at 0, not at 2. For lengths"),
        ({"offsets": OFFSETS[:-1]}, ValueError, "end at 5, the length of the axis, not at 2"),
        ({"offsets": np.array([0, 6, 5])}, ValueError, r"offsets\[2\] is 5, after 6"),
        ({"offsets": np.uint64([0, 2**63, 5])}, ValueError, "never fall"),
        ({"offsets": np.array([0, 2**63 - 1, -2, 5])}, ValueError, "never fall"),
        ({"offsets": OFFSETS[:0]}, ValueError, "one number more than there are segments"),
        ({"offsets": OFFSETS[None]}, ValueError, "must be 1-D"),
        ({"offsets": OFFSETS * 1.0}, TypeError, "must hold integers"),
    ],
)
def test_bad_segments_are_refused_before_anything_is_written(arguments, error, message):
    for function, length in (fastact.segment_softmax, 5), (fastact.segment_logsumexp, 3):
        out = np.full(length, 7.0)
        with pytest.raises(error, match=f"{function.__name__}: .*{message}"):
            function(X, out=out, **arguments)
        assert (out == 7).all()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"segment_ids": IDS, "num_segments": 2}, ValueError, "holds 2, but num_segments is 2"),
        ({"segment_ids": IDS[::-1].copy(), "num_segments": 2}, ValueError, "holds 2, but"),
        ({"segment_ids": IDS, "num_segments": -1}, ValueError, "must not be negative"),
        ({"segment_ids": IDS, "num_segments": 3.0}, TypeError, "must be an integer"),
        ({"offsets": OFFSETS, "num_segments": 4}, ValueError, "is 4, but offsets has 3"),
        ({"segment_ids": IDS << 60}, MemoryError, "Number the segments first"),
        ({"segment_ids": IDS, "num_segments": 2**62}, MemoryError, "num_segments asks for"),
        ({"segment_ids": IDS, "out": np.empty(5)}, ValueError, r"must have shape \(3,\)"),
    ],
)
def test_a_bad_number_of_segments_is_refused(arguments, error, message):
    with pytest.raises(error, match=message):
        fastact.segment_logsumexp(X, **arguments)


def test_a_gradient_for_other_segments_is_refused():
    with pytest.raises(ValueError, match="If the last ids are absent, pass num_segments"):
        fastact.segment_logsumexp_backward(np.ones(4), X, IDS)
