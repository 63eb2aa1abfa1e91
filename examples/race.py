"""Time one job done with fastact and with NumPy, and check that the answers agree."""

from collections.abc import Callable
from time import perf_counter
from timeit import timeit

import numpy as np
from numpy.typing import NDArray

Job = Callable[[], NDArray]

HEADING = f"{'':32}{'fastact':>12}{'NumPy':>12}{'speed-up':>10}"


def race(title: str, with_fastact: Job, with_numpy: Job, tolerance: float = 1e-5) -> NDArray:
    """Print a row under HEADING, with each side's best time. Return fastact's answer."""
    answer = with_fastact().copy()  # the two may write to the same buffer
    np.testing.assert_allclose(answer, with_numpy(), rtol=tolerance, atol=tolerance, err_msg=title)

    # They take turns, so that a busy spell of the machine slows both.
    turns: list[tuple[float, float]] = []
    start = perf_counter()
    while len(turns) < 3 or perf_counter() < start + 0.1:
        turns.append((timeit(with_fastact, number=1), timeit(with_numpy, number=1)))
    ours, theirs = np.min(turns, axis=0)
    print(f"{title:32}{duration(ours):>12}{duration(theirs):>12}{theirs / ours:9.1f}x")
    return answer


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.1f} us" if seconds < 1e-3 else f"{seconds * 1e3:.1f} ms"
