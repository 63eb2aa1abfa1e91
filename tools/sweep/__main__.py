"""Find each elementwise kernel's worst error: over all 2**32 float32 inputs, and float64 samples.

Also checks the range, sign and NaN rules. Exits with 1 if a kernel breaks one, or its bound.
Needs fastact with its `test` and `numba` extras.
"""

import argparse
import json
import multiprocessing
import os
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from itertools import groupby, product
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests"))  # the references live there

import emulated
import report
import scalars
from measure import CASE, PEER_STRIDE, Task, measure
from oracle.cases import Verdict
from oracle.isas import available_isas
from peers import PEERS


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python tools/sweep", description=__doc__)
    add = parser.add_argument
    add("kernels", nargs="*", default=["*"], help="names or patterns, such as 'gelu*'")
    add(
        "--on",
        nargs="+",
        default=available_isas() or ["numba"],
        choices=[*available_isas(), "numba", scalars.TARGET, emulated.TARGET, *PEERS],
        help="default: each instruction set",
    )
    add("--types", nargs="+", default=["float32", "float64"], choices=["float32", "float64"])
    add("--stride", type=positive, default=1, help="try every n-th float32; odd is best")
    add("--samples", type=positive, default=10**6, help="float64 inputs for each kernel")
    add("--jobs", type=positive, default=1, help="processes")
    add("--log", type=Path, help="append each result to this file")
    add("--resume", action="store_true", help="keep the results that the log already has")
    add("--table", action="store_true", help="end with a Markdown table")
    arguments = parser.parse_args()
    for pattern in arguments.kernels:
        if not any(fnmatch(kernel, pattern) for kernel in CASE):
            parser.error(f"no kernel matches {pattern!r}")
    if arguments.resume and not arguments.log:
        parser.error("--resume needs --log")
    return arguments


def plan(arguments: argparse.Namespace) -> Iterator[Task]:
    kernels = [k for k in CASE if any(fnmatch(k, pattern) for pattern in arguments.kernels)]
    for target, dtype, kernel in product(arguments.on, arguments.types, kernels):
        if target in PEERS:
            if dtype == "float32" and CASE[kernel].part != "slope_from_output":
                yield Task(kernel, dtype, target, max(arguments.stride, PEER_STRIDE), 0)
        elif dtype == "float32":
            yield Task(kernel, dtype, target, arguments.stride, 0)
        else:
            yield Task(kernel, dtype, target, 0, arguments.samples)


def read_log(path: Path) -> dict[Task, Verdict | None]:
    entries = map(json.loads, path.read_text().splitlines()) if path.exists() else ()
    return {Task(*task): verdict and Verdict(*verdict) for task, verdict in entries}


def run(tasks: list[Task], jobs: int) -> Iterator[tuple[Task, Verdict | None]]:
    """Each target gets fresh processes, because the instruction set is chosen at import."""
    for target, group in groupby(tasks, lambda task: task.target):
        if target in available_isas():
            setting = {"initializer": os.putenv, "initargs": ("FASTACT_ISA", target)}
        else:
            setting = {}
        with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"), **setting) as pool:
            batch = list(group)
            yield from zip(batch, pool.map(measure, batch), strict=True)


def main() -> int:
    arguments = parse_arguments()
    if emulated.TARGET in arguments.on:
        emulated.build()
    tasks = list(plan(arguments))
    earlier = read_log(arguments.log) if arguments.resume else {}
    results: dict[Task, Verdict | None] = {}

    def record(task: Task, verdict: Verdict | None) -> None:
        results[task] = verdict
        if verdict:
            print(f"{len(results):4}/{len(tasks)} {report.line(task, verdict)}", flush=True)

    for task in filter(earlier.__contains__, tasks):
        record(task, earlier[task])
    with open(arguments.log or os.devnull, "a") as log:
        for task, verdict in run([task for task in tasks if task not in earlier], arguments.jobs):
            print(json.dumps([task, verdict]), file=log, flush=True)
            record(task, verdict)

    if arguments.table:
        print(report.table(results))
    failures = sum(report.fails(task, verdict) for task, verdict in results.items() if verdict)
    print(f"{failures} of {len(tasks)} measurements failed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
