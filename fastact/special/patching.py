"""Putting fastact's kernels behind SciPy's functions and `np.logaddexp`, and taking them out again.

No name is rebound. A Python function gets another body, and a ufunc other loops. So each stays the
object that it was: whoever holds it follows in both directions, and pickle and Numba still know it.
"""

import inspect
import threading
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any, Self

import numpy as np

from fastact import dispatch
from fastact.catalogue import KERNEL
from fastact.special.elementwise import KERNEL_NAMES
from fastact.special.originals import UNPATCHED, in_scipy

Restore = Callable[[], None]

_lock = threading.RLock()
_handles: set["Patch"] = set()  # those not yet undone
_restores: dict[str, Restore] = {}  # for each function that is patched now


class Patch:
    """What `fastact.special.patch()` returns. `names` lists the functions that it covers."""

    def __init__(self) -> None:
        changes = _changes()  # before the lock is taken, since this imports SciPy
        with _lock:
            for name, change in changes.items():
                if name not in _restores and (restore := change()):
                    _restores[name] = restore
            _handles.add(self)
            self.names = tuple(sorted(_restores))

    def undo(self) -> None:
        """Give up this handle. When the last one goes, everything is as it was."""
        with _lock:
            _handles.discard(self)
            while _restores and not _handles:
                _restores.popitem()[1]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def _changes() -> dict[str, Callable[[], Restore | None]]:
    changes: dict[str, Callable[[], Restore | None]] = {}
    for body in _logsumexp, _softmax, _log_softmax:
        name = body.__name__.removeprefix("_")
        changes[f"scipy.special.{name}"] = partial(_replace_body, in_scipy(name), body)
    if dispatch.COMPILED:
        changes["numpy.logaddexp"] = partial(_replace_loops, np.logaddexp, "logaddexp")
        for name in "expit", "log_expit", "logit":  # SciPy's softplus calls np.logaddexp
            if function := in_scipy(name):
                ufunc = inspect.unwrap(function)  # SCIPY_ARRAY_API puts a function around it
                changes[f"scipy.special.{name}"] = partial(
                    _replace_loops, ufunc, KERNEL_NAMES[name]
                )
    return changes


def _replace_loops(ufunc: object, kernel: str) -> Restore | None:
    from fastact.compiled.binding.foreign_loops import replace_loops, restore_loops

    if not isinstance(ufunc, np.ufunc) or not replace_loops(ufunc, KERNEL[kernel]):
        return None
    return partial(restore_loops, ufunc, KERNEL[kernel])


def _replace_body(function: object, body: Any) -> Restore | None:
    """A function whose parameters are not the expected ones, in a later SciPy, is left alone."""
    if not isinstance(function, FunctionType) or function.__closure__:
        return None
    code, name = function.__code__, function.__name__
    if inspect.getargs(code) != inspect.getargs(body.__code__):
        return None
    if function.__defaults__ != body.__defaults__ or function.__kwdefaults__:
        return None
    UNPATCHED[name] = FunctionType(code, function.__globals__, name, function.__defaults__)
    function.__code__ = body.__code__.replace(co_name=name, co_qualname=name)
    return partial(setattr, function, "__code__", code)


# These bodies run among SciPy's globals, so each has to import what it calls.


def _logsumexp(
    a: Any, axis: Any = None, b: Any = None, keepdims: Any = False, return_sign: Any = False
) -> Any:
    import fastact

    return fastact.special.stand_ins.logsumexp(a, axis, b, keepdims, return_sign)


def _softmax(x: Any, axis: Any = None) -> Any:
    import fastact

    return fastact.special.stand_ins.softmax(x, axis)


def _log_softmax(x: Any, axis: Any = None) -> Any:
    import fastact

    return fastact.special.stand_ins.log_softmax(x, axis)
