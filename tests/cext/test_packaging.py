"""Every way to install, each into a new environment away from the checkout.

A build is dear, so each one also tries something else: another Python, compiler or NumPy.
"""

import re
import sys
import zipfile
from functools import partial

import pytest

import every_entry
import fastact
from every_entry import assert_agree, results
from oracle.isas import available_isas
from programs import (
    EXAMPLES,
    HERE,
    QUICK_BUILD,
    ROOT,
    TEST_RUNNER,
    assert_is_demo_output,
    attempt,
    needs_library,
    on_linux,
    require,
    require_module,
    run,
)

pytestmark = [pytest.mark.toolchain, needs_library]

CLEAN = dict.fromkeys(["PYTHONPATH", "FASTACT_BACKEND", "FASTACT_NO_COMPILER", "CFLAGS"])
NO_COMPILER = {"CC": "no-such-compiler", "CXX": "no-such-compiler"}


class Environment:
    def __init__(self, folder, python=sys.executable, pip=sys.executable):
        self.pip = [pip, "-m", "pip"]
        self.folder = folder
        self.bin = folder / "venv" / "bin"
        run(python, "-m", "venv", "--without-pip", folder / "venv", **CLEAN)

    def pip_install(self, *requirements, **variables):
        pip = [*self.pip, "--python", self.bin / "python"]
        options = ["--no-compile", "--disable-pip-version-check"]
        return attempt(
            *pip, "install", *options, *requirements, cwd=self.folder, **CLEAN | variables
        )

    def install(self, *requirements, **variables):
        result = self.pip_install(*requirements, **variables)
        assert result.returncode == 0, result.stderr[-6000:]

    def run(self, program, *arguments):
        return run(self.bin / program, *arguments, cwd=self.folder, **CLEAN)

    def evaluate(self, expression):
        return self.run("python", "-c", f"import fastact; print({expression})").strip()

    def check(self):
        assert self.evaluate("fastact.available_backends()[0]") == "cython"
        assert self.evaluate("fastact.get_library()").startswith(str(self.folder))
        flags = self.run("fastact-config", "--cflags", "--libs").split()
        run("cc", EXAMPLES / "demo.c", *flags, "-o", self.bin / "demo")
        assert_is_demo_output(self.run("demo"))
        self.run("python", ROOT / "examples" / "quickstart.py")


def python(version):
    """pyenv's launchers need to be told the version."""
    require(f"python{version}")
    command = [f"python{version}", "-c", "import sys; print(sys.executable)"]
    found = attempt(*command, PYENV_VERSION=version)
    return found.stdout.strip() or pytest.skip(f"Python {version} is not installed")


def on_python_3_14(folder, build):
    """With that Python's own pip, as an old one takes the wrong wheels for a free-threaded one."""
    require("micromamba")
    create = ["micromamba", "create", "--yes", "--no-rc", "--channel", "conda-forge"]
    run(*create, "--prefix", folder / "python", f"python=3.14=*_{build}", "pip")
    return Environment(folder, *[folder / "python" / "bin" / "python"] * 2)


@on_linux
def test_the_manylinux_wheel_on_python_3_12_with_the_oldest_numpy(sdist, tool, tmp_path):
    require_module("auditwheel")
    require("patchelf")
    environment = Environment(tmp_path, python("3.12"))
    variables = {"PIP_PYTHON": str(environment.bin / "python"), "CFLAGS": QUICK_BUILD}
    wheel = tool("build_wheels").linux_wheel(sdist, tmp_path, **variables)
    names = zipfile.ZipFile(wheel).namelist()
    assert {"fastact/py.typed", "fastact/compiled/binding/binder.pyi"} <= set(names)
    libraries = {name for name in names if re.search(r"/lib[^/]*\.so", name)}  # none was grafted
    assert libraries == {"fastact/lib/libfastact.so", "fastact/lib/libfastact.so.0"}
    environment.install(wheel, "numpy==2.0.*")
    environment.check()


@pytest.mark.exhaustive
def test_sdist_with_clang_on_python_3_13(sdist, tmp_path):
    require("clang", "clang++")
    environment = Environment(tmp_path, python("3.13"))
    environment.install(sdist, CC="clang", CXX="clang++", CFLAGS=QUICK_BUILD)
    environment.check()
    gcc = every_entry.build(tmp_path / "gcc", fastact.get_library())
    clang = every_entry.build(tmp_path / "clang", environment.evaluate("fastact.get_library()"))
    for isa in available_isas():
        ours, theirs = (results(tmp_path, cc, isa=isa, FASTACT_ISA=isa) for cc in (clang, gcc))
        assert_agree(ours, theirs)


@pytest.mark.exhaustive
def test_git_url_on_python_3_14(repository, tmp_path):
    environment = on_python_3_14(tmp_path, "cp314")
    environment.install("--no-cache-dir", f"git+{repository.as_uri()}", CFLAGS=QUICK_BUILD)
    environment.check()


@pytest.mark.exhaustive
def test_a_strict_editable_install_on_free_threaded_python(repository, tmp_path):
    environment = on_python_3_14(tmp_path, "cp314t")
    run("git", "clone", repository, tmp_path / "clone")
    strict = "--config-settings=editable_mode=strict"
    environment.install(strict, "--editable", tmp_path / "clone", CFLAGS=QUICK_BUILD)
    environment.check()
    program = """if True:
        import importlib, pkgutil, sys, fastact.compiled.binding as binding
        for module in pkgutil.iter_modules(binding.__path__, "fastact.compiled.binding."):
            importlib.import_module(module.name)
        print(sys._is_gil_enabled())
    """
    assert environment.run("python", "-c", program) == "False\n"
    for scenario in (
        "threads_never_get_each_others_results",
        "first_calls_from_many_threads_while_the_backend_is_set",
        "sixteen_callers_at_once",
        "fork_during_calls",
    ):
        environment.run("python", HERE / "scenarios.py", scenario)


def test_a_failed_compile_fails_the_install_and_names_the_switch(sdist, tmp_path):
    result = Environment(tmp_path).pip_install("--no-deps", sdist, **NO_COMPILER)
    assert result.returncode != 0
    assert "cannot run no-such-compiler" in result.stderr
    assert "FASTACT_NO_COMPILER=1" in result.stderr


def test_without_a_compiler_the_oldest_numba_does_the_work(sdist, tmp_path):
    environment = Environment(tmp_path)
    requirements = [f"{sdist}[numba]", "numba==0.61.*", *TEST_RUNNER]
    environment.install(*requirements, FASTACT_NO_COMPILER=1, **NO_COMPILER)
    assert (
        environment.evaluate("*fastact.available_backends(), fastact.sigmoid(0.0)") == "numba 0.5"
    )
    assert environment.evaluate("'fastact_relu_f32' in fastact.cdef()") == "True"
    result = attempt(environment.bin / "fastact-config", "--libs", **CLEAN)
    assert result.returncode == 1
    assert "without its compiled backend" in result.stderr
    names = "backend", "njit", "njit_arguments", "numba_ufuncs"
    tests = [ROOT / "tests/jit" / f"test_{name}.py" for name in names]
    quick = "not (every_other_function and softmax_cross_entropy) and not column_of_floats"
    pytest_run = partial(environment.run, "pytest", "-q", "-n0", "-pno:cacheprovider")
    pytest_run("-k", quick, *tests)
    # Its LLVM takes other liberties under `fastmath`, so the thorough tests of that run too.
    pytest_run("-m", "not large", ROOT / "tests/jit/test_callers_options.py")
