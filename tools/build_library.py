"""Build libfastact. `python tools/build_library.py FOLDER` leaves it in FOLDER.

CC, CXX, CFLAGS and LDFLAGS are honoured, so this cross-compiles too.
"""

import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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
        raise BuildError(f"{shlex.join(words)}\n{done.stdout}{done.stderr}")
    return done.stdout


def run_all(commands: list[list[object]]) -> None:
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(run, commands))


def translate(folder: Path) -> None:
    """Render the templates, and turn the Cython into C++."""
    write(render("build"), folder)
    sources = [
        folder / "elementwise.pyx",
        folder / "rows.pyx",
        ROOT / "fastact/kernels/schedule.pyx",
    ]
    cython = [sys.executable, "-m", "cython", "--cplus", "-I", ROOT, "-I", folder]
    run_all(
        [
            [
                *cython,
                "-X",
                CYTHON_DIRECTIVES,
                "--module-name",
                s.stem,
                s,
                "-o",
                folder / f"{s.stem}.cpp",
            ]
            for s in sources
        ]
    )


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
    translate(folder)
    includes = [ROOT / "cext", ROOT / "include", folder, sysconfig.get_path("include")]
    flags = [*COMMON, *(f"-I{path}" for path in includes)]
    cplusplus = [*cxx, *CPLUSPLUS, *flags]

    units = {
        f"{module}_{isa}_f{bits}": [
            *cplusplus, *isa_flags, *variant_flags(module, isa, bits), folder / "variant.cpp"
        ]
        for module in ("rows", "elementwise")
        for isa, isa_flags in INSTRUCTION_SETS.get(target.split("-")[0], {"generic": []}).items()
        for bits in (32, 64)
    }  # fmt: skip
    units["scheduler"] = [*cplusplus, "-O3", folder / "scheduler.cpp"]
    for source in sorted([*ROOT.glob("cext/*.c"), *folder.glob("*.c")]):
        units[source.stem] = [*cc, "-std=c11", *flags, source]
    objects = [folder / f"{name}.o" for name in units]
    run_all(
        [
            [*command, *setting("CFLAGS"), "-c", "-o", path]
            for command, path in zip(units.values(), objects, strict=True)
        ]
    )

    if "darwin" in target:
        library = folder / "libfastact.dylib"
        linking = ["-dynamiclib", "-Wl,-dead_strip", f"-Wl,-install_name,@rpath/{library.name}"]
    else:
        library = folder / "libfastact.so"
        linking = ["-shared", "-Wl,--gc-sections,--no-undefined", f"-Wl,-soname,{library.name}"]
        linking.append("-Wl,-Bsymbolic-functions")  # direct calls, even beside another copy
    # The C compiler links, so that no C++ runtime comes in.
    run([*cc, *linking, *objects, *setting("LDFLAGS"), "-pthread", "-lm", "-o", library])
    return library


if __name__ == "__main__":
    print(build_library(Path(sys.argv[1]).resolve()))
