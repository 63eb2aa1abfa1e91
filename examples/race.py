"""Time one job done with fastact and without it, and check that the answers agree."""

from collections.abc import Callable
from time import perf_counter
from timeit import timeit

import numpy as np
from numpy.typing import NDArray

Job = Callable[[], NDArray]


def heading(rival: str) -> str:
    return f"{'':32}{'fastact':>12}{rival:>12}{'speed-up':>10}"


HEADING = heading("NumPy")


def race(title: str, with_fastact: Job, without: Job, tolerance: float = 1e-5) -> NDArray:
    """Print a row under HEADING, with each side's best time. Return fastact's answer."""
    answer = with_fastact().copy()  # the two may write to the same buffer
    np.testing.assert_allclose(answer, without(), rtol=tolerance, atol=tolerance, err_msg=title)

    # They take turns, so that a busy spell of the machine slows both.
    turns: list[tuple[float, float]] = []
    start = perf_counter()
    while len(turns) < 3 or perf_counter() < start + 0.1:
        turns.append((timeit(with_fastact, number=1), timeit(without, number=1)))
    ours, theirs = np.min(turns, axis=0)
    print(f"{title:32}{duration(ours):>12}{duration(theirs):>12}{theirs / ours:9.1f}x")
    return answer


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"
