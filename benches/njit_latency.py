"""Loops in `@njit` whose every step waits for the last, against the same steps with `math.exp`.

Each cell is the hand-written loop's time over fastact's. It runs with and without `fastmath`, and
the faster counts.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np

import fastact
from timing import Call, race

STEPS = 4096

Step = Callable[[Any, Any], None]  # it updates the state h from the inputs x


def sigmoid(h: Any, x: Any) -> None:
    h[0] = fastact.sigmoid(h[0] + x[0])


def sigmoid_by_hand(h: Any, x: Any) -> None:
    one = h.dtype.type(1)
    h[0] = one / (one + math.exp(-(h[0] + x[0])))


def tanh(h: Any, x: Any) -> None:
    h[0] = fastact.tanh(h[0] + x[0])


def tanh_by_hand(h: Any, x: Any) -> None:
    h[0] = math.tanh(h[0] + x[0])


def logaddexp(h: Any, x: Any) -> None:
    h[0] = fastact.logaddexp(h[0], x[0])


def logaddexp_by_hand(h: Any, x: Any) -> None:
    h[0] = max(h[0], x[0]) + math.log1p(math.exp(-abs(h[0] - x[0])))


def logsumexp(h: Any, x: Any) -> None:
    last = h[0]
    for j in range(len(h)):
        h[j] = x[j] - last
    h[0] = fastact.logsumexp(h)


def logsumexp_by_hand(h: Any, x: Any) -> None:
    last, top, total = h[0], h.dtype.type(-math.inf), h.dtype.type(0)
    for j in range(len(h)):
        h[j] = x[j] - last
        top = max(top, h[j])
    for j in range(len(h)):
        total += math.exp(h[j] - top)
    h[0] = top + math.log(total)


def softmax(h: Any, x: Any) -> None:
    for j in range(len(h)):
        h[j] += x[j]
    fastact.softmax(h, out=h)


def softmax_by_hand(h: Any, x: Any) -> None:
    top, total = h.dtype.type(-math.inf), h.dtype.type(0)
    for j in range(len(h)):
        h[j] += x[j]
        top = max(top, h[j])
    for j in range(len(h)):
        h[j] = math.exp(h[j] - top)
        total += h[j]
    share = h.dtype.type(1) / total
    for j in range(len(h)):
        h[j] *= share


def recurrence(step: Step, fastmath: bool) -> Callable[[Any], Any]:
    inlined = numba.njit(inline="always")(step)

    @numba.njit(fastmath=fastmath, error_model="numpy")
    def run(x: Any) -> Any:
        h = np.zeros_like(x[0])
        for t in range(len(x)):
            inlined(h, x[t])
        return h

    return run


def speed_up(ours: Step, by_hand: Step, dtype: type, length: int) -> float:
    x = np.random.default_rng(0).normal(size=(STEPS, length)).astype(dtype)
    loops = recurrence(ours, False), recurrence(by_hand, False), recurrence(by_hand, True)
    subject, *rivals = calls = [Call(partial(loop, x)) for loop in loops]
    for rival in rivals:
        np.testing.assert_allclose(rival.run(), subject.run(), rtol=1e-3)
    samples = race(calls, rivals, seconds=0.05, threaded=False)
    return min(min(samples[rival]) for rival in rivals) / min(samples[subject])


def main() -> None:
    print("| Step | Entries | float32 | float64 |")
    for ours, by_hand, lengths in [
        (sigmoid, sigmoid_by_hand, [1]),
        (tanh, tanh_by_hand, [1]),
        (logaddexp, logaddexp_by_hand, [1]),
        (logsumexp, logsumexp_by_hand, [2, 3, 4]),
        (softmax, softmax_by_hand, [2, 3, 4]),
    ]:
        for length in lengths:
            cells = (f"{speed_up(ours, by_hand, t, length):.2f}" for t in (np.float32, np.float64))
            print(f"| {ours.__name__} | {length} |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
