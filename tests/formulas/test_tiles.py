"""Operands that pass through the scheduler's buffers arrive whole, and nothing else is touched."""

import ctypes
import mmap
import sys
from itertools import permutations, product

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastact

pytestmark = pytest.mark.variant

# Each spans several tiles, the last of them cut short. Their sides meet each kind of transpose.
SHAPES = [
    (150, 131),
    (9001, 2),
    (7001, 3),
    (5003, 4),
    (4001, 5),
    (3001, 6),
    (3001, 7),
    (700, 35),
    (3, 9001),
    (41, 9, 70),
    (300, 16, 5),
    (37, 8, 33, 2),
    (2, 70, 67, 3),
]


def numbers(shape, dtype, rng):
    """Whole ones, whose sums and products every type holds."""
    return rng.integers(-7, 8, shape).astype(dtype)


def in_order(array, order):
    return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_operands_in_different_orders(shape, dtype, rng):
    grad, gate, up = (numbers(shape, dtype, rng) for _ in range(3))
    expected = [(a.astype(float) * b * (gate > 0)) for a, b in ((grad, up), (grad, gate))]
    orders = list(permutations(range(len(shape))))
    for _ in range(8):
        arrays = grad, gate, up, np.full(shape, 99, dtype), np.full(shape, 99, dtype)
        *inputs, dgate, dup = (in_order(a, orders[rng.integers(len(orders))]) for a in arrays)
        fastact.reglu_backward(*inputs, out=(dgate, dup))
        assert_array_equal([dgate.astype(float), dup.astype(float)], expected)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_bias_along_any_axes(shape, dtype, rng):
    x = numbers(shape, dtype, rng)
    for kept in product([False, True], repeat=len(shape)):
        bias = numbers(np.where(kept, shape, 1), dtype, rng)
        for own in bias, bias.astype(np.int8):
            assert_array_equal(fastact.identity(x, bias=own).astype(float), x.astype(float) + own)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_the_gaps_of_an_output_are_left_alone(shape, dtype, rng):
    x = numbers(shape, dtype, rng)
    for columns in slice(1, shape[-1] + 1), slice(0, -1, 2), slice(shape[-1], 0, -1):
        whole, expected = (np.full((*shape[:-1], 2 * shape[-1] + 1), 99, dtype) for _ in range(2))
        expected[..., columns] = x
        fastact.identity(x, out=whole[..., columns])
        assert_array_equal(whole.astype(float), expected.astype(float))


def test_a_job_from_memory(rng):
    x, bias = numbers((1031, 4099), np.float32, rng), numbers((1031, 1), np.float16, rng)
    assert np.array_equal(fastact.identity(x[:, ::-1], bias=bias), x[:, ::-1] + bias)
    turned = x[::-1].T
    assert np.array_equal(fastact.identity(turned, out=np.empty(turned.shape, np.float32)), turned)


@pytest.mark.skipif(sys.platform == "win32", reason="calls mprotect")
@pytest.mark.parametrize("source", [np.int8, np.float16, np.float32, np.float64])
def test_no_copy_reads_beyond_an_array(source, rng):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for guard in 0, 2 * page:
        address = ctypes.c_void_p(memory.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    values = memory[page : 2 * page].view(source)
    values[...] = numbers(values.shape, source, rng)
    for length in range(1, 200):
        for part in values[: 2 * length - 1], values[1 - 2 * length :]:
            views = [part[::2], part[::-1], part[::-2]]
            for width in 2, 3, 4, 7, 9:
                views += [part[len(part) % width :].reshape(-1, width).T]
            for rows in 2, 3:
                views += [part[len(part) % rows :].reshape(rows, -1)[:, ::-1]]
            for view in views:
                assert_array_equal(fastact.identity(view, out=np.empty(view.shape)), view)
