"""Programs that try the thread pool, each in a process of its own: `python scenarios.py NAME`."""

import contextlib
import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import fastact

SMALLEST_KEPT_BYTES = 128 * 1024
X = np.random.default_rng(0).normal(0, 2, (1024, 1024)).astype(np.float32)


def compute():
    return fastact.gelu(X), fastact.softmax(X)


fastact.set_num_threads(1)
EXPECTED = compute()
fastact.set_num_threads(4)


def check(*_):
    assert all(map(np.array_equal, compute(), EXPECTED))


def workers():
    """The /proc folders of the pool's threads."""
    tasks = []
    for task in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # another thread has just ended
            if (task / "comm").read_text() == "fastact\n":
                tasks.append(task)
    return tasks


@contextlib.contextmanager
def meanwhile(action):
    """Repeat `action` on another thread, and raise what it raises."""
    done = threading.Event()

    def repeat():
        while not done.is_set():
            action()

    with ThreadPoolExecutor() as executor:
        future = executor.submit(repeat)
        try:
            yield
        finally:
            done.set()
        future.result()


def workers_start_only_when_needed():
    fastact.gelu(X[0])
    assert not workers()
    check()
    assert len(workers()) == 3


def idle_workers_sleep_and_take_no_signals():
    check()
    while any("State:\tS" not in (task / "status").read_text() for task in workers()):
        time.sleep(0.01)
    for task in workers():
        blocked = int((task / "status").read_text().partition("SigBlk:")[2].split()[0], 16)
        assert all(blocked >> (number - 1) & 1 for number in (signal.SIGINT, signal.SIGALRM))
    assert not signal.pthread_sigmask(signal.SIG_BLOCK, [])


def sixteen_callers_at_once():
    with ThreadPoolExecutor(16) as executor:
        list(executor.map(check, range(64)))


def thread_count_changes_during_calls():
    rng = np.random.default_rng(0)
    with meanwhile(lambda: (fastact.set_num_threads(int(rng.integers(1, 12))), time.sleep(1e-4))):
        for _ in range(30):
            check()


def many_more_threads_than_cores():
    fastact.set_num_threads(64)
    for _ in range(10):
        check()
    assert sys.platform != "linux" or len(workers()) > 16


def threads_never_get_each_others_results():
    """Results of this size come from the list of kept ones. Without a GIL, it needs a lock."""

    def repeat(number):
        x = np.full(SMALLEST_KEPT_BYTES // 8 + number % 2, float(number))
        for _ in range(4000):
            results = [fastact.relu(x) for _ in range(3)]
            assert len({result.ctypes.data for result in results}) == 3
            assert all(result[0] == result[-1] == number for result in results)

    fastact.set_num_threads(1)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(repeat, range(4)))


def first_calls_from_many_threads_while_the_backend_is_set():
    x = X[:4, :50].copy()
    calls = [
        lambda: fastact.ufuncs.silu(x),
        lambda: fastact.elu(x.tolist(), 2.0),
        lambda: fastact.tanh(np.ma.array(x)),
        lambda: fastact.softmax(x.T, 0),
        lambda: fastact.softmax_cross_entropy(x, np.arange(4))[1],
    ]
    together = threading.Barrier(4)

    def repeat(_):
        together.wait()
        return [np.asarray(call()).tobytes() for _ in range(200) for call in calls]

    def choose():
        fastact.set_backend("CYTHON".lower())  # a new string each time, freed at once

    with meanwhile(choose), ThreadPoolExecutor(4) as executor:
        outcomes = list(executor.map(repeat, range(4)))
    assert outcomes == [[np.asarray(call()).tobytes() for call in calls] * 200] * 4


def fork_during_calls():
    with meanwhile(check):
        for _ in range(15):
            if (child := os.fork()) == 0:
                signal.alarm(60)
                check()
                os._exit(0 if len(workers()) == 3 else 1)
            assert os.waitpid(child, 0)[1] == 0


def forked_child_exits_normally():
    check()
    if (child := os.fork()) != 0:
        assert os.waitpid(child, 0)[1] == 0


def multiprocessing_by_fork_and_spawn():
    check()
    for method in {"fork", "spawn"}.intersection(multiprocessing.get_all_start_methods()):
        with multiprocessing.get_context(method).Pool(2) as pool:
            pool.map(check, range(4))


def exit_during_calls():
    running = threading.Event()

    def repeat(x, out):
        while True:
            fastact.gelu(x, out=out)
            running.set()

    threading.Thread(target=repeat, args=(X, X.copy()), daemon=True).start()
    running.wait()
    assert sys.platform != "linux" or workers()


def threads_cannot_be_created():
    import resource

    out = X.copy()
    limits = resource.getrlimit(resource.RLIMIT_AS)
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (in_use + (1 << 18), limits[1]))  # no room for a stack
    fastact.gelu(X, out=out)
    resource.setrlimit(resource.RLIMIT_AS, limits)
    assert not workers()
    assert np.array_equal(out, EXPECTED[0])
    while not workers():  # the pool tries again later
        time.sleep(0.1)
        check()


def beside_pytorch():
    check()
    import torch

    for _ in range(5):
        theirs = torch.nn.functional.gelu(torch.from_numpy(X))
        check()
    np.testing.assert_allclose(theirs, EXPECTED[0], atol=1e-5)

    # Workers follow the caller's flush mode too, although they started without it.
    tiny = np.full(1 << 22, 1e-38, np.float32)
    assert torch.set_flush_denormal(True)
    for _ in range(10):
        assert not fastact.linear(tiny, 0.5).view(np.uint32).any()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
