"""macOS."""

import os
from os import register_at_fork as register_at_fork

LIBRARY = "lib/libfastact.dylib"
INSTALLED_FILES = {LIBRARY: LIBRARY}
INSTALLED_LINKS: dict[str, str] = {}
RUN_PATH_FLAGS = ["-Wl,-rpath,{}"]
C_RUNTIME = None


def count_cpus() -> int:
    return os.cpu_count() or 1


def usable_memory() -> int:
    """In bytes."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")


def settle_worker() -> None:
    """Threads have no affinity here."""
