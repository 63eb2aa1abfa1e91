"""The header and the library as a C programmer meets them: valid, complete and stable."""

import re
import sys
from pathlib import Path

import pytest

import fastact
from abi import DTYPES, ENTRIES, declarations
from fastact.catalogue import FUNCTIONS, KERNELS, ROW_KERNELS
from programs import HERE, ROOT, needs_library, require, run

HEADER = Path(fastact.get_include(), "fastact.h")
elf_only = pytest.mark.skipif(sys.platform != "linux", reason="reads an ELF file")


def current_abi():
    """A line for each constant and each function."""
    constants = re.findall(r"FASTACT_\w+ = \d+", fastact.cdef())
    functions = (f"{result} {name}({', '.join(a.values())})" for result, name, a in declarations())
    return [*constants, *functions]


def test_released_symbols_keep_their_signatures():
    """To release new symbols, raise FASTACT_ABI_VERSION and run this file as a script."""
    released = (HERE / "abi_snapshot.txt").read_text().splitlines()
    assert set(released[1:]) - set(current_abi()) == set(), "the ABI only ever grows"
    assert current_abi()[0] == released[0], "a new ABI version needs a new snapshot"


def test_the_header_and_the_changelog_have_the_version_of_the_package():
    assert f'#define FASTACT_VERSION "{fastact.__version__}"' in HEADER.read_text()
    assert f"## {fastact.__version__}\n" in (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")


def test_the_committed_header_is_installed():
    assert HEADER.read_text() == (ROOT / "include" / "fastact.h").read_text()


def test_every_kernel_is_declared_for_every_type():
    names = {kernel.name for kernel in KERNELS}
    names |= {kernel.name for kernel in ROW_KERNELS}
    names |= {f"{kernel.name}_bias" for kernel in KERNELS if "bias" in kernel.slots}
    names |= {function.name for function in FUNCTIONS if function.module == "segments"}
    names |= {"logsumexp_bias", "logsumexp_backward_bias"}
    names |= {"prelu_backward_bias", *(f"{k.name}_full" for k in ROW_KERNELS if "where" in k.slots)}
    names |= {
        f"{k.name}_masked" for k in ROW_KERNELS if "where" in k.slots and "labels" not in k.slots
    }
    declared = {(entry.name, entry.suffix) for entry in ENTRIES}
    assert declared == {(name, suffix) for name in names for suffix in DTYPES}


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize(("language", "standard"), [("c", "c99"), ("c++", "c++11")])
def test_the_header_compiles_without_a_warning(compiler, language, standard):
    require(compiler)
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror"]
    run(compiler, "-x", language, f"-std={standard}", *strict, "-fsyntax-only", HEADER)


@needs_library
@elf_only
def test_the_library_exports_the_header_and_little_else():
    require("nm")
    listing = run("nm", "--dynamic", "--defined-only", "--format=posix", fastact.get_library())
    exported = {line.split()[0] for line in listing.splitlines()}
    public = {name for name in exported if not name.startswith("fastact_private_")}
    assert public == {name for _, name, _ in declarations()}


@needs_library
@elf_only
def test_the_library_needs_only_the_c_runtime():
    require("readelf", "nm")
    needed = re.findall(r"NEEDED.*\[(.*)\.so", run("readelf", "--dynamic", fastact.get_library()))
    assert {name for name in needed if not name.startswith("ld-")} <= {"libc", "libm", "libpthread"}
    imported = run("nm", "--dynamic", "--undefined-only", fastact.get_library())
    assert not re.findall(r" (_?Py\w+|_Z\w+|abort|exit|f?printf|puts|__assert_fail)\b", imported)


if __name__ == "__main__":
    (HERE / "abi_snapshot.txt").write_text("".join(f"{line}\n" for line in current_abi()))
