"""The ways to a softmax, log_softmax or logsumexp by segment, for benches/segments.py.

Whichever form fastact is given, a peer gets the one that suits it, and buffers for all that it can
write into.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from timing import Call


class Problem(NamedTuple):
    function: str
    x: np.ndarray
    ids: np.ndarray
    offsets: np.ndarray | None  # if the ids are sorted
    count: int

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an array with a value for each segment."""
        return self.count, *self.x.shape[1:]


def with_numpy(problem: Problem) -> Iterator[Call]:
    function, x, ids, offsets, _ = problem
    z, w, spread = np.empty((3, *x.shape), x.dtype)
    top, total = np.empty((2, *problem.shape), x.dtype)
    lengths = None if offsets is None else np.diff(offsets)

    def reduce(ufunc: np.ufunc, terms: np.ndarray, out: np.ndarray, start: float) -> None:
        if offsets is None:
            out[...] = start
            ufunc.at(out, ids, terms)
        else:
            ufunc.reduceat(terms, offsets[:-1], out=out)

    def run(repeats: bool) -> np.ndarray:
        def by_entry(values: np.ndarray) -> np.ndarray:
            return values.repeat(lengths, 0) if repeats else values.take(ids, 0, spread, "clip")

        reduce(np.maximum, x, top, -np.inf)
        reduce(np.add, np.exp(np.subtract(x, by_entry(top), out=z), out=w), total, 0)
        if function == "softmax":
            return np.divide(w, by_entry(total), out=w)
        np.log(total, out=total)
        if function == "logsumexp":
            return np.add(top, total, out=total)
        return np.subtract(z, by_entry(total), out=z)

    yield Call(lambda: run(False))
    if offsets is not None:
        yield Call(lambda: run(True))


def with_torch(problem: Problem) -> Iterator[Call]:
    import torch

    x, ids = torch.from_numpy(problem.x), torch.from_numpy(problem.ids)
    index = ids.view(-1, *[1] * (x.ndim - 1)).expand_as(x)
    z, w, spread = torch.empty((3, *x.shape), dtype=x.dtype)
    top, total = torch.empty((2, *problem.shape), dtype=x.dtype)

    def run() -> torch.Tensor:
        top.fill_(-np.inf).scatter_reduce_(0, index, x, "amax")
        torch.sub(x, torch.index_select(top, 0, ids, out=spread), out=z)
        total.zero_().scatter_add_(0, index, torch.exp(z, out=w))
        if problem.function == "softmax":
            return w.div_(torch.index_select(total, 0, ids, out=spread))
        if problem.function == "logsumexp":
            return total.log_().add_(top)
        return z.sub_(torch.index_select(total.log_(), 0, ids, out=spread))

    yield Call(run)


def with_jax(problem: Problem) -> Iterator[Call]:
    from contestants.jax_jit import jax, jnp

    promises = {"indices_are_sorted": problem.offsets is not None, "mode": "promise_in_bounds"}

    @jax.jit
    def run(x: jax.Array, ids: jax.Array) -> jax.Array:
        top = jax.ops.segment_max(x, ids, problem.count, **promises)
        w = jnp.exp(z := x - top.at[ids].get(**promises))
        total = jax.ops.segment_sum(w, ids, problem.count, **promises)
        if problem.function == "softmax":
            return w / total.at[ids].get(**promises)
        if problem.function == "logsumexp":
            return top + jnp.log(total)
        return z - jnp.log(total).at[ids].get(**promises)

    x, ids = jnp.asarray(problem.x), jnp.asarray(problem.ids, jnp.int32)
    yield Call(lambda: run(x, ids).block_until_ready())


def with_numba(problem: Problem) -> Iterator[Call]:
    from contestants import loops_by_hand

    function, x, ids, offsets, _ = problem
    if x.ndim > 1:
        return
    top, total = np.empty((2, problem.count), x.dtype)
    y = total if function == "logsumexp" else np.empty_like(x)
    which = loops_by_hand.FUNCTIONS.index(function)
    yield Call(lambda: loops_by_hand.by_ids(which, x, ids, top, total, y))
    if offsets is not None:
        yield Call(lambda: loops_by_hand.by_offsets(which, x, offsets, y))


PEERS = {"numpy": with_numpy, "torch": with_torch, "jax": with_jax, "numba": with_numba}
