"""Time several calls in turn, so that a change in the machine's speed falls on all alike."""

import time
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from timeit import timeit

import numpy as np

BATCH_SECONDS = 3e-4  # long beside the clock's own cost, short beside a scheduler's time slice
MIN_ROUNDS = 3
FAR_BEHIND = 2


@dataclass(frozen=True)
class Call:
    """One way in which a contestant can do a case."""

    run: Callable[[], object]  # returns its result, or a tuple of results
    count: float = 1  # how many times one run does the case's work
    checked: bool = True  # False for a yardstick that computes something else
    setting: Callable[[], AbstractContextManager] = nullcontext  # entered outside the timing
    restore: Callable = np.asarray  # gives a result fastact's order of axes, outside the timing


def wait_for_spinning_threads() -> None:
    """Pools spin for a while after their work, and would take a core from the next contestant."""
    nap = 0.005
    for _ in range(100):
        before = time.process_time()
        time.sleep(nap)
        if time.process_time() - before < nap / 10:
            return


def _turn(call: Call, seconds_per_run: float, seconds: float) -> list[float]:
    """The seconds per run in each of some batches, which together last about `seconds`."""
    loops = max(1, round(BATCH_SECONDS / seconds_per_run))
    with call.setting():
        if seconds_per_run < seconds:  # Refill the caches. A longer run outgrows them anyway.
            call.run()
        deadline, samples = time.perf_counter() + seconds, []
        while not samples or time.perf_counter() < deadline:
            samples.append(timeit(call.run, number=loops) / loops)
        return samples


def race(
    calls: Collection[Call], rivals: Collection[Call], seconds: float, threaded: bool
) -> dict[Call, list[float]]:
    """Samples of each call's seconds per run, taken over about `seconds` for each call.

    A rival far behind the fastest cannot decide the ratio, so it sits out the later rounds.
    """
    # Waking a pool takes time, and so does waiting for it to sleep: give those fewer, longer turns.
    rounds = max(MIN_ROUNDS, round(seconds / (0.05 if threaded else 0.002)))
    estimates = {call: _turn(call, BATCH_SECONDS, 0)[0] for call in calls}
    samples: dict[Call, list[float]] = {call: [] for call in calls}
    for done in range(rounds):
        best = min((estimates[rival] for rival in rivals), default=0)
        for call in calls:
            behind = call in rivals and estimates[call] > FAR_BEHIND * best
            if behind and (done >= MIN_ROUNDS or estimates[call] > seconds):
                samples[call] = samples[call] or [estimates[call]]
                continue
            if threaded:
                wait_for_spinning_threads()
            samples[call] += _turn(call, estimates[call], seconds / rounds)
            estimates[call] = min(estimates[call], *samples[call])
    return samples
