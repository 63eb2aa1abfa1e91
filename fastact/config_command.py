"""`fastact-config`: tells build systems about the C library, or installs it under a prefix."""

import argparse
import shlex
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path

from fastact.c_api import PREFIX, cdef, get_include, get_library
from fastact.systems import system


def _library_folder(*inner: str) -> str:
    get_library()  # raises if there is none
    return PREFIX.joinpath("lib", *inner).as_posix()


def _link_flags() -> str:
    flags = ["-L{}", *system.RUN_PATH_FLAGS, "-lfastact"]
    return shlex.join(flag.format(_library_folder()) for flag in flags)


QUERIES = {
    "--cflags": (
        "flags for the compiler",
        lambda: shlex.quote(f"-I{Path(get_include()).as_posix()}"),
    ),
    "--libs": ("flags for the linker, with the run path", _link_flags),
    "--pkgconfigdir": ("the folder of fastact.pc", lambda: _library_folder("pkgconfig")),
    "--cmakedir": ("the folder of the CMake package", lambda: _library_folder("cmake", "fastact")),
    "--library": ("the shared library's file", get_library),
    "--cdef": ("the declarations, for a foreign-function interface", cdef),
}


def install(prefix: Path) -> list[Path]:
    """Copy the header, the library and their build files under `prefix`. They need no Python."""
    portable = [Path(get_include(), "fastact.h"), *Path(_library_folder("cmake")).glob("*/*")]
    files = {path.relative_to(PREFIX).as_posix(): path for path in sorted(portable)}
    files |= {name: PREFIX / source for name, source in system.INSTALLED_FILES.items()}
    makers: dict[str, Callable[[Path], object]] = {
        name: partial(shutil.copy, source) for name, source in files.items()
    }
    for name, target in system.INSTALLED_LINKS.items():
        makers[name] = partial(Path.symlink_to, target=target)
    makers["lib/pkgconfig/fastact.pc"] = _write_pkg_config_without_run_path
    return [_replace(prefix / name, make) for name, make in makers.items()]


def _write_pkg_config_without_run_path(file: Path) -> None:
    """How programs find a prefix's libraries is for its owner to say."""
    words = Path(_library_folder("pkgconfig", "fastact.pc")).read_text().split(" ")
    run_path = [flag.format("${libdir}") for flag in system.RUN_PATH_FLAGS]
    file.write_text(" ".join(word for word in words if word not in run_path))


def _replace(file: Path, make: Callable[[Path], object]) -> Path:
    """Writing over a library would crash the programs that have it mapped."""
    file.parent.mkdir(parents=True, exist_ok=True)
    staged = file.with_name(f".{file.name}.new")
    staged.unlink(missing_ok=True)
    make(staged)
    return staged.replace(file)


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="fastact-config", description="Print what a build needs in order to use libfastact."
    )
    for flag, (meaning, query) in QUERIES.items():
        parser.add_argument(flag, dest="queries", action="append_const", const=query, help=meaning)
    parser.add_argument(
        "--install",
        metavar="PREFIX",
        type=Path,
        help="copy the header, the library, fastact.pc and the CMake package under PREFIX",
    )
    arguments = parser.parse_args()
    if not (arguments.queries or arguments.install):
        parser.error("give at least one option")
    try:
        if arguments.install:
            print(*install(arguments.install.expanduser()), sep="\n")
        if arguments.queries:
            print(*(query() for query in arguments.queries))
    except (ImportError, OSError) as error:
        parser.exit(1, f"fastact-config: {error}\n")


if __name__ == "__main__":
    main()
