"""macOS."""

import sysconfig
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING

from commands import setting
from recipe import Recipe

if TYPE_CHECKING:
    from toolchain import Toolchain

SOURCES = ["posix.c", "macos.c"]
COMPILING = ["-fPIC"]
EXTENSION = ["-dynamiclib", "-undefined", "dynamic_lookup"]
LIBRARY = "lib/libfastact.dylib"
RUN_PATH = "-Wl,-rpath,${libdir}"
CMAKE_PROPERTY = 'IMPORTED_SONAME "@rpath/libfastact.dylib"'


def link_library(recipe: Recipe, toolchain: "Toolchain", objects: list[str]) -> dict[str, str]:
    flags = ["-dynamiclib", "-Wl,-dead_strip", "-Wl,-install_name,@rpath/libfastact.dylib"]
    return {LIBRARY: toolchain.link(recipe, "libfastact.dylib", objects, flags)}


def architecture_flags() -> list[list[str]]:
    """For each architecture of ARCHFLAGS, or else of this Python, as the wheel's tag will say."""
    words = setting("ARCHFLAGS", sysconfig.get_config_var("CFLAGS") or "")
    names = {name for flag, name in pairwise(words) if flag == "-arch"}
    return [["-arch", name] for name in sorted(names)]


def universal(recipe: Recipe, files: list[str]) -> str:
    output = f"universal/{Path(files[0]).name}"
    command = [*setting("LIPO", "lipo"), "-create", *files, "-output", output]
    return recipe.add(output, files, command)
