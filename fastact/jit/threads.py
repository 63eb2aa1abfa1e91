"""Sharing a job among threads.

Numba's own layers will not do: OpenMP's kills a forked child, and workqueue aborts when two
threads call at once. Here the caller claims chunks too, and waits for no helper that has none.
"""

import ctypes
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Lock, local

from fastact.dispatch import MAX_THREADS
from fastact.jit.machine import default_thread_count
from fastact.systems import system

ELEMENTS_PER_THREAD = 1 << 18  # with fewer, waking a Python thread costs more than it saves
CHUNKS_PER_THREAD = 4


class Cap(local):
    """A further limit, which each calling thread has for itself."""

    most = MAX_THREADS


limit = default_thread_count()
cap = Cap()
_libc = ctypes.PyDLL(system.C_RUNTIME)
_pool: ThreadPoolExecutor


def _new_pool() -> None:
    global _pool
    _pool = ThreadPoolExecutor(MAX_THREADS, "fastact", system.settle_worker)  # started as needed


_new_pool()
system.register_at_fork(after_in_child=_new_pool)


def share(task: Callable[[int, int], None], items: int, elements: int) -> None:
    """Call `task(begin, end)` on ranges that cover `range(items)` exactly once.

    However this ends, Ctrl-C included, no helper is at work afterwards.
    """
    threads = min(limit, cap.most, items, elements // ELEMENTS_PER_THREAD)
    if threads <= 1:
        task(0, items)
        return
    size = -(-items // (threads * CHUNKS_PER_THREAD))
    unclaimed = deque((begin, min(begin + size, items)) for begin in range(0, items, size))
    at_work = [Lock() for _ in range(threads - 1)]
    float_mode = ctypes.create_string_buffer(64)  # a fenv_t, which says whether to flush to zero
    _libc.fegetenv(float_mode)

    def work() -> None:
        with suppress(IndexError):  # nothing is left to claim
            while True:
                task(*unclaimed.popleft())

    def help_out(lock: Lock) -> None:
        _libc.fesetenv(float_mode)
        with lock:
            work()

    def wait() -> None:
        for lock in at_work:
            with lock:
                pass

    try:
        with suppress(RuntimeError):  # no thread can be started, or Python is exiting
            for lock in at_work:
                _pool.submit(help_out, lock)
        work()
        wait()
    except BaseException:
        unclaimed.clear()
        wait()
        raise
