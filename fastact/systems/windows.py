"""Windows."""

import ctypes
from collections.abc import Callable

LIBRARY = "bin/libfastact.dll"
INSTALLED_FILES = {name: name for name in (LIBRARY, "lib/fastact.lib")}
INSTALLED_LINKS: dict[str, str] = {}
RUN_PATH_FLAGS: list[str] = []  # a program finds the DLL beside itself, or on PATH
C_RUNTIME = "ucrtbase"

_THIS_PROCESS = ctypes.c_void_p(-1)
_MAX_GROUPS = 64


class _MemoryStatus(ctypes.Structure):
    """Windows calls it MEMORYSTATUSEX."""

    _fields_ = (
        ("size", ctypes.c_uint32),
        ("load", ctypes.c_uint32),
        ("total", ctypes.c_uint64),
        ("available", ctypes.c_uint64),
        ("paged_and_virtual", ctypes.c_uint64 * 5),
    )


def count_cpus() -> int:
    """As system_cpus in cext/runtime/systems/windows.c, which needs a compiler."""
    kernel32 = ctypes.CDLL("kernel32")
    groups, count = (ctypes.c_ushort * _MAX_GROUPS)(), ctypes.c_ushort(_MAX_GROUPS)
    is_known = kernel32.GetProcessGroupAffinity(_THIS_PROCESS, ctypes.pointer(count), groups)
    if is_known and count.value > 1:
        return sum(map(kernel32.GetActiveProcessorCount, groups[: count.value]))
    own, every = ctypes.c_size_t(), ctypes.c_size_t()
    kernel32.GetProcessAffinityMask(_THIS_PROCESS, ctypes.pointer(own), ctypes.pointer(every))
    return own.value.bit_count() or 1


def usable_memory() -> int:
    """In bytes."""
    status = _MemoryStatus(size=ctypes.sizeof(_MemoryStatus))
    ctypes.CDLL("kernel32").GlobalMemoryStatusEx(ctypes.pointer(status))
    return int(status.available)


def settle_worker() -> None:
    """A new thread has the process's affinity here, not its creator's."""


def register_at_fork(**hooks: Callable[[], object]) -> None:
    """There is no fork."""
