"""The names of `scipy.special` that fastact lacks, which `fastact.special` gives out as its own.

SciPy's ufuncs do not say which module they belong to, so pickle asks each module in `sys.modules`
for the name, and records the first that has it. If `fastact.special` answered, a pickle of SciPy's
`gammaln` would need fastact to load. Such a search reaches this module just before, which is how
it is told from an import.
"""

import sys
import threading
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NoReturn

_PACKAGE = "fastact.special"
_search = threading.local()


def __getattr__(name: str) -> NoReturn:
    _search.name = name
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def find(name: str) -> Any:
    missing = f"module {_PACKAGE!r} has no attribute {name!r}"
    is_search = vars(_search).pop("name", None) == name
    if is_search or name.startswith("_") or not name.isidentifier():
        raise AttributeError(missing)
    try:
        special = import_module("scipy.special")
    except ImportError as error:
        # `hasattr` needs an AttributeError, but `from ... import` would drop its message.
        is_import = sys._getframe(2).f_code.co_name == "_handle_fromlist"
        advice = "For the rest of scipy.special's names, run `pip install scipy`"
        raise (ImportError if is_import else AttributeError)(f"{missing}. {advice}") from error
    _move_behind_scipy()
    if hasattr(special, name):
        return getattr(special, name)
    if find_spec(f"scipy.special.{name}"):  # such as cython_special
        return import_module(f"scipy.special.{name}")
    raise AttributeError(f"{missing}, and neither has 'scipy.special'")


def _move_behind_scipy() -> None:
    """The package keeps a name once it is found, so from now on a search must meet SciPy first."""
    for name in __name__, _PACKAGE:
        module = sys.modules[name]
        del sys.modules[name]
        sys.modules[name] = module
