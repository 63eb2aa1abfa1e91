"""What the build makes of the machine that it runs on."""

import os
import sys
import sysconfig
from types import SimpleNamespace

import pytest

GIB = 1 << 30


@pytest.fixture
def job_count(tool, monkeypatch):
    monkeypatch.delenv("MAX_JOBS", raising=False)
    return tool("job_count")


def machine(cpus, memory):
    return SimpleNamespace(count_cpus=lambda: cpus, usable_memory=lambda: memory)


@pytest.mark.parametrize(
    ("cpus", "memory", "jobs"), [(2, 64 * GIB, 2), (64, 4 * GIB, 4), (8, GIB // 2, 1)]
)
def test_cpus_and_memory_both_limit_the_jobs(job_count, monkeypatch, cpus, memory, jobs):
    monkeypatch.setattr(job_count, "host", machine(cpus, memory))
    assert job_count.count_jobs() == jobs


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_ninja_gets_no_more_jobs_than_the_affinity_allows(job_count, tool, monkeypatch, tmp_path):
    commands = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0})
    monkeypatch.setattr(tool("recipe"), "run", commands.append)
    tool("recipe").Recipe(tmp_path).build()
    assert commands[0][-2:] == ["-j", 1]


def test_max_jobs_overrides_the_count(job_count, monkeypatch):
    monkeypatch.setattr(job_count, "host", machine(1, GIB))
    monkeypatch.setenv("MAX_JOBS", "12")
    assert job_count.count_jobs() == 12
    for bad in "0", "-1", "many":
        monkeypatch.setenv("MAX_JOBS", bad)
        with pytest.raises(job_count.BuildError, match=f"MAX_JOBS must be .*, not '{bad}'"):
            job_count.count_jobs()


def test_windows_is_built_for_the_architecture_of_python(tool, monkeypatch):
    windows = tool("systems.windows")
    for platform, architecture in ("win-amd64", "x86_64"), ("win-arm64", "aarch64"):
        monkeypatch.setattr(sysconfig, "get_platform", lambda platform=platform: platform)
        assert windows.zig_target() == f"{architecture}-windows-gnu"
    monkeypatch.setattr(sysconfig, "get_platform", lambda: "win32")
    with pytest.raises(windows.BuildError, match="needs a 64-bit Python"):
        windows.zig_target()
