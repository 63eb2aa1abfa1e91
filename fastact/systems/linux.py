"""Linux. Its CPUs are counted as in cext/runtime/systems/linux.c, which needs a compiler."""

import ctypes
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from os import register_at_fork as register_at_fork
from pathlib import Path

LIBRARY = "lib/libfastact.so"
# An installed prefix has these files, each from that file of the package, and these links.
INSTALLED_FILES = {"lib/libfastact.so.0": LIBRARY}
INSTALLED_LINKS = {LIBRARY: "libfastact.so.0"}
RUN_PATH_FLAGS = ["-Wl,-rpath,{}"]
C_RUNTIME = None

_BINDING_VARIABLES = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"
_CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def count_cpus() -> int:
    return cpus_within_quota(len(_usable_cpus()), *_CGROUPS)


def usable_memory() -> int:
    """In bytes: what the machine has to spare, or less if the process's cgroups say so."""
    size = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError):
        if spare := re.search(r"MemAvailable: *(\d+) kB", Path("/proc/meminfo").read_text()):
            size = int(spare[1]) << 10
    return memory_within_limit(size, *_CGROUPS)


def settle_worker() -> None:
    """Each new helper thread calls this."""
    with suppress(OSError):  # a sandbox may forbid it
        os.sched_setaffinity(0, _usable_cpus())


def _usable_cpus() -> set[int]:
    """This thread's, and those of any OpenMP library that may have bound it to one of them."""
    cpus = os.sched_getaffinity(0)
    if any(name in os.environ for name in _BINDING_VARIABLES):
        maps = os.fsdecode(Path("/proc/self/maps").read_bytes())
        for path in set(re.findall(r"(?m) (/.*/[^/\n]*omp[^/\n]*)$", maps)):
            with suppress(OSError, AttributeError):  # it is something else
                cpus |= _cpus_of_places(ctypes.CDLL(path, os.RTLD_NOLOAD))
    return cpus


def _cpus_of_places(openmp: ctypes.CDLL) -> set[int]:
    cpus: set[int] = set()
    for place in range(openmp.omp_get_num_places()):
        numbers = (ctypes.c_int * openmp.omp_get_place_num_procs(place))()
        openmp.omp_get_place_proc_ids(place, numbers)
        cpus.update(numbers)
    return cpus


def cpus_within_quota(cpus: int, membership: Path, mount: Path) -> int:
    files = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]
    for quota, period in _cgroup_limits("cpu", files, membership, mount):
        if quota > 0:
            cpus = min(cpus, math.ceil(quota / period))
    return cpus


def memory_within_limit(size: int, membership: Path, mount: Path) -> int:
    files = [["memory.max"], ["memory.high"], ["memory.limit_in_bytes"]]
    return min([size, *(limit for (limit,) in _cgroup_limits("memory", files, membership, mount))])


def _cgroup_limits(
    controller: str, files: list[list[str]], membership: Path, mount: Path
) -> Iterator[list[int]]:
    """The numbers of each limit that is set. `files` lists, for each, the files that hold them."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)  # version 2 of cgroups names no controllers
        if controllers and controller not in controllers.split(","):
            continue
        top, own = mount / controller if controllers else mount, Path(group.lstrip("/"))
        for folder, names in product([own, *own.parents], files):  # an ancestor's limit binds too
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                text = " ".join((top / folder / name).read_text() for name in names)
                yield [int(word) for word in text.split()]
