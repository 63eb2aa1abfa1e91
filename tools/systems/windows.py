"""Windows, with Clang for MinGW. MSVC has no vector extensions, and GCC misaligns AVX spills."""

import re
import sys
import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING

from commands import BuildError
from generate import ROOT, write
from recipe import Recipe

if TYPE_CHECKING:
    from toolchain import Toolchain

_IS_FREE_THREADED = bool(sysconfig.get_config_var("Py_GIL_DISABLED"))
_PYTHON = f"python{sysconfig.get_config_var('py_version_nodot')}{'t' * _IS_FREE_THREADED}"

ZIG_TARGETS = {"win-amd64": "x86_64-windows-gnu", "win-arm64": "aarch64-windows-gnu"}

SOURCES = ["windows.c"]
# Python's headers for Windows leave both to the build.
COMPILING = ["-DMS_WIN64=", *["-DPy_GIL_DISABLED=1"] * _IS_FREE_THREADED]
EXTENSION = ["-shared", "-s", f"-L{Path(sys.base_prefix, 'libs')}", f"-l{_PYTHON}"]
LIBRARY = "bin/libfastact.dll"
RUN_PATH = ""
CMAKE_PROPERTY = 'IMPORTED_IMPLIB "${_fastact_prefix}/lib/fastact.lib"'


def zig_target() -> str:
    """That of this Python, which on Arm may be an emulated one for x86-64."""
    platform = sysconfig.get_platform()
    if platform not in ZIG_TARGETS:
        raise BuildError(
            f"fastact needs a 64-bit Python on Windows, but this is one for {platform}"
        )
    return ZIG_TARGETS[platform]


def link_library(recipe: Recipe, toolchain: "Toolchain", objects: list[str]) -> dict[str, str]:
    imports = f"{toolchain.architecture}/fastact.lib"
    flags = ["-shared", "-s", "-Wl,--gc-sections", f"-Wl,--out-implib,{imports}"]
    library = toolchain.link(recipe, "libfastact.dll", objects, flags, _list_exports(recipe))
    return {LIBRARY: library, "lib/fastact.lib": imports}


def _list_exports(recipe: Recipe) -> str:
    """Left to itself, the linker would export parts of the C runtime too, such as atexit."""
    header = re.sub(r"(?s)/\*.*?\*/", "", (ROOT / "include/fastact.h").read_text("utf-8"))
    lines = ["LIBRARY libfastact.dll", "EXPORTS", *re.findall(r"(fastact_\w+)\(", header)]
    lines += ["fastact_private_library PRIVATE"]
    write({Path("fastact.def"): "\n".join([*lines, ""])}, recipe.folder)
    return "fastact.def"
