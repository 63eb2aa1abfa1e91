"""The disk cache, the entry point, forking and the environment, each in a fresh interpreter."""

import os
import platform
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest

import fastact

pytest.importorskip("numba")

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")


def python(program, **variables):
    """What the program prints. It runs on the Numba backend, and cannot import Cython."""
    start = "import sys; sys.modules['cython'] = None\nif True:\n    "
    process = subprocess.run(
        [sys.executable, "-P", "-c", start + program.lstrip(" ")],
        env=os.environ | {"FASTACT_BACKEND": "numba"} | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture
def copy(tmp_path):
    """A private copy of the package, with nothing cached."""
    unwanted = shutil.ignore_patterns("__pycache__", "*.so*", "*.dylib", "*.pyd", "*.dll")
    return shutil.copytree(Path(fastact.__file__).parent, tmp_path / "fastact", ignore=unwanted)


RELU6 = "import fastact; print(fastact.relu6(9.0), fastact.jit.ufunc('relu6')(9.0))"


@pytest.mark.thorough
def test_the_cache_serves_until_a_formula_changes(copy):
    def run():
        return python(RELU6, PYTHONPATH=str(copy.parent), NUMBA_CACHE_DIR="", NUMBA_DEBUG_CACHE="1")

    assert "data saved" in run()
    again = run()
    assert "data loaded" in again
    assert "data saved" not in again
    assert again.endswith("6.0 6.0\n")
    # A later definition wins. relu6 itself is untouched: it calls this.
    with open(copy / "formulas" / "rectifiers.py", "a") as formulas:
        formulas.write("def relu(x): return x * 0.5")
    assert run().endswith("4.5 4.5\n")


@pytest.mark.thorough
def test_it_works_with_nowhere_to_write(copy):
    # Permissions would not stop root, but a file in a folder's place does.
    blocked = copy / "jit" / "__pycache__"
    blocked.touch()
    folders = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert python(RELU6, PYTHONPATH=str(copy.parent), **folders) == "6.0 6.0\n"


def test_njit_needs_no_further_import():
    if not any(metadata.packages_distributions().get("fastact", ())):
        pytest.skip("fastact is not installed, so Numba cannot find its entry point")
    program = """
    import numba
    numba.njit(lambda: 0)()
    print("fastact.jit.loops.interpreter" in sys.modules)
    import fastact
    print(numba.njit(lambda v: fastact.leaky_relu(v, negative_slope=0.5))(-3.0))
    """
    assert python(program).split() == ["False", "-1.5"]


@pytest.mark.thorough
@needs_fork
def test_forking_while_other_threads_compile_and_compute(tmp_path):
    program = """
    import atexit, os, threading, fastact, numpy as np
    x = np.ones(1 << 20, np.float32)
    fastact.relu(x)
    def busy():
        for function in fastact.gelu, fastact.mish, fastact.softmax, fastact.silu:
            function(x)
    thread = threading.Thread(target=busy)
    thread.start()
    for _ in range(4):
        if os.fork() == 0:
            right = (fastact.linear(x, 2.0) == 2).all()
            os._exit(0 if right and threading.active_count() > 1 else 1)
        print(os.wait()[1])
    atexit.register(lambda: print(fastact.relu(x).sum() == x.size))
    """
    printed = python(program, FASTACT_NUM_THREADS="4", NUMBA_CACHE_DIR=str(tmp_path))
    assert printed.split() == ["0", "0", "0", "0", "True"]


@pytest.mark.thorough
@needs_fork
@pytest.mark.parametrize("delay", [0.02, 0.2, 0.6])
def test_forking_during_the_first_call(delay, tmp_path):
    program = f"""
    import os, signal, threading, time, fastact
    threading.Thread(target=fastact.relu, args=(1.0,)).start()
    time.sleep({delay})
    if os.fork() == 0:
        signal.alarm(120)
        os._exit(int(fastact.relu(5.0)))
    print(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    assert python(program, NUMBA_CACHE_DIR=str(tmp_path)) == "5\n"


@pytest.mark.parametrize("first_use", ["fastact.relu(2.0)", "fastact.jit.ufunc('relu')(2.0)"])
def test_another_thread_is_importing_numba(first_use):
    program = f"""
    import threading, fastact
    threading.Thread(target=__import__, args=("numba",)).start()
    print({first_use})
    """
    assert python(program) == "2.0\n"


@pytest.mark.thorough
def test_with_debug_information(tmp_path):
    program = """
    import numba, numpy as np, fastact
    x = np.array([-1.0, 2.0])
    print(*numba.njit(lambda x: (fastact.relu(x[1]), fastact.relu(x)[1]))(x), fastact.relu(x)[1])
    print(fastact.jit.ufunc("relu")(2.0), fastact.hardmax(x)[1])
    """
    printed = python(program, NUMBA_DEBUGINFO="1", NUMBA_CACHE_DIR=str(tmp_path))
    assert printed.split() == ["2.0", "2.0", "2.0", "2.0", "1.0"]


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="only x86 has a choice")
def test_settings_and_the_oldest_instruction_set():
    program = """
    import fastact, numpy as np
    x = np.array([-1, 1], np.float16)
    print(fastact.info()["isa"], fastact.get_num_threads(), *fastact.gelu(x), *fastact.softmax(x))
    """
    printed = python(program, FASTACT_ISA="generic", FASTACT_NUM_THREADS="", OMP_NUM_THREADS="3,1")
    assert printed.split() == ["generic", "3", "-0.1587", "0.8413", "0.1192", "0.881"]
