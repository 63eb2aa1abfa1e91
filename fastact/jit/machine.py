"""What this machine offers, and what the environment lets fastact use of it."""

import os

from fastact.dispatch import MAX_THREADS
from fastact.jit.internals import cpu_description
from fastact.systems import system

_ISAS = ("generic", "neon", "avx2", "avx512")
_FEATURES = {
    "neon": {"+neon"},
    "avx2": {"+avx2", "+fma", "+f16c"},
    "avx512": {"+avx512f", "+avx512bw"},
}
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
REGISTER_BYTES = {"avx512": 64, "avx2": 32}.get(ISA, 16)


def default_thread_count() -> int:
    if text := os.environ.get("FASTACT_NUM_THREADS"):
        if not (text.isdecimal() and 1 <= int(text) <= MAX_THREADS):
            raise ValueError(
                f"FASTACT_NUM_THREADS must be a whole number from 1 to {MAX_THREADS}, not {text!r}"
            )
        return int(text)
    outermost = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0]
    return min((outermost.isdecimal() and int(outermost)) or system.count_cpus(), MAX_THREADS)
