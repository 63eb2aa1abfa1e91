"""The library among threads, forks, exits and other libraries, and what the environment sets."""

import importlib.util
import os
import sys

import pytest

import fastact
from programs import HERE, ROOT, attempt, needs_library, require, run

RUNTIME = ROOT / "cext" / "runtime"

pytestmark = [needs_library, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

UNSET = dict.fromkeys(["FASTACT_BACKEND", "FASTACT_ISA", "FASTACT_NUM_THREADS", "OMP_NUM_THREADS"])


@pytest.mark.parametrize(
    "scenario",
    [
        "workers_start_only_when_needed",
        "idle_workers_sleep_and_take_no_signals",
        "sixteen_callers_at_once",
        "thread_count_changes_during_calls",
        "many_more_threads_than_cores",
        "fork_during_calls",
        "forked_child_exits_normally",
        "multiprocessing_by_fork_and_spawn",
        "exit_during_calls",
        "threads_cannot_be_created",
    ],
)
def test_scenario(scenario):
    run(sys.executable, HERE / "scenarios.py", scenario, timeout=120, **UNSET)


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
@pytest.mark.parametrize("modules", ["torch, scenarios", "scenarios"], ids=["before", "after"])
def test_pytorch_imported(modules):
    program = f"import {modules}; scenarios.beside_pytorch()"
    run(sys.executable, "-c", program, cwd=HERE, timeout=120, **UNSET)


def compiled(folder, source, *flags):
    require("cc")
    program = folder / "program"
    run("cc", HERE / source, f"-I{fastact.get_include()}", *flags, "-o", program)
    return program


def test_the_library_can_be_unloaded(tmp_path):
    run(compiled(tmp_path, "unload.c", "-ldl"), fastact.get_library(), timeout=120, **UNSET)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    sources = [RUNTIME / "cpu.c", RUNTIME / "settings.c", f"-I{RUNTIME}"]
    return compiled(tmp_path_factory.mktemp("settings"), "show_settings.c", *sources)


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
