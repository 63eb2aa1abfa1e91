"""Running compilers and other programs from tests."""

import importlib.util
import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import numpy as np
import pytest

import fastact

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
EXAMPLES = ROOT / "examples" / "ffi"
# fastact-config lies beside this Python, whether or not its environment is activated.
PATH = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
QUICK_BUILD = "-Og -g0 -fno-inline -Dflatten="  # CFLAGS; inlining is most of a build's time
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
TEST_RUNNER = PROJECT["tool"]["cibuildwheel"]["test-requires"]  # the `test` extra, less all options
RUNTIME = ROOT / "cext" / "runtime"
POOL_ON_LINUX = [
    f"-I{RUNTIME}",
    f"-I{ROOT / 'include'}",
    *(RUNTIME / f"{name}.c" for name in ("pool", "settings", "cpu")),
    *(RUNTIME / "systems" / f"{name}.c" for name in ("posix", "linux")),
    "-pthread",
    "-ldl",
    "-lm",
]

needs_library = pytest.mark.skipif(
    "cython" not in fastact.available_backends(), reason="the compiled backend is not installed"
)
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
on_x86_linux = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="needs x86-64 Linux"
)


def require_module(*names):
    for name in names:
        if not importlib.util.find_spec(name):
            pytest.skip(f"{name} is not installed")


def require(*programs):
    for program in programs:
        if not shutil.which(program, path=PATH):
            pytest.skip(f"{program} is not installed")


def attempt(*command, cwd=None, timeout=900, **variables):
    """Run a command with these environment variables, less those that are None."""
    environment = {**os.environ, "PATH": PATH, **variables}
    program, *arguments = map(str, command)
    return subprocess.run(
        [shutil.which(program, path=PATH) or program, *arguments],  # Windows would not use PATH
        cwd=cwd,
        env={name: str(value) for name, value in environment.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=timeout,
    )


def run(*command, **options):
    """The output of a command that must succeed."""
    result = attempt(*command, **options)
    assert result.returncode == 0, f"{result.stdout[-3000:]}\n{result.stderr[-6000:]}"
    return result.stdout


def build_library(folder, **variables):
    return run(sys.executable, ROOT / "tools" / "build_library.py", folder, **variables).strip()


def link_flags(library):
    folder = Path(library).parent
    return [f"-I{fastact.get_include()}", f"-L{folder}", f"-Wl,-rpath,{folder}", "-lfastact"]


def assert_is_demo_output(output):
    """Every example in examples/ffi prints the Python API's results, bit for bit."""
    x, grad = np.float32([-6, -1, -0.5, 0, 1, 3]), np.float32([1, 1, 1, 2, 2, 2])
    printed = {
        name: np.float32(values).tolist() for name, *values in map(str.split, output.splitlines())
    }
    assert printed == {
        "gelu": fastact.gelu(x).tolist(),
        "elu_backward": fastact.elu_backward(grad, x).tolist(),
        "softmax": fastact.softmax(x.reshape(2, 3)).ravel().tolist(),
    }
