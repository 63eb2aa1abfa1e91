"""Build all that the Python package holds besides Python. setup.py puts it in place."""

from pathlib import Path
from types import ModuleType

import numpy

from build_library import add_library
from generate import ROOT, write
from recipe import Recipe
from toolchain import Toolchain, joined, toolchains

CYTHON_DIRECTIVES = {
    "language_level": 3,
    "auto_pickle": False,
    "binding": False,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "infer_types": True,
    "freethreading_compatible": True,
}
COMPILING = [
    "-O3",
    "-g0",
    "-fwrapv",
    "-fno-plt",  # a small call enters Python's library often enough for each extra jump to show
    "-DNDEBUG",
    "-DNPY_TARGET_VERSION=NPY_2_0_API_VERSION",
    f"-I{numpy.get_include()}",
]
DESCRIPTIONS = {
    "fastact.pc.in": "lib/pkgconfig/fastact.pc",
    "cmake/fastact-config.cmake.in": "lib/cmake/fastact/fastact-config.cmake",
    "cmake/fastact-config-version.cmake.in": "lib/cmake/fastact/fastact-config-version.cmake",
}


def add_extension(recipe: Recipe, targets: list[Toolchain], module: str) -> Path:
    directives = ",".join(f"{name}={value}" for name, value in CYTHON_DIRECTIVES.items())
    source = ROOT / f"{module.replace('.', '/')}.pyx"
    translated = recipe.translate(source, f"{module}.c", module, directives)
    linked = []
    for target in targets:
        compiled = target.compile(recipe, module, COMPILING, translated)
        linked += [target.link(recipe, f"{module}.extension", [compiled], target.system.EXTENSION)]
    return joined(recipe, linked)


def describe_library(folder: Path, system: ModuleType, version: str) -> dict[str, Path]:
    """To pkg-config and to CMake."""
    values = {name: getattr(system, name) for name in ("LIBRARY", "RUN_PATH", "CMAKE_PROPERTY")}
    for template, place in DESCRIPTIONS.items():
        text = (ROOT / "cext" / template).read_text()
        for name, value in (values | {"VERSION": version}).items():
            text = text.replace(f"@{name}@", value)
        write({Path(place): text}, folder)
    return {place: folder / place for place in DESCRIPTIONS.values()}


def build_package(folder: Path, version: str, extensions: dict[str, str]) -> dict[str, Path]:
    """Each built file by its place in the package. `extensions` gives the place of each module."""
    recipe, targets = Recipe(folder), toolchains()
    files = add_library(recipe, targets) | describe_library(folder, targets[0].system, version)
    files |= {place: add_extension(recipe, targets, module) for module, place in extensions.items()}
    recipe.build()
    return files
