"""Importing Numba and compiling with it, whatever thread asks and whatever the others do."""

import threading
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any, TypeVar

from fastact.systems import system

T = TypeVar("T")

STACK_BYTES = 8 << 20

# A forked child would wait for ever on a lock that another thread held. So a fork first takes
# these, in order. The first is for `safely`, and Numba's own join it once they exist.
FORK_LOCKS: list[Any] = [threading.RLock()]
_taken_for_fork: list[Any] = []


def load(module: str) -> ModuleType:
    """Import a module that needs Numba."""
    # The package first: that waits for another thread's import of it, and a submodule would not.
    safely(partial(import_module, "numba"))
    return safely(partial(import_module, module))


def safely(work: Callable[[], T]) -> T:
    """Do it between forks, and with the megabytes of stack that only the main thread surely has."""
    if any(lock._is_owned() for lock in FORK_LOCKS):
        return work()

    def locked() -> T:
        with FORK_LOCKS[0]:
            return work()

    if threading.current_thread() is threading.main_thread():
        return locked()
    with ThreadPoolExecutor(1) as helper:
        with FORK_LOCKS[0]:
            usual = threading.stack_size(STACK_BYTES)
            try:
                outcome = helper.submit(locked).result
            except RuntimeError:  # no thread can be started, or Python is exiting
                outcome = locked  # type: ignore[assignment]
            finally:
                threading.stack_size(usual)
        return outcome()


def _take_locks() -> None:
    for lock in FORK_LOCKS:
        lock.acquire()
        _taken_for_fork.append(lock)


def _release_locks() -> None:
    for _ in range(len(_taken_for_fork)):
        _taken_for_fork.pop().release()


if find_spec("numba"):
    # This and `logging` take locks for a fork too, which Numba's import needs. Hooks that are
    # registered later run earlier, so they must be loaded by now.
    from concurrent.futures import ThreadPoolExecutor

    system.register_at_fork(
        before=_take_locks, after_in_parent=_release_locks, after_in_child=_release_locks
    )
