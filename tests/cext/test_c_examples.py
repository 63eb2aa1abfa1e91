"""The programs in examples/ffi, built as their first lines say."""

import shlex
import sys

import pytest

import fastact
from programs import EXAMPLES, assert_is_demo_output, attempt, needs_library, require, run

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
    require(shlex.split(command)[0])
    (tmp_path / example.name).write_text(source)
    assert_is_demo_output(run("sh", "-c", command, cwd=tmp_path))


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
    run("cc", EXAMPLES / "demo.c", *flags, "-o", tmp_path / "demo")
    assert_is_demo_output(run(tmp_path / "demo"))


def test_pkg_config_finds_the_package_itself():
    require("pkg-config")
    folder = run("fastact-config", "--pkgconfigdir").strip()
    run("pkg-config", "--exists", "fastact", PKG_CONFIG_PATH=folder)


def test_a_prefix_that_cannot_be_written_is_a_one_line_error(tmp_path):
    (tmp_path / "file").touch()
    result = attempt("fastact-config", "--install", tmp_path / "file")
    assert result.returncode == 1
    assert result.stderr.startswith("fastact-config: ") and result.stderr.count("\n") == 1
