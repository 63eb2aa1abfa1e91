"""Windows."""

import ctypes
import os
from collections.abc import Callable

LIBRARY = "bin/libfastact.dll"
INSTALLED_FILES = {name: name for name in (LIBRARY, "lib/fastact.lib")}
INSTALLED_LINKS: dict[str, str] = {}
RUN_PATH_FLAGS: list[str] = []  # a program finds the DLL beside itself, or on PATH
C_RUNTIME = "ucrtbase"

_THIS_PROCESS = ctypes.c_void_p(-1)


def count_cpus() -> int:
    """As system_cpus in cext/runtime/systems/windows.c, which needs a compiler."""
    own, every = ctypes.c_size_t(), ctypes.c_size_t()
    ctypes.CDLL("kernel32").GetProcessAffinityMask(_THIS_PROCESS, *map(ctypes.byref, (own, every)))
    return own.value.bit_count() or os.cpu_count() or 1


def settle_worker() -> None:
    """A new thread has the process's affinity here, not its creator's."""


def register_at_fork(**hooks: Callable[[], object]) -> None:
    """There is no fork."""
