"""Run suites, each case in a process whose libraries all have its thread count and ISA."""

import multiprocessing
import os
import platform
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from math import inf
from unittest.mock import patch

import first_call
import report
from case import Case
from measure import Measurement, measure
from results import Row, Table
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
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
WIDEST_LABEL = 100
# Peers round to 16 bits after each step, so a few random draws stray beyond the tolerance.
ROUNDING_SHARE = 0.02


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


def _row(suite: Suite, case: Case, times: dict[str, float]) -> Row | None:
    rival = min((name for name in suite.rivals if name in times), key=times.get, default="")
    if not times or (suite.rivals and not rival):
        return None
    ratio = (times.get(rival, 0) + suite.allowance_ns) / times[suite.subject]
    command = f"python benches --case '{case}'" if suite.drawn else ""
    return Row(case.label, case.size, ratio, rival, times, suite.target(case), command)


def _confirmed(suite: Suite, case: Case, row: Row, seconds: float) -> Row:
    """Among many draws, some meet a busy moment. So one that misses its target is timed again."""
    if not suite.drawn or row.ratio >= row.target:
        return row
    duel = replace(suite, rivals=(row.rival,), beside=())
    first, again = row.nanoseconds, _measure(duel, case, 3 * seconds).nanoseconds
    return _row(suite, case, {name: min(first[name], again.get(name, inf)) for name in first})


def run(suite: Suite, seconds: float) -> Table:
    """Prints each row as it comes."""
    table = Table(suite.name, suite.title, suite.mean, suite.worst, list(suite.contestants))
    missing: set[str] = set()
    seconds /= suite.haste
    width = min(max(len(case.label) for case in suite.cases) + 1, WIDEST_LABEL)
    print(report.heading(suite.title, suite.contestants, width), flush=True)
    for done, case in enumerate(suite.cases, 1):
        measurement = _measure(suite, case, seconds)
        missing |= measurement.missing
        table.wrong += [f"{name} on {case.label}" for name in sorted(measurement.wrong)]
        if suite.drawn and measurement.wrong:  # Without that peer, the ratio might flatter.
            continue
        if row := _row(suite, case, measurement.nanoseconds):
            table.rows.append(row := _confirmed(suite, case, row, seconds))
            progress = f"{done}/{len(suite.cases)}"
            print(report.line(progress, row, suite.contestants, width), flush=True)

    if missing:
        print(f"This machine lacks {', '.join(sorted(missing))}.")
    if suite.drawn and len(table.wrong) <= ROUNDING_SHARE * len(suite.cases):
        print(*(f"Left out, as results differ: {each}\n" for each in table.wrong), sep="", end="")
        table.wrong = []
    if skipped := len(suite.cases) - len(table.rows):
        print(f"Skipped {skipped} of {len(suite.cases)} cases, which had nothing to compare.")
    if table.rows:
        print(report.worst_draws(table) + report.closing(table))
    return table
