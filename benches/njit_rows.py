"""From what row length a call inside `@njit` beats the same loop written with `math.exp`.

Each cell is the loop's time over fastact's. The loop runs with and without `fastmath`, and the
faster counts. The rows are independent and in cache, and nothing is allocated.
"""

import math
import time
from collections.abc import Callable
from typing import Any

import numba
import numpy as np

import fastact

LENGTHS = (2, 4, 8, 16, 32, 64, 256)
ELEMENTS = 8192
TURNS = 200


def logsumexp_by_hand(x: Any, y: Any, totals: Any) -> None:
    for i in range(len(x)):
        top, total = x[i, 0], x.dtype.type(0)
        for j in range(1, x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            total += math.exp(x[i, j] - top)
        totals[i] = top + math.log(total)


def softmax_by_hand(x: Any, y: Any, totals: Any) -> None:
    for i in range(len(x)):
        top, total = x[i, 0], x.dtype.type(0)
        for j in range(1, x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            y[i, j] = weight = math.exp(x[i, j] - top)
            total += weight
        share = x.dtype.type(1) / total
        for j in range(x.shape[1]):
            y[i, j] *= share


def logsumexp_of_each_row(x: Any, y: Any, totals: Any) -> None:
    for i in range(len(x)):
        totals[i] = fastact.logsumexp(x[i])


def softmax_of_each_row(x: Any, y: Any, totals: Any) -> None:
    for i in range(len(x)):
        fastact.softmax(x[i], out=y[i])


def logsumexp_of_the_matrix(x: Any, y: Any, totals: Any) -> None:
    fastact.logsumexp(x, out=totals)


def softmax_of_the_matrix(x: Any, y: Any, totals: Any) -> None:
    fastact.softmax(x, out=y)


def speed_up(ours: Callable[..., None], rivals: list[Any], dtype: type, length: int) -> float:
    x = np.random.default_rng(0).normal(0, 3, (ELEMENTS // length, length)).astype(dtype)
    arrays = x, np.empty_like(x), np.empty(len(x), dtype)
    best = dict.fromkeys([ours, *rivals], math.inf)
    for _ in range(TURNS):
        for function in best:
            start = time.perf_counter()
            function(*arrays)
            best[function] = min(best[function], time.perf_counter() - start)
    return min(best[rival] for rival in rivals) / best[ours]


def main() -> None:
    print("| Call | Type |", " | ".join(map(str, LENGTHS)), "|")
    for by_hand, *calls in [
        (logsumexp_by_hand, logsumexp_of_each_row, logsumexp_of_the_matrix),
        (softmax_by_hand, softmax_of_each_row, softmax_of_the_matrix),
    ]:
        rivals = [numba.njit(fastmath=f, error_model="numpy")(by_hand) for f in (False, True)]
        for call in map(numba.njit, calls):
            for dtype in (np.float32, np.float64):
                cells = (f"{speed_up(call, rivals, dtype, length):.1f}" for length in LENGTHS)
                print(f"| {call.__name__} | {dtype.__name__} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
