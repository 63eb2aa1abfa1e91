"""Build libfastact. `python tools/build_library.py FOLDER` leaves it in FOLDER.

CC, CXX, CPPFLAGS, CFLAGS, LDFLAGS and ARCHFLAGS are honoured, so this cross-compiles too. A second
build in the same folder repeats only what a change has made stale.
"""

import shutil
import sys
from pathlib import Path

from generate import ROOT, render, write
from recipe import Recipe
from toolchain import Toolchain, joined, toolchains

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mavx512cd"]
INSTRUCTION_SETS: dict[str, dict[str, list[str]]] = {
    "x86_64": {"avx512": AVX512, "avx2": AVX2, "generic": []},
    "aarch64": {"neon": [], "generic": []},
    "other": {"generic": []},
}

COMMON = [
    "-O2",
    "-fvisibility=hidden",
    "-ffp-contract=off",  # a formula says where it wants an FMA
    "-fno-trapping-math",
    "-fno-math-errno",
    "-ffunction-sections",
    "-fdata-sections",
]
CPLUSPLUS = [*COMMON, "-std=c++17", "-fno-exceptions", "-fno-rtti", "-Wno-psabi"]
GCC_TUNING = [
    "--param=sra-max-scalarization-size-Ospeed=4096",  # or large records are copied through memory
    "--param=sra-max-propagations=1024",
]
# These passes take a third of GCC's time on the row loops, and make them no faster.
GCC_SHORTCUTS = [
    *("-fno-tree-ter", "-fno-rerun-cse-after-loop", "-fno-ree"),
    *("-fno-crossjumping", "-fno-dse", "-fno-if-conversion2"),
]
CLANG_TUNING = [
    *("-mllvm", "-inline-threshold=100000"),  # its `flatten` goes only one call deep
    *("-mllvm", "-enable-nontrivial-unswitch"),  # a rare case gets a loop of its own
    *("-mllvm", "-unswitch-threshold=1000"),
]
SCHEDULING = [
    *(*CPLUSPLUS, "-O3", "-include", "without_python.h", '-DCYTHON_EXTERN_C=extern "C"'),
    "-fno-tree-slp-vectorize",  # as for the loops, but those that copy need their vectors
]
CYTHON_DIRECTIVES = "language_level=3,infer_types=True,cdivision=True,legacy_implicit_noexcept=True"

LOOPS = "row_loops", "elementwise_loops"
COPYING_LOOPS = {
    "conversion_loops": "cext/conversions.cpp",
    "copy_loops": "cext/copies.cpp",
    "ragged_loops": "cext/ragged.cpp",
}
SCHEDULERS = sorted(ROOT.glob("fastact/compiled/scheduler/*.pyx"))


def variant_flags(module: str, isa: str, bits: int) -> list[str]:
    return [
        f"-DVARIANT_{module.upper()}",
        f"-DVARIANT_{isa.upper()}",
        f"-DVARIANT_DOUBLE={int(bits == 64)}",
        f"-DVARIANT_TABLE={module}_{isa}_f{bits}",
    ]


def add_objects(recipe: Recipe, toolchain: Toolchain) -> list[str]:
    objects = []
    for module in LOOPS:
        shortcuts = GCC_SHORTCUTS if module == "row_loops" else []
        tuning = CLANG_TUNING if toolchain.is_clang else [*GCC_TUNING, *shortcuts]
        for isa, isa_flags in INSTRUCTION_SETS[toolchain.architecture].items():
            for bits in 32, 64:
                name = f"{module}_{isa}_f{bits}"
                flags = [*CPLUSPLUS, *tuning, *isa_flags, *variant_flags(module, isa, bits)]
                flags += ["-fno-tree-vectorize"]  # wide copies of pointers just stored would stall
                objects += [toolchain.compile(recipe, name, flags, "variant.cpp", f"{module}.cpp")]
    for isa, isa_flags in INSTRUCTION_SETS[toolchain.architecture].items():
        for module, source in COPYING_LOOPS.items():
            flags = [*CPLUSPLUS, "-O3", *isa_flags, *variant_flags(module, isa, 32)]
            flags += ["-fno-tree-slp-vectorize"] * (module == "copy_loops")
            objects += [toolchain.compile(recipe, f"{module}_{isa}_f32", flags, ROOT / source)]
    for source in SCHEDULERS:
        objects += [toolchain.compile(recipe, source.stem, SCHEDULING, f"{source.stem}.cpp")]
    sources = [*ROOT.glob("cext/*/*.c"), *ROOT.glob("cext/*/*.cpp")]
    sources += [ROOT / "cext/runtime/systems" / name for name in toolchain.system.SOURCES]
    for source in sorted([*sources, recipe.folder / "entries.c", recipe.folder / "catalogue.c"]):
        flags = COMMON if source.suffix == ".c" else CPLUSPLUS
        objects += [toolchain.compile(recipe, source.stem, flags, source)]
    return objects


def add_library(recipe: Recipe, targets: list[Toolchain]) -> dict[str, Path]:
    """The files that the recipe will make, by their places in the package. The library is first."""
    write(render("build"), recipe.folder)
    for source in *(recipe.folder / f"{module}.pyx" for module in LOOPS), *SCHEDULERS:
        recipe.translate(source, f"{source.stem}.cpp", source.stem, CYTHON_DIRECTIVES)
    linked = [each.system.link_library(recipe, each, add_objects(recipe, each)) for each in targets]
    return {place: joined(recipe, [files[place] for files in linked]) for place in linked[0]}


def copy_anew(file: Path, copy: Path) -> Path:
    """Writing over a library would crash the programs that have it mapped."""
    copy.parent.mkdir(parents=True, exist_ok=True)
    copy.unlink(missing_ok=True)
    return Path(shutil.copy(file, copy))


def build_library(folder: Path) -> Path:
    recipe = Recipe(folder)
    files = add_library(recipe, toolchains())
    recipe.build()
    library, *_ = [copy_anew(file, folder / file.name) for file in files.values()]
    return library


if __name__ == "__main__":
    print(build_library(Path(sys.argv[1]).resolve()))
