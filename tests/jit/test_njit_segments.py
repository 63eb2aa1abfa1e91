"""The functions on segments inside `@njit` code. The thorough tests of test_njit.py try each."""

import numpy as np
import pytest

import fastact

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.usefixtures("njit_extension")


@pytest.mark.thorough
@pytest.mark.parametrize("others", [(), (3,)])
def test_ids_in_any_order_and_of_any_size(others, rng):
    function = numba.njit(lambda x, ids, out: fastact.segment_softmax(x, ids, axis=-1, out=out))
    x, ids = np.float32(rng.normal(0, 3, (*others, 190))), rng.geometric(0.3, 190) - 1
    for each in ids, np.sort(ids), ids << 56:
        expected = fastact.segment_softmax(x, each, axis=-1)
        np.testing.assert_allclose(function(own := x.copy(), each, own), expected, 1e-6)
    hashes = ~np.uint64(ids)
    np.testing.assert_allclose(function(x, hashes, x.copy()), expected, 1e-6)
    out = np.full_like(x, 7)
    for each, message in (ids - 1, "must not be negative"), (ids[1:], "length of the axis"):
        with pytest.raises(ValueError, match=message):
            function(x, each, out)
    assert (out == 7).all()


@pytest.mark.thorough
def test_unsigned_ids_and_counts():
    function = numba.njit(lambda x, ids, n: fastact.segment_logsumexp(x, ids, num_segments=n))
    x, ids = np.log(np.float32([1, 2, 3])), np.uint64([2, 0, 2])
    np.testing.assert_allclose(np.exp(function(x, ids, np.uint64(4))), [2, 0, 4, 0], 1e-6)
    with pytest.raises(ValueError, match="must be less than num_segments"):
        function(x, ~ids, np.uint64(4))
    with pytest.raises(ValueError, match="Number the segments first"):
        function(x, ids << np.uint64(60), np.uint64(2**63 - 1))


def test_offsets_and_their_checks():
    function = numba.njit(lambda x, offsets: fastact.segment_logsumexp(x, offsets=offsets))
    x = np.log(np.float32([1, 3, 2, 2, 4]))
    np.testing.assert_allclose(np.exp(function(x, np.int32([0, 2, 2, 5]))), [4, 0, 8], 1e-6)
    for offsets in [], [1, 5], [0, 4], [0, 6, 5]:
        with pytest.raises(ValueError, match="offsets must start at 0, never fall"):
            function(x, np.int32(offsets))
    with pytest.raises(numba.TypingError, match="offsets must be a 1-D array of integers"):
        function(x, x)
