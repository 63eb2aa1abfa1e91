"""One measurement: a kernel, in one type, on one instruction set, backend or peer."""

import sys
from typing import NamedTuple

import emulated
import fastact
import float32
import float64
import peers
import scalars
from oracle.cases import CASES, Verdict

CASE = {case.kernel: case for case in CASES}
PEER_STRIDE = 1021  # at least: they are judged without the screen


class Task(NamedTuple):
    kernel: str
    dtype: str
    target: str
    stride: int  # float32 only
    samples: int  # float64 only


def measure(task: Task) -> Verdict | None:
    """None if a peer lacks the kernel. FASTACT_ISA must name the target when fastact loads."""
    case = CASE[task.kernel]
    if task.target in peers.PEERS:
        x = peers.inputs(case, task.stride)
        got = peers.PEERS[task.target](case, x) if x.size else None
        return None if got is None else case.judge(x, got)

    fastact.set_num_threads(1)
    fastact.set_backend("numba" if task.target in ("numba", scalars.TARGET) else "cython")
    if task.target not in ("numba", scalars.TARGET, emulated.TARGET, fastact.info()["isa"]):
        raise RuntimeError(f"fastact runs on {fastact.info()['isa']}, not {task.target}")
    kernel = emulated.Kernel(case, task.dtype) if task.target == emulated.TARGET else case
    kernel = scalars.Kernel(case) if task.target == scalars.TARGET else kernel
    if task.dtype == "float64":
        x = float64.inputs(case, task.samples)
        return case.judge(x, kernel(x), second_opinions=max(4, task.samples // 5000))

    for done, verdict in float32.Sweep(case, kernel, task.stride):  # noqa: B007
        if sys.stderr.isatty():
            print(f"{task.kernel} {done:.0%}\033[K", end="\r", file=sys.stderr)
    return verdict
