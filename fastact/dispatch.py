"""The backends, the choice between them, and the settings that they share."""

import operator
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, TypedDict, cast

from fastact import numba_side
from fastact.protocol import Backend
from fastact.version import __version__

MAX_THREADS = 1024


class Info(TypedDict):
    version: str
    backend: str
    isa: str
    threads: int


class _Source(NamedTuple):
    module: str
    needs: str
    remedy: str


_SOURCES = {
    "cython": _Source(
        "fastact.compiled.binding.backend",
        "fastact.compiled.binding.backend",
        "reinstall fastact with a C++ compiler and FASTACT_NO_COMPILER unset",
    ),
    "numba": _Source("fastact.jit.backend", "numba", "run `pip install numba`"),
}

_default = ""  # the backend's name, outside any `use_backend` block
_override: ContextVar[str] = ContextVar("fastact backend")
_loaded: list[Backend] = []
_thread_count: int | None = None  # for a backend that loads after `set_num_threads`


def info() -> Info:
    """The version, and the backend, instruction set and thread count that a call would use now."""
    return Info(
        version=__version__, backend=current_name(), isa=current().isa(), threads=get_num_threads()
    )


def available_backends() -> list[str]:
    """The names of the installed backends, fastest first: "cython", "numba", or both."""
    return [name for name, source in _SOURCES.items() if find_spec(source.needs)]


def set_backend(name: str) -> None:
    """Choose the backend for the whole process. A `use_backend` block still overrides it."""
    global _default
    require("set_backend", name)
    # Our own copy of the name, which is never freed: calls on other threads borrow it.
    _default = next(known for known in _SOURCES if known == name)
    if COMPILED:
        binder.follow(_override, _default)


@contextmanager
def use_backend(name: str) -> Iterator[None]:
    """Choose the backend within a `with` block, for this thread or asyncio task alone.

    The choice is a context variable. A task created in the block keeps it for life, and so does a
    thread started there where threads inherit the context, as on free-threaded Python 3.14.
    """
    require("use_backend", name)
    token = _override.set(name)
    try:
        yield
    finally:
        _override.reset(token)


def get_num_threads() -> int:
    """The most threads that one call may use, the calling thread included."""
    return current().get_num_threads()


def set_num_threads(n: int) -> None:
    """Let each call use at most `n` threads. This holds for the whole process and every backend."""
    global _thread_count
    if isinstance(n, bool) or not hasattr(n, "__index__"):
        raise TypeError(f"set_num_threads: n must be an integer, not {n!r}")
    if not 1 <= n <= MAX_THREADS:
        raise ValueError(f"set_num_threads: n must be between 1 and {MAX_THREADS}, not {n}")
    _thread_count = operator.index(n)
    for backend in _loaded:
        backend.set_num_threads(_thread_count)


def current_name() -> str:
    return _override.get(_default)


def current() -> Backend:
    return _load(_override.get(_default))


def require(asker: str, name: str) -> None:
    """Raise unless `name` is an installed backend."""
    if not isinstance(name, str) or name not in _SOURCES:
        raise ValueError(f"{asker}: the backend must be 'cython' or 'numba', not {name!r}")
    if not find_spec(_SOURCES[name].needs):
        raise ImportError(f"{asker}: the {name} backend is missing; {_SOURCES[name].remedy}")


@cache
def _load(name: str) -> Backend:
    load = import_module if name == "cython" else numba_side.load
    backend = cast(Backend, load(_SOURCES[name].module))
    _loaded.append(backend)
    if _thread_count is not None:
        backend.set_num_threads(_thread_count)
    return backend


def _first_choice() -> str:
    if name := os.environ.get("FASTACT_BACKEND"):
        require("FASTACT_BACKEND", name)
        return name
    if names := available_backends():
        return names[0]
    remedies = ", or ".join(source.remedy for source in _SOURCES.values())
    folder = Path(__file__).parent
    raise ImportError(
        f"fastact has no backend in {folder}. If that is a source folder, start Python elsewhere "
        f"or with -P. Otherwise {remedies}"
    )


COMPILED = "cython" in available_backends()
if COMPILED:
    from fastact.compiled.binding import binder

    _load("cython")  # now, because the binder reaches it without asking
set_backend(_first_choice())
