"""The decisions of systems/macos.c, made on Linux with a stand-in for its kernel's answers."""

import ctypes
import os
import shutil

import pytest

from programs import HERE, POOL_ON_LINUX, RUNTIME, on_linux, require, run

pytestmark = on_linux


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    require("cc")
    file = tmp_path_factory.mktemp("macos") / "runtime.so"
    words = [word for word in POOL_ON_LINUX if word != RUNTIME / "systems/linux.c"]
    flags = ["-shared", "-fPIC", "-Wl,-Bsymbolic", "-D_GNU_SOURCE=", f"-I{HERE / 'darwin'}"]
    run("cc", *flags, RUNTIME / "systems/macos.c", *words, "-o", file)
    return file


@pytest.mark.parametrize(
    ("has_it", "release", "is_used"),
    [
        ("1", "21.3.0", True),
        ("1", "22.1.0", True),
        ("1", "21.2.0", False),
        ("1", "20.6.0", False),
        ("0", "24.0.0", False),
    ],
)
def test_the_kernel_says_whether_avx512_is_safe(library, monkeypatch, has_it, release, is_used):
    monkeypatch.setenv("hw.optional.avx512f", has_it)
    monkeypatch.setenv("kern.osrelease", release)
    saves = ctypes.CDLL(library).system_saves_avx512
    saves.restype = ctypes.c_bool
    assert saves(False) == saves(True) == is_used


def test_the_fork_handler_outlives_dlclose(library, tmp_path):
    copy = shutil.copy(library, tmp_path)  # which nothing else holds open
    ctypes.CDLL(None).dlclose(ctypes.c_void_p(ctypes.CDLL(copy)._handle))
    assert ctypes.CDLL(copy, os.RTLD_NOLOAD).pool_forget_workers
