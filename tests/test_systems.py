"""What fastact.systems makes of each system's answers, which these tests stand in for."""

import ctypes
from importlib import import_module
from types import SimpleNamespace

import pytest

from fastact.systems import system, windows


def test_this_machine_has_cpus_and_memory():
    assert system.count_cpus() >= 1
    assert 1 << 20 < system.usable_memory() < 1 << 50


@pytest.mark.skipif(system is windows, reason="that module needs fork")
@pytest.mark.parametrize(
    ("membership", "files", "size"),
    [
        ("0::/", {}, 1000),
        ("0::/", {"memory.max": "max", "memory.high": "max"}, 1000),
        ("0::/", {"memory.max": "5000"}, 1000),
        ("0::/", {"memory.max": "500", "memory.high": "400"}, 400),
        ("0::/a/b", {"a/memory.max": "200", "a/b/memory.max": "800"}, 200),
        ("0::/a", {"b/memory.max": "200"}, 1000),
        ("3:cpu:/\n2:memory:/a", {"memory/memory.limit_in_bytes": "300"}, 300),
        ("3:cpu:/", {"memory/memory.limit_in_bytes": "300"}, 1000),
    ],
)
def test_memory_limits_of_cgroups(tmp_path, membership, files, size):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    linux = import_module("fastact.systems.linux")
    assert linux.memory_within_limit(1000, tmp_path / "membership", tmp_path) == size


@pytest.mark.parametrize(
    ("groups", "mask", "cpus"),
    [([0, 1, 2], 2**64 - 1, 64 + 48 + 16), ([0, 2], 0, 64 + 16), ([1], 0b1011, 3), ([], 0, 1)],
)
def test_processor_groups_of_windows(monkeypatch, groups, mask, cpus):
    def list_groups(process, count, numbers):
        count[0], numbers[: len(groups)] = len(groups), groups
        return bool(groups)

    def give_mask(process, own, every):
        own[0] = mask

    kernel32 = SimpleNamespace(
        GetProcessGroupAffinity=list_groups,
        GetProcessAffinityMask=give_mask,
        GetActiveProcessorCount=[64, 48, 16].__getitem__,
    )
    monkeypatch.setattr(ctypes, "CDLL", {"kernel32": kernel32}.get)
    assert windows.count_cpus() == cpus
