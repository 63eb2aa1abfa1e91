"""Build libfastact. `python tools/build_library.py FOLDER` leaves it in FOLDER.

CC, CXX, CFLAGS and LDFLAGS are honoured, so this cross-compiles too. Ninja does the work, and in
the same folder repeats only what a change has made stale.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from pathlib import Path

import ninja

from generate import ROOT, render, write

AVX2 = ["-mavx2", "-mfma", "-mf16c", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mavx512cd"]
INSTRUCTION_SETS = {
    "x86_64": {"avx512": AVX512, "avx2": AVX2, "generic": []},
    "aarch64": {"neon": [], "generic": []},
    "arm64": {"neon": [], "generic": []},
}

COMMON = [
    "-O2",
    "-fPIC",
    "-pthread",
    "-fvisibility=hidden",
    "-ffp-contract=off",  # a formula says where it wants an FMA
    "-fno-trapping-math",
    "-fno-math-errno",
    "-ffunction-sections",
    "-fdata-sections",
]
CPLUSPLUS = ["-std=c++17", "-fno-exceptions", "-fno-rtti", "-Wno-psabi"]
GCC_TUNING = [
    "--param=sra-max-scalarization-size-Ospeed=4096",  # or large records are copied through memory
    "--param=sra-max-propagations=1024",
    "-fsplit-loops",  # a row's whole steps get a loop of their own
]
CYTHON_DIRECTIVES = "language_level=3,infer_types=True,cdivision=True,legacy_implicit_noexcept=True"


class BuildError(Exception):
    """A tool is missing, or has failed."""


def setting(name: str, default: str = "") -> list[str]:
    return shlex.split(os.environ.get(name, default))


def run(command: list[object]) -> str:
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True)
    except OSError as error:
        raise BuildError(f"cannot run {words[0]}: {error.strerror}") from error
    if done.returncode:
        lines = (done.stdout + done.stderr).splitlines()
        news = [line for line in lines if "Implicit noexcept" not in line]  # one for each formula
        raise BuildError("\n".join([shlex.join(words), *news]))
    return done.stdout


class Recipe:
    """The text of a build.ninja. Each command also writes which files it has read."""

    def __init__(self) -> None:
        self.lines = ["rule step", "  command = $line", "  description = $out"]

    def add(
        self, output: str, sources: list[object], command: list[object], reads: str = ""
    ) -> str:
        paths = (str(source).replace("$", "$$").replace(" ", "$ ") for source in sources)
        self.lines += [f"build {output}: step {' '.join(paths)}"]
        self.lines += [f"  line = {shlex.join(map(str, command)).replace('$', '$$')}"]
        self.lines += [f"  depfile = {reads}"] * bool(reads)
        return output

    def translate(self, source: Path, folder: Path) -> str:
        """Turn Cython into C++."""
        output = f"{source.stem}.cpp"
        command = [sys.executable, "-m", "cython", "--cplus", "--depfile", "-I", ROOT, "-I", folder]
        command += ["-X", CYTHON_DIRECTIVES, "--module-name", source.stem, source, "-o", output]
        return self.add(output, [source], command, f"{output}.dep")

    def compile(self, name: str, compiler: list[object], source: object, *included: str) -> str:
        command = [*compiler, source, *setting("CFLAGS"), "-MMD", "-c", "-o", f"{name}.o"]
        return self.add(f"{name}.o", [source, *included], command, f"{name}.d")


def variant_flags(module: str, isa: str, bits: int) -> list[str]:
    return [
        "-fno-tree-vectorize",  # wide copies of pointers that were just stored would stall
        f"-DVARIANT_{module.upper()}",
        f"-DVARIANT_{isa.upper()}",
        f"-DVARIANT_DOUBLE={int(bits == 64)}",
        f"-DVARIANT_TABLE={module}_{isa}_f{bits}",
    ]


def build_library(folder: Path) -> Path:
    cc, cxx = setting("CC", "cc"), setting("CXX", "c++")
    target = run([*cxx, "-dumpmachine"])
    write(render("build"), folder)
    includes = [ROOT / "cext", ROOT / "include", folder, sysconfig.get_path("include")]
    flags = [*COMMON, *(f"-I{path}" for path in includes)]
    c, cplusplus = [*cc, "-std=c11", *flags], [*cxx, *CPLUSPLUS, *flags]

    recipe, objects = Recipe(), []
    tuning = [] if "__clang__" in run([*cxx, "-dM", "-E", "-xc", os.devnull]) else GCC_TUNING
    for module in "row_loops", "elementwise_loops":
        loops = recipe.translate(folder / f"{module}.pyx", folder)
        for isa, isa_flags in INSTRUCTION_SETS.get(target.split("-")[0], {"generic": []}).items():
            for bits in 32, 64:
                compiler = [*cplusplus, *tuning, *isa_flags, *variant_flags(module, isa, bits)]
                objects += [
                    recipe.compile(f"{module}_{isa}_f{bits}", compiler, "variant.cpp", loops)
                ]
    scheduling = ["-O3", "-include", "without_python.h", '-DCYTHON_EXTERN_C=extern "C"']
    for source in sorted(ROOT.glob("fastact/compiled/scheduler/*.pyx")):
        translated = recipe.translate(source, folder)
        objects += [recipe.compile(source.stem, cplusplus + scheduling, translated)]
    for source in sorted([*ROOT.glob("cext/*/*.c*"), folder / "entries.c", folder / "catalogue.c"]):
        objects += [recipe.compile(source.stem, c if source.suffix == ".c" else cplusplus, source)]

    if "darwin" in target:
        library = folder / "libfastact.dylib"
        linking = ["-dynamiclib", "-Wl,-dead_strip", f"-Wl,-install_name,@rpath/{library.name}"]
    else:
        library = folder / "libfastact.so"
        linking = ["-shared", "-Wl,--gc-sections,--no-undefined", f"-Wl,-soname,{library.name}"]
        linking.append("-Wl,-Bsymbolic-functions")  # direct calls, even beside another copy
    # The C compiler links, so that no C++ runtime comes in.
    link = [*cc, *linking, *objects, *setting("LDFLAGS"), "-pthread", "-lm", "-o", library.name]
    recipe.add(library.name, objects, link)
    write({Path("build.ninja"): "\n".join([*recipe.lines, ""])}, folder)
    run([Path(ninja.BIN_DIR, "ninja"), "-C", folder, "-j", os.cpu_count() or 1])
    return library


if __name__ == "__main__":
    print(build_library(Path(sys.argv[1]).resolve()))
