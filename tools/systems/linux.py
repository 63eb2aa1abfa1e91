"""Linux, with glibc or musl."""

from pathlib import Path
from typing import TYPE_CHECKING

from generate import write
from recipe import Recipe

if TYPE_CHECKING:
    from toolchain import Toolchain

SONAME = "libfastact.so.0"  # no symbol ever goes or changes, so the number stays

SOURCES = ["posix.c", "linux.c"]
COMPILING = ["-fPIC", "-pthread"]
EXTENSION = ["-shared", "-lm"]  # unlinked, glibc would give its oldest and slowest exp
LIBRARY = "lib/libfastact.so"
RUN_PATH = "-Wl,-rpath,${libdir}"
CMAKE_PROPERTY = f'IMPORTED_SONAME "{SONAME}"'


def link_library(recipe: Recipe, toolchain: "Toolchain", objects: list[str]) -> dict[str, str]:
    flags = ["-shared", f"-Wl,-soname,{SONAME}", "-Wl,--gc-sections,--no-undefined"]
    flags += ["-Wl,-Bsymbolic"]  # direct calls, even beside another copy
    library = toolchain.link(recipe, "libfastact.so", objects, [*flags, "-pthread", "-ldl", "-lm"])
    return {LIBRARY: library, f"lib/{SONAME}": _signpost(recipe, toolchain)}


def _signpost(recipe: Recipe, toolchain: "Toolchain") -> str:
    """Programs ask for the SONAME, and a wheel can hold no symbolic link of that name.

    An empty library does as well, if it needs the libfastact.so beside it. The linker takes that
    name from a second one, since the real library would give its SONAME.
    """
    write({Path("empty.c"): ""}, recipe.folder)
    empty = toolchain.compile(recipe, "empty", [], "empty.c")
    named = toolchain.link(recipe, "named.so", [empty], ["-shared", "-Wl,-soname,libfastact.so"])
    flags = ["-shared", "-Wl,-rpath,$ORIGIN", "-Wl,--disable-new-dtags"]  # above LD_LIBRARY_PATH
    return toolchain.link(recipe, SONAME, [empty], [*flags, "-Wl,--no-as-needed"], named)
