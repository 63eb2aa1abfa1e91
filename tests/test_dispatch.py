"""Choosing a backend, and the settings that the backends share."""

import asyncio
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastact

needs_both = pytest.mark.skipif(
    fastact.available_backends() != ["cython", "numba"], reason="needs both backends"
)


@pytest.fixture
def python(tmp_path):
    """Run code in a fresh interpreter that lacks the `missing` modules. Gives its last line."""

    def run(code, missing=(), **settings):
        environment = {k: v for k, v in os.environ.items() if k != "FASTACT_BACKEND"} | settings
        code = f"import sys; sys.modules.update(dict.fromkeys({missing!r}))\n{code}"
        process = subprocess.run(
            [sys.executable, "-c", code],
            env=environment,
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        return (process.stderr if process.returncode else process.stdout).splitlines()[-1]

    return run


@pytest.fixture
def restore_backend():
    before = fastact.info()["backend"]
    yield
    fastact.set_backend(before)


@pytest.fixture
def numba_calls(monkeypatch):
    """The names of the kernels that reach the Numba backend, which are not run."""
    from fastact.jit import backend

    calls = []
    monkeypatch.setattr(backend, "run", lambda kernel, *_: calls.append(kernel.name))
    return calls


def test_info(backend):
    info = fastact.info()
    assert info.pop("isa") in ("avx512", "avx2", "neon", "generic")
    threads = fastact.get_num_threads()
    assert info == {"version": fastact.__version__, "backend": backend, "threads": threads}


@needs_both
def test_calls_go_to_the_chosen_backend(numba_calls, restore_backend):
    x = np.ones(3)
    fastact.set_backend("cython")
    fastact.relu(x)
    with fastact.use_backend("numba"):
        fastact.tanh(x)
        with fastact.use_backend("cython"):
            fastact.gelu(x)
        fastact.softmax(x)
    fastact.silu(x)
    fastact.set_backend("numba")
    fastact.mish(x)
    assert numba_calls == ["tanh", "softmax", "mish"]


@needs_both
def test_use_backend_is_local_and_set_backend_is_not(restore_backend):
    async def name_within(backend):
        with fastact.use_backend(backend):
            await asyncio.sleep(0)
            return fastact.info()["backend"]

    async def interleaved():
        return await asyncio.gather(name_within("numba"), name_within("cython"))

    assert asyncio.run(interleaved()) == ["numba", "cython"]
    with ThreadPoolExecutor(1) as thread:
        fastact.set_backend("cython")
        assert thread.submit(fastact.info).result()["backend"] == "cython"
        with fastact.use_backend("numba"):
            assert thread.submit(fastact.info).result()["backend"] == "cython"
        fastact.set_backend("numba")
        assert thread.submit(fastact.info).result()["backend"] == "numba"


@needs_both
def test_a_thread_started_in_a_block_keeps_the_choice_if_it_inherits_the_context(restore_backend):
    fastact.set_backend("cython")
    has_ended, names = threading.Event(), []
    thread = threading.Thread(target=lambda: (has_ended.wait(), names.append(fastact.info())))
    with fastact.use_backend("numba"):
        thread.start()
    has_ended.set()
    thread.join()
    inherits = getattr(sys.flags, "thread_inherit_context", False)
    assert names[0]["backend"] == ("numba" if inherits else "cython")


@needs_both
def test_use_backend_is_undone_by_an_exception():
    with fastact.use_backend("cython"):
        with pytest.raises(KeyError), fastact.use_backend("numba"):
            raise KeyError
        assert fastact.info()["backend"] == "cython"


@pytest.mark.parametrize("name", ["cuda", "", None, ["cython"]])
def test_unknown_backends(name):
    with pytest.raises(ValueError, match="set_backend: the backend must be"):
        fastact.set_backend(name)
    with pytest.raises(ValueError, match="use_backend"), fastact.use_backend(name):
        pass


def test_thread_count(backend, set_threads):
    set_threads(np.int8(3))
    for error, count in (ValueError, 0), (ValueError, 10**9), (TypeError, 2.0), (TypeError, True):
        with pytest.raises(error, match="set_num_threads: n must be"):
            fastact.set_num_threads(count)
    assert fastact.get_num_threads() == 3


@needs_both
def test_a_backend_that_loads_later_gets_the_thread_count(python):
    code = "import fastact as f; f.set_num_threads(5); f.set_backend('numba'); print(f.info())"
    assert "'threads': 5" in python(code)


@needs_both
def test_the_environment_chooses_the_backend(python):
    code = "import fastact; print(fastact.info()['backend'])"
    assert python(code, FASTACT_BACKEND="numba") == "numba"
    assert python(code, FASTACT_BACKEND="c").startswith("ValueError: FASTACT_BACKEND")
    assert python(code, ["numba"], FASTACT_BACKEND="numba").startswith("ImportError: FASTACT_BACK")
    assert python(code, FASTACT_ISA="avx3").startswith("ValueError: FASTACT_ISA")


@needs_both
def test_numba_alone_is_enough(python):
    code = """
import fastact
try:
    fastact.ufuncs
except ImportError:
    print(fastact.available_backends(), fastact.relu([-1, 2]))
"""
    assert python(code, ["fastact.compiled.binding.backend"]) == "['numba'] [0. 2.]"


def test_no_backend_at_all(python):
    message = python("import fastact", ["fastact.compiled.binding.backend", "numba"])
    assert message.startswith("ImportError: fastact has no backend")
    assert "pip install numba" in message


@pytest.mark.skipif("cython" not in fastact.available_backends(), reason="needs the cython backend")
def test_the_compiled_backend_imports_no_other_library(python):
    code = """
import fastact, numpy as np
fastact.gelu([1]), fastact.softmax(np.matrix([[1]])), fastact.info(), fastact.available_backends()
libraries = {"numba", "torch", "pandas", "xarray", "dask", "ml_dtypes", "numpy.ma"}
print(libraries & set(sys.modules))
"""
    assert python(code) == "set()"


@pytest.mark.skipif("cython" not in fastact.available_backends(), reason="needs the cython backend")
def test_threadpoolctl_sees_and_limits_the_pool(set_threads):
    threadpoolctl = pytest.importorskip("threadpoolctl")
    set_threads(3)
    (pool,) = (p for p in threadpoolctl.threadpool_info() if p["user_api"] == "fastact")
    assert (pool["num_threads"], pool["version"]) == (3, fastact.__version__)
    with threadpoolctl.threadpool_limits(1):
        assert fastact.get_num_threads() == 1
    assert fastact.get_num_threads() == 3


def test_threadpoolctl_from_before_it_took_other_libraries(python):
    code = """
import types
old = sys.modules["threadpoolctl"] = types.ModuleType("threadpoolctl")
old.__spec__, old.LibController = types.SimpleNamespace(), object
import fastact
print(fastact.relu(-1.0))
"""
    assert python(code) == "0.0"


def test_a_thread_with_64_kib_of_stack(python, backend, tmp_path):
    code = """
import threading, fastact, numpy as np
x = np.ones((3, 70_000), np.float32)
def work():
    for array in x, x[:, ::3], x.T.copy(), x[:, :4000].astype(">f8"), np.ma.array(x[:, :600]):
        sums.append(float(fastact.softmax(array, None).sum(dtype=float)))
        fastact.softmax_backward(array, array, 0), fastact.swiglu_backward(array, array, array)
    wide, mask = np.ones((3000, 200), np.float16), np.ones((3000, 200), bool)
    fastact.sparsemax(wide, 0, out=np.empty(wide.shape))
    fastact.softmax_cross_entropy(wide, np.full(wide.shape, 1 / 3000), axis=0, where=mask)
    fastact.segment_softmax(wide, offsets=[0, 5, 3000], out=np.empty(wide.shape))
sums = []
threading.stack_size(64 * 1024)
thread = threading.Thread(target=work)
thread.start(), thread.join()
print(np.round(sums, 4).tolist(), threading.stack_size())
"""
    settings = {"FASTACT_BACKEND": backend, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert python(code, **settings) == f"{[1.0] * 5} {64 * 1024}"


@pytest.mark.skipif("cython" not in fastact.available_backends(), reason="needs the cython backend")
@pytest.mark.skipif(sys.platform != "linux", reason="these variables are Linux's")
@pytest.mark.parametrize("variable", ["LD_LIBRARY_PATH", "LD_PRELOAD"])
def test_another_copy_of_the_library_is_never_used(python, variable, tmp_path):
    other = shutil.copy(fastact.get_library(), tmp_path)
    code = f"""
import ctypes, fastact
fastact.set_num_threads(77)
print([ctypes.CDLL(path).fastact_get_num_threads() for path in (fastact.get_library(), {other!r})])
"""
    setting = {variable: other if variable == "LD_PRELOAD" else str(tmp_path)}
    assert python(code, FASTACT_NUM_THREADS="3", **setting) == "[77, 3]"
