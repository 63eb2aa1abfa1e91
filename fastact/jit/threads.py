"""Sharing a job among threads.

Numba's own layers will not do: OpenMP's kills a forked child, and workqueue aborts when two
threads call at once. Here the caller claims chunks too, and waits for no helper that has none.
"""

import ctypes
import os
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import SimpleQueue

from fastact.backends import MAX_THREADS
from fastact.jit.machine import default_thread_count

ELEMENTS_PER_THREAD = 1 << 18  # with fewer, waking a Python thread costs more than it saves
CHUNKS_PER_THREAD = 4

limit = default_thread_count()
_libc = ctypes.PyDLL(None)
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, "fastact")  # it starts threads only as needed


_new_pool()
os.register_at_fork(after_in_child=_new_pool)


def share(task: Callable[[int, int], None], items: int, elements: int) -> None:
    """Call `task(begin, end)` on ranges that cover `range(items)` exactly once."""
    threads = min(limit, items, elements // ELEMENTS_PER_THREAD)
    if threads <= 1:
        task(0, items)
        return
    size = -(-items // (threads * CHUNKS_PER_THREAD))
    starts = range(0, items, size)
    unclaimed = deque((task, begin, min(begin + size, items)) for begin in starts)
    finished: SimpleQueue[None] = SimpleQueue()
    float_mode = ctypes.create_string_buffer(64)  # a fenv_t: rounding, and flushing to zero
    _libc.fegetenv(float_mode)

    def work() -> None:
        _libc.fesetenv(float_mode)
        with suppress(IndexError):  # nothing is left to claim
            while True:
                run, begin, end = unclaimed.popleft()
                run(begin, end)
                del run  # it holds the arrays, which must not outlive the call
                finished.put(None)

    with suppress(RuntimeError):  # no thread can be started, or Python is exiting
        for _ in range(threads - 1):
            _pool.submit(work)
    work()
    for _ in starts:
        finished.get()
