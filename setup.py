"""Lays the package out like a prefix, with include/fastact.h and the library in lib/."""

import os
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py
from setuptools.errors import CompileError

sys.path.insert(0, str(Path(__file__).parent / "tools"))
from build_library import copy_anew
from build_package import build_package
from commands import BuildError

ADVICE = """
fastact's compiled backend failed to build. It needs GCC or Clang, with C++, and Python's headers.
To install without a compiler, and run on Numba instead:

    FASTACT_NO_COMPILER=1 pip install ".[numba]"
"""
HEADER = {"include/fastact.h": Path("include/fastact.h")}


class AddsFiles:
    """A command that puts files in the package, which for an editable install is the source."""

    added: tuple[str, ...] = ()

    def add_files(self, files: dict[str, Path]) -> None:
        root = "." if self.editable_mode or getattr(self, "inplace", False) else self.build_lib
        self.added = tuple(os.path.join("fastact", place) for place in files)
        for name, file in zip(self.added, files.values(), strict=True):
            copy_anew(file, Path(root, name))

    def added_mapping(self) -> dict[str, str]:
        """A strict editable install links only what is listed here."""
        return {os.path.join(self.build_lib, name): name for name in self.added}


class BuildWithHeader(AddsFiles, build_py):
    def run(self) -> None:
        super().run()
        self.add_files(HEADER)

    def get_output_mapping(self) -> dict[str, str]:
        return super().get_output_mapping() | self.added_mapping()


class BuildWithNinja(AddsFiles, build_ext):
    """On Windows, setuptools' own way would need Visual Studio."""

    def run(self) -> None:
        # Not setuptools' own folder, which an editable install makes anew each time.
        folder = Path("build", f"{self.plat_name}-{sys.implementation.cache_tag}").resolve()
        places = {
            extension.name: os.path.relpath(self.get_ext_filename(extension.name), "fastact")
            for extension in self.extensions
        }
        try:
            files = build_package(folder, self.distribution.get_version(), places)
        except BuildError as error:
            raise CompileError(f"{error}\n{ADVICE}") from error
        self.add_files(files | HEADER)  # `build_ext --inplace` runs no other command

    def get_output_mapping(self) -> dict[str, str]:
        return self.added_mapping()

    def get_outputs(self) -> list[str]:
        return list(self.added_mapping())


extensions = [
    Extension(".".join(source.with_suffix("").parts), [source.as_posix()])
    for source in sorted(Path("fastact/compiled/binding").glob("*.pyx"))
]
setup(
    ext_modules=extensions if os.environ.get("FASTACT_NO_COMPILER", "") in ("", "0") else [],
    cmdclass={"build_py": BuildWithHeader, "build_ext": BuildWithNinja},
)
