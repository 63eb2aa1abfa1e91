"""The library on other CPUs, and under the sanitizers."""

import shutil
import sys
from pathlib import Path

import pytest

import every_entry
import fastact
from every_entry import assert_agree, results
from oracle.isas import available_isas
from programs import (
    HERE,
    POOL_ON_LINUX,
    QUICK_BUILD,
    ROOT,
    build_library,
    needs_library,
    on_linux,
    on_x86_linux,
    require,
    run,
)

pytestmark = [pytest.mark.toolchain, needs_library]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """every_entry, linked to the library that the rest of the suite tests."""
    require("cc")
    return every_entry.build(tmp_path_factory.mktemp("installed"), fastact.get_library())


@on_x86_linux
@pytest.mark.parametrize(("cpu", "isa"), [("Nehalem", "generic"), ("Haswell", "avx2")])
def test_older_cpus(installed, tmp_path, cpu, isa):
    require("qemu-x86_64")
    emulated = results(tmp_path, "qemu-x86_64", "-cpu", cpu, installed, isa=isa, FASTACT_ISA=None)
    assert_agree(emulated, results(tmp_path, installed, isa=available_isas()[0]))


@pytest.mark.exhaustive
@on_x86_linux
def test_aarch64(installed, tmp_path):
    cc, cxx = "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"
    require(cc, cxx, "qemu-aarch64")
    library = build_library(tmp_path, CC=cc, CXX=cxx, CFLAGS="-Dflatten=")  # optimised, but soon
    program = every_entry.build(tmp_path, library, cc)
    emulated = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", program]
    expected = results(tmp_path, installed, isa=available_isas()[0])
    assert_agree(results(tmp_path, *emulated, isa="neon", FASTACT_ISA=None), expected)
    assert_agree(results(tmp_path, *emulated, isa="generic", FASTACT_ISA="generic"), expected)
    run(*emulated, "*", 1, 35, FASTACT_ISA=None)
    run(*emulated, "*gelu_f32", 1_000_001, 1_000_001, FASTACT_ISA=None, FASTACT_NUM_THREADS=3)


def test_address_and_undefined_behaviour_sanitizers(tmp_path):
    require("gcc", "g++")
    sanitize = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    flags = " ".join([*sanitize, QUICK_BUILD])
    library = build_library(tmp_path, CC="gcc", CXX="g++", CFLAGS=flags, LDFLAGS=flags)
    program = every_entry.build(tmp_path, library, "gcc", sanitize)
    for isa in available_isas():
        for length in (1, 7, 32, 67, 200):
            run(program, "*", length, length, FASTACT_ISA=isa)
    for pattern in ("*_gelu*", "*_prelu*f32", "*max*f32", "*logsumexp*f16"):
        run(program, pattern, 40_001, 40_001, FASTACT_NUM_THREADS=3)

    # Only Python can ask for any strides at all, so a copy of the package gets this build.
    package = shutil.copytree(Path(fastact.__file__).parent, tmp_path / "site" / "fastact")
    shutil.copy(library, package / "lib")
    runtime = run("gcc", "-print-file-name=libasan.so").strip()
    preload = {
        "LD_PRELOAD": runtime,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": package.parent,
    }
    layouts = [ROOT / "tests/api/test_arrays.py", "-n0", "-qsk", "cython", "-pno:cacheprovider"]
    run(sys.executable, "-P", "-m", "pytest", *layouts, **preload)


@on_linux
def test_thread_sanitizer_on_the_pool(tmp_path):
    require("gcc")
    flags = ["-fsanitize=thread", "-O1", "-g"]
    run("gcc", *flags, HERE / "pool_stress.c", *POOL_ON_LINUX, "-o", tmp_path / "stress")
    run(tmp_path / "stress", timeout=120)
