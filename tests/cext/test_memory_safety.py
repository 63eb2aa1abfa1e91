"""No access outside a buffer, and nothing left behind by a call."""

import contextlib
import gc
import sys
from pathlib import Path

import numpy as np
import pytest

import every_entry
import fastact
from programs import needs_library, require, run

pytestmark = needs_library


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    require("cc")
    return every_entry.build(tmp_path_factory.mktemp("every_entry"), fastact.get_library())


@pytest.fixture(params=["avx512", "avx2", "neon", "generic"])
def isa(request, program):
    if run(program, "*_relu_f32", 1, 1, FASTACT_ISA=request.param).strip() != request.param:
        pytest.skip(f"this CPU lacks {request.param}")
    return request.param


def test_every_entry_at_every_length_stays_between_guard_pages(program, isa):
    run(program, "*", 1, 200, FASTACT_ISA=isa, FASTACT_NUM_THREADS=1)


def test_threads_stay_between_guard_pages(program):
    run(program, "*_f32", 40_001, 40_001, FASTACT_NUM_THREADS=3)


def test_streaming_stores_stay_between_guard_pages(program, isa):
    run(program, "fastact_relu_f64", 9_000_001, 9_000_001, FASTACT_ISA=isa)


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_million_calls_leave_nothing_behind():
    x, out, bias = np.ones((4, 8), np.float32), np.ones((4, 8), np.float32), np.ones(8, np.float32)
    wide, mask, labels, alpha = np.ones((4, 8)), x > 0, np.arange(4), float("1.5")
    watched = [x, out, bias, wide, mask, labels, alpha, x.dtype, wide.dtype, None, NotImplemented]
    common = [
        lambda: fastact.gelu(x),
        lambda: fastact.elu(x, alpha, out=out),
        lambda: fastact.silu_backward(x, x, out=out),
        lambda: fastact.softmax(x, out=out),
    ]
    rare = [
        lambda: fastact.relu(x, bias=bias),
        lambda: fastact.tanh(x.T),
        lambda: fastact.tanh(x, out=wide),
        lambda: fastact.tanh(out[::-1], out=out),
        lambda: fastact.sigmoid(alpha),
        lambda: fastact.swiglu_backward(x, x, wide),
        lambda: fastact.prelu_backward(x, x, bias),
        lambda: fastact.log_softmax(x, where=mask, causal=True),
        lambda: fastact.softmax_cross_entropy(x, labels),
        lambda: fastact.ufuncs.elu(x, alpha),
    ]
    failing = [
        lambda: fastact.relu(x, out=bias),
        lambda: fastact.relu("text", out=out),
        lambda: fastact.elu(x, np.nan, out=out),
        lambda: fastact.elu(x, unknown=alpha),
        lambda: fastact.softmax(x, axis=2),
        lambda: fastact.softmax_cross_entropy(x, labels + 8, out=out),
    ]
    for call in failing:
        with pytest.raises((TypeError, ValueError)):
            call()

    def measure(rounds):
        for _ in range(rounds):
            for call in common * 46 + rare:
                call()
            for call in failing:
                with contextlib.suppress(TypeError, ValueError):
                    call()
        gc.collect()
        counts = [sys.getrefcount(thing) for thing in watched]
        return np.array(counts), sys.getallocatedblocks(), resident_bytes()

    with fastact.use_backend("cython"):
        before, after = measure(50), measure(5000)  # of 200 calls each
    # One reference or block lost in each round would show as 5,000.
    assert (abs(after[0] - before[0]) < 100).all()
    assert after[1] - before[1] < 1000
    assert after[2] - before[2] < 1 << 20
