"""What this machine offers, and what the environment lets fastact use of it."""

import math
import os
from contextlib import suppress
from pathlib import Path

from fastact.dispatch import MAX_THREADS
from fastact.jit.internals import cpu_description

_ISAS = ("generic", "neon", "avx2", "avx512")
_FEATURES = {"neon": {"+neon"}, "avx2": {"+avx2", "+fma"}, "avx512": {"+avx512f", "+avx512bw"}}
_CAPPED_CPUS = {"generic": "x86-64", "avx2": "x86-64-v3"}


def _choose_isa() -> tuple[str, str]:
    """The instruction set, and the LLVM attributes that hold a function to it."""
    cap = os.environ.get("FASTACT_ISA") or _ISAS[-1]
    if cap not in _ISAS:
        raise ValueError(f"FASTACT_ISA must be avx512, avx2, neon or generic, not {cap!r}")
    triple, features = cpu_description()
    runnable = [isa for isa in _ISAS if _FEATURES.get(isa, set()) <= set(features)]
    isa = [isa for isa in runnable if _ISAS.index(isa) <= _ISAS.index(cap)][-1]
    if isa == runnable[-1] or not triple.startswith("x86_64"):
        return runnable[-1], ""
    return isa, f'"target-cpu"="{_CAPPED_CPUS[isa]}" "target-features"="+sse2"'


ISA, ISA_ATTRIBUTES = _choose_isa()


def default_thread_count() -> int:
    if text := os.environ.get("FASTACT_NUM_THREADS"):
        if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
            raise ValueError(
                f"FASTACT_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, not {text!r}"
            )
        return int(text)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min((outermost.isdecimal() and int(outermost)) or _usable_cpus(), MAX_THREADS)


def _usable_cpus() -> int:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return cpus_within_quota(cpus, Path("/proc/self/cgroup"), Path("/sys/fs/cgroup"))


def cpus_within_quota(cpus: int, membership: Path, mount: Path) -> int:
    """As its namesake in cext/runtime/cpu.c, which an install without a compiler lacks."""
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
