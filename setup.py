"""Lays the package out like a prefix: include/fastact.h, lib/libfastact.so and lib/pkgconfig."""

import os
import sys
from pathlib import Path

import numpy
from Cython.Build import cythonize
from Cython.Compiler.Errors import PyrexError
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import BaseError, CCompilerError, CompileError

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from build_library import BuildError, build_library

# Not setuptools' own folder, which an editable install makes anew each time.
BUILD = Path("build", f"libfastact-{sys.implementation.cache_tag}").resolve()
DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "infer_types": True,
}
ADVICE = """
fastact's compiled backend failed to build. It needs GCC or Clang, with C++, and Python's headers.
To install without a compiler, and run on Numba instead:

    FASTACT_NO_COMPILER=1 pip install ".[numba]"
"""


def copy_into(command: build_py | build_ext, file: Path | str, folder: Path) -> None:
    command.mkpath(str(folder))
    command.copy_file(str(file), str(folder))


class BuildWithHeader(build_py):
    def run(self) -> None:
        super().run()
        copy_into(self, "include/fastact.h", Path(self.build_lib, "fastact", "include"))


class BuildWithLibrary(build_ext):
    def run(self) -> None:
        self.parallel = True
        try:
            self.add_library(Path(self.get_ext_fullpath("fastact.library")).parent)
            translated = cythonize(
                self.extensions, build_dir="build", compiler_directives=DIRECTIVES
            )
            for extension, result in zip(self.extensions, translated, strict=True):
                extension.sources = result.sources
            super().run()
        except (BuildError, BaseError, CCompilerError, PyrexError) as error:
            raise CompileError(f"{error}\n{ADVICE}") from error

    def add_library(self, package: Path) -> None:
        library = build_library(BUILD)
        copy_into(self, library, package / "lib")
        recipe = library.with_name("fastact.pc")
        template = Path("cext/fastact.pc.in").read_text()
        recipe.write_text(template.replace("@VERSION@", self.distribution.get_version()))
        copy_into(self, recipe, package / "lib" / "pkgconfig")
        copy_into(self, "include/fastact.h", package / "include")  # in place, build_py does not run


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [str(source)],
        depends=[
            "cext/jobs.h",
            "cext/abi/checks.h",
            "cext/abi/private.h",
            str(BUILD / "catalogue.h"),
        ],
        include_dirs=["cext", "include", str(BUILD), numpy.get_include()],
        define_macros=[("NPY_TARGET_VERSION", "NPY_2_0_API_VERSION")],
        extra_compile_args=["-O3", "-g0"],
    )
    for source in sorted(Path("fastact/compiled/binding").glob("*.pyx"))
]
setup(
    ext_modules=extensions if os.environ.get("FASTACT_NO_COMPILER", "") in ("", "0") else [],
    cmdclass={"build_py": BuildWithHeader, "build_ext": BuildWithLibrary},
)
