"""The compilers that the environment names, and what they say they compile for."""

import sys
import sysconfig
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from commands import Words, run, setting, zig
from generate import ROOT
from recipe import Recipe
from systems import linux, macos, windows

# By the macro that gives each away.
SYSTEMS = {"_WIN32": windows, "__APPLE__": macos}
ARCHITECTURES = {"__x86_64__": "x86_64", "__aarch64__": "aarch64"}


class Toolchain(NamedTuple):
    """For one system and one architecture, whose files go in a folder named after it."""

    cc: list[str]
    cxx: list[str]
    system: ModuleType
    architecture: str
    is_clang: bool

    def compile(
        self, recipe: Recipe, name: str, flags: Words, source: str | Path, *included: str
    ) -> str:
        output = f"{self.architecture}/{name}.o"
        language = [*self.cc, "-std=c11"] if Path(source).suffix == ".c" else self.cxx
        folders = [ROOT / "cext", ROOT / "include", recipe.folder, sysconfig.get_path("include")]
        # The headers of CPPFLAGS come first, and may be those of another machine's Python.
        command = [*language, *setting("CPPFLAGS"), *(f"-I{folder}" for folder in folders)]
        command += [*self.system.COMPILING, *flags, *setting("CFLAGS")]
        command += [source, "-MMD", "-MF", f"{output}.d", "-c", "-o", output]
        return recipe.add(output, [source, *included], command, f"{output}.d")

    def link(self, recipe: Recipe, name: str, objects: Words, flags: Words, *needed: str) -> str:
        """The C compiler links, so that no C++ runtime comes in."""
        output = f"{self.architecture}/{name}"
        command = [*self.cc, *setting("CFLAGS"), *setting("LDFLAGS"), *objects, *flags]
        return recipe.add(output, [*objects, *needed], [*command, *needed, "-o", output])


def _examined(cc: list[str], cxx: list[str]) -> Toolchain:
    macros = run([*cxx, *setting("CFLAGS"), "-dM", "-E", "-xc++", "-"]).split()
    system = next((system for macro, system in SYSTEMS.items() if macro in macros), linux)
    architecture = next((name for macro, name in ARCHITECTURES.items() if macro in macros), "other")
    return Toolchain(cc, cxx, system, architecture, "__clang__" in macros)


def toolchains() -> list[Toolchain]:
    """One, unless ARCHFLAGS asks for a universal binary."""
    cc, cxx = (
        setting(name) or (zig(usual, windows.zig_target()) if sys.platform == "win32" else [usual])
        for name, usual in (("CC", "cc"), ("CXX", "c++"))
    )
    plain = _examined(cc, cxx)
    choices = macos.architecture_flags() if plain.system is macos else []
    return [_examined(cc + flags, cxx + flags) for flags in choices] or [plain]


def joined(recipe: Recipe, files: list[str]) -> Path:
    """One file with the code of all of these, which differ in their architecture."""
    return recipe.folder / (files[0] if len(files) == 1 else macos.universal(recipe, files))
