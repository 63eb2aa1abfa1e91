"""Run suites, each case in a process whose libraries all have its thread count and ISA."""

import multiprocessing
import os
import platform
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from unittest.mock import patch

import first_call
from case import Case
from measure import Measurement, measure
from results import Row
from suites import Suite

# Most libraries read these once, as they load. PJRT_NPROC sizes JAX's pool.
THREAD_VARIABLES = (
    "FASTACT_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "PJRT_NPROC",
)
AVX2 = {
    "FASTACT_ISA": "avx2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@cache
def _worker(threads: int, avx2: bool) -> ProcessPoolExecutor:
    settings = dict.fromkeys(THREAD_VARIABLES, str(threads)) | (AVX2 if avx2 else {})
    worker = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    with patch.dict(os.environ, settings):
        worker.submit(int).result()  # The process starts with its first task.
    return worker


def _measure(suite: Suite, case: Case, seconds: float) -> Measurement:
    if suite.avx2 and platform.machine() != "x86_64":
        return Measurement(missing={"an x86 processor"})
    if suite.subject == "first-call":
        return first_call.measure(case)
    worker = _worker(case.threads, suite.avx2)
    return worker.submit(measure, case, suite.contestants, suite.rivals, seconds).result()


def rows(suite: Suite, seconds: float, missing: set[str]) -> Iterator[Row | None]:
    """A row for each case, or None where there is nothing to compare. Adds to `missing`."""
    for case in suite.cases:
        measurement = _measure(suite, case, seconds)
        missing.update(measurement.missing)
        times = measurement.nanoseconds
        if not times:
            yield None
            continue
        rival = min((name for name in suite.rivals if name in times), key=times.get, default="")
        ratio = (times.get(rival, 0) + suite.allowance_ns) / times[suite.subject]
        yield Row(case.label, case.size, ratio, rival, times, measurement.wrong)
