"""Importing a module of fastact as soon as the program has imported another library.

PyTorch must know fastact's operators before it loads or compiles a program that uses them. But
importing fastact must not import PyTorch, and either may come first.
"""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_followers: dict[str, list[str]] = {}  # by the name of the library that they wait for


def import_after(library: str, follower: str) -> None:
    """Import `follower` now if `library` has been imported, and otherwise right after it."""
    if sys.modules.get(library):
        _follow(library, follower)
        return
    _followers.setdefault(library, []).append(follower)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def _follow(library: str, follower: str) -> None:
    """A program that never uses the two together must not fail because they do not fit."""
    try:
        import_module(follower)
    except Exception as error:
        warnings.warn(f"fastact cannot work with this {library}: {error}", stacklevel=2)


class _Finder:
    """Finds nothing itself. For an awaited library, it wraps the loader that the others find."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _followers:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                spec.loader = spec.loader and _FollowingLoader(spec, spec.loader)
                return spec
        return None


class _FollowingLoader(Loader):
    def __init__(self, spec: ModuleSpec, loader: Loader) -> None:
        self._spec, self._loader = spec, loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._loader.create_module(spec)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader  # the library never sees this wrapper
        self._loader.exec_module(module)
        for follower in _followers.pop(self._spec.name, []):
            _follow(self._spec.name, follower)


_FINDER = _Finder()
