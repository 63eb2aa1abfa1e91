"""Hypothesis strategies for the ways in which the same numbers can lie in memory."""

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

dtypes = st.sampled_from([np.float32, np.float64, np.float16, ml_dtypes.bfloat16]).map(np.dtype)
generators = st.integers(0, 2**16).map(np.random.default_rng)


def shapes(min_dims=0):
    """Sides fall on both sides of each vector width."""
    sides = st.sampled_from([1, 2, 3, 5, 8, 15, 16, 17, 33, 70, 0])
    shape = st.lists(sides, min_size=min_dims, max_size=4).map(tuple)
    return shape.filter(lambda shape: np.prod(shape) < 20_000)


@st.composite
def broadcastable(draw, shape):
    tail = shape[draw(st.integers(0, len(shape))) :]
    return tuple(draw(st.sampled_from([side, 1])) for side in tail)


@st.composite
def laid_out(draw, array):
    """A copy of `array` with any axis order, steps, padding and alignment."""
    order = draw(st.permutations(range(array.ndim)))
    steps = [draw(st.sampled_from([1, 1, -1, 2, -3])) for _ in order]
    room = [
        array.shape[a] * abs(s) + draw(st.integers(0, 1)) for a, s in zip(order, steps, strict=True)
    ]
    offset = draw(st.sampled_from([0, array.itemsize, 24, 1]))
    memory = np.zeros(offset + int(np.prod(room)) * array.itemsize, np.uint8)
    whole = np.ndarray(room, array.dtype, memory, offset)
    stepped = whole[(*(slice(None, None, step) for step in steps), ...)]
    view = stepped.transpose(np.argsort(order))[(*map(slice, array.shape), ...)]
    view[...] = array
    return view
