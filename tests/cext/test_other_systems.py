"""Windows under Wine, musl, and the link for macOS. Zig's compiler builds for all three."""

import re
import shlex
import sys
import zipfile
from pathlib import Path

import pytest

import every_entry
import fastact
from abi import declarations
from every_entry import assert_agree, results
from oracle.isas import available_isas
from programs import (
    EXAMPLES,
    HERE,
    POOL_ON_LINUX,
    ROOT,
    TEST_RUNNER,
    assert_is_demo_output,
    build_library,
    needs_library,
    on_x86_linux,
    require,
    require_module,
    run,
)

pytestmark = [pytest.mark.toolchain, needs_library, on_x86_linux]

# CFLAGS. Given a plain -O0, Zig would add a sanitizer, and build its runtime a second time.
QUICK_BUILD = "-O2 -Xclang -O0 -Dflatten="
USUAL_INLINING = "-mllvm -inline-threshold=225 -mllvm -enable-nontrivial-unswitch=false"
DECLARED = {name for _, name, _ in declarations()}
TESTS_UNDER_WINE = [
    "api/test_errors.py::test_data_that_is_not_real",
    "cext/test_c_calls.py",
    "cext/test_processes.py",
    "compiled/test_results.py",
    "formulas/test_same_bits.py::test_the_callers_rounding_mode",
    "test_dispatch.py::test_threadpoolctl_sees_and_limits_the_pool",
]


@pytest.fixture(autouse=True)
def with_zig_and_the_compiled_backend():
    require_module("ziglang")
    with fastact.use_backend("cython"):
        yield


def public(names):
    return {name for name in names if not name.startswith("fastact_private_")}


@pytest.mark.exhaustive
def test_windows(sdist, tool, tmp_path):
    require("wine", "micromamba", "cmake", "llvm-readobj")
    if sys.version_info[:2] != (3, 11):
        pytest.skip("Wine 8 runs no later Python")
    wheel = tool("build_wheels").windows_wheel(sdist, tmp_path, CFLAGS=QUICK_BUILD)
    wine = tool("wine").Wine(tmp_path)
    wine.install(wheel, "[numba]", *TEST_RUNNER, "threadpoolctl")
    tests = [ROOT / "tests" / name for name in TESTS_UNDER_WINE]
    options = ["-q", "-n0", "-pno:cacheprovider", "-k", "not float16 and not float64"]
    run(*wine.python("-m", "pytest", *options, *tests), cwd=ROOT, **wine.variables)

    prefix = tmp_path / "installed"
    run("wine", wine.home / "Scripts/fastact-config.exe", "--install", prefix, **wine.variables)
    exports = run("llvm-readobj", "--coff-exports", prefix / "bin/libfastact.dll")
    assert public(re.findall(r"Name: (\w+)", exports)) == DECLARED
    cc = tool("foreign").compilers("x86_64-windows-gnu")["CC"]
    settings = ["-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_BUILD_TYPE=Release"]
    settings += [f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_C_COMPILER_WORKS=ON"]
    run("cmake", "-S", EXAMPLES, "-B", tmp_path / "demo", *settings, CC=cc)
    run("cmake", "--build", tmp_path / "demo")
    demo = run("wine", tmp_path / "demo/demo.exe", WINEPATH=prefix / "bin", **wine.variables)
    assert_is_demo_output(demo)


@pytest.mark.exhaustive
def test_a_universal_wheel_for_macos_links(sdist, tool, tmp_path):
    require("micromamba", "llvm-lipo", "llvm-nm")
    macos = tool("foreign").Platform("osx-64", "macosx_11_0_x86_64", ".cpython-{}-darwin.so")
    settings = macos.settings(tmp_path) | {"LIPO": "llvm-lipo", "CFLAGS": QUICK_BUILD}
    for name, language in ("CC", "cc"), ("CXX", "c++"):
        zig = tool("commands").zig(language, "")[:2]
        settings[name] = shlex.join([sys.executable, "-IS", str(HERE / "apple_cc.py"), *zig])
    settings["ARCHFLAGS"] = "-arch arm64 -arch x86_64"
    wheel = tool("build_wheels").build_wheel(sdist, tmp_path, "macosx_11_0_universal2", **settings)
    zipfile.ZipFile(wheel).extractall(tmp_path / "wheel")

    def exports(file, architecture):
        listing = run("llvm-nm", f"--arch={architecture}", "-gj", "--defined-only", file)
        return set(re.findall(r"(?m)^_([a-zA-Z]\w+)$", listing))

    for architecture in "arm64", "x86_64":
        library = tmp_path / "wheel/fastact/lib/libfastact.dylib"
        assert public(exports(library, architecture)) == DECLARED
        for source in ROOT.glob("fastact/compiled/binding/*.pyx"):
            (extension,) = tmp_path.glob(f"wheel/**/binding/{source.stem}.cpython-*-darwin.so")
            assert f"PyInit_{source.stem}" in exports(extension, architecture)


@pytest.mark.exhaustive
def test_musl_with_its_small_stacks(tool, tmp_path):
    """Of the builds with Clang, this is the one that optimises."""
    if not Path("/lib/ld-musl-x86_64.so.1").exists():
        pytest.skip("musl is not installed")
    compilers = tool("foreign").compilers("x86_64-linux-musl")
    cc, *flags = [*shlex.split(compilers["CC"]), "-O2", "-UNDEBUG", "-dynamic"]
    library = build_library(tmp_path, **compilers, CFLAGS=USUAL_INLINING)
    on_a_thread = [*flags, "-Xclang", "-O0", "-Dmain=program", HERE / "on_a_thread.c"]
    program = every_entry.build(tmp_path, library, cc, on_a_thread)
    assert "ld-musl" in run("readelf", "--program-headers", program)
    glibc = every_entry.build(tmp_path / "glibc", fastact.get_library())
    for isa in available_isas():
        ours, theirs = (
            results(tmp_path, one, isa=isa, FASTACT_ISA=isa) for one in (program, glibc)
        )
        assert_agree(ours, theirs)
    run(program, "*", 1, 35)
    for pattern in ("*_gelu*", "*_prelu*f32", "*max*f32", "*logsumexp*f16"):
        run(program, pattern, 40_001, 40_001, FASTACT_NUM_THREADS=3)
    run(cc, *flags, HERE / "pool_stress.c", *POOL_ON_LINUX, "-o", tmp_path / "stress")
    run(tmp_path / "stress", timeout=120)
