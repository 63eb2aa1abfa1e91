"""The programs in examples/ffi, built as their first lines say, and the one in the manual."""

import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

import fastact
from programs import (
    EXAMPLES,
    ROOT,
    assert_is_demo_output,
    attempt,
    link_flags,
    needs_library,
    on_linux,
    require,
    run,
)

pytestmark = needs_library


@pytest.fixture(autouse=True)
def compiled_backend():
    require("fastact-config")
    with fastact.use_backend("cython"):
        yield


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("demo*")), ids=lambda path: path.name)
def test_example(example, tmp_path):
    source = example.read_text()
    command = source.splitlines()[0].removesuffix("*/").strip('/*- "')
    command = command.replace("python", shlex.quote(sys.executable))
    require("sh", shlex.split(command)[0])
    (tmp_path / example.name).write_text(source)
    assert_is_demo_output(run("sh", "-c", command, cwd=tmp_path))


def test_the_manuals_whole_program(tmp_path):
    require("sh", "cc")
    page = (ROOT / "docs" / "c-abi.md").read_text(encoding="utf-8")
    command = re.search(r"(?m)^cc program\.c .*", page)[0]
    section = page.partition("## A whole program")[2]
    source, shown, *_ = re.findall(r"(?s)```\w+\n(.*?)```", section)
    (tmp_path / "program.c").write_text(source)
    output = run("sh", "-c", f"{command} -Wall -Werror -o program && ./program", cwd=tmp_path)
    assert output == shown

    scores = (np.arange(36) % 5).reshape(4, 3, 3)[-1]
    weights = np.tril(np.exp(0.5 * scores)) * [0, 1, 1]
    attention = weights / weights.sum(-1, keepdims=True).clip(1)
    p = np.exp(np.arange(24) % 3).reshape(6, 4)
    p /= p.sum(-1, keepdims=True)
    loss = -np.log(p[[0, 1, 2, 4, 5], [2, 0, 3, 1, 1]]).mean()
    dlogits = (p[2] - [0, 0, 0, 1]) / 5
    printed = np.float64(re.findall(r"-?\d\.\d+", output))
    np.testing.assert_allclose(printed, [*attention.flat, loss, *dlogits, 0, 0, 0, 0], atol=6e-5)


def test_a_prefix_works_through_pkg_config_after_it_is_moved(tmp_path):
    require("cc", "pkg-config")
    for _ in range(2):
        run("fastact-config", "--install", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "second")
    search = {"PKG_CONFIG_PATH": prefix / "lib" / "pkgconfig"}
    assert (
        run("pkg-config", "--modversion", "fastact", **search).strip() == fastact.info()["version"]
    )
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "fastact", **search))
    assert all(str(prefix) in flag for flag in flags if flag != "-lfastact")
    assert not [flag for flag in flags if "rpath" in flag]
    run("cc", EXAMPLES / "demo.c", *flags, f"-Wl,-rpath,{prefix / 'lib'}", "-o", tmp_path / "demo")
    assert_is_demo_output(run(tmp_path / "demo"))


@pytest.fixture(params=["the package", "a moved prefix"])
def prefix(request, tmp_path):
    if request.param == "the package":
        return Path(fastact.get_include()).parent
    run("fastact-config", "--install", tmp_path / "first")
    return (tmp_path / "first").rename(tmp_path / "second")


def test_cmake(prefix, tmp_path):
    require("cmake", "cc")
    run("cmake", "-S", EXAMPLES, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert str(prefix / "lib/cmake/fastact") in (tmp_path / "build/CMakeCache.txt").read_text()
    assert_is_demo_output(run(tmp_path / "build" / "demo"))


@pytest.mark.parametrize(
    ("wanted", "is_found"),
    [("0.0.1", True), ("{} EXACT", True), ("0...{}", True), ("99", False), ("0...<{}", False)],
)
def test_cmake_takes_this_release_for_any_older_one(wanted, is_found, tmp_path):
    require("cmake")
    version = wanted.format(re.match(r"[\d.]*\d", fastact.__version__)[0])
    lines = ["cmake_minimum_required(VERSION 3.19)", "project(p NONE)"]
    lines += [f"find_package(fastact {version} REQUIRED)"] * 2
    (tmp_path / "CMakeLists.txt").write_text("\n".join(lines))
    folder = run("fastact-config", "--cmakedir").strip()
    result = attempt("cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-Dfastact_DIR={folder}")
    assert (result.returncode == 0) == is_found, result.stderr


@on_linux
def test_a_program_asks_for_the_versioned_name(prefix, tmp_path):
    require("cc", "readelf")
    run("cc", EXAMPLES / "demo.c", *link_flags(prefix / "lib/any"), "-o", tmp_path / "demo")
    assert "[libfastact.so.0]" in run("readelf", "--dynamic", tmp_path / "demo")
    assert_is_demo_output(run(tmp_path / "demo"))


@on_linux
def test_a_program_linked_before_the_name_had_a_version_still_runs(prefix, tmp_path):
    require("cc")
    old = tmp_path / "libfastact.so"
    symbols = set(re.findall(r"(fastact_\w+)\(", (EXAMPLES / "demo.c").read_text()))
    (tmp_path / "old.c").write_text("".join(f"void {name}(void) {{}}" for name in symbols))
    run("cc", "-shared", "-Wl,-soname,libfastact.so", tmp_path / "old.c", "-o", old)
    flags = [f"-I{fastact.get_include()}", old, f"-Wl,-rpath,{prefix / 'lib'}"]
    run("cc", EXAMPLES / "demo.c", *flags, "-o", tmp_path / "demo")
    assert_is_demo_output(run(tmp_path / "demo"))


@on_linux
def test_both_names_are_one_library_with_one_pool(prefix):
    program = f"""if True:
        import ctypes
        new, old = (ctypes.CDLL("{prefix}/lib/libfastact.so" + end) for end in (".0", ""))
        new.fastact_set_num_threads(77)
        print(old.fastact_get_num_threads())
    """
    assert run(sys.executable, "-c", program) == "77\n"


def test_pkg_config_finds_the_package_itself_and_so_do_its_programs(tmp_path):
    require("cc", "pkg-config")
    folder = run("fastact-config", "--pkgconfigdir").strip()
    flags = shlex.split(run("pkg-config", "--cflags", "--libs", "fastact", PKG_CONFIG_PATH=folder))
    run("cc", EXAMPLES / "demo.c", *flags, "-o", tmp_path / "demo")
    assert_is_demo_output(run(tmp_path / "demo"))


def test_a_prefix_that_cannot_be_written_is_a_one_line_error(tmp_path):
    (tmp_path / "file").touch()
    result = attempt("fastact-config", "--install", tmp_path / "file")
    assert result.returncode == 1
    assert result.stderr.startswith("fastact-config: ") and result.stderr.count("\n") == 1
