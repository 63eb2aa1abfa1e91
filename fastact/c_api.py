"""Where the C header and the shared library are, for compilers and foreign-function interfaces."""

import re
from pathlib import Path

from fastact.systems import system

# The package is laid out like an installation prefix, with include/ and lib/.
PREFIX = Path(__file__).resolve().parent


def get_include() -> str:
    """The folder that holds ``fastact.h``."""
    return str(PREFIX / "include")


def get_library() -> str:
    """The file of the shared library, ``libfastact``.

    Raises ImportError if fastact was installed without its compiled backend.
    """
    library = PREFIX / system.LIBRARY
    if not library.exists():
        raise ImportError(
            "fastact was installed without its compiled backend, so there is no libfastact. "
            "Reinstall it with a C++ compiler at hand and FASTACT_NO_COMPILER unset."
        )
    return str(library)


def cdef() -> str:
    """The header's declarations, as ``cffi.FFI.cdef`` and LuaJIT's ``ffi.cdef`` take them."""
    text = Path(get_include(), "fastact.h").read_text(encoding="utf-8")
    text = re.sub(r"/\*.*?\*/|#ifdef .*?#endif", "", text, flags=re.DOTALL)
    text = re.sub(r"#define (\w+) (\d+)", r"enum { \1 = \2 };", text)
    return "".join(f"{line}\n" for line in text.splitlines() if line.strip() and line[0] != "#")
