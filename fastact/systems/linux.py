"""Linux. Its CPUs are counted as in cext/runtime/systems/linux.c, which needs a compiler."""

import ctypes
import math
import os
import re
from contextlib import suppress
from os import register_at_fork as register_at_fork
from pathlib import Path

LIBRARY = "lib/libfastact.so"
# An installed prefix has these files, each from that file of the package, and these links.
INSTALLED_FILES = {"lib/libfastact.so.0": LIBRARY}
INSTALLED_LINKS = {LIBRARY: "libfastact.so.0"}
RUN_PATH_FLAGS = ["-Wl,-rpath,{}"]
C_RUNTIME = None

_BINDING_VARIABLES = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"


def count_cpus() -> int:
    return cpus_within_quota(len(_usable_cpus()), Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))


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
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        top = mount / "cpu" if controllers else mount
        files = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
        own = Path(group.lstrip("/"))
        for folder in own, *own.parents:  # every ancestor's quota binds too
            with suppress(OSError, ValueError):  # no such cgroup, or a quota of "max"
                text = " ".join((top / folder / file).read_text() for file in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    cpus = min(cpus, math.ceil(quota / period))
    return cpus
