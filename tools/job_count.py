"""How many compilers the build may run at once."""

import os

from commands import BuildError
from generate import load_package

# The largest compiler has been seen to take 833 MB, and pip and Ninja need some too.
BYTES_PER_JOB = 1 << 30

host = load_package("fastact/systems", "host_systems").system


def count_jobs() -> int:
    if text := os.environ.get("MAX_JOBS"):
        if not (text.isdecimal() and int(text) >= 1):
            raise BuildError(f"MAX_JOBS must be a whole number, 1 or more, not {text!r}")
        return int(text)
    return max(1, min(host.count_cpus(), host.usable_memory() // BYTES_PER_JOB))
