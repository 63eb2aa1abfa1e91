"""The library among threads, forks, exits and other libraries, and what the environment sets."""

import ctypes.util
import importlib.util
import os
import platform
import sys

import pytest

import fastact
from programs import (
    HERE,
    POOL_ON_LINUX,
    attempt,
    needs_library,
    on_linux,
    require,
    require_module,
    run,
)

pytestmark = needs_library

UNSET = dict.fromkeys(["FASTACT_BACKEND", "FASTACT_ISA", "FASTACT_NUM_THREADS", "OMP_NUM_THREADS"])
ANYWHERE = [
    "sixteen_callers_at_once",
    "thread_count_changes_during_calls",
    "many_more_threads_than_cores",
    "threads_never_get_each_others_results",
    "first_calls_from_many_threads_while_the_backend_is_set",
    "multiprocessing_by_fork_and_spawn",
    "exit_during_calls",
]
ON_LINUX = [
    "workers_start_only_when_needed",
    "idle_workers_sleep_and_take_no_signals",
    "fork_during_calls",
    "forked_child_exits_normally",
    "threads_cannot_be_created",
]


@pytest.mark.parametrize(
    "scenario", [*ANYWHERE, *(pytest.param(name, marks=on_linux) for name in ON_LINUX)]
)
def test_scenario(scenario):
    run(sys.executable, HERE / "scenarios.py", scenario, timeout=120, **UNSET)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("modules", ["torch, scenarios", "scenarios"], ids=["before", "after"])
def test_pytorch_imported(modules):
    program = f"import {modules}; scenarios.beside_pytorch()"
    run(sys.executable, "-c", program, cwd=HERE, timeout=120, **UNSET)


BOUND_BY_OPENMP = """
import os, threading, numpy as np
from pathlib import Path
allowed = os.sched_getaffinity(0)
{}
assert len(os.sched_getaffinity(0)) == 1, "OpenMP has bound nothing"
threads, others = fastact.get_num_threads(), set(os.listdir("/proc/self/task"))
fastact.set_num_threads(2)
fastact.gelu(np.ones(1 << 22, np.float32))
(worker,) = set(os.listdir("/proc/self/task")) - others
for _ in range(1000):  # a Python thread settles by itself, once it gets to run
    if os.sched_getaffinity(int(worker)) != allowed:
        threading.Event().wait(0.01)
print(threads, os.sched_getaffinity(int(worker)) == allowed)
"""
LIBGOMP = "import ctypes; ctypes.CDLL('libgomp.so.1')"
needs_libgomp = pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="needs GNU OpenMP")


@on_linux
@needs_libgomp
@pytest.mark.parametrize(
    ("imports", "needs"),
    [
        (f"{LIBGOMP}; import fastact", []),
        (f"import fastact; fastact.info(); {LIBGOMP}", []),
        ("import torch, fastact", ["torch"]),
    ],
    ids=["GNU's first", "GNU's last", "PyTorch first"],
)
def test_openmp_binds_the_main_thread_but_not_the_workers(imports, needs, backend):
    require_module(*needs)
    variables = UNSET | {"FASTACT_BACKEND": backend}
    program = "import fastact; print(fastact.get_num_threads())"
    usual = run(sys.executable, "-Pc", program, **variables).strip()
    program = BOUND_BY_OPENMP.format(imports)
    assert (
        run(sys.executable, "-Pc", program, **variables, OMP_PROC_BIND="true") == f"{usual} True\n"
    )


@on_linux
@needs_libgomp
def test_openmp_gives_no_cpu_that_the_process_was_denied(backend):
    program = f"""if True:
        import os
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        {LIBGOMP}
        import fastact
        print(fastact.get_num_threads())
    """
    variables = UNSET | {"FASTACT_BACKEND": backend, "OMP_PROC_BIND": "true"}
    assert run(sys.executable, "-Pc", program, **variables) == "1\n"


def compiled(folder, source, *flags):
    require("cc")
    program = folder / "program"
    run("cc", HERE / source, f"-I{fastact.get_include()}", *flags, "-o", program)
    return program


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc unloads")
def test_the_library_can_be_unloaded(tmp_path):
    run(compiled(tmp_path, "unload.c", "-ldl"), fastact.get_library(), timeout=120, **UNSET)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("settings"), "show_settings.c", *POOL_ON_LINUX)


@on_linux
@pytest.mark.parametrize(
    ("variables", "count"),
    [
        ({}, 1),
        ({"FASTACT_NUM_THREADS": ""}, 1),
        ({"FASTACT_NUM_THREADS": "7", "OMP_NUM_THREADS": "5"}, 7),
        ({"OMP_NUM_THREADS": "5,2"}, 5),
        ({"OMP_NUM_THREADS": "5000"}, 1024),
        ({"OMP_NUM_THREADS": "many"}, 1),
    ],
)
def test_default_thread_count_on_one_cpu(settings, variables, count):
    require("taskset")
    cpu = min(os.sched_getaffinity(0))
    assert run("taskset", "-c", cpu, settings, **UNSET | variables) == f"{count}\n"


@on_linux
@pytest.mark.parametrize(
    ("membership", "files", "count"),
    [
        ("0::/", {}, 64),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "1000 100000"}, 1),
        ("0::/a/b", {"a/cpu.max": "200000 100000", "a/b/cpu.max": "800000 100000"}, 2),
        ("0::/a", {"b/cpu.max": "200000 100000"}, 64),
        (
            "3:cpuset:/\n2:cpu,cpuacct:/a",
            {"cpu/cpu.cfs_quota_us": "40", "cpu/cpu.cfs_period_us": "10"},
            4,
        ),
        ("2:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "10"}, 64),
    ],
)
def test_cgroup_quota(settings, tmp_path, membership, files, count):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert run(settings, tmp_path / "membership", tmp_path) == f"{count}\n"


@pytest.mark.parametrize(
    ("name", "value"),
    [("FASTACT_ISA", "sse9"), *(("FASTACT_NUM_THREADS", bad) for bad in ("0", "2x", "9" * 30))],
)
def test_a_bad_variable_is_a_clear_error_at_import(tmp_path, name, value):
    result = attempt(sys.executable, "-c", "import fastact", cwd=tmp_path, **UNSET | {name: value})
    assert result.returncode == 1
    message = result.stderr.splitlines()[-1]
    assert name in message and value in message
