"""What is particular to the Numba backend. tests/formulas checks its numbers."""

import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastact

pytest.importorskip("numba")

LARGE = 1 << 20  # elements: enough for several threads


@pytest.fixture(autouse=True)
def numba_backend():
    with fastact.use_backend("numba"):
        yield


def test_every_primitive_has_a_twin():
    from fastact.formulas import primitives
    from fastact.formulas.rows import access
    from fastact.jit.loops import access as traced_access
    from fastact.jit.tracer import primitives as traced_primitives

    def functions(module):
        defined = (f for f in vars(module).values() if hasattr(f, "__code__"))
        return {f.__name__ for f in defined if f.__module__ == module.__name__}

    assert functions(primitives) <= set(vars(traced_primitives))
    markers = {"each_entry", "_reduction"}  # which are gone once an algorithm has been split
    assert functions(access) - set(vars(traced_access)) == markers


@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
@pytest.mark.parametrize("slope", [1.0, 1.5, 2.0**-11, 1 + 2.0**-8, 1 + 2.0**-11, 1234.567])
def test_sixteen_bit_numbers_are_rounded_as_numpy_rounds_them(narrow, slope):
    x = np.arange(1 << 16, dtype=np.uint16).view(narrow)
    with np.errstate(all="ignore"):
        expected = (x.astype(np.float32) * np.float32(slope)).astype(narrow)
        numbers = ~np.isnan(x)
        y = fastact.linear(x, slope)
        assert np.isnan(y[~numbers]).all()
    assert_array_equal(y[numbers].view(np.uint16), expected[numbers].view(np.uint16))


@pytest.mark.parametrize("axis", [0, 1, 2, 3, (0, 2), (1, 3), (0, 1, 3), None])
@pytest.mark.parametrize("order", ["C", "F"])
def test_rows_in_any_layout(axis, order, rng):
    x = np.asarray(rng.normal(size=(3, 20, 2, 40)), order=order)[:, 1:, ::-1, 3:]
    where = rng.random((19, 1, 37)) < 0.8
    weights = np.exp(x) * where
    totals = weights.sum(axis, keepdims=True)
    expected = weights / np.where(totals, totals, 1)
    assert_allclose(fastact.softmax(x, axis, where=where), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        *(((301, length), 1) for length in (1, 2, 3, 4, 7, 39)),  # transposed, with rows to spare
        ((75, 70), 1),  # several groups along the rows
        ((3, 5000), 1),  # weights on the heap
        ((2, 70_001), 1),  # too many to keep
        ((21, 256), 0),  # entries that share a set of the cache
        *(((1001, width), 0) for width in (2, 3, 5, 8)),  # folded over the lanes
        ((11, 37, 3), 1),  # and a block spans the lines
        ((50, 3, 4), 1),  # lines that are transposed whole
        ((21, 5, 37), 1),  # lines that take several groups each
    ],
    ids=str,
)
@pytest.mark.parametrize("real", [np.float32, np.float64, np.float16])
def test_each_plan_for_rows(shape, axis, real, rng):
    x = rng.normal(0, 2, shape).astype(real)
    weights = np.exp(x.astype(np.float64))
    padded = np.full((2, *shape), 7, real)
    fastact.softmax(x, axis, out=padded[0])
    limits = np.finfo(real)
    expected = weights / weights.sum(axis, keepdims=True)
    assert_allclose(padded[0], expected, 20 * limits.eps, limits.smallest_subnormal)
    assert (padded[1] == 7).all()


@pytest.mark.parametrize("shape", [(1, 1001, 3), (11, 37, 5), (50, 3, 4), (21, 5, 37)], ids=str)
def test_rows_that_share_a_step_keep_their_own_labels(shape, rng):
    x = rng.normal(size=shape).astype(np.float32)
    x[0, -1, 1] = np.nan  # which must spoil no other row
    labels = rng.integers(shape[1], size=shape[::2])
    is_label = np.arange(shape[1])[:, None] == labels[:, None]
    weights = np.exp(x.astype(np.float64))
    p = weights / weights.sum(1, keepdims=True)
    loss, grad = fastact.softmax_cross_entropy(x, labels, axis=1, reduction="none")
    assert_allclose(loss, -np.log((p * is_label).sum(1)), 1e-6)
    assert_allclose(grad, p - is_label, 1e-6)


@pytest.mark.parametrize("shape", [(40, 5, 9), (2, 37, 6), (1, 20, 70)], ids=str)
def test_causal_rows_along_the_lanes_and_across(shape, rng):
    x = rng.normal(size=shape).astype(np.float32)
    weights = np.exp(x.astype(np.float64)) * np.tri(*shape[1:], shape[2] - shape[1])
    totals = weights.sum(-1, keepdims=True)
    assert_allclose(fastact.softmax(x, causal=True), weights / np.where(totals, totals, 1), 1e-6)


def test_a_row_past_two_to_the_24():
    x = np.zeros(2**24 + 4, np.float32)
    x[-3] = 1
    out = np.empty_like(x)
    assert list(np.flatnonzero(fastact.hardmax(x, out=out))) == [x.size - 3]
    assert fastact.softmax(x, out=out).sum(dtype=np.float64) == pytest.approx(1, abs=3e-7)


def test_strided_operands_need_no_temporary():
    gate, up = np.hsplit(np.ones((1024, 2048), np.float32)[:, ::-1], 2)
    calls = [lambda: fastact.swiglu(gate, up, out=gate), lambda: fastact.softmax(up, 0, out=up)]
    for call in calls:
        call()  # compiles
        tracemalloc.start()
        call()
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < gate.nbytes / 50


def test_concurrent_callers(rng, set_threads):
    x = rng.normal(size=(1024, LARGE // 1024)).astype(np.float32)
    set_threads(1)
    expected = fastact.gelu(x), fastact.softmax(x, 0)
    set_threads(4)

    def call(_):
        with fastact.use_backend("numba"):
            return np.array_equal((fastact.gelu(x), fastact.softmax(x, 0)), expected)

    with ThreadPoolExecutor(8) as callers:
        assert all(callers.map(call, range(24)))


def test_a_thread_that_cannot_start_leaves_the_work_to_the_caller(monkeypatch, set_threads):
    from fastact.jit import threads

    def refuse(_):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threads, "_pool", ThreadPoolExecutor())
    monkeypatch.setattr("threading.Thread.start", refuse)
    set_threads(4)
    assert (fastact.relu(np.ones(LARGE, np.float32)) == 1).all()


@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/a/b", {"a/b/cpu.max": "max 100000", "a/cpu.max": "250000 100000"}, 3),
        ("0::/outside/the/container", {"cpu.max": "50000 100000"}, 1),
        ("4:cpu,cpuacct:/a/b", {"cpu/a/cpu.cfs_quota_us": "2", "cpu/a/cpu.cfs_period_us": "1"}, 2),
        ("4:cpuset:/a", {"cpu/a/cpu.cfs_quota_us": "2", "cpu/a/cpu.cfs_period_us": "1"}, 64),
    ],
)
def test_a_quota_on_any_ancestor_limits_the_threads(membership, files, count, tmp_path):
    linux = pytest.importorskip("fastact.systems.linux", exc_type=ImportError)
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert linux.cpus_within_quota(64, tmp_path / "membership", tmp_path) == count


def test_an_interrupted_caller_waits_for_its_helpers(set_threads):
    from fastact.jit import threads

    set_threads(3)
    caller, started, finished = threading.current_thread(), [], []

    def task(begin, end):
        if threading.current_thread() is caller:
            while not started:
                time.sleep(0.001)
            raise KeyboardInterrupt
        started.append(begin)
        time.sleep(0.05)
        finished.append(begin)

    with pytest.raises(KeyboardInterrupt):
        threads.share(task, 1000, 100 * LARGE)
    seen = sorted(finished)
    time.sleep(0.2)
    assert seen == sorted(started)
