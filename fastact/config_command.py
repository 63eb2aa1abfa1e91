"""`fastact-config`: tells build systems about the C library, or installs it under a prefix."""

import argparse
import shlex
import shutil
from pathlib import Path

from fastact.c_api import PREFIX, cdef, get_include, get_library


def _library_folder() -> Path:
    return Path(get_library()).parent


def _link_flags() -> str:
    folder = _library_folder()
    return shlex.join([f"-L{folder}", f"-Wl,-rpath,{folder}", "-lfastact"])


QUERIES = {
    "--cflags": ("flags for the compiler", lambda: shlex.quote(f"-I{get_include()}")),
    "--libs": ("flags for the linker, with the run path", _link_flags),
    "--pkgconfigdir": ("the folder of fastact.pc", lambda: str(_library_folder() / "pkgconfig")),
    "--library": ("the shared library's file", get_library),
    "--cdef": ("the declarations, for a foreign-function interface", cdef),
}


def install(prefix: Path) -> list[Path]:
    """Copy the header, the library and fastact.pc under `prefix`. The copies need no Python."""
    copies = []
    for source in (
        Path(get_include(), "fastact.h"),
        Path(get_library()),
        _library_folder() / "pkgconfig" / "fastact.pc",
    ):
        copy = prefix / source.relative_to(PREFIX)
        copy.parent.mkdir(parents=True, exist_ok=True)
        # Writing over a library would crash the programs that have it mapped.
        staged = copy.with_name(f".{copy.name}.new")
        shutil.copy(source, staged)
        copies.append(staged.replace(copy))
    return copies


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
        help="copy the header, the library and fastact.pc to PREFIX/include and PREFIX/lib",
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
