"""Every way to install, each into a new environment away from the checkout.

A build is dear, so each one also tries something else: another Python, compiler or NumPy.
"""

import importlib.util
import re
import shutil
import sys
import zipfile

import pytest

import every_entry
import fastact
from every_entry import assert_agree, results
from oracle.isas import available_isas
from programs import (
    EXAMPLES,
    QUICK_BUILD,
    ROOT,
    assert_is_demo_output,
    attempt,
    needs_library,
    require,
    run,
)

pytestmark = [pytest.mark.toolchain, needs_library]

CLEAN = dict.fromkeys(["PYTHONPATH", "FASTACT_BACKEND", "FASTACT_NO_COMPILER", "CFLAGS"])
NO_COMPILER = {"CC": "no-such-compiler", "CXX": "no-such-compiler"}


class Environment:
    def __init__(self, folder, python=sys.executable):
        self.folder = folder
        self.bin = folder / "venv" / "bin"
        run(python, "-m", "venv", "--without-pip", folder / "venv", **CLEAN)

    def pip_install(self, *requirements, **variables):
        pip = [sys.executable, "-m", "pip", "--python", self.bin / "python"]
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


def require_module(name):
    if not importlib.util.find_spec(name):
        pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """What git would commit of the checkout, and so nothing that an earlier build left there."""
    require("git")
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Everything"]):
        run("git", *command, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def sdist(repository, tmp_path_factory):
    require_module("build")
    folder = tmp_path_factory.mktemp("sdist")
    run(sys.executable, "-m", "build", "--sdist", "-o", folder, repository, cwd=folder, **CLEAN)
    return next(folder.glob("*.tar.gz"))


@pytest.fixture(scope="module")
def wheel(sdist):
    folder = sdist.parent
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", sdist, cwd=folder, **CLEAN)
    return next(folder.glob("*.whl"))


def test_wheel_from_the_sdist_with_the_oldest_numpy(wheel, tmp_path):
    environment = Environment(tmp_path)
    environment.install(wheel, "numpy==2.0.*" if sys.version_info < (3, 13) else "numpy==2.1.*")
    environment.check()


@pytest.mark.skipif(sys.platform != "linux", reason="auditwheel is for Linux")
def test_the_wheel_needs_nothing_beyond_manylinux(wheel):
    require_module("auditwheel")
    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", wheel).split())
    assert re.search(r'consistent with the following platform tag: "manylinux_', report), report
    names = zipfile.ZipFile(wheel).namelist()
    assert {"fastact/py.typed", "fastact/compiled/binding/binder.pyi"} <= set(names)
    assert [name for name in names if "libfastact" in name] == ["fastact/lib/libfastact.so"]


def test_sdist_with_clang_on_python_3_13(sdist, tmp_path):
    require("clang", "clang++")
    environment = Environment(tmp_path, python("3.13"))
    environment.install(sdist, CC="clang", CXX="clang++")
    environment.check()
    gcc = every_entry.build(tmp_path / "gcc", fastact.get_library())
    clang = every_entry.build(tmp_path / "clang", environment.evaluate("fastact.get_library()"))
    for isa in available_isas():
        ours, theirs = (results(tmp_path, cc, isa=isa, FASTACT_ISA=isa) for cc in (clang, gcc))
        assert_agree(ours, theirs)


def test_git_url_on_python_3_12(repository, tmp_path):
    environment = Environment(tmp_path, python("3.12"))
    environment.install("--no-cache-dir", f"git+{repository.as_uri()}", CFLAGS=QUICK_BUILD)
    environment.check()


def test_a_failed_compile_fails_the_install_and_names_the_switch(sdist, tmp_path):
    result = Environment(tmp_path).pip_install("--no-deps", sdist, **NO_COMPILER)
    assert result.returncode != 0
    assert "cannot run no-such-compiler" in result.stderr
    assert "FASTACT_NO_COMPILER=1" in result.stderr


def test_without_a_compiler_the_oldest_numba_does_the_work(sdist, tmp_path):
    environment = Environment(tmp_path)
    environment.install(
        f"{sdist}[numba,test]", "numba==0.61.*", FASTACT_NO_COMPILER=1, **NO_COMPILER
    )
    assert (
        environment.evaluate("*fastact.available_backends(), fastact.sigmoid(0.0)") == "numba 0.5"
    )
    assert environment.evaluate("'fastact_relu_f32' in fastact.cdef()") == "True"
    result = attempt(environment.bin / "fastact-config", "--libs", **CLEAN)
    assert result.returncode == 1
    assert "without its compiled backend" in result.stderr
    tests = [ROOT / "tests/jit" / f"test_{name}.py" for name in ("backend", "njit", "numba_ufuncs")]
    environment.run("pytest", "-q", "-pno:cacheprovider", *tests)
